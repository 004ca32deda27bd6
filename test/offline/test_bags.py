import re
import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.perception.images import CompressedImage, decode
from support.images import encoded, raw
from support.recordings import MOUNT, START, BagWriter, write_bag

LABELLED = ReadOptions(labelled=True)


def assert_holds(path, frames):
    recording = open_recording(path)
    assert len(recording) == len(frames)
    for read, written in zip(recording, frames, strict=True):
        assert read.stamp == START + written.stamp
        assert np.array_equal(decode(read.image), decode(written.image))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bag", {}),
        ("folder.bag", {}),
        ("bag", {"compression": "STORAGE"}),
        ("bag", {"storage": "sqlite3", "compression": "FILE"}),
        ("bag", {"storage": "sqlite3", "compression": "MESSAGE"}),
        ("old.bag", {"storage": "ros1"}),
    ],
)
def test_every_kind_of_bag_opens(tmp_path, frames, name, options):
    assert_holds(write_bag(tmp_path / name, frames[:3], **options), frames[:3])


@pytest.mark.parametrize(("storage", "file"), [("mcap", "bag.mcap"), ("sqlite3", "bag.db3")])
def test_a_path_to_the_file_itself_opens(tmp_path, frames, storage, file):
    assert_holds(write_bag(tmp_path / "bag", frames[:3], storage=storage) / file, frames[:3])


def test_a_humble_bag_without_definitions_opens(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames[:3], storage="sqlite3")
    with closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
            "ALTER TABLE topics DROP type_description_hash"
        )
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    about = metadata["rosbag2_bagfile_information"]
    about["version"] = 5
    del about["topics_with_message_count"][0]["topic_metadata"]["type_description_hash"]
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert_holds(bag, frames[:3])


def test_an_odd_type_on_another_topic_does_no_harm(tmp_path, frames):
    with BagWriter(tmp_path / "bag") as bag:
        odd = bag.writer.add_connection(
            "/odd", "own/msg/Odd", msgdef="wstring name\nchar c", rihs01="RIHS01_" + 64 * "0"
        )
        bag.writer.write(odd, START, b"\0\1\0\0")
        bag.image("/camera", START, frames[0].image)
    assert_holds(tmp_path / "bag", frames[:1])


def test_a_mount_on_tf_is_fixed_and_rectified_intrinsics_are_used(tmp_path, frames):
    with BagWriter(tmp_path / "old.bag", "ros1") as bag:
        for frame in frames[:4]:
            stamp = START + frame.stamp
            bag.image("/camera/image", stamp, frame.image)
            bag.image("/camera/depth", stamp, raw(frame.depth.metres, "32FC1"))
            bag.camera_info(stamp, frame, rectified=True)
            bag.transform("/tf", stamp, "base_link", "optical", MOUNT)
            bag.pose("/odom", stamp, frame.pose @ np.linalg.inv(MOUNT), odometry=True)
    for read, written in zip(open_recording(tmp_path / "old.bag", LABELLED), frames[:4], strict=True):
        assert np.allclose(read.pose, written.pose)
        assert np.isclose(read.depth.intrinsics.fx, written.depth.intrinsics.fx)


def test_a_split_bag_opens(tmp_path, frames):
    bag, rest = write_bag(tmp_path / "bag", frames[:2]), write_bag(tmp_path / "rest", frames[2:4])
    (rest / "rest.mcap").rename(bag / "rest.mcap")
    metadata, more = (yaml.safe_load((each / "metadata.yaml").read_text()) for each in (bag, rest))
    about = metadata["rosbag2_bagfile_information"]
    for key in ("relative_file_paths", "files"):
        about[key] += more["rosbag2_bagfile_information"][key]
    about["message_count"] = about["topics_with_message_count"][0]["message_count"] = 4
    about["duration"]["nanoseconds"] = frames[3].stamp + 1
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert_holds(bag, frames[:4])


def test_no_camera_or_several_lists_the_topics(tmp_path, frames):
    with BagWriter(tmp_path / "none") as bag:
        bag.pose("/pose", START, np.eye(4))
    with pytest.raises(DataError, match=r"no camera.*/pose \(geometry_msgs"):
        open_recording(tmp_path / "none")
    with BagWriter(tmp_path / "two") as bag:
        bag.image("/left", START, frames[0].image)
        bag.image("/right/compressed", START, encoded(decode(frames[1].image), "png"))
    with pytest.raises(DataError, match="--topic with one of /left, /right/compressed"):
        open_recording(tmp_path / "two")
    (frame,) = open_recording(tmp_path / "two", ReadOptions(topic="right/compressed"))
    assert np.array_equal(decode(frame.image), decode(frames[1].image))


