import numpy as np
import pytest

from cascade_cp_ros.conformal import AdaptiveMargin, DriftMonitor


def coverage(errors, margin, *, delay=0, kept=lambda error: True, base=1.645):
    """Of intervals of half-width `base`, which suits errors of deviation 1, in units of 0.05."""
    used, outside = [], []
    for index, error in enumerate(errors):
        used.append(margin.extra)
        outside.append(0.05 * (abs(error) - base) - margin.extra)
        if index >= delay and kept(errors[index - delay]):
            margin.update(outside[index - delay], used[index - delay])
    return np.array(outside) <= 0


@pytest.mark.parametrize("delay", [0, 30])
def test_feedback_restores_coverage_after_a_shift(delay):
    errors = 3 * np.random.default_rng(0).normal(size=3000)
    assert coverage(errors, AdaptiveMargin(0.9), kept=lambda error: False).mean() < 0.5
    assert coverage(errors, AdaptiveMargin(0.9), delay=delay)[300:].mean() == pytest.approx(0.9, abs=0.02)


def test_feedback_that_skips_the_hardest_examples_does_no_harm_unless_it_may_narrow():
    errors = np.random.default_rng(0).normal(size=3000)
    safe, narrowing = (
        coverage(errors, AdaptiveMargin(0.9, narrows=narrows), kept=lambda error: abs(error) < 1).mean()
        for narrows in (False, True)
    )
    assert safe > 0.885
    assert narrowing < 0.75


def test_a_backlog_of_misses_does_not_open_the_interval():
    margin = AdaptiveMargin(0.9)
    for _ in range(1000):
        margin.update(0.1, used=0)
    assert 0.1 <= margin.extra < 0.21


def test_false_alarms_are_as_rare_as_stated_even_at_the_edge_of_tolerance():
    rng = np.random.default_rng(0)
    reference, runs = rng.random(5000), []
    for _ in range(100):
        monitor = DriftMonitor(reference, run_length=50)
        runs.append(next(index for index in range(10**6) if monitor.update(rng.random() + 0.2)))
    assert np.mean(runs) > 50


def test_drift_is_noticed_within_ten_scores_and_clears():
    monitor = DriftMonitor(np.arange(100))
    assert [monitor.update(score) for score in [*20 * [50], *10 * [200], *10 * [50]]][19::10] == [False, True, False]
