import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.perception.images import decode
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
    with pytest.raises(DataError, match="cannot read"):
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
        ({"poses": "tf"}, "no raw depth"),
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
def test_a_stray_depth_stamp_and_a_slow_map_link_cost_no_other_label(tmp_path, frames, stray):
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
    assert [index for index, frame in enumerate(read) if frame.depth is None or frame.pose is None] == [3]
