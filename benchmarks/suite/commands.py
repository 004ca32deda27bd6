"""Wall time and peak memory of each command, as a user starts it, on bags of several sizes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.progress import progress
from suite.common import room

sys.path.append(str(Path(__file__).parents[2] / "test"))
from support.images import encoded, raw
from support.recordings import START, BagWriter

BAGS = [
    (60, (640, 480), "rgb8"),
    (60, (1280, 720), "rgb8"),
    (60, (1280, 720), "jpeg"),
    (60, (1920, 1080), "rgb8"),
    (60, (1920, 1080), "jpeg"),
    (3000, (640, 480), "jpeg"),
]


def timed(*arguments, env=None):
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(["cascade-cp", *map(str, arguments)], stdout=subprocess.DEVNULL, env=env)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return f"{time.perf_counter() - start:.1f} s, {peak / 1e6:.0f} MB"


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
            "first_use": timed("inspect", env=env),
            "export_fp32": timed("export", "-o", Path(folder, "exact"), "--precision", "fp32", env=env),
        }


def run():
    quick, slow = (
        list(room("test", 0, frames=count, pace=pace, shape=4 / 3)) for count, pace in ((60, 0.08), (300, 0.02))
    )
    rows = []
    for count, size, encoding in progress(BAGS, "Timing commands"):
        folder = Path(tempfile.mkdtemp())
        try:
            bag, taught = folder / "bag", folder / "map"
            write_bag(bag, quick if count <= len(quick) else slow, count, size, encoding)
            rows.append(
                {
                    "bag": f"{count} x {size[1]}p {encoding}",
                    "teach": timed("teach", bag, "-o", taught),
                    "replay": timed("replay", bag, "--map", taught, "-o", folder / "out.csv"),
                    "calibrate upstream": timed("calibrate", "upstream", bag, "-o", folder / "upstream"),
                    "calibrate downstream": timed("calibrate", "downstream", bag, "-o", folder / "downstream"),
                    "evaluate": timed("evaluate", bag, "-o", folder / "report.html"),
                }
            )
        finally:
            shutil.rmtree(folder)
    return {"commands": rows, "help": timed("--help"), "start_up": timed("inspect")} | first_use()
