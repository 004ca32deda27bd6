import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from cascade_cp_ros.errors import DeviceError, ModelError, StorageError
from cascade_cp_ros.files import atomic
from cascade_cp_ros.model.devices import engine_folder
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status


def alter(graph):
    model = onnx.load(graph)
    model.doc_string = "another model"
    onnx.save(model, graph)


def test_a_map_keeps_pixels_stamps_poses_and_features(deployment, map_file, frames):
    keyframes, networks = KeyframeMap.open(map_file), deployment.networks
    pixels = decode(frames[6].image, networks.size)
    assert len(keyframes) == 10
    assert np.array_equal(decode(keyframes.image(1)), pixels)
    assert np.allclose(keyframes.poses[1], frames[6].pose)
    assert np.allclose(keyframes.features([1])[0], networks.encode(pixels).features, atol=0.004)


def test_a_map_that_is_copied_over_while_in_use_gives_no_answer(deployment, map_file, frames, tmp_path):
    used, other = shutil.copy(map_file, tmp_path / "used.map"), KeyframeMap(deployment.encoder_fingerprint)
    for frame in frames[:12]:
        other.add(frame.stamp, deployment.networks.encode(decode(frame.image, deployment.networks.size)))
    other.save(tmp_path / "other.map", overwrite=False)
    keyframes = KeyframeMap.open(used)
    shutil.copyfile(tmp_path / "other.map", used)
    keyframes._database.execute("PRAGMA shrink_memory")  # As happens to a map that is larger than SQLite's cache.
    overlaps = Pipeline(deployment, keyframes).perceive(0, frames[3].image)
    assert (overlaps.status, "has changed" in overlaps.cause) == (Status.INVALID, True)


def test_adding_to_an_opened_map_leaves_its_file_alone(deployment, map_file, frames):
    before, keyframes = map_file.read_bytes(), KeyframeMap.open(map_file)
    keyframes.add(5, deployment.networks.encode(decode(frames[1].image, deployment.networks.size)))
    assert (len(keyframes), map_file.read_bytes()) == (11, before)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE keyframes SET levels = zeroblob(length(levels)) WHERE id = 3", "keyframe 3 is corrupt"),
        ("DELETE FROM keyframes WHERE id = 9", "missing"),
        ("UPDATE about SET json = json_set(json, '$.format', 2)", "version 2.*upgrade"),
    ],
)
def test_damaged_and_newer_maps_are_refused(map_file, tmp_path, damage, message):
    copy = shutil.copy(map_file, tmp_path / "copy.map")
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute(damage)
    with pytest.raises(StorageError, match=message):
        KeyframeMap.open(copy)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.98])
def test_truncated_files_are_refused(map_file, deployment, tmp_path, share):
    for source, load in ((map_file, KeyframeMap.open), (deployment.model.downstream_path, ModuleTables.load)):
        content = source.read_bytes()
        (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
        with pytest.raises(StorageError, match="not a whole"):
            load(tmp_path / "cut")


def test_corrupt_and_newer_model_folders_are_refused(model_copy):
    manifest = model_copy / "manifest.json"
    (model_copy / "head.onnx").write_bytes(b"nonsense")
    with pytest.raises(ModelError, match=r"cannot load .*head\.onnx"):
        deploy(model_copy, "cpu")
    for content, message in ((json.dumps({"format": 2}), "version 2"), ("{", "corrupt"), ("[]", "corrupt")):
        manifest.write_text(content)
        with pytest.raises(StorageError, match=message):
            Model.open(model_copy)


@pytest.mark.parametrize(
    ("name", "module"), [("encoder-cpu", "upstream"), ("head", "downstream"), ("reference", "downstream")]
)
def test_a_graph_replaced_under_its_name_is_refused_with_the_remedy(model_copy, map_file, name, module):
    graph = model_copy / f"{name}.onnx"
    engines = engine_folder(graph)
    alter(graph)
    changed = deploy(model_copy, "cpu")
    with pytest.raises(ModelError, match=f"cascade-cp calibrate {module}"):
        changed.checked_tables()
    assert engine_folder(graph) != engines
    if module == "upstream":
        with pytest.raises(ModelError, match="cascade-cp teach"):
            KeyframeMap.open(map_file).check_encoder(changed.encoder_fingerprint)


def test_other_arithmetic_is_caught_by_the_probes(model_copy):
    path = model_copy / "upstream-cpu.npz"
    tables = ModuleTables.load(path)
    replace(tables, probes=tables.probes + 0.03).save(path, overwrite=True)
    with pytest.raises(ModelError, match=r"differ by 0\.03.*calibrate upstream"):
        deploy(model_copy, "cpu").checked_tables()


@pytest.mark.skipif(
    shutil.which("nvidia-smi") is not None and "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
    reason="a GPU may work here",
)
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_named_gpu_is_refused_and_auto_falls_back(model_copy, device):
    with pytest.raises(DeviceError, match=f"cannot (use|load .* on) {device}"):
        deploy(None, device)
    shutil.copy(model_copy / "reference.onnx", model_copy / f"encoder-{device}.onnx")
    Model(model_copy, {"cpu": "int8", device: "fp32"}).save_manifest()
    assert deploy(model_copy, "auto").networks.device == deploy(None, "auto").networks.device == "cpu"


def test_a_kill_while_saving_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    script = (
        "import os, pathlib, sys\nfrom cascade_cp_ros.files import atomic\n"
        "with atomic(pathlib.Path(sys.argv[1]), overwrite=True) as draft:\n"
        " draft.write_text('new'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "old"


def test_a_full_disk_leaves_the_old_file(map_file, deployment, tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    saved = KeyframeMap.open(map_file), ModuleTables.load(deployment.model.downstream_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for thing in saved:
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            with pytest.raises(StorageError, match="cannot write"):
                thing.save(path, overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_folder_of_another_kind_is_never_overwritten(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(StorageError, match="something else"), atomic(tmp_path, overwrite=True, marker="manifest.json"):
        pass
    assert (tmp_path / "thesis.tex").exists()
