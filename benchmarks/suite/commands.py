"""Wall time and peak memory of each command, as a user starts it, on bags of several sizes."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import psutil

from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.progress import progress
from suite import release
from suite.common import room

sys.path.append(str(Path(__file__).parents[2] / "test"))
from support.images import encoded, raw
from support.recordings import START, BagWriter

BAGS = [
    (60, (640, 480), "rgb8", 0.08),
    (60, (1920, 1080), "rgb8", 0.08),
    (60, (1920, 1080), "jpeg", 0.08),
    (3000, (640, 480), "jpeg", 0.02),
    (3000, (640, 480), "jpeg", 0.007),
]
"""Frames, size, encoding, and radians of view a frame. At 30 Hz, 0.007 is a robot at 0.5 m/s in a room."""
OUTPUTS = {
    "teach": "map",
    "replay": "csv",
    "calibrate upstream": "up",
    "calibrate downstream": "down",
    "evaluate": "html",
}
UNLABELLED = ("teach", "replay", "calibrate upstream")
_SHOTS = 300


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cores: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB, {self.cores:.1f} cores"


def timed(*arguments, env=None, released=False):
    words = release.command("bin/cascade-cp", *arguments) if released else ["cascade-cp", *map(str, arguments)]
    start, peak, cpu = time.perf_counter(), 0, 0.0
    process = psutil.Popen(words, stdout=subprocess.DEVNULL, env=env)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    seconds = time.perf_counter() - start
    return Cost(seconds, peak / 1e6, cpu / seconds)


def write_bag(path, frames, count, size, encoding):
    """The route is driven there and back until the bag is full."""
    shots = [(frame, encoded(decode(frame.image, size), encoding)) for frame in frames[:count]]
    with BagWriter(path) as bag:
        bag.camera_info(START, frames[0])
        for index, (frame, image) in enumerate(islice(cycle(shots + shots[-2:0:-1]), count)):
            stamp = START + index * 10**9 // 30
            bag.image("/camera/image", stamp, image)
            bag.image("/camera/depth", stamp, raw((frame.depth.metres * 1000).astype("u2"), "16UC1"))
            bag.pose("/pose", stamp, frame.pose)


def first_use():
    """With an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"XDG_CACHE_HOME": folder}
        return {
            "first_use": str(timed("inspect", env=env)),
            "export_fp32": str(timed("export", "-o", Path(folder, "exact"), "--precision", "fp32", env=env)),
        }


def costs(count, size, encoding, pace, commands=OUTPUTS, beside=()):
    """Give each command's cost on one bag and, for those named `beside`, 0.1.0's straight after."""
    frames, ours, theirs = list(room("test", 0, frames=min(count, _SHOTS), pace=pace, shape=4 / 3)), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        bag = Path(folder, "bag")
        write_bag(bag, frames, count, size, encoding)
        for name in commands:
            for results, stem in ((ours, "ours"), (theirs, "theirs")):
                if results is ours or name in beside:
                    taught = ["--map", Path(folder, f"{stem}.map")] if name == "replay" else []
                    arguments = *name.split(), bag, *taught, "-o", Path(folder, f"{stem}.{OUTPUTS[name]}")
                    results[name] = timed(*arguments, released=results is theirs)
    return ours, theirs


def run():
    rows, ratios = [], []
    for count, size, encoding, pace in progress(BAGS, "Timing commands"):
        beside = UNLABELLED if count > _SHOTS and release.available() else ()
        ours, theirs = costs(count, size, encoding, pace, beside=beside)
        bag = f"{count} x {size[1]}p {encoding}, pace {pace}"
        rows.append({"bag": bag} | {name: str(cost) for name, cost in ours.items()})
        ratios += [
            {"bag": bag, "command": name, "0.1.0": str(cost), "speedup": cost.seconds / ours[name].seconds}
            for name, cost in theirs.items()
        ]
    results = {"commands": rows, "help": str(timed("--help")), "start_up": str(timed("inspect"))} | first_use()
    return results | ({"beside_0.1.0": ratios} if ratios else {})
