"""SO-EBM (Kong et al., 2022): a decision's expected cost is its energy, and no solver is differentiated."""

import torch
from torch import Tensor

from cascade_cp_ros.training.learners.learner import Examples
from cascade_cp_ros.training.learners.two_stage import TwoStage


class SoEbm(TwoStage):
    """Tunes a forecast so that its expected cost explains the best decisions in hindsight.

    The cost is a sum over steps, so q(a | x) factorises, and each step is sampled alone.
    """

    spreads = (0.02, 0.05, 0.1, 0.5)
    """Of the proposal's Gaussians round the best decision in hindsight. Each gives a mirrored pair of samples."""
    kl_weight = 0.01
    rate = 1e-4
    batch = 2048
    effective_samples = 0.0
    """In the last batch."""

    def decision_loss(self, inputs: Tensor, outcomes: Tensor, best: Tensor) -> Tensor:
        """Give the energy loss.

        Its gradient is that of -log q(best | x), plus `kl_weight` times KL(p(a | y), q(a | x)).
        """
        spreads = torch.tensor(self.spreads)
        offsets = (torch.randn(len(spreads)) * spreads * torch.tensor([[-1], [1]])).flatten()
        proposal = (-(offsets[:, None] / spreads).square() / 2 - spreads.log()).logsumexp(1)[:, None, None]
        drawn = best + offsets[:, None, None]
        mean, deviation = self.network(inputs)
        energies = self.problem.gaussian_cost(mean, deviation, drawn)
        with torch.no_grad():
            model = (-energies - proposal).softmax(0)
            posterior = (-self.problem.cost(outcomes, drawn) - proposal).softmax(0)
            self.effective_samples = float((1 / model.square().sum(0)).mean())
            weights = self.kl_weight * posterior - (1 + self.kl_weight) * model
        return (self.problem.gaussian_cost(mean, deviation, best).sum() + (weights * energies).sum()) / len(inputs)

    def tune(self, training: Examples, validation: Examples) -> "SoEbm":
        """Learn from the cost.

        The energy loss soon overshoots, so the validation task loss says when to stop.
        """
        optimiser, best = self.optimiser(self.rate), self.problem.in_hindsight(training.outcomes)
        self.keep_best(
            lambda: self.epoch(optimiser, self.decision_loss, *training, best, batch=self.batch),
            lambda: self.task_loss(validation),
            rounds=60,
            patience=8,
        )
        return self
