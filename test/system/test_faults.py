import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")

from ament_index_python import get_package_prefix
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool

from cascade_cp_ros.errors import BAD_SETUP
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.nodes.player import Player
from cascade_cp_ros.nodes.runtime import message_type
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.perception.images import CompressedImage, RawImage, decode
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.stamps import nanoseconds
from support.commands import cascade_cp
from support.images import encoded, raw

PATIENT = {"max_age": 60}


def bounds(message):
    return {(interval.lower, interval.upper) for interval in message.intervals}


def test_bad_frames_are_invalid_and_named_once_and_the_node_lives(rig):
    good = rig.frames[0].image
    rig.start(calibration=PATIENT)
    for image, cause in [
        (raw(np.ones((4, 4), np.uint16), "16UC1"), "depth image"),
        (replace(good, step=0), "step is 0"),
        (replace(good, data=b"123"), "too short"),
        (RawImage(b"", 50_000, 50_000, 150_000, "rgb8"), "67,108,864 pixels"),
    ]:
        for _ in range(2):
            answer = rig.send(image)
            assert (answer.status, cause in answer.cause, bounds(answer)) == (Status.INVALID, True, {(0, 1)})
        assert rig.perception.output.count(cause) == 1
    assert rig.send(good).status == Status.OK
    rig.box.wait_for(lambda: rig.health("perception").get("bad_frames") == "8", "the count of bad frames")


def test_the_subscription_follows_the_cameras_type_and_reliability(rig):
    scene = cv2.resize(decode(rig.frames[0].image), (1920, 1080))
    jpeg = encoded(scene, "jpeg")
    rig.start(sample=jpeg, detect_frozen=False, calibration=PATIENT)
    assert rig.send(jpeg).status == Status.OK
    assert "truncated" in rig.send(CompressedImage(jpeg.data[:20_000])).cause
    rig.box.node.destroy_publisher(rig.player.publisher)
    rig.connect(qos=qos_profile_sensor_data)
    assert [rig.send(encoded(scene, "bgr8")).intervals[0].keyframe for _ in range(10)] == 10 * [0]


def test_silence_is_explained(rig):
    def diagnosed(node, cause):
        rig.box.wait_for(lambda: cause in rig.health(node)["message"], cause, 30)

    rig.box.start("calibration")
    diagnosed("calibration", "nothing publishes on")
    rig.box.wait_for(lambda: rig.intervals, "a message")
    assert (rig.status(), bounds(rig.intervals[-1])) == (Status.STALE, {(0, 1)})
    rig.box.start("perception", map=rig.map_file, device="cpu")
    Player(rig.box.node, "elsewhere", rig.frames[0].image)
    diagnosed("perception", f"{rig.box.namespace}/elsewhere")
    wrong = rig.box.node.create_publisher(Bool, "image", 1)
    diagnosed("perception", "carries std_msgs/msg/Bool")
    rig.box.node.destroy_publisher(wrong)
    Player(rig.box.node, "image", encoded(decode(rig.frames[0].image), "png"), qos=qos_profile_sensor_data)
    diagnosed("perception", "sends no frames")


def test_late_and_frozen_frames_are_stale(rig):
    rig.start()
    late = rig.send(rig.frames[0].image, age=2)
    assert (late.status, "older" in late.cause, len(late.intervals), bounds(late)) == (Status.STALE, True, 5, {(0, 1)})
    rig.drive_until(lambda: rig.status() == Status.OK, "fresh frames")
    rig.box.wait_for(lambda: "frozen" in rig.send(rig.frames[0].image).cause, "the frozen camera")


def test_tables_of_another_model_are_uncalibrated(rig, model_copy):
    path = model_copy / "upstream-cpu.npz"
    replace(ModuleTables.load(path), deployment="another").save(path)
    rig.start(calibration={"model": model_copy, **PATIENT})
    answer = rig.send(rig.frames[0].image)
    assert (answer.status, len(answer.intervals), bounds(answer)) == (Status.UNCALIBRATED, 5, {(0, 1)})


