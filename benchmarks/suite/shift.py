"""When the input changes: flags, the drift monitor, feedback, and which frames to label."""

import copy
from collections import deque
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from cascade_cp_ros.calibration.feedback import Feedback
from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import DriftMonitor
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.picking import pick_frames
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.offline.trials import run_scene, true_overlaps
from cascade_cp_ros.perception.appearance import appearance
from cascade_cp_ros.perception.drift import DriftWatch
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.perception.uncertainty import evidence
from cascade_cp_ros.progress import progress
from cascade_cp_ros.training.detector import UNIT, collect, fit_detector, jitter
from cascade_cp_ros.training.sde import fit_drift
from cascade_cp_ros.training.train import Recipe
from suite import detectors
from suite.common import DATA, assets, real_scenes, room, tables_without
from suite.faults import spoil

COVERAGE, EVERY, WINDOW, PICKS = 0.9, 10, 150, 20
MILD = [("finger", 0.45), ("fog", 0.65), ("defocus", 0.2), ("night", 0.6), ("smudge", 0.6), ("speckle", 0.15)]
"""Faults at strengths that mostly pass unflagged."""
FEEDBACK = {
    "none": {"kept": lambda rng, error: False},
    "at once": {},
    "30 frames late, half missing": {"delay": 30, "kept": lambda rng, error: rng.random() < 0.5},
    "missing on hard frames": {"kept": lambda rng, error: error < 0.08},
    "the same, and it may narrow": {"kept": lambda rng, error: error < 0.08, "narrows": True},
}


class Step(NamedTuple):
    overlaps: Overlaps
    truth: np.ndarray
    evidence: np.ndarray
    stretches: int
    drifted: bool


def drive(deployment, recording, fault=None, laps=1):
    """One sound lap, then so many with the fault on the lens. Gives the frames, and a step for each."""
    frames = list(recording)
    taught = teach(deployment, frames, every=EVERY)
    keyframes, surfaces = taught.keyframes, taught.surfaces
    route = sound = [frame for index, frame in enumerate(frames) if index % EVERY]
    if fault:
        spoilt = [replace(frame, image=spoil(np.random.default_rng(0), frame.image, *fault)) for frame in sound]
        route = [*sound, *chain.from_iterable(spoilt[:: 1 if lap % 2 else -1] for lap in range(laps))]
    pipeline = Pipeline(deployment, keyframes)
    watch, steps = DriftWatch(pipeline), []
    for index, frame in enumerate(route):
        overlaps, surface = pipeline.perceive(index * 10**8, frame.image), Surface.of(frame)
        watch.offer(index * 10**8, overlaps)
        truth = true_overlaps(surface, surfaces, overlaps.keyframes) if surface else overlaps.prediction.point * np.nan
        rows = evidence(appearance(pipeline.latest[0]), overlaps.prediction)
        steps.append(Step(overlaps, truth, rows, watch.stretches.count, bool(watch.cause)))
    return route, steps


def drift_row(name, fault, steps, onset, reference):
    by_frame, (sound, spoilt) = DriftMonitor(reference), (steps[:onset], steps[onset:])
    alarm = next((step.stretches - sound[-1].stretches for step in spoilt if step.drifted), "never")
    return {
        "video": name,
        "sound_stretches": sound[-1].stretches,
        "flagged": np.mean([step.overlaps.status == Status.UNFAMILIAR for step in sound]),
        "false_alarm": any(step.drifted for step in sound),
        "if_fed_every_frame": any(by_frame.update(step.overlaps.uncertainty.epistemic[0]) for step in sound),
        "then": "{} at {}".format(*fault),
        "then_flagged": np.mean([step.overlaps.status == Status.UNFAMILIAR for step in spoilt]),
        "stretches_to_alarm": alarm,
    }


def with_feedback(maker, steps, delay=0, kept=lambda rng, error: True, narrows=False):
    """Each frame's coverage and mean width. Frames that are flagged or have no label are NaN."""
    feedback, queue, rng = Feedback(COVERAGE, narrows=narrows), deque(), np.random.default_rng(0)
    scores = np.full((len(steps), 2), np.nan)
    for stamp, (overlaps, truth, *_) in enumerate(steps):
        bounds = feedback.bound(maker, stamp, overlaps)
        if bounds.status == Status.OK and np.isfinite(truth).all():
            scores[stamp] = np.mean([(bounds.lower <= truth) & (truth <= bounds.upper), bounds.upper - bounds.lower], 1)
            if kept(rng, np.abs(overlaps.prediction.point - truth).mean()):
                queue.extend((stamp, *pair) for pair in zip(overlaps.keyframes, truth, strict=True))
        while queue and queue[0][0] <= stamp - delay:
            feedback.learn(*queue.popleft())
    return scores


