"""Checks that a recording's pictures, depth, poses, stamps and intrinsics agree, before any label is made of them.

Corners are matched between pictures that are well apart. Depth and poses must then carry each to its match.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.frames import Frame, Intrinsics, Recording
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.poses import MAX_GAP, pose_matrix, pose_numbers

SUSPECT, WRONG = 0.015, 0.05
"""Misses, in pictures. Above the first, data is refused if one cause explains a third; above the second, always."""
WRONG_DEPTH = 0.05
"""The share of a reading that labels allow for."""
_SHARP_DEPTH = 4.0
"""Metres, beyond which a sound stereo camera is that far off."""
_EXPLAINED = 2 / 3
_UNEXPLAINED = (
    "no one cause explains it; check that the depth is aligned to the colour, that the poses are of that camera's "
    "optical frame, and the intrinsics, the depth unit and the clocks"
)
_SIZE = (320, 240)
_NEAREST, _FARTHEST = 0.05, 0.2
"""How far the corners of a pair have moved, in pictures."""
_MATCHES, _MIN_PAIRS, _ENOUGH_PAIRS = 15, 3, 40
_WORST = 0.25
"""No pair's miss counts for more, so that a few false matches refuse nothing."""
_SCALES = np.array([1, 100, 256, 1000, 4000, 5000, 10000])
"""Readings a metre that cameras and datasets use."""
_BODY = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_POSE_FAULTS: dict[str, Callable[[Pose], Any]] = {
    "of a frame with x forward and z up": lambda pose: pose @ _BODY,
    "of a frame with z backward and y up": lambda pose: pose @ np.diag([1, -1, -1, 1]),
    "the world's in the camera's frame": np.linalg.inv,
    "in the order qw qx qy qz": lambda pose: pose_matrix(np.take(pose_numbers(pose), [0, 1, 2, 4, 5, 6, 3]).tolist()),
}


class _View(NamedTuple):
    stamp: int
    corners: NDArray[Any]
    metres: NDArray[Any]
    descriptors: NDArray[Any]
    lens: Intrinsics


class _Pair(NamedTuple):
    stamps: tuple[int, int]
    first: NDArray[Any]
    second: NDArray[Any]
    """Where the same corners lie in the two pictures, from 0 to 1."""
    metres: NDArray[Any]
    """Their readings in each."""
    lens: Intrinsics

    @property
    def moved(self) -> float:
        return float(np.median(np.linalg.norm(self.second - self.first, axis=1)))


@dataclass(frozen=True)
class Evidence:
    pairs: list[_Pair]
    pose_at: Callable[[int], Pose | None]

    def miss(self, depth: float = 1.0, **changes: Any) -> float:
        """Give how far corners land from their matches, in pictures, under the changes that `_carried` takes."""
        carried = self._carried(depth, **changes)
        misses = [min(_WORST, np.median(np.linalg.norm(landed - pair.second, axis=1))) for pair, landed, _ in carried]
        return float(np.mean(misses)) if len(misses) >= max(_MIN_PAIRS, len(self.pairs) / 2) else np.inf

    def depth_miss(self) -> float:
        """Give the share by which corners' second readings differ from what their first ones lead to."""
        misses = [
            min(_WORST, np.median(np.abs(metres / pair.metres[1] - 1)[near]))
            for pair, _, metres in self._carried()
            if (near := pair.metres[1] < _SHARP_DEPTH).sum() >= _MATCHES
        ]
        return float(np.mean(misses)) if len(misses) >= _MIN_PAIRS else 0.0

    def _carried(
        self,
        depth: float = 1.0,
        delay: float = 0.0,
        focal: float = 1.0,
        centre: float = 1.0,
        mend: Callable[[Pose], Any] = np.asarray,
    ) -> Iterator[tuple[_Pair, NDArray[Any], NDArray[Any]]]:
        """Give where each pair's corners land, and how deep, with depth and lens scaled and the poses changed."""
        for pair in self.pairs:
            a, b = (self.pose_at(stamp + round(delay * 1e9)) for stamp in pair.stamps)
            if a is not None and b is not None:
                motion, lens = np.linalg.inv(mend(b)) @ mend(a), pair.lens
                scale, middle = focal * np.array([lens.fx, lens.fy]), centre * np.array([lens.cx, lens.cy])
                rays = np.column_stack([(pair.first - middle) / scale, np.ones(len(pair.first))])
                points = depth * pair.metres[0, :, None] * rays @ motion[:3, :3].T + motion[:3, 3]
                yield pair, points[:, :2] / points[:, 2:].clip(1e-9) * scale + middle, points[:, 2]


def check_consistent(recording: Recording, pose_delay: float = 0.0) -> None:
    """Raise DataError, with the likeliest cause, for data that would give wrong labels."""
    if not any(frame.pose is not None for frame in recording):
        raise DataError(
            f"no picture of {recording.name} has a pose: none lies between two that are at most {MAX_GAP / 1e9} s "
            "apart. If the poses are stamped by another clock, give the offset as --pose-delay"
        )
    evidence = Evidence(_pairs(recording), recording.pose_at)
    if len(evidence.pairs) < _MIN_PAIRS:
        return
    if (miss := evidence.miss()) > SUSPECT:
        left, cause = min(_causes(evidence, recording.depth_scale or 1.0, pose_delay))
        if left < _EXPLAINED * miss or miss > WRONG:
            raise DataError(
                f"the pictures of {recording.name} do not line up under its depth and poses: corners land {miss:.0%} "
                f"of a picture from their matches, and {cause if left < _EXPLAINED * miss else _UNEXPLAINED}"
            )
    if (miss := evidence.depth_miss()) > WRONG_DEPTH:
        raise DataError(
            f"the depth images of {recording.name} do not line up with its pictures: a corner's readings differ by "
            f"{miss:.0%} between views. Check that the depth is aligned to the colour, and stamped by the same clock"
        )


