"""From a camera process's publish to a subscriber's receipt of the interval, beside three peers and release 0.1.0."""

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
from suite import peer_files, release
from suite.baselines import Crepes
from suite.common import bare_milliseconds, median_seconds
from suite.stage import Stage, System

ROUNDS, SECONDS, IDLE_SECONDS = 4, 5, 10
KEYFRAMES, SHARED_RATE, FULL_RATE = 1000, 8, 30
"""Every peer can hold the shared rate."""
PEERS = ("tuned_dinov2", "orb", "torch")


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
        maker, crepes = IntervalMaker(tables), Crepes(estimates, truths)
        ratios[size] = median_seconds(lambda: maker.bound(overlaps), 300) / median_seconds(lambda: crepes(point), 300)  # noqa: B023
    return {f"interval_time_vs_crepes_{size}": ratio for size, ratio in ratios.items()}


def take_turns(systems, rates, networks):
    """Give a row for each (system, rate), and the bare networks' time. Turns even out the machine's own drift."""
    answers, cpu, bare = {key: [] for key in rates}, dict.fromkeys(rates, 0.0), []
    for system in progress(systems.values(), "Warming up"):
        system.feed(SHARED_RATE, SHARED_RATE)
    for _ in progress(range(ROUNDS), "Measuring"):
        for name, rate in rates:
            before = systems[name].cpu_seconds().sum()
            # Each turn's first second is not timed: it wakes a system that has stood idle.
            heard = systems[name].feed(rate, (1 + SECONDS) * rate)
            answers[name, rate] += heard[heard[:, 3] >= rate, 1].tolist()
            cpu[name, rate] += (systems[name].cpu_seconds().sum() - before) / len(heard) / ROUNDS
        bare += bare_milliseconds(networks, 60)
    rows = {
        (name, rate): {
            "system": name,
            "camera_hz": rate,
            "dropped": ROUNDS * SECONDS * rate - len(latencies),
            "median_ms": float(np.median(latencies)),
            "p99_ms": float(np.percentile(latencies, 99)),
            "cpu_ms_a_frame": float(1000 * cpu[name, rate]),
            "resident_mb": round(sum(systems[name].megabytes().values())),
        }
        for (name, rate), latencies in answers.items()
    }
    return rows, float(np.median(bare))


def beside_peers(stage):
    errors = peer_files.prepare(stage, KEYFRAMES)
    with sandbox() as box:
        systems = {"ours": System(box, stage, "ours").ours(KEYFRAMES, "governor")}
        systems |= {name: System(box, stage, name).peer(name) for name in PEERS}
        rows, _ = take_turns(systems, [(name, SHARED_RATE) for name in systems], stage.deployment.networks)
    error = {name: float(np.mean(list(each.values()))) for name, each in errors.items()}
    ours = rows["ours", SHARED_RATE]["median_ms"]
    return {
        "peers": [row | {"error": error.get(name, "as ours")} for (name, _), row in rows.items()],
        "error_by_place": [{"system": name, **each} for name, each in errors.items()],
        **{f"speedup_vs_{name}": rows[name, SHARED_RATE]["median_ms"] / ours for name in PEERS},
        **{f"error_over_{name}": error["ours"] / error[name] for name in PEERS if name in error},
    }


def at_full_rate(stage):
    with sandbox() as box:
        systems = {
            "ours": System(box, stage, "ours").ours(KEYFRAMES, "governor"),
            "ours_following": System(box, stage, "following").ours(KEYFRAMES, "governor", "follower"),
            "ours_10000": System(box, stage, "large").ours(10_000, "governor"),
        }
        if release.available():
            systems["0.1.0"] = System(box, stage, "released").released(KEYFRAMES)
        rows, bare = take_turns(systems, [(name, FULL_RATE) for name in systems], stage.deployment.networks)
        rows, before = {name: row for (name, _), row in rows.items()}, systems["ours"].cpu_seconds()
        box.spin(IDLE_SECONDS)
        idle = (systems["ours"].cpu_seconds() - before) / IDLE_SECONDS
    ours, released = rows["ours"], rows.get("0.1.0")
    return {
        "latency": list(rows.values()),
        "bare_encoder_and_head_ms": bare,
        "overhead_ratio": ours["median_ms"] / bare,
        "delivered_hz": FULL_RATE - ours["dropped"] / (ROUNDS * SECONDS),
        "dropped_frames": ours["dropped"],
        "all_nodes_mb": rows["ours_following"]["resident_mb"],
        "latency_10000_over_1000": rows["ours_10000"]["median_ms"] / ours["median_ms"],
        "idle_percent_of_a_core": float(100 * idle.max()),
    } | ({"cpu_over_0.1.0": ours["cpu_ms_a_frame"] / released["cpu_ms_a_frame"]} if released else {})


def run():
    deployment = deploy(None)
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder), deployment)
        return {"deployment": str(deployment)} | beside_peers(stage) | at_full_rate(stage) | interval_costs(deployment)
