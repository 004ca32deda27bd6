"""Thins a recording to its distinct views, and groups them into stretches of route."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.appearance import appearance_of
from cascade_cp_ros.perception.flags import check_not_blank, flag
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.stretches import Stretches
from cascade_cp_ros.perception.uncertainty import Detector
from cascade_cp_ros.settings import FALSE_ALARM_RATE

SAME_VIEW = 0.95
"""A frame that shares this much with the last view adds nothing."""
VIEWS_A_STRETCH = 3
_LONGEST_WAIT = 8
"""Frames after a view that are passed over unseen."""
_SAME_PIXELS = 3.0
"""Grey levels of mean change below which a frame is not worth encoding: sensor noise."""


@dataclass(frozen=True)
class View:
    stamp: int
    stretch: int
    pixels: Pixels
    encoded: Encoded
    surface: Surface | None
    epistemic: float
    flagged: bool
    """Whether the perception node would call it UNFAMILIAR."""


class Thinner:
    """Picks the distinct views, and counts what it passes over, so that commands can say how much data they had."""

    def __init__(
        self,
        networks: Networks,
        detector: Detector,
        *,
        labelled: bool,
        false_alarm_rate: float | None = FALSE_ALARM_RATE,
    ) -> None:
        self._networks, self._detector, self._labelled = networks, detector, labelled
        self._threshold = None if false_alarm_rate is None else detector.threshold(false_alarm_rate)
        self.frames = self.unusable = self.views = self.flagged = 0
        self.stretches = Stretches[Encoded]()

    def thin(self, frames: Iterable[Frame]) -> Iterator[View]:
        """Give the distinct views of one drive, which begins a stretch of its own."""
        self.stretches.first = last = None
        since = wait = 0
        for frame in frames:
            self.frames, since = self.frames + 1, since + 1
            if since < wait:
                continue
            try:
                view = self._view(frame, last)
            except ImageError:
                self.unusable += 1
                continue
            if view is not None:
                self.views, last = self.views + 1, view
                self.flagged += view.flagged
                # The next view will take about as many frames to come as this one did.
                since, wait = 0, min(_LONGEST_WAIT, 3 * since // 4)
                yield view

    def _view(self, frame: Frame, last: View | None) -> View | None:
        """Give None for a frame that adds nothing to the last view, and raise ImageError for an unusable one."""
        surface = Surface.of(frame) if self._labelled else None
        if self._labelled and surface is None:
            raise ImageError("the frame has no label")
        pixels = decode(frame.image, self._networks.size)
        check_not_blank(pixels)
        if last and np.abs(pixels.astype(np.int16) - last.pixels).mean() < _SAME_PIXELS:
            return None
        encoded = self._networks.encode(pixels)
        # One run of the head serves both comparisons.
        known = self.stretches.first or encoded, last.encoded if last else encoded
        prediction = self._networks.compare(encoded, np.array([each.features for each in known]))
        with_first, with_last = prediction.point
        if last and with_last > SAME_VIEW:
            return None
        self.stretches.add(encoded, lambda _: with_first)
        epistemic = self._detector.judge(appearance_of(frame.image, pixels), prediction).epistemic[1]
        flagged = bool(flag(pixels, epistemic, self._threshold))
        return View(frame.stamp, self.stretches.count, pixels, encoded, surface, float(epistemic), flagged)


def spread_over_stretches(stretches: Sequence[int]) -> list[int]:
    """Pick a few items of each stretch, so that a slow stretch counts for no more than a quick one."""
    picked = []
    for _, group in groupby(range(len(stretches)), key=stretches.__getitem__):
        members = list(group)
        taken = min(len(members), VIEWS_A_STRETCH)
        picked += [members[(2 * i + 1) * len(members) // (2 * taken)] for i in range(taken)]
    return picked
