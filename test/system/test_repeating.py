"""Repeating a route with the real nodes: the position, the creep, the follower and a change of route."""

import time

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("nav2_msgs")

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from cascade_cp_ros.msg import OverlapInterval, OverlapIntervalArray, RoutePosition
from cascade_cp_ros.nodes.player import image_message
from cascade_cp_ros.nodes.runtime import message_type
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.srv import LoadMap, SaveMap
from cascade_cp_ros.stamps import nanoseconds, time_message
from support.commands import cascade_cp, read_csv

PATIENT = {"max_age": 60}


def odometry_at(stamp, x):
    message = Odometry()
    message.header.stamp, message.header.frame_id = time_message(message_type, stamp), "odom"
    message.pose.pose.position.x = x
    return message


def test_the_position_is_the_one_that_replay_writes(rig, tum, map_file, tmp_path):
    cascade_cp("replay", tum, "--map", map_file, "-o", tmp_path / "out.csv", "--device", "cpu")
    positions = rig.box.record(RoutePosition, "route_position")
    rig.start(calibration=PATIENT)
    for frame, row in zip(rig.frames[:15], read_csv(tmp_path / "out.csv")[::5], strict=False):
        header = rig.send(frame.image).header
        rig.box.wait_for(lambda header=header: any(each.header == header for each in positions), "the position")
        position = next(each for each in positions if each.header == header)
        assert (Status(position.status).name, position.coverage, position.has_pose) == (row["status"], 0.9, True)
        for field in ("shift", "shift_lower", "shift_upper", "distance"):
            assert getattr(position, field) == pytest.approx(float(row[field]), abs=1e-3)
        at = position.keyframe_pose.pose.position
        assert [at.x, at.y, at.z] == pytest.approx(rig.frames[6 * position.keyframe].pose[:3, 3], abs=1e-4)
    rig.box.wait_for(lambda: positions[-1].status == Status.STALE, "the camera's silence")
    assert (positions[-1].shift_lower, positions[-1].shift_upper, positions[-1].keyframe) == (-1, 1, -1)


def test_the_governor_creeps_by_the_odometry_and_says_why_it_locks(rig):
    def step(lower, metres):
        nonlocal x
        x += metres
        odometry.publish(odometry_at(time.time_ns(), x))
        best = OverlapInterval(lower=lower, overlap=0.8, upper=0.9)
        intervals.publish(OverlapIntervalArray(status=Status.OK, proven=True, intervals=[best]))
        rig.box.spin(0.05)

    def creep():
        start = x
        rig.box.wait_for(lambda: step(0.0, 0.02) or locks[-1], "the lock")
        return x - start

    node, x = rig.box.node, 0.0
    odometry, intervals = (
        node.create_publisher(Odometry, "odom", 5),
        node.create_publisher(OverlapIntervalArray, "overlap_intervals", 5),
    )
    locks, governor = rig.box.record(Bool, "overlap_lock", lambda lock: lock.data), rig.box.start("governor")
    rig.box.wait_for(
        lambda: step(0.7, 0.0) or (locks and not locks[-1] and odometry.get_subscription_count()), "the release"
    )
    rig.box.spin(0.1)
    parameters = [Parameter("creep_distance", value=0.8).to_parameter_msg()]
    assert rig.call(SetParameters, "governor/set_parameters", parameters=parameters).results[0].successful
    rig.box.wait_for(lambda: step(0.7, 0.0) or not any(locks[-15:]), "a lasting release")
    assert creep() == pytest.approx(0.85, abs=0.1)

    client = node.create_client(Trigger, "governor/allow_creep")
    rig.box.wait_for(lambda: step(0.0, 0.0) or client.service_is_ready(), "the service")
    future = client.call_async(Trigger.Request())
    rig.box.wait_for(lambda: step(0.0, 0.0) or (future.done() and not locks[-1]), "one more creep")
    assert creep() == pytest.approx(0.85, abs=0.1)
    rig.box.spin(0.7)
    assert "no intervals" in rig.call(Trigger, "governor/allow_creep").message
    for line in ("Released: the view matches", "Locked: the view is poor, and", "Released: one more creep"):
        assert line in governor.output


