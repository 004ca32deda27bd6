import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.laps import track_with_laps

RADIUS = 5.0


def on_a_circle(frames, turn):
    """The same pictures, with a robot's poses evenly along an arc."""
    angles, poses = np.linspace(0, turn, len(frames)), np.tile(np.eye(4), (len(frames), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(angles[:, None] * [0, 0, 1]).as_matrix()
    poses[:, 0, 3], poses[:, 1, 3] = RADIUS * np.sin(angles), RADIUS * (1 - np.cos(angles))
    return [replace(frame, pose=pose) for frame, pose in zip(frames, poses, strict=True)]


def laps(deployment, frames):
    track = track_with_laps(deployment.networks, teach(deployment, frames).keyframes)
    return np.column_stack([track.lap_length, track.lap_turn])


@pytest.mark.parametrize("turn", [math.tau, math.tau - 0.6])
def test_a_lap_is_found_though_its_odometry_ends_three_metres_off(deployment, frames, turn):
    (lap,) = laps(deployment, on_a_circle([*frames[:48:3], frames[0]], turn))
    assert lap == pytest.approx([RADIUS * turn, turn], rel=0.01)


def test_neither_poses_nor_pictures_make_a_lap_alone(deployment, frames):
    assert not len(laps(deployment, on_a_circle(frames[:30:2], math.tau)))
    assert not len(laps(deployment, on_a_circle([*frames[:48:3], frames[0]], math.pi)))


def test_a_map_without_poses_has_no_laps(deployment, frames):
    assert not len(laps(deployment, [replace(frame, pose=None) for frame in 2 * frames[:12:3]]))
