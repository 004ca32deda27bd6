"""Poses over time, and the chain of them from a camera to the world."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from cascade_cp_ros.arrays import Pose

MAX_GAP = 250_000_000
"""Nanoseconds between two poses, beyond which nothing between them is known."""
MAX_CORRECTION_GAP = 5_000_000_000
"""The same for links beyond the first moving one, such as map to odom, which change slowly."""
MAX_SKEW = 20_000_000
"""Nanoseconds by which a depth image or a lone pose may miss its colour image."""

Sample = tuple[int, Sequence[float]]
"""A stamp, and x y z qx qy qz qw."""


def pose_matrix(values: Sequence[float]) -> Pose | None:
    """Turn x y z qx qy qz qw into a pose. Gives None for the zero or NaN quaternions of a lost tracker."""
    numbers = np.asarray(values, float)
    if not np.isfinite(numbers).all() or np.linalg.norm(numbers[3:]) < 1e-6:
        return None
    # SciPy's Rotation would add 45 MB to the node.
    axis, sine = numbers[3:6], np.linalg.norm(numbers[3:6])
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(axis * 2 * np.arctan2(sine, numbers[6]) / (sine or 1))[0], numbers[:3]
    return pose


def pose_numbers(pose: Pose) -> tuple[float, ...]:
    """Turn a pose into x y z qx qy qz qw."""
    turn = cv2.Rodrigues(pose[:3, :3])[0].ravel()
    half = np.linalg.norm(turn) / 2
    return (*pose[:3, 3].tolist(), *(turn / 2 * np.sinc(half / np.pi)).tolist(), float(np.cos(half)))


class Trajectory:
    def __init__(self, samples: Iterable[Sample], *, static: bool = False) -> None:
        ordered = sorted(samples, key=lambda sample: sample[0])
        self._stamps = [stamp for stamp, _ in ordered]
        self._values = np.array([values for _, values in ordered], float)
        self.static = static

    def at(self, stamp: int, max_gap: int = MAX_GAP) -> Pose | None:
        if self.static:
            return pose_matrix(self._values[-1])
        after = bisect_left(self._stamps, stamp)
        around = [i for i in (after - 1, after) if 0 <= i < len(self._stamps)]
        if len(around) == 2 and (gap := self._stamps[after] - self._stamps[after - 1]) <= max_gap:
            first, second = self._values[around]
            if first[3:] @ second[3:] < 0:
                second[3:] *= -1
            return pose_matrix(first + (second - first) * (stamp - self._stamps[after - 1]) / gap)
        close = [i for i in around if abs(self._stamps[i] - stamp) <= MAX_SKEW]
        return pose_matrix(self._values[close[0]]) if close else None


def chained(links: Sequence[Trajectory], stamp: int) -> Pose | None:
    """Give the camera's pose at a stamp, through links that run from the camera outwards."""
    pose, max_gap = np.eye(4), MAX_GAP
    for link in links:
        step = link.at(stamp, max_gap)
        max_gap = max_gap if link.static else MAX_CORRECTION_GAP
        if step is None:
            return None
        pose = step @ pose
    return pose