def test_the_follower_sends_zeros_when_an_input_stops(rig):
    def step(*, camera=True, wheels=True):
        if wheels:
            odometry.publish(odometry_at(time.time_ns(), 0.0))
        if camera:
            rig.player.publish(rig.frames[1])
        rig.box.spin(0.08)
        return commands and any(commands[-1])

    odometry = rig.box.node.create_publisher(Odometry, "odom", 5)
    commands = rig.box.record(
        TwistStamped, "cmd_vel_follower", lambda each: (each.twist.linear.x, each.twist.angular.z)
    )
    governor, follower = rig.box.start("governor"), rig.box.start("follower", stamped=True)
    rig.start(detect_frozen=False, calibration=PATIENT)
    for silent in ("wheels", "camera"):
        rig.box.wait_for(step, "a velocity")
        rig.box.wait_for(lambda silent=silent: not step(**{silent: False}), "a zero velocity", 5)
    rig.box.wait_for(step, "a velocity")
    assert governor.stop() == 0
    rig.box.wait_for(lambda: not step(), "a zero velocity", 5)
    assert "nothing arrives on" in follower.output


def test_load_map_changes_the_route_and_a_restart_keeps_it(rig, tum, tmp_path):
    def keyframe():
        return rig.send(rig.frames[30].image).intervals[0].keyframe

    cascade_cp("teach", tum, "-o", tmp_path / "other.map", "--every", 10, "--device", "cpu")
    governor = rig.box.start("governor")
    rig.start(detect_frozen=False, calibration=PATIENT)
    rig.drive_until(lambda: "Released" in governor.output, "the release")
    for path in ("", tmp_path / "absent", tum / "rgb.txt"):
        assert not rig.call(LoadMap, "perception/load_map", path=str(path)).success
    assert [keyframe() for _ in range(4)][-1] == 5
    rig.call(Trigger, "perception/start_teaching")
    assert "stop_teaching" in rig.call(LoadMap, "perception/load_map", path=str(tmp_path / "other.map")).message
    rig.call(Trigger, "perception/stop_teaching")
    assert rig.call(LoadMap, "perception/load_map", path=str(tmp_path / "other.map")).success
    assert keyframe() == 3
    for stop in (lambda: rig.perception.popen.kill(), lambda: rig.perception.stop()):
        rig.box.watched.remove(rig.perception)
        stop()
        rig.perception = rig.box.start("perception", map=rig.map_file, device="cpu", detect_frozen=False)
        rig.box.wait_for(lambda: "Ready" in rig.perception.output, "the restart")
        count = len(rig.answers())
        rig.drive_until(lambda count=count: len(rig.answers()) > count, "an answer")
        assert "6 keyframes" in rig.perception.output


def test_live_teaching_interpolates_slow_odometry_and_warns_of_none(rig, tmp_path):
    rig.start(map="", calibration=PATIENT)
    assert "no odometry" in rig.call(Trigger, "perception/start_teaching").message
    odometry = rig.box.node.create_publisher(Odometry, "odom", 5)
    rig.box.wait_for(odometry.get_subscription_count, "odometry")
    rig.box.spin(0.5)
    start = time.time_ns()
    for index, frame in enumerate(rig.frames[:31]):
        stamp, message = start + index * 10**8, image_message(frame.image)
        if not index % 5:
            odometry.publish(odometry_at(stamp, index / 10))
        message.header.stamp, message.header.frame_id = time_message(message_type, stamp), "lens"
        rig.player.publisher.publish(message)
        rig.box.wait_for(
            lambda stamp=stamp: stamp in map(nanoseconds, (each.header.stamp for each in rig.intervals)), "an answer"
        )
    assert "no odometry" not in rig.call(Trigger, "perception/stop_teaching").message
    rig.call(SaveMap, "perception/save_map", path=str(tmp_path / "live.map"))
    taught = KeyframeMap.open(tmp_path / "live.map")
    assert len(taught) > 4
    assert [pose[0, 3] for pose in taught.poses] == pytest.approx((np.array(taught.stamps) - start) / 1e9)
    assert taught.trail.distances[-1] == pytest.approx(3)
