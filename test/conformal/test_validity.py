import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.conformal import METHODS, CalibrationError, Calibrator, Prediction, Table, cascade_quantile


def worst_coverage(bound):
    """The least P(U + W <= bound) over every dependence between two unit exponentials (Makarov)."""
    return 1 - 2 * math.exp(-bound / 2)


@pytest.mark.parametrize("count", [50, 200, 1000])
@pytest.mark.parametrize("presorted", [False, True])
def test_coverage_under_the_worst_dependence(count, presorted):
    rng, arrange = np.random.default_rng(count), np.sort if presorted else np.array
    bounds = [cascade_quantile(*arrange(rng.exponential(size=(2, count))), 0.9) for _ in range(600)]
    coverages = [worst_coverage(bound) for bound in bounds]
    assert np.mean(coverages) >= 0.9 - 2 * np.std(coverages) / math.sqrt(len(coverages))
    assert np.mean(coverages) < 0.95


def test_an_exact_upstream_module_costs_almost_nothing():
    scores = np.random.default_rng(0).random(20_000)
    assert cascade_quantile(np.zeros(20_000), scores, 0.9) == pytest.approx(0.9, abs=0.01)


def cascade(rng, count, *, noise=0.5, bias=0.0):
    """Y, the model's output on f(X) and on Y, and Z, whose noise grows with Y."""
    y = rng.uniform(0, 4, count)
    estimate = y + bias + noise * rng.normal(size=count)
    deployed, reference = (Prediction(v, v - 0.4 * abs(v), v + 0.4 * abs(v)) for v in (estimate, y))
    return y, estimate, deployed, reference, y + 0.25 * y * rng.normal(size=count)


def measure(method, coverage=0.9, count=3000, **shift):
    rng = np.random.default_rng(1)
    first, second, third, test = (cascade(rng, size, **shift) for size in (count, count, count, 30_000))
    calibrator = Calibrator(
        method,
        coverage,
        upstream=Table(first[2], first[3], features=first[0]),
        downstream=Table(second[3], second[4], features=second[0]),
        system=Table(third[2], third[4]),
    )
    lower, upper = calibrator.intervals(test[2], features=test[1])
    return np.mean((lower <= test[4]) & (test[4] <= upper)), np.mean(upper - lower)


@pytest.mark.parametrize("method", ["set", "band", "end-to-end"])
@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("shift", [{"noise": 0.0}, {"noise": 1.0}, {"bias": 1.5}])
def test_proven_methods_cover(method, coverage, shift):
    assert measure(method, coverage, **shift)[0] >= coverage - 3 * math.sqrt(coverage * (1 - coverage) / 2250)


def test_the_downstream_table_alone_fails():
    assert measure("downstream", noise=1.0)[0] < 0.75


def test_matched_is_as_narrow_as_end_to_end():
    coverage, width = measure("matched")
    assert coverage > 0.88
    assert width < 1.15 * measure("end-to-end")[1]


def test_adaptive_methods_are_narrower_than_set_where_noise_varies():
    widths = {method: measure(method, noise=0.05)[1] for method in ("set", "band", "cluster")}
    assert widths["band"] < widths["set"] > widths["cluster"]


def test_clusters_that_are_too_small_fall_back_to_set():
    rng = np.random.default_rng(0)
    features = np.r_[rng.normal(size=125), 3 * [100.0]]
    tables = {
        name: Table(rng.normal(size=128), np.zeros(128), features=features) for name in ("upstream", "downstream")
    }
    assert np.array_equal(
        Calibrator("cluster", **tables).intervals([0], [100]), Calibrator("set", **tables).intervals([0])
    )


@pytest.mark.parametrize("method", METHODS)
def test_one_long_stretch_is_one_example(method):
    values = np.random.default_rng(0).normal(size=5000)
    table = Table(values, 0 * values, stretches=5000 * ["parked"], features=values)
    lower, upper = Calibrator(method, upstream=table, downstream=table, system=table).intervals([0.0], [0.0])
    assert (lower, upper) == (-math.inf, math.inf)


def test_coverage_holds_when_whole_stretches_are_alike():
    rng, stretches, coverages = np.random.default_rng(0), np.repeat(np.arange(12), 30), []
    for _ in range(400):
        table = Table(rng.random(12)[stretches], np.zeros(360), stretches=stretches)
        coverages.append(Calibrator("end-to-end", system=table).margin.overall)
    assert np.mean(coverages) >= 0.9


@given(
    st.lists(st.tuples(*4 * [st.floats(-10, 10)]), min_size=1, max_size=40),
    st.sampled_from(list(METHODS)),
    st.floats(0.05, 0.95),
)
def test_bounds_hold_the_estimate_even_if_quantiles_cross(rows, method, coverage):
    point, low, high, truth = np.array(rows).T
    predicted = Prediction(point, low, high)
    table = Table.from_arrays(Table(predicted, truth, features=point).to_arrays())
    lower, upper = Calibrator(method, coverage, upstream=table, downstream=table, system=table).intervals(
        predicted, point
    )
    assert np.all((lower <= point) & (point <= upper))


def test_misuse_is_explained():
    table = Table([1, 2], [1, 2])
    for call, message in [
        (lambda: Table([1, 2], [1]), "2 predictions"),
        (lambda: Calibrator("best"), "one of end-to-end"),
        (lambda: Calibrator("set", downstream=table), "needs upstream="),
        (lambda: Calibrator("cluster", upstream=table, downstream=table), "features="),
    ]:
        with pytest.raises(CalibrationError, match=message):
            call()


def test_a_reserve_is_held_back_even_for_an_exact_upstream_module():
    errors = np.random.default_rng(0).random(20_000)
    tables = {"upstream": Table(errors, errors), "downstream": Table(errors, 0 * errors)}
    assert Calibrator("set", 0.9, reserve=0.4, **tables).margin.overall == pytest.approx(0.94, abs=0.005)
