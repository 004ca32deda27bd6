"""Follows the robot along its route, and picks each frame's keyframes with that in mind."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.conformal import Prediction
from cascade_cp_ros.model.networks import Batch, Encoded, Estimates, Networks
from cascade_cp_ros.perception.belief import PACES, Belief, around
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.odometry import progress_between, route_progress
from cascade_cp_ros.perception.results import Shift
from cascade_cp_ros.settings import KEYFRAME_OVERLAP

FOLLOWED, FOLLOWED_IN_SEARCH = 5 / 8, 3 / 8
"""The share of the shortlist that the belief may fill. The descriptor fills the rest, and finds a carried robot."""
WEAK = 0.6
"""After a best match with less overlap than this, the next frame searches more of the map."""
_SEARCH_FRAMES = 2
"""A search passes over the keyframes that so many frames before it have tried."""
_SPREAD = 0.4
"""Keyframes by which one frame's motion may differ from what is expected."""
_MAX_SPREAD = 10.0
_ODOMETRY_ERROR = 0.15
"""The share by which progress may differ between two drives."""
_ELSEWHERE = 1.5
"""Metres between two keyframes beyond which they are not one place."""
_DRIFT = 0.05
"""The share of the route between them that their poses may be wrong by."""
_RIVAL = 0.25
"""The chance of being elsewhere at which the best match is in doubt."""


@dataclass(frozen=True)
class Matches:
    """A frame's shortlist: the best match, and then the others by falling overlap."""

    keyframes: list[int]
    estimates: Prediction
    """As the head gave them."""
    unsure: NDArray[np.bool_]
    """Which keyframes may only look like the frame."""
    belief: Belief
    contested: bool
    """Whether the robot may as well be at a place that the poses show to be another."""
    along: float
    """The place in keyframes, with the fraction of the way to the next."""
    shift: Shift | None
    shared: NDArray[Any] | None
    """Both are of the best match."""

    @property
    def prediction(self) -> Prediction:
        return with_doubt(self.estimates, self.unsure)


def shift_of(shifts: Prediction | None, index: int) -> Shift | None:
    return None if shifts is None else Shift(*(float(part[index]) for part in shifts))


def _between(overlaps: dict[int, float], best: int) -> float:
    """Overlap falls off evenly on both sides of the robot, so its peak shows where between keyframes that is."""
    peak = max((each for each in overlaps if abs(each - best) <= 1), key=overlaps.__getitem__)
    before, after = overlaps.get(peak - 1), overlaps.get(peak + 1)
    if before is not None and after is not None:
        fall = overlaps[peak] - min(before, after)
        return peak + float(np.clip((after - before) / (2 * max(fall, 0.05)), -0.5, 0.5))
    side, neighbour = (1, after) if before is None else (-1, before)
    if neighbour is None:
        return peak
    return peak + side * float(np.clip(0.5 - (overlaps[peak] - neighbour) / (2 * (1 - KEYFRAME_OVERLAP)), 0, 0.5))


def with_doubt(prediction: Prediction, unsure: NDArray[np.bool_]) -> Prediction:
    """Let the overlap with a keyframe that may be a look-alike be as low as 0."""
    return prediction._replace(lower=np.where(unsure, 0.0, prediction.lower))


