import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from cascade_cp_ros.errors import CascadeError, DataError, ModelError
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.offline import export
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.offline.samples import shipped_samples
from cascade_cp_ros.perception.images import RawImage, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.simulation.rooms import render_room
from support.commands import cascade_cp, read_csv
from support.images import encoded
from support.recordings import MOUNT, write_bag, write_tum

CPU = ("--device", "cpu")


@pytest.fixture(autouse=True)
def few_rooms(monkeypatch):
    samples = shipped_samples()
    monkeypatch.setattr(export, "shipped_samples", lambda: samples._replace(upstream=samples.upstream[:4]))


def test_upstream_writes_a_copy_and_says_what_more_coverage_needs(frames, deployment, tmp_path):
    bag, before = write_bag(tmp_path / "bag", frames), deployment.model.upstream_path("cpu").read_bytes()
    for arguments in ([], ["--model", deployment.model.folder, "--overwrite"]):
        with pytest.raises(CascadeError, match="default model is never changed"):
            cascade_cp("calibrate", "upstream", bag, *arguments)
    output = cascade_cp("calibrate", "upstream", bag, "-o", tmp_path / "model", *CPU)
    assert "Read 60 frames" in output
    assert "coverage 0.99: needs about" in output
    assert deployment.model.upstream_path("cpu").read_bytes() == before
    deploy(tmp_path / "model", "cpu").checked_tables()
    with pytest.raises(CascadeError, match="--overwrite"):
        cascade_cp("calibrate", "upstream", bag, "--model", tmp_path / "model", *CPU)
    short = write_bag(tmp_path / "short", frames[:30])
    model, output = ("--model", tmp_path / "model"), ("-o", tmp_path / "model")
    for arguments, message in ((model, "is kept"), (model + output, "is kept"), (output, "lose its other tables")):
        with pytest.raises(CascadeError, match=message):
            cascade_cp("calibrate", "upstream", short, *arguments, "--overwrite", *CPU)


def refusal(builder, frames):
    builder.add(frames)
    with pytest.raises(DataError) as refused:
        builder.tables("", user_data=True)
    return str(refused.value)


def test_a_parked_robot_is_refused(frames, deployment):
    rng, scene = np.random.default_rng(0), decode(frames[0].image)
    noisy = [RawImage.from_pixels(rng.normal(scene, 12).clip(0, 255).astype(np.uint8)) for _ in range(25)]
    assert "stands still" in refusal(
        TableBuilder(deployment.model, deployment), [replace(frames[0], image=image) for image in noisy]
    )


def test_views_that_never_overlap_are_refused(deployment):
    unrelated = [frame for seed in range(16) for frame in render_room("test", seed, frames=1, pace=0.1)]
    assert "overlap" in refusal(TableBuilder(deployment.model, deployment), unrelated)


def test_poses_of_the_wrong_frame_are_refused(frames, deployment, tmp_path):
    of_the_base = [replace(frame, pose=frame.pose @ np.linalg.inv(MOUNT)) for frame in frames]
    assert "optical frame" in refusal(TableBuilder(deployment.model), of_the_base)
    with pytest.raises(DataError, match="optical frame"):
        cascade_cp("evaluate", write_tum(tmp_path, of_the_base), "-o", tmp_path / "report.html")


