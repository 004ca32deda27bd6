"""What the nodes refuse to start with, and what they load when they do start."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("nav2_msgs")

from ament_index_python import get_package_prefix

from cascade_cp_ros.errors import BAD_SETUP


def governor_with(box, path, sections):
    path.write_text("".join(f"{name}:\n  ros__parameters:\n    {line}\n" for name, line in sections.items()))
    program = Path(get_package_prefix("cascade_cp_ros"), "lib/cascade_cp_ros/governor")
    arguments = ["--ros-args", "-r", f"__ns:={box.namespace}", "--params-file", str(path)]
    return box.spawn([sys.executable, str(program), *arguments])


@pytest.mark.parametrize(
    ("node", "name", "advice"),
    [
        ("governor", "lock_bellow", "the nearest is lock_below"),
        ("calibration", "Coverage", "the nearest is coverage"),
        ("calibration", "use_simtime", "the nearest is use_sim_time"),
        ("perception", "detectFrozen", "the nearest is detect_frozen"),
        ("perception", "coverage", "coverage is one of the calibration node's"),
    ],
)
def test_an_unknown_parameter_stops_start_up(box, node, name, advice):
    process = box.start(node, **{name: 0.95})
    assert process.popen.wait(60) == BAD_SETUP
    assert f"no parameter {name}; {advice}" in process.output


@pytest.mark.parametrize(
    ("section", "line", "message"),
    [
        ("/**/governor", "lock_bellow: 0.95", "the nearest is lock_below"),
        ("/**/governor", "lock:\n      below: 0.95", "the nearest is lock_below"),
        ("/**/governor", "robot_name: r2", "no parameter robot_name"),
        ("/**", "LOCK_BELOW: 0.95", "the nearest is lock_below"),
        ("/**/govenor", "lock_below: 0.95", "name it /**/governor"),
        ("/**/Governor", "lock_below: 0.95", "name it /**/governor"),
        ("governor", "lock_below: 0.95", "does not reach /sandbox"),
        ("/**/govenor", "lock_bellow: 0.95", "name it /**/governor"),
        ("/**/governor_node", "lock_below: 0.95", "name it /**/governor"),
        ("/**", "hlod: 2.0", "the nearest is hold"),
        ("/**", "governor:\n      lock_below: 0.95", "goes above ros__parameters"),
    ],
)
def test_a_slip_in_a_parameter_file_stops_start_up(box, tmp_path, section, line, message):
    process = governor_with(box, tmp_path / "slip.yaml", {section: line})
    assert process.popen.wait(60) == BAD_SETUP
    assert message in process.output


def test_a_file_that_is_shared_with_other_nodes_and_robots_is_accepted(box, tmp_path):
    sections = {
        "/**": "robot_name: r2\t# A tab.\n    max_speed_xy: 1.0\n    maps: 2\n    model: site\n    use_sim_time: false",
        "/other_robot/governor": "lock_below: 0.3",
        "/**/governor2": "lock_below: 0.3",
        "/**/controller_server": "max_speed: 1.0",
    }
    process = governor_with(box, tmp_path / "shared.yaml", sections)
    box.wait_for(lambda: box.node.count_publishers("overlap_lock"), "the governor")
    assert process.stop() == 0


@pytest.mark.parametrize(
    ("node", "unwanted"),
    [
        ("perception", ["scipy"]),
        ("calibration", ["cv2", "scipy"]),
        ("governor", ["cv2", "onnxruntime", "scipy"]),
        ("follower", ["cv2", "onnxruntime", "scipy"]),
    ],
)
def test_a_running_node_has_loaded_nothing_of_the_workshop(box, deployment, tmp_path, node, unwanted):
    script = f"""
import sys
from cascade_cp_ros.nodes.{node} import {node.title()}Node
from cascade_cp_ros.nodes.runtime import ros
with ros(["--ros-args", "-r", "__ns:={box.namespace}"]):
    {node.title()}Node()
print(*sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=tmp_path)
    workshop = ["cascade_cp_ros.training", "cascade_cp_ros.simulation", "cascade_cp_ros.offline.report"]
    assert not {*workshop, "torch", "embreex", "matplotlib", "jinja2", *unwanted} & set(result.stdout.split())
