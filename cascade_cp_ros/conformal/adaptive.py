"""Adaptive conformal inference on the scale of the scores: each miss widens, and each hit gives a little back."""

import math

from cascade_cp_ros.conformal.ranks import exact_coverage

_SPARE_STEPS = 5


class AdaptiveMargin:
    """Keeps `extra`, a margin for each side of a calibrated interval, so that misses settle at 1 - coverage.

    Feedback often goes missing on just the hard examples, and what is left would narrow the
    intervals. So `extra` stays at or above 0, unless `narrows`.
    """

    def __init__(self, coverage: float, step: float = 0.02, *, narrows: bool = False) -> None:
        self._up = step * float(exact_coverage(coverage))
        self._down, self._floor = step - self._up, -math.inf if narrows else 0.0
        self.extra = 0.0

    def update(self, outside: float, used: float | None = None) -> None:
        """Learn that the truth lay so far `outside` an interval, or inside if that is not above 0.

        For late feedback, `used` is the `extra` that the interval had.
        """
        if outside <= 0:
            self.extra = max(self._floor, self.extra - self._down)
        elif used is None or self.extra < used + outside + _SPARE_STEPS * self._up:
            # A backlog of old misses stops pushing once the margin would have held them with ease.
            self.extra += self._up
