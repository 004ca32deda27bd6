"""Data and timers that the benchmarks share."""

import os
import statistics
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording

DATA = Path(os.environ.get("CASCADE_CP_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")
DESK = ("tum_fr1_desk", "tum_fr1_xyz")
"""Two recordings of one place."""


@cache
def real_recording(name):
    if (DATA / "rgbd" / name).exists():
        return open_recording(DATA / "rgbd" / name, ReadOptions(labelled=True))
    print(f"Skipping {name}: it is not in $CASCADE_CP_DATA/rgbd", file=sys.stderr)
    return None


def real_scenes():
    """Those of the two public one-pass scenes that this machine has."""
    return {name: each for name in ("hololens_office", "tum_fr3_cabinet") if (each := real_recording(name))}


def tables_without(deployment, name):
    """The deployment's tables, less every recording of this one's place. Only such tables may judge it."""
    tables = deployment.checked_tables()
    return replace(tables, downstream=tables.downstream.without(*(DESK if name in DESK else [name])))


@cache
def assets():
    """Those for training rooms, and those held out for all others. The renderer has no build for Linux on Arm."""
    from cascade_cp_ros.simulation.rooms.assets import Assets, load_assets

    return load_assets(DATA / "panoramas", DATA / "furniture") if (DATA / "panoramas").exists() else 2 * [Assets()]


def room(purpose, seed, **options):
    """Rendered once, and kept in memory."""
    from cascade_cp_ros.simulation.rooms import render_room

    recording = render_room(purpose, seed, assets=assets()[1], **options)
    return replace(recording, read=list(recording).__iter__)


def median_seconds(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def bare_milliseconds(networks, repeats):
    """The encoder and the head alone, back to back, on a full shortlist."""
    pixels = np.random.default_rng(0).integers(256, size=(*networks.size[::-1], 3), dtype=np.uint8)
    keyframes = networks.batch(np.array(networks.shortlist * [networks.encode(pixels).features]))
    return [
        1000 * median_seconds(lambda: networks.estimate(networks.encode(pixels), keyframes), 1) for _ in range(repeats)
    ]
