"""Progress along a route, from poses. It uses only how far they are apart, so any frame of the robot will do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose

_RADIAN = 0.6
"""Metres of progress that a radian of turn counts as."""


def progress_between(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Give the progress from one pose to another, or between two stacks of them."""
    metres = np.linalg.norm(second[..., :3, 3] - first[..., :3, 3], axis=-1)
    cosine = ((first[..., :3, :3] * second[..., :3, :3]).sum(axis=(-2, -1)) - 1) / 2
    return np.hypot(metres, _RADIAN * np.arccos(cosine.clip(-1, 1)))


def route_progress(poses: Sequence[Pose | None]) -> NDArray[Any] | None:
    """Give the progress at each keyframe, or None unless most have a pose. Those without lie evenly between."""
    known = [index for index, pose in enumerate(poses) if pose is not None]
    if len(known) < max(2, len(poses) / 2):
        return None
    stack = np.array([pose for pose in poses if pose is not None])
    progress = np.interp(range(len(poses)), known, np.append(0, progress_between(stack[:-1], stack[1:]).cumsum()))
    return progress + 1e-3 * np.arange(len(poses))  # It must rise, to be looked up.
