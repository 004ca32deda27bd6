"""Tells how much of the intervals' width is owed to a short recording, and how much more data would narrow them."""

from dataclasses import replace

import numpy as np

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import Prediction, Table
from cascade_cp_ros.model.tables import CascadeTables
from cascade_cp_ros.settings import COVERAGE

_AMPLE = 1000
"""Stretches beyond which more change little."""
_WORTH_SAYING = 1.05


def _best_width(tables: CascadeTables, typical: Prediction) -> float | None:
    """Give the mean width that these predictions get as the best match, or None if the tables are too small."""
    maker = IntervalMaker(tables)
    if maker.shortage(1):
        return None
    return float(np.ptp(maker.widen(typical, maker.calibrators[0].margin.overall), axis=0).mean())


def _repeated(tables: CascadeTables, module: str, times: int) -> CascadeTables:
    """Pretend that a module had so many times its stretches, with the same errors."""
    own = getattr(tables, module)
    best: Table = own.by_match_rank[0]
    predicted, target = (Prediction(*np.tile(each, times)) for each in (best.predicted, best.target))
    stretches = np.add.outer(own.stretches * np.arange(times), np.asarray(best.stretches)).ravel()
    return replace(tables, **{module: replace(own, by_match_rank=[Table(predicted, target, stretches=stretches)])})


def width_advice(after: CascadeTables, before: CascadeTables | None, module: str) -> str:
    """Compare the best match's width under a module's new table with the old, and with that of more such data."""
    own = getattr(after, module)
    typical, stretches = own.by_match_rank[0].predicted, own.stretches
    if (width := _best_width(after, typical)) is None:
        return ""
    advice = f"At coverage {COVERAGE}, the best match's intervals on this data are {width:.3f} wide"
    if before and (old := _best_width(before, typical)):
        advice += f", against {old:.3f} with the table that this one replaces"
    more = [2**power for power in range(1, 10) if stretches * 2 ** (power - 1) < _AMPLE]
    widths = {times: _best_width(_repeated(after, module, times), typical) or width for times in more}
    least = min(widths.values(), default=width)
    if width < _WORTH_SAYING * least:
        return f"{advice}. More data of this kind would narrow them by under {_WORTH_SAYING - 1:.0%}."
    times = next(times for times, narrower in widths.items() if narrower < _WORTH_SAYING * least)
    return (
        f"{advice}. The recording is short, and that widens them: with {times} times as much "
        f"({(times - 1) * stretches} more stretches of route), they would be about {widths[times]:.3f}."
    )
