"""The way that was driven while teaching: its length, its shape, and the stretches where the view was poor."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.perception.track import Track

_ASSUMED_SPEED = 0.5
"""Metres a second, to give the length of a poor stretch that has no poses."""
_NEAR = 1
"""Keyframes on each side of a poor stretch, from which a robot may enter it."""


class Waypoint(NamedTuple):
    """A frame of the taught drive, without its picture."""

    stamp: int
    pose: Pose | None
    keyframes: int
    """How many keyframes came before it."""
    poor: bool = False
    gap: bool = False
    """Whether the way from the last waypoint to this one is unknown."""


class PoorStretch(NamedTuple):
    first: int
    last: int
    """The keyframes before and after it."""
    start: float | None
    """Metres along the route, if it has poses."""
    length: float

    def __str__(self) -> str:
        where = "" if self.start is None else f", from {self.start:.1f} to {self.start + self.length:.1f} m"
        return f"between keyframes {self.first} and {self.last}{where}"


def headings(poses: NDArray[Any]) -> NDArray[Any]:
    """Give the way that each pose faces on the floor, whether it is a robot's (z up) or a camera's (y down)."""
    left = np.where(poses[..., 2:3, 2] > 0.7, poses[..., :2, 1], -poses[..., :2, 0])
    return np.arctan2(-left[..., 0], left[..., 1])


class Trail:
    """Keyframes and waypoints, in the order driven. A map with no waypoints has a trail through its keyframes."""

    def __init__(self, stamps: Sequence[int], poses: Sequence[Pose | None], waypoints: Sequence[Waypoint]) -> None:
        keyframes = [
            Waypoint(stamp, pose, index) for index, (stamp, pose) in enumerate(zip(stamps, poses, strict=True))
        ]
        self.points = sorted([*waypoints, *keyframes], key=lambda point: point.keyframes)
        numbers = np.arange(len(keyframes))
        self.keyframes = numbers + np.searchsorted([point.keyframes for point in waypoints], numbers, side="right")
        """Each keyframe's place among the points."""
        self._posed = np.flatnonzero([point.pose is not None for point in self.points])
        self._poses = np.array([point.pose for point in self.points if point.pose is not None])
        self.distances: NDArray[Any] | None = None
        """Metres along the route at each point, or None unless most keyframes have a pose."""
        if sum(pose is not None for pose in poses) >= max(1, len(poses) / 2):
            steps = np.linalg.norm(np.diff(self._poses[:, :3, 3], axis=0), axis=1)
            self.distances = np.interp(range(len(self.points)), self._posed, np.append(0, steps.cumsum()))
        self.poor = self._poor_stretches()

    def point_at(self, keyframe: float) -> float:
        """Give the place among the points of a place among the keyframes. Both may be fractions."""
        return float(np.interp(keyframe, np.arange(len(self.keyframes)), self.keyframes))

    def distance_at(self, keyframe: float) -> float | None:
        if self.distances is None:
            return None
        return float(np.interp(self.point_at(keyframe), np.arange(len(self.points)), self.distances))

    def poor_near(self, keyframe: int) -> float | None:
        """Give the metres of poor view to expect round a keyframe, or None if the view was good there."""
        near = [each.length for each in self.poor if each.first - _NEAR <= keyframe <= each.last + _NEAR]
        return sum(near) if near else None

    def track(self, route: str) -> Track:
        """Give the points that have a pose, laid on the floor. There are none if the route has no distances."""
        if self.distances is None:
            return Track(route, *np.zeros((4, 0)), *np.zeros((2, 0), int))
        x, y = self._poses[:, :2, 3].T
        gaps, keyframes = (
            np.searchsorted(self._posed, points).clip(max=len(x) - 1)
            for points in (np.flatnonzero([point.gap for point in self.points]), self.keyframes)
        )
        return Track(route, self.distances[self._posed], x, y, np.unwrap(headings(self._poses)), gaps, keyframes)

    def _poor_stretches(self) -> list[PoorStretch]:
        """Runs of poor waypoints that lie between the same two keyframes make one stretch."""
        waypoints = np.delete(np.arange(len(self.points)), self.keyframes).tolist()
        runs: list[list[int]] = []
        for poor, group in groupby(waypoints, key=lambda index: self.points[index].poor):
            members = list(group)
            start, end = max(0, members[0] - 1), min(members[-1] + 1, len(self.points) - 1)
            if poor and runs and self.points[start].keyframes <= self.points[runs[-1][1]].keyframes:
                runs[-1][1] = end
            elif poor:
                runs.append([start, end])
        return [self._stretch(start, end) for start, end in runs] if len(self.keyframes) else []

    def _stretch(self, start: int, end: int) -> PoorStretch:
        first = max(0, int(np.searchsorted(self.keyframes, start, side="right")) - 1)
        last = min(self.points[end].keyframes, len(self.keyframes) - 1)
        if self.distances is None:
            seconds = np.diff([point.stamp for point in self.points[start : end + 1]]).clip(0, 10**9).sum() / 1e9
            return PoorStretch(first, last, None, _ASSUMED_SPEED * float(seconds))
        return PoorStretch(
            first, last, float(self.distances[start]), float(self.distances[end] - self.distances[start])
        )
