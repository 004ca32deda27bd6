import os
import signal
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")

from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from cascade_cp_ros.msg import OverlapFeedback, OverlapIntervalArray
from cascade_cp_ros.perception.images import RawImage, decode, from_message
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.srv import SaveMap
from cascade_cp_ros.stamps import nanoseconds
from support.commands import cascade_cp, read_csv


def test_the_nodes_publish_what_replay_writes(rig, tum, map_file, tmp_path):
    cascade_cp("replay", tum, "--map", map_file, "-o", tmp_path / "out.csv", "--device", "cpu")
    rows = read_csv(tmp_path / "out.csv")
    rig.start(calibration={"max_age": 60})
    stamps = rig.box.play(rig.player, rig.frames, 15)
    rig.box.wait_for(lambda: stamps[-1] in rig.answers(), "the last frame")
    delivered = {index: rig.answers()[stamp] for index, stamp in enumerate(stamps) if stamp in rig.answers()}
    assert len(delivered) >= 10
    for index, message in delivered.items():
        assert (message.header.frame_id, message.method, message.coverage, message.proven) == (
            "camera",
            "band",
            0.9,
            True,
        )
        for interval, row in zip(message.intervals, rows[5 * index : 5 * index + 5], strict=True):
            assert Status(message.status).name == row["status"]
            assert nanoseconds(interval.keyframe_stamp) == int(row["keyframe_stamp"].replace(".", ""))
            for field in ("overlap", "lower", "upper"):
                assert getattr(interval, field) == pytest.approx(float(row[field]), abs=1e-6)
    assert rig.health("perception")["provider"] == "CPUExecutionProvider"
    assert {"input_hz", "output_hz", "processing_ms", "dropped_frames", "bad_frames"} <= set(rig.health("perception"))
    assert {"status", "latency_ms"} <= set(rig.health("calibration"))
    for process in (rig.perception, rig.calibration):
        assert (process.stop(), "Traceback" in process.output) == (0, False)


