from itertools import product
from statistics import NormalDist

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.decision.planning import cheapest_plan
from cascade_cp_ros.training.learners import LEARNERS, Examples, Problem, SoEbm, TwoStage

LEVELS = torch.linspace(-2, 2, 81)
ASKED = torch.tensor([[-0.6], [0.0], [0.6]])


def draw(noise, count=1500):
    inputs = 2 * torch.rand(count, 1) - 1
    return Examples(inputs, inputs + noise(count))


def decisions(learner, cost, noise):
    torch.manual_seed(0)
    training, validation = draw(noise), draw(noise)
    return LEARNERS[learner](Problem(cost, LEVELS, 4), training).fit(training, validation).decide(ASKED) - ASKED


@given(st.integers(0, 1000), st.integers(0, 5))
def test_the_plan_is_the_cheapest_that_keeps_the_bound(seed, reach):
    (costs,) = table = np.random.default_rng(seed).integers(-50, 50, (1, 4, 5)).astype(float)
    allowed = [plan for plan in product(range(5), repeat=4) if np.abs(np.diff(plan)).max() <= reach]
    plan = tuple(cheapest_plan(table, reach)[0])
    assert plan in allowed
    assert costs[range(4), plan].sum() == min(costs[range(4), each].sum() for each in allowed)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_newsvendor_orders_the_critical_quantile(learner):
    offsets = decisions(learner, lambda y, a: 9 * (y - a).relu() + (a - y).relu(), lambda n: 0.3 * torch.randn(n, 1))
    assert offsets.numpy() == pytest.approx(0.3 * NormalDist().inv_cdf(0.9), abs=0.1)


@pytest.mark.parametrize("learner", ["so-ebm", "df2"])
def test_the_deeper_of_two_wells_is_found(learner):
    def cost(y, a):
        return -(-(((a - y + 0.5) / 0.3) ** 2)).exp() - 2 * (-(((a - y - 1) / 0.3) ** 2)).exp()

    assert decisions(learner, cost, lambda n: 0.1 * torch.randn(n, 1)).numpy() == pytest.approx(1, abs=0.1)


def test_df2_aims_at_a_mode_where_a_gaussian_aims_between_two():
    def cost(y, a):
        return -(-(((a - y) / 0.3) ** 2)).exp()

    def noise(count):
        return torch.where(torch.rand(count, 1) < 0.7, 0.5, -0.5) + 0.05 * torch.randn(count, 1)

    assert decisions("two-stage", cost, noise).numpy() == pytest.approx(0.2, abs=0.1)
    assert decisions("df2", cost, noise).numpy() == pytest.approx(0.5, abs=0.11)


def test_the_energy_loss_alone_mends_a_biased_forecast():
    torch.manual_seed(0)
    training, validation = (draw(lambda count: 0.1 * torch.randn(count, 1)) for _ in range(2))
    learner = SoEbm(Problem(lambda y, a: (a - y).square(), LEVELS, 4), training)
    TwoStage.fit(learner, training, validation)
    learner.network.linear.bias += 0.3
    learner.rate, before = 1e-3, learner.task_loss(validation)
    assert learner.tune(training, validation).task_loss(validation) < 0.015 < 0.08 < before
    assert learner.effective_samples > 2