class Localiser:
    """Call `match` with every frame, in order, and `accept` what it gives unless the picture is not to be trusted."""

    def __init__(self, networks: Networks, keyframes: KeyframeMap, *, use_poses: bool = True) -> None:
        self._networks, self._keyframes, self._use_poses = networks, keyframes, use_poses
        self._belief, self._contested = Belief.unknown(0), False
        self._tried: deque[list[int]] = deque(maxlen=_SEARCH_FRAMES)
        """The latest shortlists, for as long as their best matches have been weak."""
        self._batch: tuple[list[int], Batch] | None = None
        self._route: NDArray[Any] | None = None
        self._pose: Pose | None = None
        self._frames = 0
        self._progress: float | None = 0.0
        """Both are since the belief was last accepted. The progress is None if the odometry had a gap."""

    def match(self, query: Encoded, odometry: Pose | None = None) -> Matches:
        """Compare a frame with the keyframes where the robot should be, and with those that look most like it."""
        self._count_motion(odometry)
        expected = self._expected()
        shortlist = self._shortlist(expected, query)
        prediction, shifts, shared = self._estimate(query, shortlist)
        belief = expected.updated(shortlist, prediction.point, searching=bool(self._tried), contested=self._contested)

        # The belief chooses the place. Of the keyframes there, the robot is best served by the surest overlap.
        place = range(len(self._keyframes))[around(shortlist[belief.chances[shortlist].argmax()])]
        order = np.argsort(-prediction.point, kind="stable").tolist()
        best = max((i for i in order if shortlist[i] in place), key=lambda i: prediction.lower[i])
        order = [best, *(i for i in order if i != best)]
        ranked = [shortlist[i] for i in order]
        elsewhere = np.array([self._apart(ranked[0], keyframe) for keyframe in ranked])
        contested = bool(belief.chances[ranked][elsewhere].sum() > _RIVAL)
        unsure = elsewhere | (contested or belief.lost > 0.5)
        along = _between(dict(zip(shortlist, prediction.point.tolist(), strict=True)), ranked[0])
        prediction = Prediction(*(part[order] for part in prediction))
        masks = None if shared is None else shared[best]
        return Matches(ranked, prediction, unsure, belief, contested, along, shift_of(shifts, best), masks)

    def accept(self, matches: Matches) -> None:
        self._belief, self._contested = matches.belief, matches.contested
        self._frames, self._progress = 0, 0.0
        if matches.prediction.point[0] < WEAK:
            self._tried.append(matches.keyframes)
        else:
            self._tried.clear()

    def _estimate(self, query: Encoded, shortlist: list[int]) -> Estimates:
        """Most frames have the last one's keyframes, which are then neither read nor sent to the device again."""
        members = sorted(shortlist)
        if self._batch is None or self._batch[0] != members:
            self._batch = members, self._networks.batch(self._keyframes.features(members))
        return self._networks.estimate(query, self._batch[1]).take(np.searchsorted(members, shortlist))

    def _count_motion(self, odometry: Pose | None) -> None:
        previous, self._pose, self._frames = self._pose, odometry, self._frames + 1
        if previous is None or odometry is None or self._progress is None:
            self._progress = None
        else:
            self._progress += float(progress_between(previous, odometry))

    def _expected(self) -> Belief:
        """Move the belief on to this frame."""
        count = len(self._keyframes)
        if count != self._belief.places.shape[1]:
            self._belief = self._belief.grown(count)
            self._route = route_progress(self._keyframes.poses) if self._use_poses else None
        keyframes = np.arange(count)
        if self._route is not None and self._progress is not None:
            landings = np.interp(self._route + self._progress * np.sign(PACES)[:, None], self._route, keyframes)
            spread = _SPREAD + _ODOMETRY_ERROR * self._progress * count / self._route[-1]
        else:
            # A robot that cannot see slows down, so its pace says little of a long blind spell.
            landings, spread = keyframes + PACES[:, None] * min(self._frames, 3), _SPREAD * self._frames**0.5
        return self._belief.moved(landings, min(spread, _MAX_SPREAD))

    def _shortlist(self, expected: Belief, query: Encoded) -> list[int]:
        size, tried = self._networks.shortlist, {keyframe for each in self._tried for keyframe in each}
        followed = expected.likeliest(int(size * (FOLLOWED_IN_SEARCH if tried else FOLLOWED)))
        nearest = self._keyframes.nearest(query.descriptor, size + len(tried))
        others = nearest[:2] + sorted(nearest[2:], key=tried.__contains__)
        return list(dict.fromkeys(followed + others))[:size]

    def _apart(self, first: int, second: int) -> bool:
        """Say whether two keyframes' poses show them to be different places. Nothing else tells that from a revisit."""
        a, b = self._keyframes.poses[first], self._keyframes.poses[second]
        if a is None or b is None or self._route is None or abs(first - second) <= 2:
            return False
        allowed = _ELSEWHERE + _DRIFT * abs(self._route[first] - self._route[second])
        return bool(np.linalg.norm(a[:3, 3] - b[:3, 3]) > allowed)