def slow_down(folder):
    """Add products that take long and change nothing, so that the tables still hold."""
    model = onnx.load(folder / "encoder-cpu.onnx")
    graph, node = model.graph, onnx.helper.make_node
    next(each for each in graph.node if each.output[0] == "descriptor").output[0] = "quick"
    graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1024, 1024), np.float32), "zeros"))
    graph.node.extend([node("ReduceMax", ["quick"], ["peak"]), node("Mul", ["zeros", "peak"], ["waste0"])])
    graph.node.extend(node("MatMul", [f"waste{i}", "zeros"], [f"waste{i + 1}"]) for i in range(12))
    graph.node.extend([node("ReduceMax", ["waste12"], ["nothing"]), node("Add", ["quick", "nothing"], ["descriptor"])])
    onnx.save(model, folder / "encoder-cpu.onnx")
    path = folder / "upstream-cpu.npz"
    replace(ModuleTables.load(path), deployment=deploy(folder, "cpu").fingerprint).save(path)


def test_a_slow_model_takes_the_newest_frame(rig, model_copy, tmp_path):
    slow_down(model_copy)
    cascade_cp("teach", rig.map_file, "-o", tmp_path / "slow.map", "--model", model_copy)
    rig.start(model=model_copy, map=tmp_path / "slow.map", calibration={"model": model_copy})
    heard = rig.box.record(
        OverlapIntervalArray, "overlap_intervals", lambda message: (nanoseconds(message.header.stamp), time.time_ns())
    )
    stamps = rig.box.play(rig.player, 2 * rig.frames, 30)
    rig.box.wait_for(lambda: stamps[-1] in rig.answers(), "the last frame")
    answered = [(stamp, arrival) for stamp, arrival in heard if stamp in stamps]
    assert 3 < len(answered) < len(stamps) / 2
    # With no backlog, each frame was taken after the answer before last had gone out.
    assert all(stamp > earlier - 10**8 for (stamp, _), (_, earlier) in zip(answered[2:], answered, strict=False))
    rig.box.wait_for(lambda: int(rig.health("perception")["dropped_frames"]) > 0, "the count of dropped frames")


@pytest.mark.parametrize(
    ("node", "parameters", "message"),
    [
        ("calibration", {"coverage": 90}, "coverage must be a number from 0.01 to 0.9999, not 90"),
        ("calibration", {"coverage": 1}, "coverage must be a number from 0.01 to 0.9999, not 1"),
        ("calibration", {"method": "downstream"}, "one of set, cluster, band, matched"),
        ("calibration", {"model": "/absent"}, "not a model folder"),
        ("perception", {"map": "/absent"}, "no map file"),
        ("perception", {"pairs": 30, "device": "cpu"}, "shortlist"),
        ("governor", {"slow_below": 0.9}, "less than full_above"),
        ("governor", {"policy": "policy.onnx"}, "needs map too"),
        ("governor", {"policy": "/absent", "map": "/absent"}, "cannot load /absent"),
        pytest.param(
            "perception",
            {"device": "cuda"},
            "cannot use cuda",
            marks=pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="a GPU may work here"),
        ),
    ],
)
def test_a_bad_setup_stops_start_up_with_its_cause(box, node, parameters, message):
    process = box.start(node, **parameters)
    assert process.popen.wait(60) == BAD_SETUP
    assert message in process.output
    assert "Traceback" not in process.output


def test_what_no_restart_mends_is_a_bad_setup(box, tmp_path, monkeypatch):
    (tmp_path / "slip.yaml").write_text("calibration:\n  ros__parameters: [\n")
    program = Path(get_package_prefix("cascade_cp_ros"), "lib/cascade_cp_ros/calibration")
    slipped = box.spawn([sys.executable, str(program), "--ros-args", "--params-file", str(tmp_path / "slip.yaml")])
    (tmp_path / "onnxruntime.py").write_text("import no_such_library")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    for process, cause in ((slipped, "slip.yaml"), (box.start("perception"), "no_such_library")):
        assert (process.popen.wait(60), cause in process.output) == (BAD_SETUP, True)
        assert "Traceback" not in process.output