def feedback_rows(maker, steps, onset):
    windows = {"before": slice(onset)} | {
        f"{start} to {start + WINDOW}": slice(onset + start, onset + start + WINDOW) for start in (0, WINDOW)
    }
    windows["from 300"] = slice(onset + 2 * WINDOW, None)
    rows, settled = [], {}
    for name, options in FEEDBACK.items():
        scores = with_feedback(maker, steps, **options)
        cells = {label: np.nanmean(scores[window], axis=0) for label, window in windows.items()}
        rows.append({"feedback": name} | {label: "{:.3f} / {:.2f}".format(*cell) for label, cell in cells.items()})
        settled[name] = float(cells["from 300"][0])
    return {"feedback": rows, "coverage_after_shift": settled["none"], "coverage_with_feedback": settled["at once"]}


def picking_rows(deployment, examples, drives):
    """Label frames of half the drives, tune the SDE-Net on them, and score its likelihood on the other half."""
    pool, pool_steps = ([item for each in drives[::2] for item in each[part]] for part in (0, 1))
    net, rng = fit_detector(examples, Recipe().detector_steps), np.random.default_rng(0)

    def labelled(steps):
        rows = np.concatenate([step.evidence for step in steps if step.overlaps.status == Status.OK])
        errors = np.concatenate(
            [s.truth - s.overlaps.prediction.point for s in steps if s.overlaps.status == Status.OK]
        )
        return torch.tensor(rows[np.isfinite(errors)]), torch.tensor(errors[np.isfinite(errors)] / UNIT).float()

    test_rows, test_errors = labelled([step for _, steps in drives[1::2] for step in steps])

    def outcome(frames):
        tuned, (rows, errors) = copy.deepcopy(net), labelled([pool_steps[index] for index in frames])
        copies = len(examples.pairs) // (3 * len(rows))
        x, y = torch.cat([*copies * [rows], examples.pairs]), torch.cat([*copies * [errors], examples.errors / UNIT])
        fit_drift(tuned, x, y, 200, jitter(rows))
        return UNIT * errors.abs().mean().item(), loss(tuned)

    def loss(model):
        with torch.no_grad():
            mean, deviation, _ = model(test_rows)
        return torch.nn.functional.gaussian_nll_loss(mean, test_errors, deviation**2).item()

    picked = [pick.frame for pick in pick_frames(deployment, pool, PICKS)]
    usable = [index for index, step in enumerate(pool_steps) if step.overlaps.status == Status.OK]
    choices = {"picked": 5 * [picked], "random": [rng.choice(usable, PICKS, replace=False) for _ in range(10)]}
    rows = [{"labels": "none", "head_error_on_them": "", "held_out_nll": loss(net), "nll_deviation": ""}]
    for name, draws in choices.items():
        errors, losses = np.transpose([outcome(frames) for frames in draws])
        rows.append(
            {
                "labels": name,
                "head_error_on_them": errors.mean(),
                "held_out_nll": losses.mean(),
                "nll_deviation": losses.std(),
            }
        )
    return {"picking": rows}


def run():
    deployment, real, results = deploy(None), real_scenes(), {}
    tables = deployment.model.cascade_tables(deployment.networks.device)
    for name, recording in real.items():
        evaluation = Evaluation(
            tables_without(deployment, name), [run_scene(deployment, recording, every=EVERY, pairs=5)]
        )
        score, short = evaluation.score(evaluation.bounds("band", COVERAGE)), name.rpartition("_")[2]
        results |= {
            f"{short}_flagged": evaluation.flagged.mean(),
            f"{short}_coverage": score.coverage,
            f"{short}_width": score.width,
        }
    if (DATA / "corridor").exists():
        real["corridor"] = open_recording(DATA / "corridor")
    rooms = {f"room {seed}": room("test", 20 + seed, frames=160, pace=0.06) for seed in range(len(MILD))}
    examples = collect(deployment, assets()[0], Recipe().detector_rooms)
    results |= detectors.compare(deployment, examples, [*real.values(), *list(rooms.values())[:3]])

    main = "hololens_office" if "hololens_office" in real else "room 0"
    videos, drives, drift = rooms | {name: real[name] for name in real if "cabinet" not in name}, {}, []
    for index, (name, recording) in enumerate(progress(videos.items(), "Driving")):
        fault, laps = MILD[index % len(MILD)], 3 if name == main else 1
        drives[name] = _, steps = drive(deployment, recording, fault, laps)
        onset = len(steps) // (1 + laps)
        drift.append(drift_row(name, fault, steps, onset, tables.upstream.signals[:, 0]))
        if name == main:
            results |= feedback_rows(IntervalMaker(tables_without(deployment, name)), steps, onset)
    return results | {"drift": drift} | picking_rows(deployment, examples, [drives[name] for name in rooms])
