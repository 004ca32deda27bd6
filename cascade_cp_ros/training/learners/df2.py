"""DF2 (Kong et al., 2023): learn the expected cost itself, so that the outcome's distribution may have any shape."""

import torch
from torch import Tensor, nn

from cascade_cp_ros.training.learners.learner import Examples, Problem
from cascade_cp_ros.training.learners.two_stage import TwoStage

_POINTS, _KEY, _DECISIONS = 24, 8, 6


class Df2(TwoStage):
    """Attention over learnt outcomes, so the estimate is convex whenever the cost is.

    The outcomes are placed by a first forecast and its spread, which lets a few serve every input.
    """

    def __init__(self, problem: Problem, examples: Examples) -> None:
        super().__init__(problem, examples)
        self.outcomes_weighed = _POINTS
        self.points = nn.Parameter(torch.linspace(-2.2, 2.2, _POINTS).sinh())
        self.query = nn.Linear(examples.inputs.shape[1], _KEY)
        nn.init.zeros_(self.query.weight)
        nn.init.zeros_(self.query.bias)
        self.keys = nn.Parameter(torch.randn(_KEY, _POINTS))
        self.prior = nn.Parameter(-self.points.detach().abs())

    def expected(self, inputs: Tensor, decisions: Tensor) -> Tensor:
        """Give the expected cost of `decisions`, which broadcast to examples x steps x any number."""
        centre, spread = self.network(inputs)
        weights = (self.query(self.network.standardise(inputs)) @ self.keys / _KEY**0.5 + self.prior).softmax(-1)
        outcomes = centre[..., None, None] + spread[..., None, None] * self.points
        return (self.problem.cost(outcomes, decisions[..., None]) @ weights[:, None, :, None])[..., 0]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.expected(inputs, self.problem.levels)

    def regression_loss(self, inputs: Tensor, outcomes: Tensor, plausible: Tensor) -> Tensor:
        """Give the squared error of the expected cost.

        Decisions are drawn without regard to the outcome, or the fit would be biased.
        """
        decisions = plausible[..., None] + 1.5 * self.network.unit * torch.randn(*plausible.shape, _DECISIONS)
        decisions = decisions.clamp(self.problem.levels[0], self.problem.levels[-1])
        return (self.expected(inputs, decisions) - self.problem.cost(outcomes[..., None], decisions)).square().mean()

    def tune(self, training: Examples, validation: Examples) -> "Df2":
        # The forecast soon learns the rare, costly examples by heart, so it moves slowly.
        optimiser, plausible = torch.optim.Adam(self.parameters(recurse=False), 1e-2), self.decide(training.inputs)
        optimiser.add_param_group({"params": [*self.network.deep.parameters(), *self.query.parameters()], "lr": 1e-4})
        self.keep_best(
            lambda: self.epoch(optimiser, self.regression_loss, *training, plausible, batch=128),
            lambda: self.task_loss(validation),
            rounds=40,
            patience=8,
        )
        return self
