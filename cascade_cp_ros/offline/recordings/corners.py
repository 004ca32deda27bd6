"""Matches corners between pictures of a recording that are well apart. Only the pictures decide how far that is."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.offline.recordings.frames import Depth, Frame
from cascade_cp_ros.perception.images import decode

MATCHES = 15
"""The fewest that make a pair."""
_SIZE, _DEPTH_SIZE = (320, 240), (128, 96)
_NEAREST, _FARTHEST = 0.05, 0.2
"""How far the corners of a pair have moved, in pictures."""
_ENOUGH_PAIRS, _MOST_VIEWS = 40, 2000
_SAME_PIXELS = 3.0


class View(NamedTuple):
    stamp: int
    depth: Depth

    def metres_at(self, corners: NDArray[Any]) -> NDArray[Any]:
        return self.depth.metres[tuple((corners[:, ::-1] * self.depth.metres.shape).astype(int).T)].astype(float)


class Pair(NamedTuple):
    views: tuple[int, int]
    first: NDArray[Any]
    second: NDArray[Any]
    """Where the same corners lie in the two pictures, from 0 to 1."""

    @property
    def moved(self) -> float:
        return float(np.median(np.linalg.norm(self.second - self.first, axis=1)))


class _Corners(NamedTuple):
    view: int
    places: NDArray[Any]
    descriptors: NDArray[Any]


def find_pairs(frames: Iterable[Frame]) -> tuple[list[View], list[Pair]]:
    """Read from the start, until there are enough."""
    orb = cv2.ORB.create(600, nlevels=4, edgeThreshold=19, fastThreshold=7)
    views, pairs, anchor, farthest = list[View](), list[Pair](), None, None
    for view, grey in islice(_distinct(frames), _MOST_VIEWS):
        views.append(view)
        found, descriptors = orb.detectAndCompute(grey, None)
        if len(found) < MATCHES:
            continue
        corners = _Corners(len(views) - 1, (np.array([each.pt for each in found]) + 0.5) / _SIZE, descriptors)
        pair = _match(anchor, corners) if anchor else None
        farthest = pair or farthest
        if pair is None or pair.moved > _FARTHEST:
            pairs += [farthest] if farthest and farthest.moved > _NEAREST else []
            anchor, farthest = corners, None
        if len(pairs) == _ENOUGH_PAIRS:
            break
    return views, [*pairs, farthest] if farthest and farthest.moved > _NEAREST else pairs


def _distinct(frames: Iterable[Frame]) -> Iterator[tuple[View, NDArray[Any]]]:
    last: NDArray[Any] = np.zeros(_SIZE[::-1], np.uint8)
    for frame in frames:
        if frame.pose is None or frame.depth is None:
            continue
        try:
            grey = cv2.cvtColor(decode(frame.image, _SIZE), cv2.COLOR_RGB2GRAY)
        except ImageError:
            continue
        if cv2.absdiff(grey, last).mean() >= _SAME_PIXELS:
            last, metres = grey, cv2.resize(frame.depth.metres, _DEPTH_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
            yield View(frame.stamp, Depth(metres, frame.depth.intrinsics)), grey


def _match(first: _Corners, second: _Corners) -> Pair | None:
    candidates = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(first.descriptors, second.descriptors, k=2)
    matches = [(one.queryIdx, one.trainIdx) for one, two in candidates if one.distance < 0.75 * two.distance]
    if len(matches) < 2 * MATCHES:
        return None
    a, b = (each.places[indices] for each, indices in zip((first, second), np.transpose(matches), strict=True))
    _, inliers = cv2.findFundamentalMat(a, b, cv2.FM_RANSAC, 0.006, 0.99, 500)
    if inliers is None or inliers.mean() < 0.5:
        return None
    return Pair((first.view, second.view), a[inliers.ravel() > 0], b[inliers.ravel() > 0])
