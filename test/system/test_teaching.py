"""Keyframes that are taught live outlast a crash and a full disk."""

import os
import resource
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="ROS is not sourced")

from std_srvs.srv import Trigger

from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.srv import SaveMap


@pytest.fixture
def teaching(rig):
    rig.start(map="", calibration={"max_age": 60})
    assert rig.call(Trigger, "perception/start_teaching").success
    drive(rig, rig.frames[:15])
    return rig


def drive(rig, frames):
    """The last frame goes twice, as a keyframe is kept only after its frame is answered."""
    return [rig.send(frame.image) for frame in [*frames, frames[-1]]][-1]


def unsaved():
    return list(Path(os.environ["ROS_HOME"]).glob("*.map"))


def crash(rig):
    rig.box.watched.remove(rig.perception)
    rig.perception.popen.kill()
    rig.perception.popen.wait()


def restart(rig, **parameters):
    rig.perception = rig.box.start("perception", device="cpu", **parameters)
    rig.box.wait_for(lambda: "Ready" in rig.perception.output, "the restart")
    count = len(rig.answers())
    rig.drive_until(lambda: len(rig.answers()) > count, "an answer")


def save(rig, path, **request):
    return rig.call(SaveMap, "perception/save_map", path=str(path), **request)


def test_a_node_that_crashes_goes_on_teaching(teaching, tmp_path):
    crash(teaching)
    (left,) = unsaved()
    before = KeyframeMap.open(left).stamps
    assert len(before) > 1
    restart(teaching)
    assert "teaching is on" in drive(teaching, teaching.frames[15:30]).cause
    assert teaching.call(Trigger, "perception/stop_teaching").success
    assert save(teaching, tmp_path / "route.map").success
    after = KeyframeMap.open(tmp_path / "route.map").stamps
    assert (after[: len(before)], len(after) > len(before), unsaved()) == (before, True, [])

    crash(teaching)
    restart(teaching)
    assert f"{len(after)} keyframes from before the crash; teaching is off" in teaching.perception.output
    assert teaching.perception.stop() == 0
    assert not list(Path(os.environ["ROS_HOME"]).glob("*cascade*"))


@pytest.mark.parametrize("change", ["another map", "the next day"])
def test_a_node_on_another_job_only_says_where_the_keyframes_are(teaching, change):
    crash(teaching)
    if change == "the next day":
        (note,) = Path(os.environ["ROS_HOME"]).glob("*.json")
        os.utime(note, (0, note.stat().st_mtime - 86_400))
    restart(teaching, map=teaching.map_file if change == "another map" else "")
    (left,) = unsaved()
    assert f"{left} was taught and never saved" in teaching.perception.output
    assert f"{10 if change == 'another map' else 0} keyframes" in teaching.perception.output


def test_a_full_ros_home_is_reported_and_the_drive_can_still_be_saved(teaching, tmp_path):
    (left,), pid = unsaved(), teaching.perception.popen.pid
    before, limits = len(KeyframeMap.open(left)), resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (left.stat().st_size, limits[1]))
    drive(teaching, teaching.frames[15:30])
    teaching.box.wait_for(lambda: "ROS_HOME" in teaching.health("perception")["message"], "the report")
    assert "a crash would lose" in teaching.call(Trigger, "perception/start_teaching").message
    assert len(KeyframeMap.open(left)) == before

    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert save(teaching, tmp_path / "elsewhere.map").success
    assert "crash" not in teaching.call(Trigger, "perception/start_teaching").message
    assert len(KeyframeMap.open(tmp_path / "elsewhere.map")) == len(KeyframeMap.open(*unsaved())) > before


def test_save_map_replaces_only_a_map_of_the_users(teaching, tmp_path):
    (tmp_path / "site.mcap").write_text("a bag")
    for path in (tmp_path / "site.mcap", *unsaved()):
        assert not save(teaching, path, overwrite=True).success
    assert (tmp_path / "site.mcap").read_text() == "a bag"


def test_after_a_full_disk_a_restart_takes_the_saved_map_and_keeps_what_is_taught_next(teaching, tmp_path):
    pid, (left,) = teaching.perception.popen.pid, unsaved()
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (left.stat().st_size, resource.RLIM_INFINITY))
    drive(teaching, teaching.frames[15:30])
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert save(teaching, tmp_path / "elsewhere.map").success
    crash(teaching)
    restart(teaching)
    drive(teaching, teaching.frames[40:45])
    assert teaching.perception.stop() == 0
    saved, kept = (KeyframeMap.open(path).stamps for path in (tmp_path / "elsewhere.map", *unsaved()))
    assert (kept[: len(saved)], len(kept) > len(saved)) == (saved, True)
