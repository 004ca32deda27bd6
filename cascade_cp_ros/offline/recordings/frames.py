"""What every source of data gives: a stream of frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.perception.images import Image
from cascade_cp_ros.settings import FOLDER_RATE

GIVE_INTRINSICS = "give --intrinsics FX FY CX CY, in the colour image's pixels"


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera in units of the image's width and height, so that it fits any resolution."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_pixels(cls, fx: float, fy: float, cx: float, cy: float, width: float, height: float) -> "Intrinsics":
        if not (min(fx, fy, width, height) > 0 and np.isfinite([fx, fy, cx, cy]).all()):
            raise DataError(f"intrinsics need focal lengths and a size above 0, not {fx}, {fy}, {width} x {height}")
        return cls(fx / width, fy / height, (cx + 0.5) / width, (cy + 0.5) / height)

    def rays(self, width: int, height: int) -> NDArray[np.float32]:
        """Give the direction through each pixel's centre, scaled to a depth of 1."""
        rays = np.ones((height, width, 3), np.float32)
        rays[..., 0] = ((np.arange(width) + 0.5) / width - self.cx) / self.fx
        rays[..., 1] = ((np.arange(height)[:, None] + 0.5) / height - self.cy) / self.fy
        return rays


@dataclass(frozen=True)
class Depth:
    metres: NDArray[Any]
    """0 where there is no reading."""
    intrinsics: Intrinsics


@dataclass(frozen=True)
class Frame:
    stamp: int
    """Nanoseconds."""
    image: Image
    pose: Pose | None = None
    depth: Depth | None = None


@dataclass
class Recording:
    """Frames that are read as they are asked for, as often as they are asked for."""

    name: str
    count: int
    """What the file promises until it has been read to its end, and then what it held."""
    read: Callable[[], Iterator[Frame]]
    world: str = ""
    """The frame of the poses, if known."""
    camera: str = "camera"
    """The frame of the images."""
    depth_scale: float | None = None
    """The readings a metre by which its depth is read."""
    pose_at: Callable[[int], Pose | None] = lambda _: None
    """Gives the pose that a frame of any stamp would have."""

    def __iter__(self) -> Iterator[Frame]:
        count = 0
        for frame in self.read():
            count += 1
            yield frame
        self.count = count

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What to read, where the data leaves a choice."""

    topic: str | None = None
    rate: float = FOLDER_RATE
    """Frames a second, for folders of images."""
    poses: bool = False
    """Read poses if there are any."""
    labelled: bool = False
    """Read depth and poses, and refuse data without them."""
    depth_topic: str | None = None
    depth_scale: float | None = None
    """Readings a metre, in place of the format's own."""
    pose_topic: str | None = None
    pose_frame: str | None = None
    pose_delay: float = 0.0
    """Seconds by which poses are stamped later than the pictures of the same moment."""
    intrinsics: tuple[float, float, float, float] | None = None
    """fx, fy, cx, cy, in the colour image's pixels."""
