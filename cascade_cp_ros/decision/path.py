"""The taught motion, as a path that a wheeled robot can drive: so far forward, and so far round."""

import cmath
from typing import NamedTuple

import numpy as np

from cascade_cp_ros.perception.track import Track, wrapped

RADIUS = 0.4
"""Metres of progress that a radian of turn counts as, so that a turn on the spot is progress too."""
_NEAR_START = 1.5
"""Metres along a later pass of the start, within which a robot that sets off is taken to be on the first."""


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

    def back_to_start(self, distance: float) -> Offset:
        """Give the way from a later pass of the route's start, such as a loop's end, to the first."""
        track = self.track
        for length, turn in zip(track.lap_length, track.lap_turn, strict=True):
            if abs(distance - track.distance[track.keyframes[0]] - length) < _NEAR_START:
                return Offset(-length, -turn)
        return Offset()
