"""Notices, with no labels, that scores have come to run higher than they did in calibration."""

import math

from numpy.typing import ArrayLike

from cascade_cp_ros.conformal.scores import conformal_quantile

_HIGH = 0.9
"""A score above this quantile of the reference is high."""
_TOLERATED, _DRIFTED = 0.3, 0.8
"""Chances of a high score. Three times the reference's is tolerated, as one room differs from the next."""


class DriftMonitor:
    """A CUSUM of likelihood ratios. Give it one score for each stretch: neighbouring frames are one example.

    While each score, whatever came before, is high with a chance of at most 0.3, the mean number of
    scores to a false alarm is at least `run_length`.
    """

    def __init__(self, reference: ArrayLike, run_length: float = 1000) -> None:
        self._high, self._alarm = conformal_quantile(reference, _HIGH), math.log(run_length)
        self.evidence = 0.0
        """From 0 to 1, at which the alarm rises. It falls again at 0."""
        self.drifted = False

    def update(self, score: float) -> bool:
        ratio = _DRIFTED / _TOLERATED if score > self._high else (1 - _DRIFTED) / (1 - _TOLERATED)
        self.evidence = min(1.0, max(0.0, self.evidence + math.log(ratio) / self._alarm))
        self.drifted = self.evidence == 1 or (self.drifted and self.evidence > 0)
        return self.drifted
