import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.regression import SplitConformalRegressor
from sklearn.linear_model import LinearRegression

from cascade_cp_ros.conformal import (
    CalibrationError,
    Calibrator,
    Table,
    cascade_quantile,
    conformal_quantile,
    conformal_rank,
    examples_needed,
)


@given(st.integers(1, 10**7), st.integers(1, 999))
def test_the_rank_is_the_least_that_reaches_the_coverage(count, thousandths):
    rank = conformal_rank(count, thousandths / 1000)
    assert Fraction(rank - 1, count + 1) < Fraction(thousandths, 1000) <= Fraction(rank, count + 1)


@pytest.mark.parametrize("coverage", [0.9, np.float32(0.9), np.float64(0.9), Fraction(9, 10)])
def test_worked_examples(coverage):
    assert conformal_quantile(range(1, 20), coverage) == 18
    assert conformal_quantile(range(9), coverage) == 8
    assert conformal_quantile(range(8), coverage) == math.inf


@given(st.integers(1, 99))
def test_the_examples_needed_are_just_enough(percent):
    coverage = percent / 100
    needed = examples_needed(coverage, modules=2)
    assert cascade_quantile(np.ones(needed), np.ones(needed), coverage) == 2
    assert cascade_quantile(np.ones(needed - 1), np.ones(needed - 1), coverage) == math.inf


def test_ties():
    assert conformal_quantile([0] * 18 + [5], 0.9) == 0
    assert conformal_quantile([0] * 17 + [5, 5], 0.9) == 5
    assert cascade_quantile([1] * 500, [2] * 500, 0.9) == 3


@pytest.mark.parametrize(("count", "coverage"), [(50, 0.8), (200, 0.9), (1000, 0.95), (333, 0.5)])
def test_split_conformal_agrees_with_mapie(count, coverage):
    rng = np.random.default_rng(count)
    x = rng.normal(size=(count + 40, 3))
    y = x.sum(axis=1) + rng.normal(size=len(x))
    model = LinearRegression().fit(x[:20], y[:20])
    peer = SplitConformalRegressor(model, confidence_level=coverage, prefit=True).conformalize(x[40:], y[40:])
    ours = Calibrator("end-to-end", coverage, system=Table(model.predict(x[40:]), y[40:]))
    assert np.allclose(
        np.transpose(ours.intervals(model.predict(x[20:40]))), peer.predict_interval(x[20:40])[1][..., 0]
    )


@pytest.mark.parametrize("scores", [[], [1, math.nan], [1, math.inf], [[1, 2], [3, 4]], ["a"], None])
def test_bad_scores_are_refused(scores):
    with pytest.raises(CalibrationError, match="scores must be"):
        conformal_quantile(scores, 0.9)
    with pytest.raises(ValueError, match="downstream scores must be"):
        cascade_quantile([1.0], scores, 0.9)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, math.nan])
def test_bad_coverages_are_refused(coverage):
    with pytest.raises(CalibrationError, match="above 0 and below 1"):
        cascade_quantile([1.0], [1.0], coverage)
