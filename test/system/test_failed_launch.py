"""A launch that fails exits with an error, and leaves no node running."""

import shutil
import signal
from contextlib import suppress

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("ros2launch", reason="this ROS has no `ros2 launch`")

from ament_index_python import get_package_share_directory, get_packages_with_prefixes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("robot.launch.py map:=nope.map", "nope.map; make one with"),
        ("robot.launch.py coverage:=90", "from 0.01 to 0.9999"),
        ("robot.launch.py coverage:=high", "must be a number"),
        ("robot.launch.py govenor:=true", "the nearest is governor"),
        ("robot.launch.py lock_below:=0.3", "set in a params_file"),
        ("robot.launch.py policy:=policy.onnx", "give governor:=true"),
        ("replay.launch.py data:=nope map:=MAP", "there is no nope"),
        ("replay.launch.py data:=MAP map:=MAP lop:=false", "the nearest is loop"),
        pytest.param(
            "robot.launch.py rviz:=true",
            "needs RViz 2",
            marks=pytest.mark.skipif("rviz2" in get_packages_with_prefixes(), reason="RViz is installed"),
        ),
    ],
)
def test_a_failed_launch(box, map_file, arguments, cause):
    words = [word.replace("MAP", str(map_file)) for word in arguments.split()]
    launch = box.spawn([shutil.which("ros2"), "launch", "cascade_cp_ros", *words, f"namespace:={box.namespace}"])
    assert launch.popen.wait(60) != 0
    assert (cause in launch.output, "Traceback" in launch.output) == (True, False)
    assert not [each for each in psutil.process_iter(["cmdline"]) if box.namespace in str(each.info["cmdline"])]


def nodes_of(box):
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if f"__ns:={box.namespace}" in (each.info["cmdline"] or [])]


def running(box, *words):
    launch = box.spawn([shutil.which("ros2"), "launch", *words])
    box.wait_for(lambda: "Ready" in launch.output and box.node.count_publishers("overlap_intervals"), "the nodes")
    box.watched.clear()
    return launch


def test_a_terminated_launch_takes_its_nodes_along(box, deployment):
    running(box, "cascade_cp_ros", "robot.launch.py", f"namespace:={box.namespace}").popen.terminate()
    box.wait_for(lambda: not nodes_of(box), "the nodes to end")


def test_a_node_that_keeps_crashing_ends_the_launch(box, deployment):
    def crash():
        for node in nodes_of(box):
            if node.info["cmdline"][1].endswith("container"):
                with suppress(psutil.NoSuchProcess):
                    node.send_signal(signal.SIGILL)
        return launch.popen.poll() is not None

    launch = running(box, "cascade_cp_ros", "robot.launch.py", f"namespace:={box.namespace}")
    box.wait_for(crash, "the launch to end")
    assert (launch.popen.returncode, "crashed 5 times" in launch.output, nodes_of(box)) == (1, True, [])


def test_a_users_own_launch_file_keeps_its_arguments_and_shared_parameters(box, deployment, tmp_path):
    share = get_package_share_directory("cascade_cp_ros")
    (tmp_path / "robot.launch.py").write_text(f"""
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_ros.actions import SetParameter

def generate_launch_description():
    ours = "{share}/launch/robot.launch.py"
    return LaunchDescription([SetParameter("robot_name", "r2"), IncludeLaunchDescription(ours)])
""")
    assert running(box, str(tmp_path / "robot.launch.py"), "mode:=sim", f"namespace:={box.namespace}").stop() == 0


def test_arguments_outrank_a_parameter_file_under_a_pushed_namespace(rig, deployment, tmp_path):
    share = get_package_share_directory("cascade_cp_ros")
    (tmp_path / "p.yaml").write_text("/**/calibration:\n  ros__parameters: {coverage: 0.7, method: set}")
    (tmp_path / "own.launch.py").write_text(f"""
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace

def generate_launch_description():
    ours = "{share}/launch/robot.launch.py"
    return LaunchDescription([PushRosNamespace("{rig.box.namespace}"), IncludeLaunchDescription(ours)])
""")
    running(rig.box, str(tmp_path / "own.launch.py"), f"params_file:={tmp_path}/p.yaml", "coverage:=0.8")
    rig.box.wait_for(lambda: rig.intervals, "an interval")
    assert (rig.intervals[-1].coverage, rig.intervals[-1].method) == (0.8, "set")
