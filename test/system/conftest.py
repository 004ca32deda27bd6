import os

import pytest

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture
def box(tmp_path, monkeypatch):
    pytest.importorskip("rclpy", reason="ROS is not sourced")
    from cascade_cp_ros.nodes.sandbox import sandbox

    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    with sandbox() as box:
        yield box


@pytest.fixture
def rig(box, map_file, frames):
    from support.rig import Rig

    return Rig(box, map_file, frames)
