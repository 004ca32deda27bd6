"""What is known about one frame, after each node."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.conformal import Prediction

NO_KEYFRAME = -1
SHIFT_A_RADIAN = 0.85
"""Picture widths, for a lens of about 65 degrees. Steering is a feedback loop, so it need not be the camera's own."""


class Status(IntEnum):
    """As in `OverlapIntervalArray`. A message that nobody filled in is not OK."""

    UNCALIBRATED = 0
    OK = 1
    UNFAMILIAR = 2
    STALE = 3
    INVALID = 4


class Uncertainty(NamedTuple):
    """One of each for each pair, in units of overlap."""

    aleatoric: NDArray[Any]
    epistemic: NDArray[Any]


class Shift(NamedTuple):
    """In picture widths, with its quantiles or its bounds."""

    point: float = 0.0
    lower: float = -1.0
    upper: float = 1.0


class Place(NamedTuple):
    """Where on the route a frame is, as `RoutePosition` describes it."""

    route: str = ""
    keyframe: int = NO_KEYFRAME
    keyframe_stamp: int = 0
    sure: bool = False
    distance: float | None = None
    pose: tuple[float, ...] | None = None
    """x y z qx qy qz qw."""
    world: str = ""
    poor: float | None = None
    recognised: bool = False


class Position(NamedTuple):
    status: Status
    cause: str = ""
    place: Place = Place()
    shift: Shift = Shift()


@dataclass(frozen=True)
class Overlaps:
    """A frame's best keyframes, best first. With nothing to compare, one entry with no keyframe."""

    status: Status
    cause: str = ""
    keyframes: list[int] = field(default_factory=lambda: [NO_KEYFRAME])
    keyframe_stamps: list[int] = field(default_factory=lambda: [0])
    prediction: Prediction = Prediction(np.zeros(1), np.zeros(1), np.ones(1))  # noqa: RUF009
    descriptor: NDArray[Any] = field(default_factory=lambda: np.zeros(0, np.float32))
    uncertainty: Uncertainty = Uncertainty(np.ones(1), np.ones(1))  # noqa: RUF009
    place: Place = Place()  # noqa: RUF009
    shift: Shift | None = None
    """From the best match, if the head gives one."""

    @property
    def position(self) -> Position:
        if self.status == Status.OK and self.shift is None:
            return Position(Status.UNCALIBRATED, "this model's head gives no shift", self.place)
        return Position(self.status, self.cause, self.place, self.shift or Shift())


@dataclass(frozen=True)
class Intervals:
    status: Status
    cause: str
    lower: NDArray[Any]
    upper: NDArray[Any]
