import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.calibration.intervals import SCALING
from cascade_cp_ros.conformal import METHODS, CalibrationError, Calibrator, Prediction, Table, cascade_quantile
from cascade_cp_ros.conformal.scores import MIN_STRETCHES_TO_TUNE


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


def stretches_of_route(rng, count, noise):
    """Stretches of one to three frames that share their difficulty and most of their errors. Long ones are harder."""
    sizes = rng.integers(1, 4, count)
    stretch = np.repeat(np.arange(count), sizes)

    def error():
        return (rng.standard_t(4, count)[stretch] + 0.3 * rng.normal(size=len(stretch))) * sizes[stretch] / 2

    y, spread, shared = rng.random(len(stretch)), rng.uniform(0.02, 0.15, count)[stretch], error()
    estimate, its_spread = y - noise * spread * shared, spread * np.exp(noise * error().clip(-2, 2))
    deployed, reference = (Prediction(v, v - s, v + 1.5 * s) for v, s in ((estimate, its_spread), (y, spread)))
    return deployed, reference, y + 0.5 * spread * shared, stretch


@pytest.mark.parametrize("coverage", [0.5, 0.9])
@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("count", [40, 2 * MIN_STRETCHES_TO_TUNE])
def test_the_shipped_combination_covers(coverage, noise, count):
    """The scaled band, on unequal stretches, with and without a tuning part, and with errors that add up."""
    rng, coverages = np.random.default_rng(count), []
    deployed, _, truth, _ = stretches_of_route(rng, 20_000, noise)
    for _ in range(150):
        first, second = (stretches_of_route(rng, count, noise) for _ in range(2))
        upstream, downstream = Table(*first[:2], stretches=first[3]), Table(*second[1:3], stretches=second[3])
        assert bool(len(downstream.shortfalls.tuning)) == (count > MIN_STRETCHES_TO_TUNE)
        calibrator = Calibrator("band", coverage, upstream=upstream, downstream=downstream, scaling=SCALING)
        lower, upper = calibrator.intervals(deployed)
        coverages.append(np.mean((lower <= truth) & (truth <= upper)))
    assert np.mean(coverages) >= coverage


@pytest.mark.parametrize("coverage", [0.5, 0.7, 0.9])
def test_the_scaled_band_covers_little_more_than_is_asked_when_data_is_ample(coverage):
    rng = np.random.default_rng(0)
    first, second, (deployed, _, truth, _) = (stretches_of_route(rng, 20_000, 0.0) for _ in range(3))
    upstream, downstream = Table(*first[:2], stretches=first[3]), Table(*second[1:3], stretches=second[3])
    calibrator = Calibrator("band", coverage, upstream=upstream, downstream=downstream, scaling=SCALING)
    lower, upper = calibrator.intervals(deployed)
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(coverage, abs=0.02)


def test_a_scaled_band_grows_more_where_it_is_wide():
    table = Table(Prediction(*np.tile([[0.0], [-1], [1]], 50)), np.full(50, 3.0))
    exact = Table(table.predicted, table.predicted)
    calibrator = Calibrator("band", upstream=exact, downstream=table, scaling=1)
    assert np.allclose(calibrator.intervals(Prediction([0, 0], [-1, 0], [1, 3])), [[-3, -1], [3, 7]])
