"""From a camera process's publish to a subscriber's receipt of the interval, beside two peers."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import Prediction, Table
from cascade_cp_ros.model.tables import CascadeTables
from cascade_cp_ros.nodes.sandbox import sandbox
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.progress import progress
from suite import peers
from suite.common import bare_milliseconds, median_seconds
from suite.stage import Stage, System

ROUNDS, SECONDS, IDLE_SECONDS = 4, 5, 10
RATES = {"ours": 30, "ours_10000": 30, "stock_onnx": 10, "torch": 6}


def interval_costs(deployment):
    """One frame's overlaps to intervals, over the same with crepes, at each size of table."""
    shipped, rng, ratios = (
        deployment.model.cascade_tables(deployment.networks.device),
        np.random.default_rng(0),
        {},
    )
    point = rng.random(5)
    overlaps = Overlaps(Status.OK, "", 5 * [0], 5 * [0], Prediction(point, point - 0.1, point + 0.1))
    for size in (200, 10_000, 1_000_000):
        estimates, truths = rng.random((2, size))
        tables = CascadeTables(
            *(
                replace(module, by_match_rank=5 * [Table(estimates, truths)])
                for module in (shipped.upstream, shipped.downstream)
            )
        )
        maker, crepes = IntervalMaker(tables), peers.crepes_intervals(estimates, truths)
        ratios[size] = median_seconds(lambda: maker.bound(overlaps), 300) / median_seconds(lambda: crepes(point), 300)  # noqa: B023
    return {f"interval_time_vs_crepes_{size}": ratio for size, ratio in ratios.items()}


def run():
    deployment = deploy(None)
    with tempfile.TemporaryDirectory() as folder, sandbox() as box:
        stage = Stage(Path(folder), deployment)
        peers.prepare(stage.folder, stage.keyframes(1000))
        systems = {name: System(box, stage, name) for name in RATES}
        systems["ours"].ours(1000)
        systems["ours_10000"].ours(10_000)
        systems["stock_onnx"].peer("onnx")
        systems["torch"].peer("torch")
        for name, system in progress(systems.items(), "Warming up"):
            system.feed(RATES[name], RATES[name])

        # The systems take turns, so that a change in the machine's speed falls on all alike.
        answers, cpu, bare = {name: [] for name in systems}, dict.fromkeys(systems, 0.0), []
        for _ in progress(range(ROUNDS), "Measuring"):
            for name, system in systems.items():
                before = system.cpu_seconds().sum()
                # Each turn's first second is not timed: it wakes a system that has stood idle.
                heard = system.feed(RATES[name], (1 + SECONDS) * RATES[name])
                answers[name].append(heard[heard[:, 3] >= RATES[name]])
                cpu[name] += (system.cpu_seconds().sum() - before) / len(heard) / ROUNDS
            bare += bare_milliseconds(deployment.networks, 60)
        memory = {name: system.megabytes() for name, system in systems.items()}
        before = systems["ours"].cpu_seconds()
        box.spin(IDLE_SECONDS)
        idle = (systems["ours"].cpu_seconds() - before) / IDLE_SECONDS

    rows = {}
    for name, rounds in answers.items():
        latencies = np.concatenate(rounds)[:, 1]
        rows[name] = {
            "system": name,
            "camera_hz": RATES[name],
            "dropped": ROUNDS * SECONDS * RATES[name] - len(latencies),
            "median_ms": float(np.median(latencies)),
            "p99_ms": float(np.percentile(latencies, 99)),
            "cpu_ms_a_frame": float(1000 * cpu[name]),
            "resident_mb": round(sum(memory[name].values())),
        }
    ours = rows["ours"]["median_ms"]
    return {
        "deployment": str(deployment),
        "latency": list(rows.values()),
        "bare_encoder_and_head_ms": float(np.median(bare)),
        "speedup_vs_torch": rows["torch"]["median_ms"] / ours,
        "speedup_vs_stock_onnx": rows["stock_onnx"]["median_ms"] / ours,
        "overhead_ratio": ours / float(np.median(bare)),
        "delivered_hz": sum(map(len, answers["ours"])) / (ROUNDS * SECONDS),
        "dropped_frames": rows["ours"]["dropped"],
        "latency_10000_over_1000": rows["ours_10000"]["median_ms"] / ours,
        "perception_mb_at_10000": round(memory["ours_10000"]["perception"]),
        "idle_percent_of_a_core": float(100 * idle.max()),
    } | interval_costs(deployment)
