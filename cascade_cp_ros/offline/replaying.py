"""Runs the per-frame pipeline over a recording, with the encoder a few frames ahead on the other cores."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from cascade_cp_ros.model.devices import usable_cores
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps


def perceive_all(pipeline: Pipeline, frames: Iterable[Frame], *, odometry: bool) -> Iterator[tuple[Frame, Overlaps]]:
    """Give each frame with its result. The networks should have one thread each, as whole frames share the cores."""
    workers = usable_cores() if pipeline.networks.device == "cpu" else 1
    with ThreadPoolExecutor(workers) as pool:
        started = ((frame, pool.submit(pipeline.encode, frame.image)) for frame in frames)
        waiting = deque(islice(started, 2 * workers))
        while waiting:
            frame, encoded = waiting.popleft()
            waiting.extend(islice(started, 1))
            yield frame, pipeline.perceive(frame.stamp, frame.image, frame.pose if odometry else None, encoded)
