"""The calibration methods. Each turns tables and a coverage into a margin round a prediction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade_cp_ros.conformal.clusters import Clusters
from cascade_cp_ros.conformal.ranks import exact_coverage
from cascade_cp_ros.conformal.scores import Sorted, cascade_bound
from cascade_cp_ros.conformal.tables import Prediction, Table, as_prediction
from cascade_cp_ros.errors import CalibrationError

_MATCHED_ROWS = 20_000
_MATCHED_NEIGHBOURS = 10


class Goal(NamedTuple):
    coverage: float
    reserve: float
    scaling: float


@dataclass(frozen=True)
class Margin:
    """What a method adds on each side: `overall`, or the cluster's own margin if it has clusters."""

    overall: float
    upstream: float | None = None
    """The part of `overall` that the upstream module costs, where the method can tell."""
    clusters: Clusters | None = None
    by_cluster: NDArray[Any] | None = None


def _split(goal: Goal, table: Table) -> Margin:
    return Margin(table.errors.whole.quantile(goal.coverage))


def _set(goal: Goal, upstream: Table, downstream: Table) -> Margin:
    first, second = cascade_bound(upstream.errors, downstream.errors, goal.coverage, goal.reserve)
    return Margin(first + second, first)


def _band(goal: Goal, upstream: Table, downstream: Table) -> Margin:
    scores, given = downstream.shortfalls, None
    if goal.scaling:
        scores, given = downstream.scaled_shortfalls(goal.scaling), partial(upstream.scaled_shortfalls, goal.scaling)
    first, second = cascade_bound(upstream.shortfalls, scores, goal.coverage, goal.reserve, given)
    return Margin(first + second, first)


def _cluster(goal: Goal, upstream: Table, downstream: Table) -> Margin:
    if upstream.clusters is None or downstream.clusters is None:
        raise CalibrationError("the cluster method needs both tables made with features=")
    overall, margins = _set(goal, upstream, downstream).overall, []
    for own, partner in enumerate(downstream.clusters.nearest(upstream.clusters.centres)):
        first = upstream.errors_within(upstream.clusters.labels == own)
        second = downstream.errors_within(downstream.clusters.labels == partner)
        bound = sum(cascade_bound(first, second, goal.coverage, goal.reserve))
        margins.append(bound if math.isfinite(bound) else overall)
    return Margin(overall, clusters=upstream.clusters, by_cluster=np.array(margins))


def _matched(goal: Goal, upstream: Table, downstream: Table) -> Margin:
    """Simulate the system: add to each upstream error a downstream error made at a like output."""
    rng = np.random.default_rng(0)
    first = np.sort(rng.integers(len(upstream), size=_MATCHED_ROWS))
    second = rng.integers(len(downstream), size=_MATCHED_ROWS)
    if len(downstream) <= _MATCHED_ROWS:
        second = rng.permutation(len(downstream))
    second = second[np.argsort(downstream.predicted.point[second])]
    outputs = downstream.predicted.point[second]
    first = first[np.argsort(upstream.target.point[first])]
    wanted = upstream.target.point[first]
    low = (np.searchsorted(outputs, wanted, "left") - _MATCHED_NEIGHBOURS).clip(0)
    high = (np.searchsorted(outputs, wanted, "right") + _MATCHED_NEIGHBOURS).clip(max=len(outputs))
    partner = rng.integers(low, high)
    sums = upstream.predicted.point[first] - wanted + outputs[partner] - downstream.target.point[second[partner]]
    # The simulated errors are worth no more examples than the smaller table.
    block = math.ceil(len(sums) / min(upstream.examples, downstream.examples))
    return Margin(Sorted(np.sort(np.abs(sums)), block).quantile(goal.coverage))


@dataclass(frozen=True)
class Method:
    margin: Callable[..., Margin]
    tables: tuple[str, ...]
    proven: bool
    """Whether coverage of the whole system is proven, for exchangeable data."""
    uses_quantiles: bool = False


_BOTH = ("upstream", "downstream")
METHODS = {
    "end-to-end": Method(_split, ("system",), proven=True),
    "downstream": Method(_split, ("downstream",), proven=False),
    "set": Method(_set, _BOTH, proven=True),
    "cluster": Method(_cluster, _BOTH, proven=False),
    "band": Method(_band, _BOTH, proven=True, uses_quantiles=True),
    "matched": Method(_matched, _BOTH, proven=False),
}
CASCADE_METHODS = tuple(name for name, method in METHODS.items() if method.tables == _BOTH)
"""The methods that calibrate the system from module-level data alone."""


class Calibrator:
    """One method at one coverage. Tables keep their sorted scores, so another is quick to make.

    `reserve` is the share of the miscoverage that `set`, `band` and `cluster` never spend on the
    downstream table: a cushion for a table that may be optimistic.

    With `scaling`, `band` moves each quantile by the margin times 1 + scaling x its distance from the estimate.
    So a wide band grows or shrinks by more than a narrow one.
    """

    def __init__(
        self,
        method: str = "band",
        coverage: float = 0.9,
        *,
        upstream: Table | None = None,
        downstream: Table | None = None,
        system: Table | None = None,
        reserve: float = 0.0,
        scaling: float = 0.0,
    ) -> None:
        if method not in METHODS:
            raise CalibrationError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
        exact_coverage(coverage)
        if not 0 <= reserve <= 0.5:
            raise CalibrationError(f"reserve must be from 0 to 0.5, not {reserve}")
        if not 0 <= scaling < math.inf:
            raise CalibrationError(f"scaling must be 0 or more, not {scaling}")
        self.method, self._scaling = METHODS[method], scaling
        given = {"upstream": upstream, "downstream": downstream, "system": system}
        if missing := [f"{name}=" for name in self.method.tables if given[name] is None]:
            raise CalibrationError(f"the {method} method needs {' and '.join(missing)}")
        goal = Goal(coverage, reserve, scaling)
        self.margin = self.method.margin(goal, *(given[name] for name in self.method.tables))

    def intervals(
        self, predicted: Prediction | ArrayLike, features: ArrayLike | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Give lower and upper bounds, which are infinite if the tables are too small for the coverage."""
        return widen(self.method, as_prediction(predicted, "predicted"), self.margin_at(features), self._scaling)

    def margin_at(self, features: ArrayLike | None) -> NDArray[Any] | float:
        if self.margin.clusters is None or self.margin.by_cluster is None:
            return self.margin.overall
        if features is None:
            raise CalibrationError("the cluster method needs the upstream model's output, as features")
        return self.margin.by_cluster[self.margin.clusters.nearest(features)]


def widen(
    method: Method, predicted: Prediction, margin: NDArray[Any] | float, scaling: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Add the margin to each side of a prediction.

    The bounds always hold the estimate, so they stay ordered even if the quantiles cross.
    """
    point, lower, upper = band = predicted if method.uses_quantiles else Prediction(*3 * [predicted.point])
    below, above = band.units(scaling)
    return np.minimum(lower - margin * below, point), np.maximum(upper + margin * above, point)
