"""True overlap and shift, from depth and poses."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import Depth, Frame

MIN_READINGS = 0.4
MAX_WIDTH = 160
MIN_AGREEMENT = 0.6
MIN_OVERLAP_FOR_SHIFT = 0.2
NEEDS = f"a pose, and depth within 20 ms with at least {MIN_READINGS:.0%} readings"
"""What a frame needs for a label."""


def _fill_holes(metres: NDArray[Any]) -> NDArray[Any]:
    """Give each pixel that has no reading the depth of the nearest pixel that has one."""
    holes = ~(metres > 0)
    if not holes.any():
        return metres
    return metres[tuple(distance_transform_edt(holes, return_distances=False, return_indices=True))]


class Surface:
    """What one posed depth image saw. Wide images are thinned, as overlap is only a share."""

    def __init__(self, depth: Depth, pose: Pose, width: int = MAX_WIDTH) -> None:
        rows, columns = depth.metres.shape
        size = (width, max(1, round(rows * width / columns))) if columns > width else (columns, rows)
        metres = cv2.resize(depth.metres, size, interpolation=cv2.INTER_NEAREST_EXACT)
        self.read = metres > 0
        self.metres = _fill_holes(metres)
        self.pose = pose
        self._intrinsics = depth.intrinsics

    @classmethod
    def of(cls, frame: Frame, width: int = MAX_WIDTH) -> "Surface | None":
        """Give what a frame saw, or None if it has no pose, no depth, or too few readings."""
        if frame.depth is None or frame.pose is None:
            return None
        surface = cls(frame.depth, frame.pose, width)
        return surface if surface.read.mean() >= MIN_READINGS else None

    def seen_by(self, other: "Surface") -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
        """Give where each pixel lands in the other image (x and y, 0 to 1 inside), and whether it is seen."""
        x, y, z, inside, reading = self._project(other)
        hidden = (reading > 0) & (z > reading * 1.05 + 0.1)
        return x, y, inside & ~hidden

    def agreement(self, other: "Surface") -> float:
        """Give the share of readings that land at the depth that the other read, of those that land on one."""
        _, _, z, inside, reading = self._project(other)
        landed = self.read & inside & (reading > 0)
        return float((landed & (np.abs(z - reading) < reading * 0.05 + 0.1)).sum() / max(1, landed.sum()))

    def _project(self, other: "Surface") -> tuple[NDArray[Any], ...]:
        """Give each pixel's x, y and depth in the other image, whether it is inside, and the reading there or 0."""
        height, width = self.metres.shape
        relative = (np.linalg.inv(other.pose) @ self.pose).astype(np.float32)
        rays = self._intrinsics.rays(width, height).reshape(-1, 3)
        points = relative[:3, :3] @ rays.T * self.metres.ravel() + relative[:3, 3:]
        x, y, z = points.reshape(3, height, width)
        lens, ahead = other._intrinsics, np.maximum(z, 1e-6)
        x, y = lens.fx * x / ahead + lens.cx, lens.fy * y / ahead + lens.cy
        inside = (z > 0) & (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        rows, columns = other.metres.shape
        landing = (y * inside * rows).astype(int) * columns + (x * inside * columns).astype(int)
        return x, y, z, inside, other.metres.take(landing) * other.read.take(landing)


def overlap(a: Surface, b: Surface) -> float:
    """Give the true overlap: the smaller of the two shares of its whole picture that the other view sees."""
    return min(float(one.seen_by(other)[2].mean()) for one, other in ((a, b), (b, a)))


def shift(frame: Surface, keyframe: Surface) -> float | None:
    """Give the true shift, or None if the two overlap too little to have one.

    It is how far right of its place in the keyframe the shared scene lies in the frame, in picture widths.
    """
    if overlap(frame, keyframe) < MIN_OVERLAP_FOR_SHIFT:
        return None
    x, _, seen = frame.seen_by(keyframe)
    columns = (np.arange(x.shape[1]) + 0.5) / x.shape[1]
    return float((columns - x)[seen].mean())


def check_agreement(agreements: list[float]) -> None:
    """Raise DataError if nearby views' depths do not agree, which is the only sign of wrong poses."""
    if agreements and np.median(agreements) < MIN_AGREEMENT:
        raise DataError(
            "the depth images do not line up under these poses; check that the poses are of the camera's "
            "optical frame (z forward, y down), and check the intrinsics and the depth unit"
        )


def check_same_world(agreements: list[float]) -> None:
    """Raise DataError if a second drive's depths do not agree with those of its best matches."""
    if agreements and np.median(agreements) < MIN_AGREEMENT:
        raise DataError(
            "the second drive's depth images do not line up with the taught ones; the two must follow one route, with "
            "poses in the same world frame, such as one SLAM map's: odometry starts anew with each drive"
        )
