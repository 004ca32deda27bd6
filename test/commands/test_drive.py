import shutil
import subprocess

import pytest
from rosbags.highlevel import AnyReader

from cascade_cp_ros.errors import DataError, StorageError
from cascade_cp_ros.perception.keyframes import KeyframeMap
from support.commands import cascade_cp, cascade_cp_without, read_csv
from support.recordings import START, write_bag


@pytest.fixture(scope="module")
def bag(frames, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "drive", frames[:12], poses="tf")


def test_teaching_by_overlap_keeps_fewer_frames_at_a_lower_overlap(tum, tmp_path):
    counts = []
    for overlap in (0.4, 0.8):
        cascade_cp("teach", tum, "-o", tmp_path / f"{overlap}.map", "--overlap", overlap)
        counts.append(len(KeyframeMap.open(tmp_path / f"{overlap}.map")))
    assert 1 < counts[0] < counts[1] < 60


def test_teaching_every_n_from_a_bag_keeps_stamps_and_poses(bag, tmp_path):
    cascade_cp("teach", bag, "-o", tmp_path / "bag.map", "--every", 5)
    keyframes = KeyframeMap.open(tmp_path / "bag.map")
    assert keyframes.stamps == [START, START + 5 * 10**8, START + 10**9]
    assert (keyframes.world, sum(pose is not None for pose in keyframes.poses)) == ("odom", 3)


def test_a_map_is_encoded_again_whole(map_file, tmp_path):
    cascade_cp("teach", map_file, "-o", tmp_path / "again.map", "--device", "cpu")
    assert (tmp_path / "again.map").read_bytes() == map_file.read_bytes()


def test_nothing_is_overwritten_unasked(bag, map_file, tmp_path):
    kept = tmp_path / "kept.csv"
    kept.write_text("mine")
    for command in (["teach", bag], ["replay", bag, "--map", map_file, "--device", "cpu"]):
        with pytest.raises(StorageError, match="exists"):
            cascade_cp(*command, "-o", kept)
    assert kept.read_text() == "mine"


def test_replay_writes_a_row_for_each_pair_and_one_for_a_bad_frame(tum, map_file, tmp_path):
    images = tmp_path / "images"
    images.mkdir()
    for index in (0, 1, 10):
        shutil.copy(tum / f"rgb/{index}.png", images)
    (images / "2.png").write_bytes(b"broken")
    cascade_cp("replay", images, "--map", map_file, "-o", tmp_path / "out.csv", "--device", "cpu")
    rows = read_csv(tmp_path / "out.csv")
    assert (
        ",".join(rows[0])
        == "stamp,keyframe_stamp,rank,overlap,lower,upper,status,shift,shift_lower,shift_upper,distance"
    )
    assert [(float(row["stamp"]), int(row["rank"])) for row in rows] == [
        (s, r) for s, n in ((0, 5), (0.1, 5), (0.2, 1), (0.3, 5)) for r in range(n)
    ]
    assert float(rows[0]["keyframe_stamp"]) == START / 1e9
    assert list(rows[10].values())[1:] == ["", "0", "0.000000", "0.000000", "1.000000", "INVALID", *4 * [""]]


def test_replay_writes_a_bag_with_definitions_that_equals_the_csv_and_repeats(bag, map_file, tmp_path):
    for output in ("first/out", "second/out", "out.csv"):
        cascade_cp("replay", bag, "--map", map_file, "-o", tmp_path / output, "--device", "cpu")
    assert (tmp_path / "first/out/out.mcap").read_bytes() == (tmp_path / "second/out/out.mcap").read_bytes()
    with AnyReader([tmp_path / "first/out"]) as reader:
        wanted = [each for each in reader.connections if each.topic == "/overlap_intervals"]
        messages = [reader.deserialize(raw, each.msgtype) for each, _, raw in reader.messages(wanted)]
    assert {(each.header.frame_id, each.method, each.coverage, each.proven) for each in messages} == {
        ("optical", "band", 0.9, True)
    }
    lower = [interval.lower for message in messages for interval in message.intervals]
    assert lower == pytest.approx([float(row["lower"]) for row in read_csv(tmp_path / "out.csv")], abs=1e-6)


def test_a_robot_needs_no_torch_and_no_scikit_learn(bag, map_file, deployment, tmp_path):
    absent = ["torch", "sklearn", "onnx", "rclpy", "matplotlib", "embreex"]
    options = ["--model", deployment.model.folder, "--device", "cpu", "--method", "cluster"]
    cascade_cp_without(absent, "replay", bag, "--map", map_file, *options, "-o", tmp_path / "out.csv", cwd=tmp_path)
    assert {row["status"] for row in read_csv(tmp_path / "out.csv")} == {"OK"}


def test_errors_come_without_a_traceback(tmp_path):
    result = subprocess.run(
        ["cascade-cp", "teach", tmp_path / "absent", "-o", tmp_path / "map"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (1, f"error: there is no {tmp_path / 'absent'}\n")


def test_inspect(bag, map_file, tmp_path):
    assert "coverage 0.99: served" in cascade_cp("inspect", "--device", "cpu")
    assert "10 keyframes, 10 with poses" in cascade_cp("inspect", map_file, "--device", "cpu")
    assert "no depth topic" in cascade_cp("inspect", bag)
    with pytest.raises(DataError):
        cascade_cp("inspect", tmp_path / "absent")


def test_an_input_is_never_overwritten(bag, map_file):
    for command in (["teach", "-o", bag / "drive.mcap"], ["replay", "--map", map_file, "-o", bag]):
        with pytest.raises(StorageError, match=r"(is|holds) an input"):
            cascade_cp(*command, bag / "drive.mcap", "--overwrite")
