"""SDE-Net beside other ways to tell a strange frame, on camera faults that none was trained on."""

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.appearance import appearance
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.perception.uncertainty import Detector, evidence
from cascade_cp_ros.progress import progress
from cascade_cp_ros.training.detector import UNIT, fit_detector
from cascade_cp_ros.training.fitting import Standardise, fit
from cascade_cp_ros.training.train import Recipe
from suite.common import bare_milliseconds, median_seconds
from suite.faults import FAULTS, spoil

FRAMES_A_SCENE = 30


def regressor(examples, dropout):
    net = nn.Sequential(Standardise(examples.ordinary), nn.Linear(examples.pairs.shape[1], 100))
    net.extend([nn.ReLU(), nn.Dropout(dropout), nn.Linear(100, 50), nn.ReLU(), nn.Dropout(dropout), nn.Linear(50, 1)])

    def loss(_):
        rows = torch.randint(len(examples.pairs), (256,))
        return (net(examples.pairs[rows])[:, 0] - examples.errors[rows] / UNIT).square().mean()

    fit(net.parameters(), loss, "peer", 1500, rate=3e-3, decay=0.01)
    return net


def rivals(examples):
    """Each maps rows of evidence to scores, and has learnt from the shipped detector's rooms."""
    plain = fit_detector(examples, Recipe().detector_steps, faults=False)
    members, dropping = [regressor(examples, 0) for _ in range(5)], regressor(examples, 0.2)
    standardise = Standardise(examples.ordinary)
    bank = standardise(examples.ordinary)
    return {
        "SDE-Net, noise outliers only": lambda rows: plain(rows).epistemic,
        "ensemble of 5": lambda rows: torch.stack([member(rows) for member in members]).std(0)[:, 0],
        "dropout, 20 samples": lambda rows: dropping(rows.expand(20, -1, -1)).std(0)[:, 0],
        "nearest neighbour": lambda rows: torch.cdist(standardise(rows), bank).amin(1),
    }


def perceived(deployment, recordings):
    """For sound frames and each fault: the evidence, the published uncertainty, and whether it was flagged."""
    rng, seen = np.random.default_rng(0), {kind: [] for kind in ("sound", *FAULTS)}
    for recording in progress(recordings, "Spoiling frames"):
        frames = list(recording)
        pipeline = Pipeline(deployment, teach(deployment, frames, every=10).keyframes, pairs=1, detect_frozen=False)
        for index in rng.permutation(len(frames))[:FRAMES_A_SCENE]:
            for kind, rows in seen.items():
                overlaps = pipeline.perceive(
                    0, frames[index].image if kind == "sound" else spoil(rng, frames[index].image, kind)
                )
                row = evidence(appearance(pipeline.latest[0]), overlaps.prediction)[0]
                rows.append((row, overlaps.uncertainty.epistemic[0], overlaps.status == Status.UNFAMILIAR))
    return {kind: [np.array(column) for column in zip(*rows, strict=True)] for kind, rows in seen.items()}


def compare(deployment, examples, recordings):
    seen, others = perceived(deployment, recordings), rivals(examples)
    with torch.no_grad():
        scores = {"SDE-Net": {kind: columns[1] for kind, columns in seen.items()}} | {
            name: {kind: rival(torch.tensor(columns[0])).numpy() for kind, columns in seen.items()}
            for name, rival in others.items()
        }
        frame, networks = next(iter(recordings[0])), deployment.networks
        pipeline = Pipeline(deployment, teach(deployment, [frame]).keyframes)
        prediction, pixels = pipeline.perceive(0, frame.image).prediction, pipeline.latest[0]
        detector = Detector(deployment.model.uncertainty_path)
        calls = {"SDE-Net": lambda: detector.judge(appearance(pixels), prediction)} | {
            name: lambda rival=rival: rival(torch.tensor(evidence(appearance(pixels), prediction)))
            for name, rival in others.items()
        }
        costs = {name: 1000 * median_seconds(call, 200) for name, call in calls.items()}

    def auroc(by_kind, fault):
        return roc_auc_score(np.repeat([0, 1], len(by_kind[fault])), np.concatenate([by_kind["sound"], by_kind[fault]]))

    rows = [
        {
            "fault": fault,
            **{name: auroc(each, fault) for name, each in scores.items()},
            "flagged": seen[fault][2].mean(),
        }
        for fault in FAULTS
    ]
    mean = {key: float(np.mean([row[key] for row in rows])) for key in [*scores, "flagged"]}
    return {
        "auroc": [*rows, {"fault": "mean", **mean}, {"fault": "milliseconds a frame", **costs, "flagged": ""}],
        "fault_auroc": mean["SDE-Net"],
        "fault_auroc_lowest": min(row["SDE-Net"] for row in rows),
        "detector_share_of_latency": costs["SDE-Net"] / float(np.median(bare_milliseconds(networks, 50))),
    }
