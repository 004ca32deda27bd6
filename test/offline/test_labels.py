import numpy as np
import pytest

from cascade_cp_ros.offline.labels import Surface, overlap, shift
from cascade_cp_ros.offline.recordings.frames import Depth, Frame, Intrinsics
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.poses import Trajectory
from cascade_cp_ros.simulation.rooms import render_room

LENS = Intrinsics(1, 1, 0.5, 0.5)


def wall(metres, x=0.0, z=0.0):
    pose = np.eye(4)
    pose[:3, 3] = x, 0, z
    return Surface(Depth(np.broadcast_to(np.float32(metres), (100, 100)).copy(), LENS), pose)


def left_half(left, right):
    return np.where(np.arange(100) < 50, left, right)


def test_a_step_sideways():
    assert overlap(wall(2), wall(2, x=0.5)) == pytest.approx(0.75)
    assert overlap(wall(2), wall(2, x=3)) == 0


def test_a_close_up_scores_the_smaller_way():
    assert overlap(wall(2), wall(1, z=1)) == pytest.approx(0.25)


def test_what_is_hidden_is_not_seen():
    assert overlap(wall(2), wall(left_half(1.8, 2))) == pytest.approx(0.5)
    assert overlap(wall(2), wall(left_half(1.82, 2))) == 1


def test_pixels_without_a_reading_count_as_seen():
    assert overlap(wall(2), wall(left_half(0, 2))) == 1


def test_overlap_is_a_share_of_the_whole_picture_whatever_the_depth_sensor_misses():
    blind_border = np.where((np.arange(100) < 20) | (np.arange(100) >= 90), 0, 2)
    assert overlap(wall(blind_border), wall(blind_border, x=0.5)) == pytest.approx(0.75)


def test_a_hole_takes_the_nearest_reading():
    assert list(wall([*45 * [1], *10 * [0], *45 * [3]]).metres[0, 48:52]) == [1, 1, 3, 3]


def test_the_shift_is_positive_when_the_robot_should_turn_right():
    assert shift(wall(2, x=-0.5), wall(2)) == pytest.approx(0.25)
    assert shift(wall(2), wall(2, x=-0.5)) == pytest.approx(-0.25)
    assert shift(wall(2), wall(2, x=1.7)) is None


def test_a_frame_with_few_readings_has_no_label():
    def surface(columns):
        return Surface.of(
            Frame(0, None, np.eye(4), Depth(np.tile(np.float32(np.arange(100) < columns), (10, 1)), LENS))
        )

    assert surface(39) is None
    assert surface(40) is not None


def test_poses_are_interpolated_but_not_across_a_gap():
    path = Trajectory([(0, [0, 0, 0, 0, 0, 0, 1]), (10**8, [1, 0, 0, 0, 0, -1, 0.0]), (10**10, [0, 0, 0, 0, 0, 0, 1])])
    assert np.allclose(np.abs(path.at(5 * 10**7)[:2]), [[0, 1, 0, 0.5], [1, 0, 0, 0]])
    assert path.at(10**9) is None
    assert path.at(10**10 + 10**6) is not None


def test_rendered_depth_and_poses_agree(frames):
    surfaces = [Surface.of(frame) for frame in frames[:12]]
    assert np.median([a.agreement(b) for a, b in zip(surfaces, surfaces[2:], strict=False)]) > 0.9


def test_rooms_repeat_and_differ_by_purpose():
    first, again, other = (
        decode(next(iter(render_room(purpose, 3, frames=1, pace=0.1, shape=1))).image)
        for purpose in ("test", "test", "training")
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
