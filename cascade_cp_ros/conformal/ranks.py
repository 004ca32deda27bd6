"""Which order statistic gives a coverage, in exact arithmetic."""

import math
from fractions import Fraction

from cascade_cp_ros.errors import CalibrationError

Level = float | Fraction


def exact_coverage(coverage: Level) -> Fraction:
    """Give the coverage as it was typed: 0.9 is nine tenths, not the float nearest to that."""
    if not 0 < coverage < 1:
        raise CalibrationError(f"coverage must be above 0 and below 1, such as 0.9, not {coverage}")
    return coverage if isinstance(coverage, Fraction) else Fraction(str(coverage))


def conformal_rank(count: int, coverage: Level, block: int = 1) -> int:
    """Give the rank, from 1, of the score that bounds a new one. If it is above `count`, no score does.

    Scores that come in exchangeable stretches of at most `block` must leave room for a whole new
    stretch, not for one new score. So a single stretch bounds nothing, however long it is.
    """
    return math.ceil(exact_coverage(coverage) * (count + block))


def examples_needed(coverage: Level, modules: int = 1) -> int:
    """Give the fewest independent examples of each module that make a finite bound."""
    return math.ceil(modules / (1 - exact_coverage(coverage))) - 1
