import cv2
import numpy as np
import onnxruntime
import torch
import trimesh
from PIL import Image
from transformers import Dinov2Model

from cascade_cp_ros.model import dinov2
from cascade_cp_ros.model.backbone import BACKBONE, IMAGE_SIZE, TAPS, WIDTH, download_backbone, load_backbone
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.labels import Surface, shift
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.simulation.rooms.assets import load_assets
from cascade_cp_ros.training.head import Head, fit_homography
from cascade_cp_ros.training.neck import patch_centres
from support.commands import cascade_cp
from support.worlds import write_world


def test_the_written_graph_is_dinov2(frames):
    pixels = decode(frames[0].image, IMAGE_SIZE)
    graph = dinov2.build_encoder(download_backbone(), None, "fp32")
    (ours,) = onnxruntime.InferenceSession(graph).run(None, {"image": pixels[None]})
    image = torch.tensor((pixels / np.float32(255) - dinov2.PIXEL_MEAN) / dinov2.PIXEL_STD).permute(2, 0, 1)[None]
    with torch.no_grad():
        states = Dinov2Model.from_pretrained(BACKBONE)(image, output_hidden_states=True).hidden_states
    theirs = torch.cat([torch.layer_norm(states[tap][:, 1:], [WIDTH], eps=1e-6) for tap in TAPS], 2)
    assert np.allclose(ours, theirs, atol=2e-3)
    graph = dinov2.build_encoder(load_backbone(SHIPPED), None, "fp32")
    (shipped,) = onnxruntime.InferenceSession(graph).run(None, {"image": pixels[None]})
    assert np.abs(shipped - ours).mean() < 0.01


def test_the_int8_encoder_stays_near_the_reference(deployment, frames):
    pixels = decode(frames[0].image, IMAGE_SIZE)
    exact, rounded = (each.encode(pixels).features for each in (deployment.model.reference(), deployment.networks))
    assert 0 < np.linalg.norm(rounded - exact, axis=1).mean() < 0.2


def test_the_shipped_weights_are_small_and_the_head_is_the_same_in_torch(deployment, frames):
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 25_000_000
    head, networks = Head(), deployment.networks
    head.load_state_dict({name: torch.tensor(array) for name, array in np.load(SHIPPED / "head.npz").items()})
    query, *others = (networks.encode(decode(frames[index].image, networks.size)) for index in (0, 2, 5, 40))
    keyframes = np.array([other.features for other in others])
    with torch.no_grad():
        expected = head(torch.tensor(query.features[None]), torch.tensor(keyframes))[:3]
    assert np.allclose(networks.compare(query, keyframes), torch.stack(expected), atol=1e-3)


def test_the_head_gives_the_shift_with_its_quantiles(deployment, frames):
    networks, rows = deployment.networks, []
    for frame, keyframe in zip(frames[:40:2], frames[3::2], strict=False):
        query, known = (networks.encode(decode(each.image, networks.size)) for each in (frame, keyframe))
        if (truth := shift(Surface.of(frame), Surface.of(keyframe))) is not None:
            rows.append([*np.ravel(networks.estimate(query, networks.batch(known.features[None])).shift), truth])
    point, lower, upper, truth = np.array(rows).T
    assert np.median(np.abs(point - truth)) < 0.015 < 0.05 < np.median(np.abs(truth))
    assert np.all((lower < point) & (point < upper))


def test_a_homography_is_recovered_despite_outliers_of_no_weight():
    source = torch.cat([patch_centres().T, torch.ones(1, len(patch_centres()))])[None]
    warped = torch.tensor([[1.1, 0.1, 0.3], [-0.05, 0.9, -0.2], [0.15, 0.05, 1]]) @ source
    target, weight = warped[:, :2] / warped[:, 2:], (torch.arange(source.shape[2]) % 3 > 0).float()[None, None]
    assert torch.allclose(fit_homography(source, target * weight, weight), target, atol=0.01)


def test_train_runs_from_assets_to_a_table(frames, tum, tmp_path):
    for index, name in enumerate(["attic_1", "attic_2", "barn", "cellar"]):
        cv2.imwrite(str(tmp_path / f"{name}.jpg"), cv2.resize(decode(frames[10 * index].image), (1024, 512)))
    crate = trimesh.creation.box()
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (8, 8), "red"))
    crate.visual = trimesh.visual.TextureVisuals(uv=crate.vertices[:, :2] + 0.5, material=material)
    for name, content in trimesh.exchange.gltf.export_gltf(crate).items():
        (tmp_path / name).write_bytes(content)
    assert [len(assets.panoramas) for assets in load_assets(tmp_path, tmp_path)] == [3, 1]
    data = "--panoramas", tmp_path, "--furniture", tmp_path, "--effort", 0.001
    places = "--world", write_world(tmp_path / "world.glb"), "--checkpoints", tmp_path / "stages"
    cascade_cp("train", "head", *data, *places, "-o", tmp_path / "weights")
    assert {path.stem for path in (tmp_path / "stages").iterdir()} == {"projection", "places", "head"}
    assert {path.name for path in (tmp_path / "weights").iterdir()} == {path.name for path in SHIPPED.iterdir()}
    assert ModuleTables.load(tmp_path / "weights/downstream.npz").source == "second drives in 3 rendered places"
    cascade_cp("train", "tables", *data, "--real", tum, "-o", tmp_path / "again")
    tables = ModuleTables.load(tmp_path / "again/downstream.npz")
    assert list(tables.recordings) == ["rendered", tum.name]
    assert len(tables.without("rendered").by_match_rank[0]) == tables.recordings[tum.name][0] > 10
    cascade_cp("export", "--weights", tmp_path / "weights", "-o", tmp_path / "model", "--device", "cpu")
    assert deploy(tmp_path / "model", "cpu").checked_tables().upstream.source == "3 rendered rooms"
