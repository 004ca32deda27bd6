"""Decides which frames are flagged as UNFAMILIAR, and why."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import ImageError

BLANK = "the picture is blank: the lens is covered, dark or dazzled"
STRANGE = "the picture is unlike the calibration data: the lens may be covered, dark, dazzled, blurred or noisy"
_BLANK_CONTRAST = 2.0
"""Grey levels of deviation between coarse cells."""


def flag(pixels: Pixels, epistemic: float = 0.0, threshold: float | None = None) -> str:
    """Give the cause for which a frame is flagged, or "" if there is none.

    A blank frame always is. Given a `threshold`, so is one whose `epistemic` score is above it, and one that shows
    only a smooth shade: light through a finger or a cloth, or a bare wall, which looks the same.
    """
    coarse = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (14, 10), interpolation=cv2.INTER_AREA)
    if coarse.std() < _BLANK_CONTRAST:
        return BLANK
    if threshold is not None and (epistemic > threshold or _detail(coarse) < _BLANK_CONTRAST):
        return STRANGE
    return ""


def check_not_blank(pixels: Pixels) -> None:
    """Raise ImageError for a frame that must never become a keyframe or enter a table."""
    if cause := flag(pixels):
        raise ImageError(cause)


def _detail(coarse: NDArray[Any]) -> float:
    levels = coarse.astype(np.float32)
    return float((levels - cv2.blur(levels, (3, 3)))[1:-1, 1:-1].std())