def test_a_truncated_bag_is_refused(tmp_path, frames):
    file = write_bag(tmp_path / "bag", frames[:3]) / "bag.mcap"
    file.write_bytes(file.read_bytes()[:300_000])
    with pytest.raises(DataError, match=r"cannot read.*mcap recover"):
        list(open_recording(file))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bag", {"poses": "tf", "depth": "16UC1"}),
        ("bag", {"poses": "odometry", "depth": "32FC1"}),
        ("bag", {"poses": "base", "depth": "16UC1"}),
        ("bag", {"poses": "camera", "depth": "16UC1", "mount": False}),
        ("old.bag", {"poses": "tf", "depth": "32FC1", "storage": "ros1"}),
    ],
)
def test_depth_and_poses(tmp_path, frames, name, options):
    recording = open_recording(write_bag(tmp_path / name, frames[:4], **options), LABELLED)
    assert recording.world == "odom"
    for read, written in zip(recording, frames[:4], strict=True):
        assert np.allclose(read.pose, written.pose)
        assert np.allclose(read.depth.metres, written.depth.metres, atol=0.001)
        assert np.isclose(read.depth.intrinsics.cy, written.depth.intrinsics.cy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"poses": "tf"}, "no depth topic"),
        ({"depth": "16UC1"}, "no poses"),
        ({"poses": "odometry", "depth": "16UC1", "mount": False}, "tf_static"),
    ],
)
def test_what_labels_lack_is_named(tmp_path, frames, options, message):
    bag = write_bag(tmp_path / "bag", frames[:2], **options)
    with pytest.raises(DataError, match=message):
        open_recording(bag, LABELLED)
    assert len(list(open_recording(bag, replace(LABELLED, labelled=False, poses=True)))) == 2


@pytest.mark.parametrize("stray", [0, START + 10**12])
def test_a_stray_depth_stamp_and_a_slow_map_link_cost_no_label(tmp_path, frames, stray):
    with BagWriter(tmp_path / "bag") as bag:
        for index, frame in enumerate(frames[:11]):
            stamp = START + frame.stamp
            bag.image("/camera/image", stamp, frame.image)
            bag.image("/camera/depth", stray if index == 3 else stamp, raw(frame.depth.metres, "32FC1"), logged=stamp)
            bag.camera_info(stamp, frame)
            bag.transform("/tf", stamp, "odom", "optical", frame.pose)
            if index % 10 == 0:
                bag.transform("/tf", stamp, "map", "odom", np.eye(4))
    read = list(open_recording(tmp_path / "bag", LABELLED))
    assert [index for index, frame in enumerate(read) if frame.depth is None or frame.pose is None] == []


@pytest.mark.parametrize("name", ["run #2?", "100%25 é", "[red]", "caf\udce9"])
@pytest.mark.parametrize("options", [{}, {"storage": "sqlite3"}, {"storage": "sqlite3", "compression": "MESSAGE"}])
def test_a_bag_may_have_any_name(tmp_path, frames, name, options):
    assert_holds(write_bag(tmp_path / "bag", frames[:2], **options).rename(tmp_path / name), frames[:2])


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: re.sub("storage_identifier: .*", "storage_identifier: ''", text),
        lambda text: re.sub("message_count: 3", "message_count: 0", text),
        lambda text: text[:200],
        None,
    ],
)
def test_metadata_that_is_wrong_or_missing_does_no_harm(tmp_path, frames, storage, spoil):
    metadata = write_bag(tmp_path / "bag", frames[:3], storage=storage) / "metadata.yaml"
    metadata.write_text(spoil(metadata.read_text())) if spoil else metadata.unlink()
    assert_holds(tmp_path / "bag", frames[:3])


def test_a_missing_part_and_several_bags_are_named(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames[:1])
    shutil.copy((bag / "bag.mcap").rename(bag / "monday.mcap"), bag / "tuesday.mcap")
    with pytest.raises(DataError, match=r"lacks bag\.mcap"):
        open_recording(bag)
    (bag / "metadata.yaml").unlink()
    with pytest.raises(DataError, match=r"several bags.*monday"):
        open_recording(bag)


