import os
import re
import subprocess
from pathlib import Path

import PIL.Image
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")

from cascade_cp_ros.nodes.sandbox import isolate

OFFICE = Path(__file__).parents[3] / "shared/data/rgbd/hololens_office"


def demo(data, folder):
    result = subprocess.run(
        ["cascade-cp", "demo", "--data", data, "--device", "cpu"], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert (folder / "out/demo.png").stat().st_size > 10_000
    return re.findall(r"coverage (\S+).*mean width (\S+)", result.stdout)


def test_the_real_nodes_drive_the_demos_robot_to_the_end(tmp_path):
    pytest.importorskip("nav2_msgs")
    pytest.importorskip("embreex")
    result = subprocess.run(["cascade-cp", "demo", "--device", "cpu"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "completed" in result.stdout) == (0, True), result.stdout + result.stderr
    with PIL.Image.open(tmp_path / "out/demo.gif") as animation:
        assert animation.n_frames > 30


def test_the_demo_on_unlabelled_images_gives_widths_alone(tum, tmp_path):
    assert [coverage for coverage, _ in demo(tum / "rgb", tmp_path)] == ["unknown,", "unknown,"]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    if not OFFICE.exists():
        pytest.skip("the office sequence is not beside this clone")
    return demo(OFFICE, tmp_path_factory.mktemp("office"))


def test_the_real_office_is_covered_through_the_real_nodes(office):
    every, best = office
    assert min(float(every[0]), float(best[0])) >= 0.9
    assert float(every[1]) <= 0.31
    assert float(best[1]) <= 0.14


@pytest.mark.xfail(reason="the shipped INT8 model misses this target: it gives 0.25", raises=AssertionError)
def test_all_pairs_of_the_real_office_meet_their_target_width(office):
    every, _ = office
    assert float(every[1]) <= 0.24


def test_a_sandbox_drops_every_way_to_a_robot(monkeypatch):
    robot = {
        "ROS_DOMAIN_ID": "77",
        "ROS_STATIC_PEERS": "robot",
        "ROS_DISCOVERY_SERVER": "robot",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "FASTRTPS_DEFAULT_PROFILES_FILE": "robot.xml",
    }
    monkeypatch.setattr(os, "environ", dict(robot))
    isolate()
    assert not robot.items() & os.environ.items()
    assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
