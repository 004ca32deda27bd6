"""Coverage and width of every method, on labelled scenes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import Calibrator, Prediction, Table
from cascade_cp_ros.decision.governor import Governor, Reading, speed_percent
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.model.tables import CascadeTables
from cascade_cp_ros.offline.trials import Scene
from cascade_cp_ros.offline.views import spread_over_stretches
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.settings import Rule

_FOLDS = 10
_RESAMPLES = 500
_MAX_PERIOD = 0.2
"""Seconds."""


@dataclass(frozen=True)
class Figures:
    coverage: float
    coverage_range: tuple[float, float] | None
    """95% of resamplings of whole stretches fall here. None for a single stretch."""
    width: float
    pairs: int
    by_stretch: float
    """The coverage of the few frames of each stretch that a table would take. This is what is promised."""


def figures(
    truth: NDArray[Any], lower: NDArray[Any], upper: NDArray[Any], stretches: NDArray[Any], sampled: NDArray[Any]
) -> Figures:
    covered = (lower <= truth) & (truth <= upper)
    index = np.unique(stretches, return_inverse=True)[1]
    hits, sizes = np.bincount(index, covered), np.bincount(index)
    draws = np.random.default_rng(0).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
    low, high = np.quantile(hits[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    spread = (float(low), float(high)) if len(sizes) > 1 else None
    return Figures(
        float(covered.mean()), spread, float((upper - lower).mean()), len(truth), float(covered[sampled].mean())
    )


class Governed(NamedTuple):
    """Shares of all frames."""

    slowed: float
    """Those whose lower bound calls for less than full speed, while the robot is not locked."""
    locked: float


class Evaluation:
    """Holds one row for each published pair that has a label. Only those of OK frames are scored."""

    def __init__(self, tables: CascadeTables, scenes: Sequence[Scene]) -> None:
        self.tables, self.scenes = tables, scenes
        self.trials = [(number, trial) for number, scene in enumerate(scenes) for trial in scene.trials]
        truth = np.concatenate([trial.truth for _, trial in self.trials])
        self._labelled = np.isfinite(truth)
        self.truth = truth[self._labelled]
        columns = [
            (index, number, trial.stretch * len(scenes) + number, match_rank, trial.overlaps.status)
            for index, (number, trial) in enumerate(self.trials)
            for match_rank in range(len(trial.truth))
        ]
        self.trial, self.scene, self.stretch, self.match_rank, status = np.array(columns)[self._labelled].T
        self.flagged = status != Status.OK
        if self.flagged.all():
            cause = Counter(trial.overlaps.cause for _, trial in self.trials).most_common(1)[0][0]
            raise DataError(f"no labelled frame is OK, so there is no interval to score: {cause}")
        self._sampled = np.zeros(len(self.truth), bool)
        for match_rank in np.unique(self.match_rank):
            rows = np.flatnonzero((self.match_rank == match_rank) & ~self.flagged)
            self._sampled[rows[spread_over_stretches(self.stretch[rows].tolist())]] = True
        self.prediction = Prediction(*self._rows([trial.overlaps.prediction for _, trial in self.trials]))

    @property
    def error(self) -> NDArray[Any]:
        """The absolute error of each pair of an OK frame."""
        return np.abs(self.prediction.point - self.truth)[~self.flagged]

    def bounds(self, method: str, coverage: float) -> NDArray[Any]:
        """Give the lower and upper bounds, as the calibration node would publish them."""
        if method == "end-to-end":
            return self._end_to_end(coverage)
        maker = IntervalMaker(self.tables, method, coverage)
        intervals = [maker.bound(trial.overlaps) for _, trial in self.trials]
        return self._rows([(each.lower, each.upper) for each in intervals])

    def shortage(self, coverage: float) -> str:
        """Say why the default method would publish UNCALIBRATED at this coverage, or give ""."""
        return IntervalMaker(self.tables, coverage=coverage).shortage(int(self.match_rank.max()) + 1)

    def score(self, bounds: NDArray[Any], *, best: bool = False, scene: int | None = None) -> Figures | None:
        """Measure the coverage and width of the chosen pairs of OK frames, or give None if none has a label."""
        rows = ~self.flagged & ((self.match_rank == 0) if best else True)
        if scene is not None:
            rows &= self.scene == scene
        return (
            figures(*(each[rows] for each in (self.truth, *bounds, self.stretch, self._sampled)))
            if rows.any()
            else None
        )

    def shift(self, coverage: float) -> Figures | None:
        """Measure the shift's intervals, or give None if no frame has both an interval and a label."""
        maker = IntervalMaker(self.tables, coverage=coverage)
        rows = [
            (trial.shift, *position.shift[1:], trial.stretch * len(self.scenes) + number)
            for number, trial in self.trials
            if trial.shift is not None and (position := maker.bound_shift(trial.overlaps.position)).status == Status.OK
        ]
        if not rows:
            return None
        truth, lower, upper, stretches = np.transpose(rows)
        return figures(truth, lower, upper, stretches, np.array(spread_over_stretches(stretches.tolist())))

    def costs(self, method: str, coverage: float) -> dict[str, float] | None:
        """Give the mean width that each module accounts for, or None if the tables are too small."""
        maker = IntervalMaker(self.tables, method, coverage)
        if maker.shortage(self.match_rank.max() + 1):
            return None
        overall, upstream = np.array([(each.margin.overall, each.margin.upstream) for each in maker.calibrators]).T
        whole, head = (
            float(np.ptp(maker.widen(self.prediction, margins[self.match_rank]), axis=0)[~self.flagged].mean())
            for margins in (overall, overall - upstream)
        )
        return {"encoder": whole - head, "head": head}

    def governed(self, coverage: float, scene: int | None = None) -> Governed:
        """Play the drives to a governor with the default rule. A gap in the stamps is not taken for a silent camera."""
        maker, rule, slowed, locked = IntervalMaker(self.tables, coverage=coverage), Rule(), [], []
        for each in self.scenes if scene is None else [self.scenes[scene]]:
            governor, stamps = Governor(rule), [stamp for stamp, _ in each.drive]
            times = (np.diff(stamps, prepend=stamps[0]) / 1e9).clip(0, _MAX_PERIOD).cumsum()
            for now, (_, overlaps) in zip(times, each.drive, strict=True):
                intervals = maker.bound(overlaps)
                governor.locate(overlaps.place)
                governor.observe(now, Reading(intervals.status, intervals.lower[0], intervals.upper[0]))
                locked.append(governor.locked)
                slowed.append(not governor.locked and speed_percent(rule, intervals.lower[0]) < 100)
        return Governed(float(np.mean(slowed)), float(np.mean(locked)))

    def _rows(self, per_trial: list[Any]) -> NDArray[Any]:
        return np.concatenate(per_trial, axis=1)[:, self._labelled]

    def _end_to_end(self, coverage: float) -> NDArray[Any]:
        """This method needs system-level labels, so it gets those of the other stretches."""
        bounds = np.array([np.zeros_like(self.truth), np.ones_like(self.truth)])
        fold = np.unique(self.stretch, return_inverse=True)[1] % _FOLDS
        for match_rank in np.unique(self.match_rank):
            same = (self.match_rank == match_rank) & ~self.flagged
            for number in np.unique(fold[same]):
                held_out, others = same & (fold == number), same & (fold != number)
                if others.any():
                    system = Table(self.prediction.point[others], self.truth[others], stretches=self.stretch[others])
                    calibrator = Calibrator("end-to-end", coverage, system=system)
                    bounds[:, held_out] = np.clip(calibrator.intervals(self.prediction.point[held_out]), 0, 1)
        return bounds