def test_the_governor_says_when_it_is_not_obeyed(rig):
    pytest.importorskip("nav2_msgs")
    speed_limit = message_type("nav2_msgs/msg/SpeedLimit")
    rig.box.record(speed_limit, "speed_limit")
    rig.box.node.create_publisher(speed_limit, "speed_limit", 5)
    rig.box.start("governor")
    namespace = rig.box.namespace
    expected = f"arrive; nothing obeys {namespace}/overlap_lock; another node publishes on {namespace}/speed_limit"
    rig.box.wait_for(lambda: expected in rig.health("governor")["message"], "the warnings")
    assert rig.health("governor")["site_limit"] == "none"


def test_the_governor_merges_the_sites_limit_and_refuses_unproven_methods(rig):
    pytest.importorskip("nav2_msgs")
    speed_limit = message_type("nav2_msgs/msg/SpeedLimit")
    limits, locks = (
        rig.box.record(speed_limit, "speed_limit"),
        rig.box.record(Bool, "overlap_lock", lambda lock: lock.data),
    )
    site = rig.box.node.create_publisher(speed_limit, "site_speed_limit", 5)
    wary = rig.box.start("governor")
    rig.start(calibration={"method": "matched"})
    rig.drive_until(lambda: "not proven" in rig.health("governor")["message"], "the refusal")
    assert all(locks)
    assert wary.stop() == 0

    trusting = rig.box.start("governor", accept_unproven=True, rise=200)
    rig.drive_until(lambda: not locks[-1] and limits[-1].speed_limit > 50, "speed")
    assert all(limit.percentage and 25 <= limit.speed_limit <= 100 for limit in limits)
    for value in (0.05, float("nan")):
        site.publish(speed_limit(percentage=False, speed_limit=value))
    rig.drive_until(
        lambda: [(limit.percentage, limit.speed_limit) for limit in limits[-5:]] == 5 * [(False, 0.05)],
        "the site's limit",
    )
    rig.box.watched.remove(trusting)
    trusting.popen.kill()
    rig.box.spin(0.3)
    limits.clear()
    rig.box.start("governor", accept_unproven=True)
    rig.drive_until(lambda: len(limits) > 10, "the restarted governor")
    assert {limit.speed_limit for limit in limits} == {0.05}
    site.publish(speed_limit(speed_limit=0.0))
    rig.drive_until(lambda: limits[-1].percentage, "the end of the zone")


def test_a_policy_slows_the_governor_and_needs_no_torch(rig, policy_file):
    pytest.importorskip("nav2_msgs")
    lenient = {"slow_below": 0, "full_above": 0.01, "lock_below": 0, "hold": 0, "rise": 1000}
    limits = rig.box.record(message_type("nav2_msgs/msg/SpeedLimit"), "speed_limit", lambda limit: limit.speed_limit)
    governor = rig.box.start("governor", policy=policy_file, map=rig.map_file, **lenient)
    rig.start(detect_frozen=False, calibration=PATIENT)
    rig.drive_until(lambda: rig.health("governor").get("locked") == "False", "the lock to lift")
    limits.clear()
    assert min(rig.send(frame.image).intervals[0].lower for frame in rig.frames[::6]) > 0.01
    # This rule gives only 25 or 100, so a limit that stays between them is the policy's.
    rig.drive_until(lambda: sum(25 < limit < 100 for limit in limits[-3:]) == 3, "the policy's limit")
    assert 25 <= min(limits[-3:]) < 100
    assert "libtorch" not in Path(f"/proc/{governor.popen.pid}/maps").read_text()
