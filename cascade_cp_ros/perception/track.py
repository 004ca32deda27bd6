"""The way that was driven while teaching, laid on the floor."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SAME_PLACE, _DRIFT = 1.0, 0.1
"""Two passes may be at one place if their poses are within so many metres, plus this share of the way between them."""
_SAME_WAY = math.pi / 3


def wrapped(angle: Any) -> Any:
    return (angle + math.pi) % math.tau - math.pi


class Track(NamedTuple):
    """As `Route` describes it."""

    route: str
    distance: NDArray[Any]
    x: NDArray[Any]
    y: NDArray[Any]
    heading: NDArray[Any]
    gaps: NDArray[Any]
    keyframes: NDArray[Any]
    lap_length: NDArray[Any] = np.zeros(0)
    lap_turn: NDArray[Any] = np.zeros(0)

    def may_be_one_place(self, first: float, second: float) -> bool:
        """Say whether the poses allow that the route is at one place, and faces one way, at two distances along it."""
        x, y, turn = (
            np.diff(np.interp([first, second], self.distance, each))[0] for each in (self.x, self.y, self.heading)
        )
        return bool(math.hypot(x, y) < _SAME_PLACE + _DRIFT * abs(first - second) and abs(wrapped(turn)) < _SAME_WAY)
