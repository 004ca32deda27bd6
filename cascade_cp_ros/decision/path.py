"""The taught motion, as a path that a wheeled robot can drive: so far forward, and so far round."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from cascade_cp_ros.perception.results import Track

RADIUS = 0.4
"""Metres of progress that a radian of turn counts as, so that a turn on the spot is progress too."""
_SAME_PLACE, _DRIFT = 1.0, 0.03
"""Two passes are at one place if their poses are within so many metres, plus this share of the way between them."""


def wrapped(angle: Any) -> Any:
    return (angle + math.pi) % math.tau - math.pi


class Offset(NamedTuple):
    """What to add to one pass of a place, to get another."""

    distance: float = 0.0
    heading: float = 0.0


class TaughtPath:
    """Places are complex numbers, x + iy. Only forward motion counts, so any frame on the robot's axis will do."""

    def __init__(self, track: Track) -> None:
        self.track, turns = track, np.diff(track.heading)
        directions = np.exp(1j * (track.heading[1:] - turns / 2))
        forward = (np.diff(track.x + 1j * track.y) / directions).real
        self._steps = forward + 1j * RADIUS * turns
        self._places = np.append(0, (forward * directions).cumsum())
        self._progress = np.append(0, np.abs(self._steps).cumsum())
        self._ends = np.append(self._progress[track.gaps[track.gaps > 0] - 1], self._progress[-1])

    def place(self, progress: float) -> complex:
        return complex(np.interp(progress, self._progress, self._places))

    def heading(self, progress: float) -> float:
        return float(np.interp(progress, self._progress, self.track.heading))

    def distance(self, progress: float) -> float:
        return float(np.interp(progress, self._progress, self.track.distance))

    def motion(self, progress: float) -> complex:
        """Give what a metre of progress is made of here: forward + i x RADIUS x turn."""
        step = min(int(np.searchsorted(self._progress, progress, side="right")), len(self._steps)) - 1
        return cmath.rect(1, cmath.phase(self._steps[step]))

    def end(self, progress: float) -> float:
        """Give the progress at which the route next ends, or has a gap."""
        return float(self._ends[min(int(np.searchsorted(self._ends, progress)), len(self._ends) - 1)])

    def progress_at(self, distance: float, heading: float) -> float:
        """Find the place on the path that fits best. In a turn on the spot, only the heading tells."""
        misfit = np.abs(self.track.distance - distance) + RADIUS * np.abs(wrapped(self.track.heading - heading))
        return float(self._progress[misfit.argmin()])

    def same_place(self, first: float, second: float) -> bool:
        """Say whether the route is at one place, and faces one way, at two distances along it."""
        (a, facing_a), (b, facing_b) = self._pose(first), self._pose(second)
        near = abs(a - b) < _SAME_PLACE + _DRIFT * abs(first - second)
        return near and abs(wrapped(facing_a - facing_b)) < math.pi / 4

    def back_to_start(self, distance: float) -> Offset:
        """Give the way from a later pass of the route's start, such as a loop's end, to the first."""
        (start, facing), (place, heading) = self._pose(0.0), self._pose(distance)
        first = ((place - start) / cmath.rect(1, facing)).real
        if distance < 4 * _SAME_PLACE or not self.same_place(0.0, distance):
            return Offset()
        return Offset(first - distance, self._pose(first)[1] - heading)

    def _pose(self, distance: float) -> tuple[complex, float]:
        track = self.track
        x, y, heading = (float(np.interp(distance, track.distance, each)) for each in (track.x, track.y, track.heading))
        return complex(x, y), heading
