"""Sorted scores of one module, and the bound that two modules' scores give together."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade_cp_ros.conformal.ranks import Level, conformal_rank, exact_coverage
from cascade_cp_ros.errors import CalibrationError

MIN_STRETCHES_TO_TUNE = 100
MAX_TUNING_STRETCHES = 5000
_TAIL = 3
_SHARES = [Fraction(n, 100) for n in (1, 3, *range(5, 100, 10), 50, 97, 99)]


def as_vector(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Give one finite number for each example, or raise CalibrationError."""
    try:
        vector = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CalibrationError(f"{name} must be numbers: {error}") from error
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1 or not vector.size:
        raise CalibrationError(f"{name} must be a non-empty list of numbers, not of shape {vector.shape}")
    finite = np.isfinite(vector)
    if not finite.all():
        first = finite.argmin()
        raise CalibrationError(f"{name} must be finite, but item {first} is {vector[first]}")
    return vector


@dataclass(frozen=True)
class Sorted:
    values: NDArray[Any]
    block: int

    @property
    def floor(self) -> Fraction:
        """The least miscoverage that these scores can promise."""
        return Fraction(self.block, len(self.values) + self.block)

    def quantile(self, coverage: Level) -> float:
        rank = conformal_rank(len(self.values), coverage, self.block)
        return float(self.values[rank - 1]) if rank <= len(self.values) else math.inf


class Scores:
    """One module's scores. A large set keeps a seeded quarter of its stretches apart, for tuning."""

    def __init__(self, values: NDArray[Any], stretches: ArrayLike | None = None) -> None:
        count, block, index = len(values), 1, None
        if stretches is not None:
            _, index, sizes = np.unique(stretches, return_inverse=True, return_counts=True)
            count, block = len(sizes), int(sizes.max(initial=1))
        tuned = min(count // 4, MAX_TUNING_STRETCHES) if count >= MIN_STRETCHES_TO_TUNE else 0
        # One fixed seed would take the same ranks out of every list that comes sorted, and bias the rest.
        seed = zlib.crc32(values[:64].tobytes()) if index is None else 0
        apart = np.random.default_rng(seed).choice(count, tuned, replace=False)
        if index is not None:
            apart = np.flatnonzero(np.isin(index, apart))
        self._apart, self._block = apart, block
        self._sort(values)

    def like(self, values: NDArray[Any]) -> "Scores":
        """Give other scores of the same examples, with the same part kept apart."""
        scores = Scores.__new__(Scores)
        scores._apart, scores._block = self._apart, self._block
        scores._sort(values)
        return scores

    def _sort(self, values: NDArray[Any]) -> None:
        self.tuning = np.sort(values[self._apart])
        rest = np.array(values, dtype=np.float64)
        rest[self._apart] = math.inf
        rest.sort()
        self.main = Sorted(rest[: len(rest) - len(self._apart)], self._block)

    def estimate_at_rank(self, rank: int) -> float:
        """Estimate the main part's score of this rank from the tuning part. Far out in the tail it is infinite."""
        index = (rank - 1) * len(self.tuning) // len(self.main.values)
        return float(self.tuning[index]) if index < len(self.tuning) - _TAIL else math.inf

    @cached_property
    def whole(self) -> Sorted:
        places = np.searchsorted(self.main.values, self.tuning)
        return Sorted(np.insert(self.main.values, places, self.tuning), self.main.block)


def _rank_pairs(
    upstream: Sorted, downstream: Sorted, coverage: Fraction, shares: list[Fraction]
) -> Iterator[tuple[int, int]]:
    """Ranks whose two miscoverages sum to at most 1 - coverage, as the union bound asks.

    Each module first gets the least it can promise. A share says how much of the rest goes upstream.
    """
    spare = 1 - coverage - upstream.floor - downstream.floor
    for share in shares if spare >= 0 else []:
        first = conformal_rank(len(upstream.values), 1 - upstream.floor - share * spare, upstream.block)
        missed = 1 - Fraction(first, len(upstream.values) + upstream.block)
        yield first, conformal_rank(len(downstream.values), coverage + missed, downstream.block)


def cascade_bound(
    upstream: Scores,
    downstream: Scores,
    coverage: Level,
    reserve: float = 0,
    upstream_given: Callable[[float], Scores] | None = None,
) -> tuple[float, float]:
    """Give each module's part of a bound on the sum of their scores, whatever their dependence.

    The miscoverage is divided by looking only at sizes and at the tuning parts. The scores that
    give the bound have no say in it, which the proof requires. The upstream module gets at least
    the share `reserve`, however little it needs. If its scores depend on the downstream part of
    the bound, `upstream_given` gives them for that part.
    """
    level, given = exact_coverage(coverage), upstream_given or (lambda _: upstream)

    def width_on_tuning(ranks: tuple[int, int]) -> float:
        second = downstream.estimate_at_rank(ranks[1])
        return second + given(second).estimate_at_rank(ranks[0]) if second < math.inf else math.inf

    shares = [max(share, Fraction(str(reserve))) for share in _SHARES]
    ranks = min(_rank_pairs(upstream.main, downstream.main, level, shares), key=width_on_tuning, default=None)
    if ranks is not None and width_on_tuning(ranks) < math.inf:
        second = float(downstream.main.values[ranks[1] - 1])
        return float(given(second).main.values[ranks[0] - 1]), second
    ranks = next(_rank_pairs(upstream.whole, downstream.whole, level, [Fraction(1, 2)]), None)
    if ranks is None:
        return math.inf, math.inf
    second = float(downstream.whole.values[ranks[1] - 1])
    return float(given(second).whole.values[ranks[0] - 1]), second


def conformal_quantile(scores: ArrayLike, coverage: float) -> float:
    """Give a bound on a new score that holds with this probability, or infinity if the scores are too few."""
    return Sorted(np.sort(as_vector(scores, "scores")), 1).quantile(coverage)


def cascade_quantile(upstream_scores: ArrayLike, downstream_scores: ArrayLike, coverage: float) -> float:
    """Give a bound on the sum of two new scores, or infinity if the scores are too few."""
    upstream = Scores(as_vector(upstream_scores, "upstream scores"))
    downstream = Scores(as_vector(downstream_scores, "downstream scores"))
    return sum(cascade_bound(upstream, downstream, coverage))
