"""Which frames of a drive become keyframes."""

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.perception.flags import check_not_blank
from cascade_cp_ros.perception.keyframes import KeyframeMap


class KeyframeSelector:
    """Keeps each frame that shares less than `overlap` with the last keyframe; with None, every frame."""

    def __init__(self, networks: Networks, keyframes: KeyframeMap, overlap: float | None) -> None:
        self._networks, self._keyframes, self._overlap = networks, keyframes, overlap

    def offer(self, stamp: int, pixels: Pixels, pose: Pose | None, encoded: Encoded | None = None) -> bool:
        """Say whether the frame became a keyframe. Raises ImageError for one that is not usable."""
        check_not_blank(pixels)
        encoded = encoded or self._networks.encode(pixels)
        if self._overlap is not None and len(self._keyframes):
            last = self._keyframes.features([len(self._keyframes) - 1])
            if self._networks.compare(encoded, last).point[0] >= self._overlap:
                return False
        self._keyframes.add(stamp, encoded, pixels, pose)
        return True