def _causes(evidence: Evidence, depth_scale: float, pose_delay: float) -> Iterator[tuple[float, str]]:
    """Give each kind of fault that fits best, with the miss that it leaves."""

    def best(miss: Callable[[float], float], values: Iterable[float]) -> tuple[float, float]:
        return min((miss(value), value) for value in values)

    left, factor = best(evidence.miss, [*np.geomspace(0.05, 20, 61), *depth_scale / _SCALES])
    usual = _SCALES[np.abs(np.log(_SCALES * factor / depth_scale)).argmin()]
    scale = usual if evidence.miss(depth_scale / usual) < 1.2 * left else depth_scale / factor
    unit = {1: ", which is metres", 1000: ", which is millimetres"}.get(scale, "")
    yield (
        left,
        f"the depth's unit seems to be 1/{scale:.0f} m{unit}, and not 1/{depth_scale:g} m; "
        f"give --depth-scale {scale:.0f}, unless it is the poses that are not in metres",
    )
    _, rough = best(lambda delay: evidence.miss(delay=delay), np.arange(-3, 3.01, 0.05))
    left, delay = best(lambda delay: evidence.miss(delay=delay), rough + np.arange(-0.05, 0.051, 0.005))
    delay += pose_delay
    way = "late" if delay > 0 else "early"
    yield (
        left,
        f"the poses' clock has an offset: they seem to be stamped {abs(delay):.2f} s {way}; "
        f"give --pose-delay {delay:.3f}",
    )
    remedy = "give --intrinsics FX FY CX CY, in the colour image's pixels"
    left, factor = best(lambda focal: evidence.miss(focal=focal), np.geomspace(0.25, 4, 57))
    yield left, f"the intrinsics seem wrong: the focal length is about {factor:.2f} times theirs; {remedy}"
    left, factor = best(lambda size: evidence.miss(focal=size, centre=size), np.geomspace(0.125, 8, 85))
    yield left, f"the intrinsics seem to be those of a picture {1 / factor:.2f} times as large; {remedy}"
    for fault, mend in _POSE_FAULTS.items():
        yield (
            evidence.miss(mend=mend),
            f"the poses seem to be {fault}; they must be those of the camera's optical frame, with z forward and y "
            "down. In a bag, record /tf_static and see --pose-frame",
        )


def _pairs(frames: Iterable[Frame]) -> list[_Pair]:
    """Find pairs of views, from the start until there are enough. Only the pictures decide how far apart they are."""
    describe = partial(cv2.ORB.create(600, nlevels=4, edgeThreshold=19, fastThreshold=7).detectAndCompute, mask=None)
    pairs: list[_Pair] = []
    anchor, farthest, last = None, None, np.zeros(_SIZE[::-1], np.uint8)
    for frame in frames:
        if frame.pose is None or frame.depth is None:
            continue
        try:
            grey = cv2.cvtColor(decode(frame.image, _SIZE), cv2.COLOR_RGB2GRAY)
        except ImageError:
            continue
        if cv2.absdiff(grey, last).mean() < 3:
            continue
        (corners, descriptors), last = describe(grey), grey
        if len(corners) < _MATCHES:
            continue
        places, depth = (np.array([corner.pt for corner in corners]) + 0.5) / _SIZE, frame.depth
        metres = depth.metres[tuple((places[:, ::-1] * depth.metres.shape).astype(int).T)]
        view = _View(frame.stamp, places, metres, descriptors, depth.intrinsics)
        pair = _match(anchor, view) if anchor else None
        farthest = pair or farthest
        if pair is None or pair.moved > _FARTHEST:
            pairs += [farthest] if farthest and farthest.moved > _NEAREST else []
            anchor, farthest = view, None
        if len(pairs) == _ENOUGH_PAIRS:
            break
    return [*pairs, farthest] if farthest and farthest.moved > _NEAREST else pairs


def _match(first: _View, second: _View) -> _Pair | None:
    candidates = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(first.descriptors, second.descriptors, k=2)
    matches = [(one.queryIdx, one.trainIdx) for one, two in candidates if one.distance < 0.75 * two.distance]
    if len(matches) < 2 * _MATCHES:
        return None
    i, j = np.transpose(matches)
    a, b, metres = first.corners[i], second.corners[j], np.array([first.metres[i], second.metres[j]])
    _, inliers = cv2.findFundamentalMat(a, b, cv2.FM_RANSAC, 0.006, 0.99, 500)
    if inliers is None or inliers.mean() < 0.5:
        return None
    kept = (metres > 0).all(axis=0) & (inliers.ravel() > 0)
    pair = _Pair((first.stamp, second.stamp), a[kept], b[kept], metres[:, kept], first.lens)
    return pair if kept.sum() >= _MATCHES else None
