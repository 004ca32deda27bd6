"""Intervals are OK only from the very tables that both nodes have."""

import shutil
from dataclasses import replace

import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")

from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.perception.results import Status
from support.commands import cascade_cp
from support.maps import of_another_encoder

PATIENT = {"max_age": 60}


@pytest.fixture(scope="module")
def site(tum, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "site"
    cascade_cp("calibrate", "downstream", tum, "-o", folder, "--device", "cpu")
    return folder


def best(rig):
    answer = rig.send(rig.frames[3].image)
    return Status(answer.status), answer.intervals[0].lower, answer.cause


@pytest.mark.parametrize("node", ["perception", "calibration"])
def test_a_sites_model_on_one_node_alone_is_uncalibrated(rig, site, node):
    if node == "perception":
        rig.start(model=site, calibration=PATIENT)
    else:
        rig.start(calibration={"model": site, **PATIENT})
    status, lower, cause = best(rig)
    assert (status, lower, "give both nodes the same `model`" in cause) == (Status.UNCALIBRATED, 0, True)


def test_tables_that_are_measured_again_are_taken_up_by_both_nodes(rig, site, model_copy, tmp_path):
    twin = shutil.copytree(model_copy, tmp_path / "twin")
    rig.start(model=model_copy, detect_frozen=False, calibration={"model": twin, "coverage": 0.6, **PATIENT})
    status, usual, _ = best(rig)
    assert status == Status.OK
    shutil.copy(site / "downstream.npz", model_copy)
    assert best(rig)[0] == Status.UNCALIBRATED
    shutil.copy(site / "downstream.npz", twin)
    status, lower, _ = best(rig)
    assert (status, lower != usual) == (Status.OK, True)

    upstream = ModuleTables.load(twin / "upstream-cpu.npz")
    for tables, expected in ((replace(upstream, deployment="another"), Status.UNCALIBRATED), (upstream, Status.OK)):
        for folder in (model_copy, twin):
            tables.save(folder / "upstream-cpu.npz")
        status, _, cause = best(rig)
        assert (status, "restart the node" in cause) == (expected, expected != Status.OK)


def test_the_node_encodes_a_map_of_another_encoder_again(rig, deployment, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = deployment.model
    foreign = of_another_encoder(rig.map_file, model, tmp_path / "foreign.map")
    rig.start(map=foreign, model=model.folder, calibration={"model": model.folder, **PATIENT})
    answer = rig.send(rig.frames[12].image)
    assert (answer.status, answer.intervals[0].keyframe) == (Status.OK, 2)
    assert "Encoded 10 of 10 keyframes" in rig.perception.output
