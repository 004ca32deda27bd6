"""What saves a robot's CPU and memory: a cap on the frame rate, and one process for the light nodes."""

import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")
pytest.importorskip("nav2_msgs")

from std_msgs.msg import Bool

from cascade_cp_ros.errors import BAD_SETUP


def test_a_cap_passes_frames_over_and_calls_none_dropped(rig):
    rig.start(max_rate=4, calibration={"max_age": 60})
    stamps = rig.box.play(rig.player, rig.frames[:48], 12)
    rig.box.spin(1.5)
    seconds = (stamps[-1] - stamps[0]) / 1e9
    assert 2 * seconds <= len(rig.answers()) <= 4 * seconds + 2
    assert "dropped" not in rig.perception.output


def test_the_light_nodes_share_a_process_and_stop_together(rig):
    locks = rig.box.record(Bool, "overlap_lock", lambda lock: lock.data)
    rig.box.start("perception", map=rig.map_file, device="cpu")
    container = rig.box.start("container calibration governor follower")
    rig.connect()
    rig.drive_until(lambda: locks and not locks[-1] and rig.health("follower")["message"], "all three")
    assert (container.stop(), "Traceback" in container.output) == (0, False)


@pytest.mark.parametrize(
    ("words", "parameters", "cause"),
    [("container perception", {}, "one or more of"), ("perception", {"max_rate": 1}, "4 or more")],
)
def test_what_cannot_work_stops_start_up(box, words, parameters, cause):
    process = box.start(words, **parameters)
    assert (process.popen.wait(60), cause in process.output) == (BAD_SETUP, True)
