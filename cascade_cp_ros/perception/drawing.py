"""Pictures of a result: the frame beside its keyframe, and where keyframes lie."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels

PANEL = (320, 240)
_BANNER = 56


def bound_colour(lower: float) -> tuple[float, float, float]:
    """Give a bound's colour, as RGB from 0 to 1: red at 0, through amber, to green from 0.6."""
    red, green, blue = (
        float(np.interp(lower, (0, 0.3, 0.6), stops))
        for stops in ((0.85, 0.95, 0.15), (0.15, 0.7, 0.75), (0.15, 0.1, 0.35))
    )
    return red, green, blue


def keyframe_places(poses: Sequence[NDArray[Any] | None]) -> NDArray[Any]:
    """Give positions, filled in between the known ones or, with none known, in a ring as taught."""
    known = {index: pose[:3, 3] for index, pose in enumerate(poses) if pose is not None}
    index = np.arange(len(poses))
    if known:
        return np.stack([np.interp(index, list(known), axis) for axis in np.transpose(list(known.values()))], axis=1)
    angle = index * 1.8 * np.pi / max(1, len(poses))
    return 3 * np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)


def draw_match(
    views: Sequence[Pixels | None], shared: NDArray[Any] | None, caption: str, bounds: tuple[float, float, float]
) -> Pixels:
    """Draw the frame and its keyframe, dimmed where they differ, over the interval (lower, overlap, upper)."""
    panels = []
    for side, view in enumerate(views):
        panel = np.zeros((*PANEL[::-1], 3), np.uint8) if view is None else cv2.resize(view, PANEL)
        if shared is not None:
            mask = (cv2.resize(shared[side], PANEL, interpolation=cv2.INTER_CUBIC) > 0.5).astype(np.uint8)
            panel = np.where(mask[..., None], panel, panel // 3)
            cv2.drawContours(
                panel, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (255, 255, 255)
            )
        panels.append(panel)
    width = len(panels) * PANEL[0]
    banner = np.full((_BANNER, width, 3), 28, np.uint8)
    left, point, right = (round(10 + value * (width - 20)) for value in bounds)
    cv2.putText(banner, caption, (10, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    cv2.rectangle(banner, (10, 36), (width - 10, 46), (70, 70, 70), -1)
    cv2.rectangle(banner, (left, 36), (right, 46), [255 * part for part in bound_colour(bounds[0])], -1)
    cv2.line(banner, (point, 32), (point, 50), (255, 255, 255), 2)
    return np.vstack([np.hstack(panels), banner])