def test_frames_in_a_dead_recorders_log_are_read_and_the_bag_is_not_changed(tmp_path, frames):
    live = write_bag(tmp_path / "live", frames[:2], storage="sqlite3")
    rest = write_bag(tmp_path / "rest", frames[2:4], storage="sqlite3")
    with closing(sqlite3.connect(live / "live.db3")) as database:
        database.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; ATTACH '{rest}/rest.db3' AS rest;"
            "INSERT INTO main.messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM rest.messages"
        )
        dead = shutil.copytree(live, tmp_path / "dead")
    before = {file: file.read_bytes() for file in dead.iterdir()}
    assert_holds(dead, frames[:4])
    assert_holds(dead / "live.db3", frames[:4])
    assert {file: file.read_bytes() for file in dead.iterdir()} == before


SECOND = 10**9
BAD_CLOCKS = {
    "zero": lambda stamp, _: 0,
    "zero in the camera": lambda stamp, frame: 0 if frame == "optical" else stamp,
    "stuck": lambda stamp, _: 5 * SECOND,
    "whole seconds": lambda stamp, frame: stamp // SECOND * SECOND if frame == "optical" else stamp,
    "set back": lambda stamp, _: stamp - SECOND * (stamp > START + SECOND),
    "started again": lambda stamp, _: stamp - (START + SECOND) * (stamp > START + SECOND),
    "negative": lambda stamp, _: stamp - START - SECOND,
}


@pytest.mark.parametrize("poses", ["tf", "odometry"])
@pytest.mark.parametrize("clock", BAD_CLOCKS)
def test_bad_stamps_give_the_same_frames(tmp_path, frames, poses, clock, capsys):
    bag = write_bag(tmp_path / "bag", frames[:16], poses=poses, depth="32FC1", restamp=BAD_CLOCKS[clock])
    read, first = list(open_recording(bag, LABELLED)), -SECOND if clock == "negative" else START
    for frame, written in zip(read, frames[:16], strict=True):
        assert frame.stamp == first + written.stamp
        assert np.allclose(frame.pose, written.pose)
        assert np.allclose(frame.depth.metres, written.depth.metres)
    assert ("Stamps of /camera/image" in capsys.readouterr().err) == (clock != "negative")


def test_a_simulators_stamps_are_kept_whatever_the_recorders_clock(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames[:5], restamp=lambda stamp, _: (stamp - START) // 2)
    assert [frame.stamp for frame in open_recording(bag)] == [frame.stamp // 2 for frame in frames[:5]]


def transported(metres, encoding, packing="png"):
    """As compressed_depth_image_transport packs it."""
    a, b = 100 * 101, 1 - 100 * 101 / 30
    whole = metres * 1000 if encoding == "16UC1" else np.where(metres > 0, a / metres.clip(0.2) + b, 0)
    png = cv2.imencode(".png", whole.round().astype(np.uint16))[1].tobytes()
    return CompressedImage(struct.pack("<i2f", 0, a, b) + png, f"{encoding}; compressedDepth {packing}")


def depth_bag(path, frame, depth, **info):
    with BagWriter(path) as bag:
        bag.image("/camera/image", START, frame.image)
        bag.image("/camera/depth/compressedDepth", START, depth)
        bag.camera_info(START, frame, **info)
        bag.pose("/pose", START, frame.pose)
    return path


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_compressed_depth(tmp_path, frames, encoding):
    metres = frames[0].depth.metres
    (frame,) = open_recording(depth_bag(tmp_path / "bag", frames[0], transported(metres, encoding)), LABELLED)
    assert np.allclose(frame.depth.metres, metres, rtol=0.002, atol=0.001)
    with pytest.raises(DataError, match=r"RVL.*png"):
        open_recording(depth_bag(tmp_path / "rvl", frames[0], transported(metres, encoding, "rvl")), LABELLED)


def test_another_cameras_info_is_refused(tmp_path, frames):
    depth = transported(frames[0].depth.metres, "16UC1")
    bag = depth_bag(tmp_path / "bag", frames[0], depth, topic="/camera/depth/camera_info", camera="depth_optical")
    with pytest.raises(DataError, match=r"'depth_optical'.*'optical'.*--intrinsics"):
        open_recording(bag, LABELLED)


def test_stamps_that_step_back_are_kept_where_no_pose_is_read(tmp_path, frames):
    with BagWriter(tmp_path / "bag") as bag:
        for order, seconds in enumerate([100, 101, 0, 1, 1], 1):
            bag.image("/camera", seconds * SECOND, frames[0].image, logged=order)
    assert [frame.stamp - SECOND for frame in open_recording(tmp_path / "bag")] == [99e9, 100e9, -1e9, 0, 1]
