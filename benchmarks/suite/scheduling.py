"""The three learners and a QP-layer peer on generator scheduling. Only validation days choose anything."""

import warnings
from collections import defaultdict

import numpy as np
import torch

from cascade_cp_ros.progress import progress
from cascade_cp_ros.training.learners import Df2, SoEbm, TwoStage
from suite.common import median_seconds
from suite.pjm import PROBLEM, split
from suite.qp_layer import ThroughQp

SEEDS = 5
PERIODS = {"2008-16": ("2008-11", "2012-16"), "2008-11": ("2008-11",)}


def learners(training, validation, seed):
    """The others all start from the two-stage network."""
    torch.manual_seed(seed)
    first = TwoStage(PROBLEM, training).fit(training, validation)
    yield "two-stage", first
    for name, kind in (("SO-EBM", SoEbm), ("DF2", Df2), ("QP layer", ThroughQp)):
        learner = kind(PROBLEM, training)
        learner.load_state_dict(first.state_dict(), strict=False)
        yield name, learner.tune(training, validation)


def epoch_seconds(learner, loss, *columns):
    optimiser = learner.optimiser(1e-6)
    return median_seconds(lambda: learner.epoch(optimiser, loss, *columns, batch=SoEbm.batch), 5)


def run():
    warnings.filterwarnings("ignore", "solver='auto' resolved|Batch size has changed")
    rows, means, timing = [], {}, {}
    for period, files in PERIODS.items():
        (training, validation, test), losses = split(*files), defaultdict(list)
        for seed in progress(range(SEEDS), period):
            trained = dict(learners(training, validation, seed))
            for name, learner in trained.items():
                losses[name].append([learner.task_loss(validation), learner.task_loss(test)])
        for name, values in losses.items():
            chosen_on, scored = np.transpose(values)
            means[period, name] = scored.mean()
            rows.append(
                {
                    "days": period,
                    "learner": name,
                    "validation": chosen_on.mean(),
                    "test": scored.mean(),
                    "deviation": scored.std(ddof=1),
                }
            )
        if not timing:
            columns, ours, peer = (
                (*training, PROBLEM.in_hindsight(training.outcomes)),
                trained["SO-EBM"],
                trained["QP layer"],
            )
            timing = {
                "likelihood_epoch_seconds": epoch_seconds(ours, ours.negative_log_likelihood, *training),
                "so_ebm_epoch_seconds": epoch_seconds(ours, ours.decision_loss, *columns),
                "qp_layer_epoch_seconds": epoch_seconds(peer, peer.decision_loss, *columns),
                "so_ebm_effective_samples": ours.effective_samples,
            }
    return {
        "scheduling": rows,
        **{f"{name.lower().replace('-', '_').replace(' ', '_')}_loss": means["2008-16", name] for name in losses},
        **timing,
        "epoch_speedup_vs_qp_layer": timing["qp_layer_epoch_seconds"] / timing["so_ebm_epoch_seconds"],
    }
