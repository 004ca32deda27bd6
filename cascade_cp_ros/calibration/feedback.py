"""Matches true overlaps that are learnt later with the intervals that were published."""

from collections import OrderedDict, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import AdaptiveMargin
from cascade_cp_ros.perception.results import Intervals, Overlaps, Status

REMEMBERED = 9000
"""Frames: five minutes at 30 Hz."""


class Feedback:
    """Widens intervals after misses that are reported later.

    Each match rank has its own promise, and so its own margin.
    """

    def __init__(self, coverage: float, *, narrows: bool = False) -> None:
        self._margins: dict[int, AdaptiveMargin] = defaultdict(lambda: AdaptiveMargin(coverage, narrows=narrows))
        self._published: OrderedDict[int, bytes] = OrderedDict()

    def extra(self, pairs: int) -> NDArray[Any]:
        return np.array([self._margins[match_rank].extra for match_rank in range(pairs)])

    def bound(self, maker: IntervalMaker, stamp: int, overlaps: Overlaps) -> Intervals:
        extra = self.extra(len(overlaps.keyframes))
        intervals = maker.bound(overlaps, extra)
        # Withheld intervals always hold the truth, which says nothing of those that stand.
        if intervals.status == Status.OK:
            columns = [overlaps.keyframes, intervals.lower, intervals.upper, extra]
            self._published[stamp] = np.array(columns, np.float32).tobytes()
            if len(self._published) > REMEMBERED:
                self._published.popitem(last=False)
        return intervals

    def learn(self, stamp: int, keyframe: int, truth: float) -> bool:
        """Take a pair's true overlap. Gives False if it had no OK interval, is forgotten, or was told before."""
        columns = np.frombuffer(self._published.get(stamp, b""), np.float32).reshape(4, -1).copy()
        for match_rank in np.flatnonzero(columns[0] == keyframe):
            _, lower, upper, used = columns[:, match_rank].tolist()
            self._margins[int(match_rank)].update(max(lower - truth, truth - upper), used)
            columns[0, match_rank] = np.nan
            self._published[stamp] = columns.tobytes()
            return True
        return False
