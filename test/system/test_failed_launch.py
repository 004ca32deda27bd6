"""A launch that fails exits with an error, and leaves no node running."""

import shutil

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("ros2launch", reason="this ROS has no `ros2 launch`")

from ament_index_python import get_packages_with_prefixes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("robot.launch.py map:=nope.map", "no map file nope.map"),
        ("robot.launch.py coverage:=90", "from 0.01 to 0.9999"),
        ("robot.launch.py coverage:=high", "must be a number"),
        ("robot.launch.py govenor:=true", "the nearest is governor"),
        ("robot.launch.py lock_below:=0.3", "set in a params_file"),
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
