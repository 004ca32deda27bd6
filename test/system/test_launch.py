"""Each scenario runs on the real launch files under launch-pytest, or else on plain processes."""

import time
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("nav2_msgs")

from ament_index_python import get_package_share_directory
from std_msgs.msg import Bool

from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.stamps import nanoseconds
from support.recordings import BagWriter

try:
    import launch_pytest
except ImportError:
    launch_pytest = None

LOOP = [(100, 0), (101, 6), (0, 12), (1, 18)]
"""The stamp and the frame of each message of a bag that was recorded from a looping one."""


@pytest.fixture
def looping_bag(frames, tmp_path):
    with BagWriter(tmp_path / "loop") as bag:
        for order, (seconds, index) in enumerate(LOOP, 1):
            bag.image("/camera", seconds * 10**9, frames[index].image, logged=order)
    return tmp_path / "loop"


if launch_pytest:
    from launch import LaunchDescription
    from launch.actions import IncludeLaunchDescription

    def described(name, rig, **arguments):
        path = Path(get_package_share_directory("cascade_cp_ros"), "launch", name)
        arguments |= {"namespace": rig.box.namespace, "map": rig.map_file, "device": "cpu"}
        included = IncludeLaunchDescription(
            str(path), launch_arguments=[(key, str(value)) for key, value in arguments.items()]
        )
        return LaunchDescription([included, launch_pytest.actions.ReadyToTest()])

    @launch_pytest.fixture
    def robot(rig):
        return described("robot.launch.py", rig, governor="true")

    @launch_pytest.fixture
    def replay(rig, looping_bag):
        return described("replay.launch.py", rig, data=looping_bag, rate=4)

    def on(fixture, _name):
        return pytest.mark.launch(fixture=fixture)

else:

    @pytest.fixture
    def robot(rig):
        start(rig, "perception", "calibration", "governor")

    @pytest.fixture
    def replay(rig, looping_bag):
        start(rig, "perception", "calibration", use_sim_time=True)
        options = ["--clock", "--loop", "--rate", "4", "--publish-on", f"{rig.box.namespace}/image"]
        rig.box.spawn(["cascade-cp", "play", str(looping_bag), *options])

    def on(_fixture, name):
        return pytest.mark.usefixtures(name)


def start(rig, *names, **parameters):
    for name in names:
        rig.box.start(name, **parameters, **({"map": rig.map_file, "device": "cpu"} if name == "perception" else {}))


def process_of(rig, name):
    children = [child for child in psutil.Process().children(recursive=True) if child.status() != psutil.STATUS_ZOMBIE]
    (process,) = [
        child
        for child in children
        if f"__ns:={rig.box.namespace}" in child.cmdline() and child.cmdline()[1].endswith(name)
    ]
    return process


@on(robot, "robot")
def test_a_killed_node_locks_the_robot_and_a_restart_frees_it(rig):
    locks = rig.box.record(Bool, "overlap_lock", lambda lock: lock.data)
    heard = rig.box.record(
        OverlapIntervalArray, "overlap_intervals", lambda message: (message.status, time.monotonic())
    )
    rig.connect()
    rig.box.wait_for(lambda: locks, "the governor")
    assert all(locks)
    for name in ("perception", "calibration"):
        rig.drive_until(lambda: rig.status() == Status.OK and not any(locks[-15:]), "the lock to lift")
        rig.box.watched.clear()
        process_of(rig, name).kill()
        killed = time.monotonic()
        rig.drive_until(lambda: locks[-1], "the lock")
        since = {status for status, arrival in heard if killed + 0.25 < arrival < killed + 0.9}
        assert since == ({Status.STALE} if name == "perception" else set())
        if not launch_pytest:
            start(rig, name)
    rig.drive_until(lambda: rig.status() == Status.OK and not locks[-1], "recovery")


@on(replay, "replay")
def test_a_looping_bag_plays_under_simulated_time(rig):
    def results():
        return [
            (nanoseconds(each.header.stamp) // 10**9, each.intervals[0].keyframe)
            for each in rig.intervals
            if each.status == Status.OK
        ]

    expected = [(seconds, index // 6) for seconds, index in LOOP]
    rig.box.wait_for(lambda: set(pairwise(results())) >= set(pairwise(2 * expected)), "a whole loop")
    assert set(results()) == set(expected)
    assert not rig.box.node.count_publishers("overlap_lock")
