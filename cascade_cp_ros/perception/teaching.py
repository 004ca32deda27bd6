"""Which frames of a drive become keyframes."""

from typing import Any

from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.perception.images import BLANK, is_blank
from cascade_cp_ros.perception.keyframes import KeyframeMap


class Teaching:
    """Keeps each frame that shares less than `overlap` with the last keyframe; with None, every frame."""

    def __init__(self, networks: Networks, keyframes: KeyframeMap, overlap: float | None) -> None:
        self._networks, self._keyframes, self._overlap = networks, keyframes, overlap

    def offer(self, stamp: int, pixels: Pixels, pose: NDArray[Any] | None, encoded: Encoded | None = None) -> None:
        if is_blank(pixels):
            raise ImageError(BLANK)
        encoded = encoded or self._networks.encode(pixels)
        if self._overlap is not None and len(self._keyframes):
            last = self._keyframes.features([len(self._keyframes) - 1])
            if self._networks.compare(encoded, last).point[0] >= self._overlap:
                return
        self._keyframes.add(stamp, encoded, pixels, pose)
