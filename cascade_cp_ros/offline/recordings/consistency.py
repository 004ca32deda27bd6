"""Checks that a recording's pictures, depth, poses, stamps and intrinsics agree, before any label is made of them.

Corners are matched between pictures that are well apart. Depth and poses must then carry each to its match.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.corners import MATCHES, Pair, View, find_pairs
from cascade_cp_ros.offline.recordings.frames import GIVE_INTRINSICS, Recording
from cascade_cp_ros.perception.poses import MAX_GAP, pose_matrix, pose_numbers

T = TypeVar("T")

SUSPECT, WRONG = 0.015, 0.05
"""Misses, in pictures. Above the first, data is refused if one cause explains a third; above the second, always."""
SUSPECT_DEPTH, WRONG_DEPTH = 0.02, 0.06
"""The same for the share by which two readings of a corner differ."""
_SHARP_DEPTH = 4.0
"""Metres, beyond which a sound stereo camera is that far off."""
_EXPLAINED = 2 / 3
_UNEXPLAINED = (
    "no one cause explains it; check that the depth is aligned to the colour, that the poses are of that camera's "
    "optical frame, and the intrinsics, the depth unit and the clocks"
)
_MIN_PAIRS, _MOST_LAG = 3, 15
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


@dataclass(frozen=True)
class Evidence:
    views: list[View]
    pairs: list[Pair]
    pose_at: Callable[[int], Pose | None]

    def miss(self, depth: float = 1.0, **changes: Any) -> float:
        """Give how far corners land from their matches, in pictures, under the changes that `_carried` takes."""
        return self._typical([np.linalg.norm(off, axis=1) for off, *_ in self._carried(depth, **changes)])

    def depth_miss(self, lag: int = 0) -> float:
        """Give the share by which corners' second readings differ from what their first ones lead to."""
        misses = [np.abs(led / read - 1)[read < _SHARP_DEPTH] for _, led, read in self._carried(lag=lag)]
        return self._typical(misses)

    def _typical(self, misses: list[NDArray[Any]]) -> float:
        """Gives NaN if too few pairs can tell."""
        medians = [min(_WORST, np.median(each)) for each in misses if len(each) >= MATCHES]
        return float(np.mean(medians)) if len(medians) >= max(_MIN_PAIRS, len(self.pairs) / 3) else np.nan

    def _carried(
        self,
        depth: float = 1.0,
        delay: float = 0.0,
        focal: float = 1.0,
        centre: float = 1.0,
        mend: Callable[[Pose], Any] = np.asarray,
        lag: int = 0,
    ) -> Iterator[tuple[NDArray[Any], NDArray[Any], NDArray[Any]]]:
        """Give how far off each pair's corners land, at what depth, and the reading there.

        The depth and the lens are scaled, the poses changed, and each depth image taken from `lag` views later.
        """
        for (i, j), first, second in self.pairs:
            a, b = (self.pose_at(self.views[index].stamp + round(delay * 1e9)) for index in (i, j))
            if a is None or b is None or i + lag < 0 or j + lag >= len(self.views):
                continue
            metres = depth * np.array([self.views[i + lag].metres_at(first), self.views[j + lag].metres_at(second)])
            read, lens = (metres > 0).all(axis=0), self.views[i].depth.intrinsics
            scale, middle = focal * np.array([lens.fx, lens.fy]), centre * np.array([lens.cx, lens.cy])
            rays = np.column_stack([(first - middle) / scale, np.ones(len(first))])
            motion = np.linalg.inv(mend(b)) @ mend(a)
            points = metres[0, :, None] * rays @ motion[:3, :3].T + motion[:3, 3]
            landed = points[:, :2] / points[:, 2:].clip(1e-9) * scale + middle
            yield (landed - second)[read], points[read, 2], metres[1, read]


def check_consistent(recording: Recording, pose_delay: float = 0.0) -> None:
    """Raise DataError, with the likeliest cause, for data that would give wrong labels."""
    if not any(frame.pose is not None for frame in recording):
        raise DataError(
            f"no picture of {recording.name} has a pose: none lies between two that are at most {MAX_GAP / 1e9} s "
            "apart. If the poses are stamped by another clock, give the offset as --pose-delay"
        )
    evidence = Evidence(*find_pairs(recording), recording.pose_at)
    if (miss := evidence.miss()) > SUSPECT:
        left, cause = _least(_causes(evidence, recording.depth_scale or 1.0, pose_delay))
        if left < _EXPLAINED * miss or miss > WRONG:
            raise DataError(
                f"the pictures of {recording.name} do not line up under its depth and poses: corners land {miss:.0%} "
                f"of a picture from their matches, and {cause if left < _EXPLAINED * miss else _UNEXPLAINED}"
            )
    if (miss := evidence.depth_miss()) > SUSPECT_DEPTH:
        left, lag = _least((evidence.depth_miss(lag), lag) for lag in range(-_MOST_LAG, _MOST_LAG + 1))
        seconds = abs(lag) * np.median(np.diff([view.stamp for view in evidence.views])) / 1e9
        late = (
            f"they seem to be stamped {seconds:.2f} s {'late' if lag > 0 else 'early'}; set the camera's clocks alike"
        )
        if left < _EXPLAINED * miss or miss > WRONG_DEPTH:
            raise DataError(
                f"the depth images of {recording.name} do not line up with its pictures: a corner's readings differ by "
                f"{miss:.0%} between views, and {late if left < _EXPLAINED * miss else _UNEXPLAINED}"
            )


def _least(candidates: Iterable[tuple[float, T]]) -> tuple[float, T]:
    return min(candidates, key=lambda candidate: np.nan_to_num(candidate[0], nan=np.inf))


def _causes(evidence: Evidence, depth_scale: float, pose_delay: float) -> Iterator[tuple[float, str]]:
    """Give each kind of fault that fits best, with the miss that it leaves."""

    def best(miss: Callable[[float], float], values: Iterable[float]) -> tuple[float, float]:
        return _least((miss(value), value) for value in values)

    left, factor = best(evidence.miss, [*np.geomspace(0.05, 20, 61), *depth_scale / _SCALES])
    usual = _SCALES[np.abs(np.log(_SCALES * factor / depth_scale)).argmin()]
    scale = usual if evidence.miss(depth_scale / usual) < 1.2 * left else depth_scale / factor
    unit = {1: ", which is metres", 1000: ", which is millimetres"}.get(round(scale), "")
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
    left, factor = best(lambda focal: evidence.miss(focal=focal), np.geomspace(0.25, 4, 57))
    yield left, f"the intrinsics seem wrong: the focal length is about {factor:.2f} times theirs; {GIVE_INTRINSICS}"
    left, factor = best(lambda size: evidence.miss(focal=size, centre=size), np.geomspace(0.125, 8, 85))
    yield left, f"the intrinsics seem to be those of a picture {1 / factor:.2f} times as large; {GIVE_INTRINSICS}"
    for fault, mend in _POSE_FAULTS.items():
        yield (
            evidence.miss(mend=mend),
            f"the poses seem to be {fault}; they must be those of the camera's optical frame, with z forward and y "
            "down. In a bag, record /tf_static and see --pose-frame",
        )
