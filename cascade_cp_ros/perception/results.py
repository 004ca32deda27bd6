"""What is known about one frame, after each node."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.conformal import Prediction

NO_KEYFRAME = -1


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


@dataclass(frozen=True)
class Intervals:
    status: Status
    cause: str
    lower: NDArray[Any]
    upper: NDArray[Any]
