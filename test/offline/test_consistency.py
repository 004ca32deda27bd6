"""Faults that make wrong labels, in a recording that is otherwise sound."""

import re
from dataclasses import replace

import numpy as np
import pytest

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import Depth, ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
from support.recordings import MOUNT, pixel_intrinsics, write_bag, write_tum

LABELLED = ReadOptions(labelled=True)


def refusal(path, options=LABELLED):
    with pytest.raises(DataError) as error:
        open_recording(path, options)
    return str(error.value)


def test_a_wrong_depth_unit_is_named_and_its_option_mends_it(tmp_path, frames):
    scaled = [replace(f, depth=Depth(f.depth.metres / 5, f.depth.intrinsics)) for f in frames]
    folder = write_tum(tmp_path / "millimetres", scaled)
    assert re.search("millimetres, and not 1/5000 m; give --depth-scale 1000", refusal(folder))
    first = next(iter(open_recording(folder, replace(LABELLED, depth_scale=1000))))
    assert np.allclose(first.depth.metres, frames[0].depth.metres, atol=0.001)


@pytest.mark.parametrize("seconds", [0.3, -0.1])
def test_a_clock_offset_is_measured_and_its_option_mends_it(tmp_path, frames, seconds):
    def restamp(stamp, frame):
        return stamp + round(seconds * 1e9) * (frame == "odom")

    bag = write_bag(tmp_path / "bag", frames, poses="tf", depth="32FC1", restamp=restamp)
    assert float(refusal(bag).rpartition("--pose-delay ")[2]) == pytest.approx(seconds, abs=0.011)
    read = list(open_recording(bag, replace(LABELLED, pose_delay=seconds)))
    assert np.allclose([frame.pose for frame in read], [frame.pose for frame in frames])


def test_poses_on_another_clock(tmp_path, frames):
    def restamp(stamp, frame):
        return stamp - 10**12 * (frame == "odom")

    assert "another clock" in refusal(write_bag(tmp_path / "b", frames[:3], poses="tf", depth="32FC1", restamp=restamp))


@pytest.mark.parametrize(("scale", "cause"), [((1.4, 1.4, 1, 1), "focal length"), (2, "times as large")])
def test_wrong_intrinsics_are_named(tmp_path, frames, scale, cause):
    wrong = tuple(np.multiply(pixel_intrinsics(frames[0])[:4], scale))
    assert cause in refusal(write_tum(tmp_path / "tum", frames), replace(LABELLED, intrinsics=wrong))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pose: pose @ np.linalg.inv(MOUNT), "x forward and z up"),
        (np.linalg.inv, "the world's in the camera's frame"),
        (lambda _: np.eye(4), "no one cause"),
    ],
)
def test_wrong_poses_are_named(tmp_path, frames, change, cause):
    assert cause in refusal(write_tum(tmp_path / "tum", [replace(f, pose=change(f.pose)) for f in frames]))


def test_depth_that_lags_its_pictures_is_refused(tmp_path, frames):
    lagging = [replace(frame, depth=old.depth) for frame, old in zip(frames[3:], frames, strict=False)]
    assert "stamped 0.30 s late" in refusal(write_tum(tmp_path / "tum", lagging))