def test_coverage_and_method_change_on_the_running_node(rig):
    def change(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return rig.call(SetParameters, "calibration/set_parameters", parameters=parameters).results[0]

    def best():
        message = rig.send(rig.frames[3].image)
        return message, message.intervals[0].upper - message.intervals[0].lower

    rig.start(detect_frozen=False, calibration={"max_age": 60})
    _, usual = best()
    assert change("coverage", 0.6).successful
    assert best()[1] < usual
    assert "from 0.01 to 0.9999" in change("coverage", 90).reason
    for method, proven in (("set", True), ("cluster", False), ("matched", False)):
        assert change("method", method).successful
        message, _ = best()
        assert (message.status, message.coverage, message.method, message.proven) == (Status.OK, 0.6, method, proven)
    assert change("coverage", 0.9999).successful
    message, width = best()
    assert (message.status, width, "are needed" in message.cause) == (Status.UNCALIBRATED, 1, True)


def test_feedback_widens_and_never_narrows(rig):
    def lower_after(truths):
        answers = [rig.send(rig.frames[3].image) for _ in truths]
        for answer, truth in zip(answers, truths, strict=True):
            feedback.publish(
                OverlapFeedback(header=answer.header, keyframe=answer.intervals[0].keyframe, overlap=truth)
            )
        rig.box.spin(0.5)
        return rig.send(rig.frames[3].image).intervals[0].lower

    feedback = rig.box.node.create_publisher(OverlapFeedback, "overlap_feedback", 100)
    rig.start(detect_frozen=False, calibration={"max_age": 60})
    rig.box.wait_for(feedback.get_subscription_count, "the feedback topic")
    usual = rig.send(rig.frames[3].image).intervals[0]
    assert lower_after([*5 * [usual.overlap], float("nan"), -1.0]) == usual.lower
    assert lower_after(5 * [0.0]) == pytest.approx(usual.lower - 0.09, abs=1e-5)
    rig.box.wait_for(lambda: rig.health("calibration").get("feedback_margin") == "0.09", "the diagnostics")


def test_a_noisy_camera_is_unfamiliar_and_then_drift(rig):
    def noisy(frame):
        picture = decode(frame.image) + rng.normal(0, 60, (240, 320, 3))
        return replace(frame, image=RawImage.from_pixels(picture.clip(0, 255).astype(np.uint8)))

    rng = np.random.default_rng(0)
    rig.start(calibration={"max_age": 60})
    sound, faulty = (rig.send(frame.image) for frame in (rig.frames[3], noisy(rig.frames[3])))
    assert (sound.status, faulty.status, faulty.intervals[0].lower) == (Status.OK, Status.UNFAMILIAR, 0)
    assert faulty.intervals[0].epistemic > 10 * sound.intervals[0].epistemic > 0 < sound.intervals[0].aleatoric
    route = cycle([noisy(frame) for frame in rig.frames[::7]])
    rig.box.wait_for(lambda: rig.send(next(route).image) and "drifted" in rig.health("perception")["message"], "drift")


def test_teaching_on_the_robot(rig, tmp_path):
    def save(**request):
        return rig.call(SaveMap, "perception/save_map", path=str(tmp_path / "live.map"), **request)

    def drive(frames):
        for frame in frames:
            message = Odometry()
            message.header.stamp, message.header.frame_id = rig.box.node.get_clock().now().to_msg(), "odom"
            message.pose.pose.position.x = 7.0
            odometry.publish(message)
            rig.box.spin(0.02)
            answer = rig.send(frame.image)
        return answer

    odometry = rig.box.node.create_publisher(Odometry, "odom", 1)
    rig.start(map="", calibration={"max_age": 60})
    assert "no keyframes" in drive(rig.frames[:1]).cause
    assert not save().success
    assert rig.call(Trigger, "perception/start_teaching").success
    rig.box.wait_for(odometry.get_subscription_count, "odometry")
    answer = drive(rig.frames[:20])
    assert (answer.status, answer.intervals[0].lower, "teaching" in answer.cause) == (Status.UNFAMILIAR, 0, True)
    assert rig.call(Trigger, "perception/stop_teaching").success
    assert save().success
    taught = KeyframeMap.open(tmp_path / "live.map")
    assert 1 < len(taught) < 20
    assert (taught.world, taught.poses[-1][0, 3]) == ("odom", 7)
    assert drive([*rig.frames[30:40], rig.frames[0]]).intervals[0].lower > 0.7
    assert "exists" in save().message
    assert f"Saved {len(taught)} keyframes" in save(overwrite=True).message

    rig.call(Trigger, "perception/start_teaching")
    drive(rig.frames[30:40])
    rig.perception.popen.send_signal(
        signal.SIGHUP if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL else signal.SIGTERM
    )
    assert rig.perception.popen.wait(30) == 0, rig.perception.output
    (rescued,) = Path(os.environ["ROS_HOME"]).glob("*.map")
    assert len(KeyframeMap.open(rescued)) > len(taught)


@pytest.mark.parametrize("posed", [True, False])
def test_markers_and_the_image_are_drawn_only_for_a_watcher(rig, tum, tmp_path, posed):
    cascade_cp("teach", tum if posed else tum / "rgb", "-o", tmp_path / "view.map", "--every", 6, "--device", "cpu")
    rig.start(map=tmp_path / "view.map", calibration={"max_age": 60})
    rig.box.spin(1.2)
    assert rig.box.node.count_subscribers("overlap_intervals") == 1
    markers, images = rig.box.record(MarkerArray, "overlap_markers"), rig.box.record(Image, "overlap_image")
    rig.drive_until(
        lambda: images and images[-1].header.frame_id and markers and markers[-1].markers[3].points, "drawings"
    )
    drawn = {marker.ns: marker for marker in markers[-1].markers}
    places = np.array([(point.x, point.y, point.z) for point in drawn["keyframes"].points])
    assert len(np.unique(places, axis=0)) == 10
    assert not posed or np.allclose(places[1], rig.frames[6].pose[:3, 3])
    assert len(drawn["intervals"].points) == 10
    assert len({colour.r for colour in drawn["keyframes"].colors}) > 1
    picture = decode(from_message(images[-1]))
    assert min(picture[:240, :320].std(), picture[:240, 320:].std()) > 5


def test_statuses_match_the_message():
    assert {status.name: getattr(OverlapIntervalArray, status.name) for status in Status} == Status.__members__
