"""Runs the per-frame pipeline over a recording, with the encoder a few frames ahead on the other cores."""

from collections.abc import Iterable, Iterator

from cascade_cp_ros.offline.ahead import ahead
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps


def perceive_all(pipeline: Pipeline, frames: Iterable[Frame], *, odometry: bool) -> Iterator[tuple[Frame, Overlaps]]:
    for frame, encoded in ahead(lambda frame: pipeline.encode(frame.image), frames, pipeline.networks.device):
        yield frame, pipeline.perceive(frame.stamp, frame.image, frame.pose if odometry else None, encoded)