def test_downstream_is_the_same_from_a_folder_and_from_a_bag(frames, tmp_path):
    tables = []
    for data in (
        write_tum(tmp_path / "tum", frames[:40]),
        write_bag(tmp_path / "bag", frames[:40], poses="tf", depth="32FC1"),
    ):
        cascade_cp("calibrate", "downstream", data, "-o", f"{data}-model", *CPU)
        tables.append(Model.open(Path(f"{data}-model")).load_tables("downstream", "cpu").by_match_rank[0])
    assert np.array_equal(tables[0].predicted, tables[1].predicted)
    assert np.allclose(tables[0].target, tables[1].target, atol=0.005)
    assert np.abs(tables[0].predicted.point - tables[0].target.point).mean() < 0.05


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_new_precision_needs_no_labels_and_the_map_is_encoded_again(precision, map_file, tmp_path):
    model = ("--model", tmp_path / "model", *CPU)
    cascade_cp("export", "-o", tmp_path / "model", "--precision", precision, *CPU)
    table = Model.open(tmp_path / "model").load_tables("upstream", "cpu").by_match_rank[0]
    assert np.median(np.abs(table.predicted.point - table.target.point)) < 0.003
    assert "encode it again" in cascade_cp("inspect", map_file, *model)
    cascade_cp("teach", map_file, "-o", tmp_path / "new.map", *model)
    assert "It fits" in cascade_cp("inspect", tmp_path / "new.map", *model)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("quantiles", [False, True])
def test_a_users_own_model(quantiles, tum, frames, tmp_path):
    pytest.importorskip("torch")
    own, folder = tmp_path / "own", tmp_path / "model"
    runpy.run_path(Path(__file__).parents[2] / "examples/own_model.py")["write"](own, quantiles)
    graph = onnx.load(own / "encoder.onnx")
    onnx.save(graph, own / "encoder.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=True)
    output = cascade_cp("export", "-o", folder, "--reference", own / "encoder.onnx", "--head", own / "head.onnx", *CPU)
    assert "no downstream table yet" in output
    black = replace(frames[0], image=RawImage.from_pixels(np.zeros((240, 320, 3), np.uint8)))
    labelled = write_tum(tmp_path / "labelled", list(render_room("test", 2, frames=150, pace=0.12, shape=4 / 3)))
    (labelled / "rgb/7.png").write_bytes(encoded(decode(black.image), "png").data)
    assert "unusable" in (output := cascade_cp("calibrate", "downstream", labelled, "--model", folder, *CPU))
    assert "(0 unusable)" not in output

    cascade_cp("teach", tum, "-o", tmp_path / "own.map", "--every", 6, "--model", folder)
    cascade_cp(
        "replay", tum, "--map", tmp_path / "own.map", "--model", folder, "--coverage", 0.7, "-o", tmp_path / "out.csv"
    )
    assert {row["status"] for row in read_csv(tmp_path / "out.csv")} == {"OK"}
    # This encoder divides by the picture's contrast, so a black frame gives NaN.
    overlaps = Pipeline(deploy(folder), KeyframeMap.open(tmp_path / "own.map")).perceive(0, black.image)
    assert (overlaps.status, "not finite" in overlaps.cause) == (Status.INVALID, True)

    with pytest.raises(ModelError, match="must take"):
        cascade_cp(
            "export", "-o", tmp_path / "swapped", "--reference", own / "head.onnx", "--head", own / "encoder.onnx"
        )
    with pytest.raises(ModelError, match="cannot run"):
        cascade_cp("export", "-o", tmp_path / "foreign", "--encoder", own / "encoder.onnx", *CPU)


def test_evaluate_writes_one_file_in_which_names_stay_text(tum, tmp_path):
    scene = shutil.copytree(tum, tmp_path / "<script>[red]x")
    output = cascade_cp("evaluate", scene, tum, "-o", tmp_path / "report.html", "--every", 6, *CPU)
    assert "500 pairs from 100 frames" in output
    coverage, _, width = next(line for line in output.splitlines() if "band" in line).split()[1:4]
    assert float(coverage) >= 0.9
    assert float(width) < 0.3
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;[red]x" in page
    assert "<script" not in page
    assert page.count('src="') == page.count('src="data:') > 0


def test_evaluate_does_not_pass_a_coverage_that_the_tables_cannot_serve(tum, tmp_path):
    output = cascade_cp("evaluate", tum, "-o", tmp_path / "report.html", "--coverage", 0.9999, *CPU)
    assert "UNCALIBRATED" in output
    assert "are needed" in output
    assert 'class="verdict short"' in (tmp_path / "report.html").read_text(encoding="utf-8")
