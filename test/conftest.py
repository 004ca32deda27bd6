import shutil

import pytest
from hypothesis import settings

from cascade_cp_ros.offline.default_model import deploy
from support.commands import cascade_cp
from support.recordings import write_tum

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def deployment():
    return deploy(None, "cpu")


@pytest.fixture(scope="session")
def frames():
    pytest.importorskip("embreex", reason="the renderer has no build for Linux on Arm")
    from cascade_cp_ros.simulation.rooms import render_room

    return list(render_room("test", 1, frames=60, pace=0.08, pixels=320 * 240, shape=4 / 3))


@pytest.fixture(scope="session")
def tum(frames, tmp_path_factory):
    return write_tum(tmp_path_factory.mktemp("tum"), frames)


@pytest.fixture(scope="session")
def map_file(tum, tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "room één.map"
    cascade_cp("teach", tum, "-o", path, "--every", 6, "--device", "cpu")
    return path


@pytest.fixture(scope="session")
def policy_file(tmp_path_factory):
    pytest.importorskip("torch")
    pytest.importorskip("embreex")
    path = tmp_path_factory.mktemp("policy") / "policy.onnx"
    cascade_cp("train", "policy", "-o", path, "--routes", 2, "--caution", 100, "--device", "cpu")
    return path


@pytest.fixture
def model_copy(deployment, tmp_path):
    return shutil.copytree(deployment.model.folder, tmp_path / "model")
