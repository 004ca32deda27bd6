"""Thins a recording to its distinct views, and groups them into stretches of route."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.defaults import SAME_STRETCH
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.appearance import appearance_of
from cascade_cp_ros.perception.images import BLANK, decode, is_blank
from cascade_cp_ros.perception.uncertainty import Detector

SAME_VIEW = 0.95
"""A frame that shares this much with the last view adds nothing."""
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


class Thinner:
    """Counts what it passes over, so that commands can say how much data they had."""

    def __init__(self, networks: Networks, detector: Detector, *, labelled: bool) -> None:
        self._networks, self._detector, self._labelled = networks, detector, labelled
        self.frames = self.unusable = self.views = self.stretches = 0

    def thin(self, frames: Iterable[Frame]) -> Iterator[View]:
        marks: list[View] = []
        for frame in frames:
            self.frames += 1
            surface = Surface.of(frame) if self._labelled else None
            if self._labelled and surface is None:
                self.unusable += 1
                continue
            try:
                pixels = decode(frame.image, self._networks.size)
                if is_blank(pixels):
                    raise ImageError(BLANK)
                if marks and np.abs(pixels.astype(np.int16) - marks[1].pixels).mean() < _SAME_PIXELS:
                    continue
                encoded = self._networks.encode(pixels)
                known = [mark.encoded.features for mark in marks] or 2 * [encoded.features]
                prediction = self._networks.compare(encoded, np.array(known))
            except ImageError:
                self.unusable += 1
                continue
            with_first, with_last = prediction.point
            if marks and with_last > SAME_VIEW:
                continue
            starts_stretch = not marks or with_first < SAME_STRETCH
            self.stretches += int(starts_stretch)
            self.views += 1
            epistemic = self._detector.judge(appearance_of(frame.image, pixels), prediction).epistemic[1]
            view = View(frame.stamp, self.stretches, pixels, encoded, surface, float(epistemic))
            marks = [view if starts_stretch else marks[0], view]
            yield view
