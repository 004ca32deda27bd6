"""The real launch files, under launch-pytest."""

import time
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("nav2_msgs")
pytest.importorskip("launch_pytest", reason="the launch files need launch-pytest")

import launch_pytest
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from std_msgs.msg import Bool

from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.stamps import nanoseconds
from support.recordings import BagWriter

LOOP = [(100, 0), (101, 6), (0, 12), (1, 18)]
"""The stamp and the frame of each message of a bag that was recorded from a looping one."""


@pytest.fixture
def looping_bag(frames, tmp_path):
    with BagWriter(tmp_path / "loop") as bag:
        for order, (seconds, index) in enumerate(LOOP, 1):
            bag.image("/camera", seconds * 10**9, frames[index].image, logged=order)
    return tmp_path / "loop"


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


def process_of(rig, name):
    children = [child for child in psutil.Process().children(recursive=True) if child.status() != psutil.STATUS_ZOMBIE]
    (process,) = [
        child
        for child in children
        if f"__ns:={rig.box.namespace}" in child.cmdline() and child.cmdline()[1].endswith(name)
    ]
    return process


@pytest.mark.launch(fixture=robot)
def test_a_killed_node_locks_the_robot_and_a_restart_frees_it(rig):
    locks = rig.box.record(Bool, "overlap_lock", lambda lock: lock.data)
    heard = rig.box.record(
        OverlapIntervalArray, "overlap_intervals", lambda message: (message.status, time.monotonic())
    )
    rig.connect()
    rig.box.wait_for(lambda: locks, "the governor")
    assert all(locks)
    for name in ("perception", "container"):
        rig.drive_until(lambda: rig.status() == Status.OK and not any(locks[-15:]), "the lock to lift")
        rig.box.watched.clear()
        process_of(rig, name).kill()
        killed = time.monotonic()
        if name == "container":
            # There is silence, which twist_mux takes as a lock. Frames would free the restart before it is heard.
            rig.box.spin(0.25)
            locks.clear()
            rig.box.wait_for(lambda: locks, "the restart")
            assert all(locks)
        else:
            rig.drive_until(lambda: locks[-1], "the lock")
        since = {status for status, arrival in heard if killed + 0.25 < arrival < killed + 0.9}
        assert since == ({Status.STALE} if name == "perception" else set())
    rig.drive_until(lambda: rig.status() == Status.OK and not locks[-1], "recovery")


@pytest.mark.launch(fixture=replay)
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
