"""True overlap, from depth and poses."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import Depth, Frame

MIN_READINGS = 0.2
MAX_WIDTH = 160
MIN_AGREEMENT = 0.6


class Surface:
    """What one posed depth image saw. Wide images are thinned, as overlap is only a share."""

    def __init__(self, depth: Depth, pose: Pose, width: int = MAX_WIDTH) -> None:
        rows, columns = depth.metres.shape
        size = (width, max(1, round(rows * width / columns))) if columns > width else (columns, rows)
        self.metres = cv2.resize(depth.metres, size, interpolation=cv2.INTER_NEAREST_EXACT)
        self.read = self.metres > 0
        self._intrinsics = depth.intrinsics
        self._pose = pose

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
        """Give the share of pixels that land at the depth that the other read, of those that land on one."""
        _, _, z, inside, reading = self._project(other)
        landed = inside & (reading > 0)
        return float((landed & (np.abs(z - reading) < reading * 0.05 + 0.1)).sum() / max(1, landed.sum()))

    def _project(self, other: "Surface") -> tuple[NDArray[Any], ...]:
        height, width = self.metres.shape
        relative = (np.linalg.inv(other._pose) @ self._pose).astype(np.float32)
        rays = self._intrinsics.rays(width, height).reshape(-1, 3)
        points = relative[:3, :3] @ rays.T * self.metres.ravel() + relative[:3, 3:]
        x, y, z = points.reshape(3, height, width)
        lens, ahead = other._intrinsics, np.maximum(z, 1e-6)
        x, y = lens.fx * x / ahead + lens.cx, lens.fy * y / ahead + lens.cy
        inside = self.read & (z > 0) & (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        rows, columns = other.metres.shape
        reading = other.metres[(y * inside * rows).astype(int), (x * inside * columns).astype(int)]
        return x, y, z, inside, reading


def overlap(a: Surface, b: Surface) -> float:
    """Give the true overlap: the smaller of the two shares that one view sees of the other."""
    return min(float(one.seen_by(other)[2].sum() / one.read.sum()) for one, other in ((a, b), (b, a)))


def check_agreement(agreements: list[float]) -> None:
    """Raise DataError if nearby views' depths do not agree, which is the only sign of wrong poses."""
    if agreements and np.median(agreements) < MIN_AGREEMENT:
        raise DataError(
            "the depth images do not line up under these poses; check that the poses are of the camera's "
            "optical frame (z forward, y down), and check the intrinsics and the depth unit"
        )
