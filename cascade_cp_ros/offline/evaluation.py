"""Coverage and width of every method, on labelled scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import Calibrator, Prediction, Table
from cascade_cp_ros.model.tables import CascadeTables
from cascade_cp_ros.offline.trials import Scene
from cascade_cp_ros.perception.results import Status

_FOLDS = 10
_RESAMPLES = 500


@dataclass(frozen=True)
class Figures:
    coverage: float
    coverage_range: tuple[float, float] | None
    """95% of resamplings of whole stretches fall here. None for a single stretch."""
    width: float
    pairs: int


def figures(truth: NDArray[Any], lower: NDArray[Any], upper: NDArray[Any], stretches: NDArray[Any]) -> Figures:
    covered = (lower <= truth) & (truth <= upper)
    index = np.unique(stretches, return_inverse=True)[1]
    hits, sizes = np.bincount(index, covered), np.bincount(index)
    draws = np.random.default_rng(0).integers(len(sizes), size=(_RESAMPLES, len(sizes)))
    low, high = np.quantile(hits[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    spread = (float(low), float(high)) if len(sizes) > 1 else None
    return Figures(float(covered.mean()), spread, float((upper - lower).mean()), len(truth))


class Evaluation:
    """Holds one row for each published pair that has a label."""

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
        self.prediction = Prediction(*self._rows([trial.overlaps.prediction for _, trial in self.trials]))

    @property
    def error(self) -> NDArray[Any]:
        return np.abs(self.prediction.point - self.truth)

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
        """Measure the coverage and width of the chosen pairs, or give None if none has a label."""
        rows = (self.match_rank == 0) if best else np.ones(len(self.match_rank), bool)
        if scene is not None:
            rows &= self.scene == scene
        return figures(self.truth[rows], bounds[0, rows], bounds[1, rows], self.stretch[rows]) if rows.any() else None

    def costs(self, method: str, coverage: float) -> dict[str, float] | None:
        """Give the mean width that each module adds before clipping, or None if the tables are too small."""
        maker = IntervalMaker(self.tables, method, coverage)
        if maker.shortage(self.match_rank.max() + 1):
            return None
        margins = np.array([(each.margin.overall, each.margin.upstream) for each in maker.calibrators])
        overall, upstream = 2 * margins[self.match_rank].mean(axis=0)
        band = self.prediction.upper - self.prediction.lower if maker.calibrators[0].method.uses_quantiles else 0
        return {"encoder": float(upstream), "head": float(np.mean(band) + overall - upstream)}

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
