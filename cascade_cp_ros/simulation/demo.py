"""Teaches a map, drives the real nodes over the same route, and scores what they publish."""

import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.files import draft_folder
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.nodes.player import Player
from cascade_cp_ros.nodes.sandbox import sandbox
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.pictures import DEMO_MARK, DEMO_PICTURE
from cascade_cp_ros.offline.recordings.frames import ReadOptions, Recording
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.offline.trials import true_overlaps
from cascade_cp_ros.outputs import output_file
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import COVERAGE, EVERY
from cascade_cp_ros.stamps import nanoseconds


def open_demo_data(data: Path, topic: str | None) -> Recording:
    """Open the data, with depth and poses if it has them."""
    try:
        return open_recording(data, ReadOptions(topic=topic, labelled=True))
    except DataError as error:
        recording = open_recording(data, ReadOptions(topic=topic))
        print(f"Coverage cannot be measured: {error}")
        return recording


@dataclass(frozen=True)
class DemoRun:
    title: str
    sent: int
    statuses: Counter[str]
    arrivals: NDArray[Any]
    latencies: NDArray[Any]
    pairs: NDArray[Any]
    """Columns: frame, rank, overlap, lower, upper, and the truth or NaN. Only OK frames that are not keyframes."""

    def summary(self) -> str:
        _, match_rank, _, lower, upper, truth = self.pairs.T
        statuses = ", ".join(f"{count} {name}" for name, count in self.statuses.items())
        lines = [
            self.title,
            f"Frames:     {len(self.arrivals)} of {self.sent} answered ({statuses})",
        ]
        for name, rows in (("All pairs: ", match_rank >= 0), ("Best match:", match_rank == 0)):
            known = rows & np.isfinite(truth)
            covered = ((lower <= truth) & (truth <= upper))[known]
            coverage = f"{covered.mean():.3f} (target {COVERAGE})" if known.any() else "unknown"
            lines.append(f"{name} coverage {coverage}, mean width {(upper - lower)[rows].mean():.3f}")
        rate = (len(self.arrivals) - 1) / np.ptp(self.arrivals)
        median, worst = np.percentile(1000 * self.latencies, [50, 99])
        return "\n".join(
            [
                *lines,
                f"Rate:       {rate:.1f} Hz",
                f"Latency:    median {median:.1f} ms, 99th percentile {worst:.1f} ms",
            ]
        )

    def plot(self, path: Path, *, overwrite: bool) -> None:
        frame, _, overlap, lower, upper, truth = self.pairs[self.pairs[:, 1] == 0].T
        figure = Figure(figsize=(11, 3.6), layout="constrained")
        axes = figure.subplots()
        axes.fill_between(frame, lower, upper, alpha=0.3, linewidth=0, label=f"interval at coverage {COVERAGE}")
        axes.plot(frame, overlap, linewidth=1, label="estimate")
        missed = (truth < lower) | (truth > upper)
        if np.isfinite(truth).any():
            axes.plot(frame[~missed], truth[~missed], "k.", markersize=3, label="truth")
            axes.plot(frame[missed], truth[missed], "rx", markersize=5, label="truth, missed")
        axes.set(xlabel="Frame", ylabel="Overlap with the best keyframe", ylim=(0, 1.02))
        axes.set_title(self.title, parse_math=False, fontsize=10)
        axes.legend(loc="lower left", ncol=4)
        with output_file(path, DEMO_PICTURE, overwrite=overwrite) as draft:
            figure.savefig(draft, dpi=110, format="png", metadata={"Software": DEMO_MARK})


def run_demo(recording: Recording, deployment: Deployment, rate: float) -> DemoRun:
    taught = teach(deployment, progress(recording, "Teaching"), every=EVERY)
    keyframes, surfaces = taught.keyframes, taught.surfaces
    if not len(keyframes) or len(recording) < 3:
        raise DataError(f"{recording.name} has too few usable frames for a demo")
    with draft_folder(Path(tempfile.gettempdir())) as folder, sandbox() as box:
        keyframes.save(folder / "demo.map", overwrite=False)
        model = deployment.model.folder.resolve()
        box.start("perception", map=folder / "demo.map", model=model, device=deployment.networks.device)
        box.start("calibration", model=model)
        heard = box.record(OverlapIntervalArray, "overlap_intervals", lambda message: (message, time.time_ns()))
        player = Player(box.node, "image", next(iter(recording)).image)
        box.wait_for_nodes(player)
        sent = {stamp: index for index, stamp in enumerate(box.play(player, progress(recording, "Playing"), rate))}
        box.spin(1.0)

    answers = {
        sent[stamp]: (message, (arrival - stamp) / 1e9, arrival / 1e9)
        for message, arrival in heard
        if (stamp := nanoseconds(message.header.stamp)) in sent
    }
    truths = {
        index: true_overlaps(surface, surfaces, [each.keyframe for each in answers[index][0].intervals])
        for index, frame in enumerate(recording)
        if index in answers and (surface := Surface.of(frame))
    }
    pairs = [
        (
            index,
            match_rank,
            each.overlap,
            each.lower,
            each.upper,
            truths[index][match_rank] if index in truths else np.nan,
        )
        for index, (message, _, _) in answers.items()
        for match_rank, each in enumerate(message.intervals)
        if index % EVERY and message.status == Status.OK
    ]
    if len(answers) < 2:
        raise DataError(f"the nodes answered only {len(answers)} of {len(sent)} frames; try a lower --rate")
    if not pairs:
        causes = Counter(message.cause or "it is a keyframe" for message, _, _ in answers.values())
        raise DataError(f"no frame got an interval that could be scored: {causes.most_common(1)[0][0]}")
    messages, latencies, arrivals = zip(*answers.values(), strict=True)
    title = f"{Path(recording.name).name}: {len(keyframes)} keyframes, {deployment}"
    statuses = Counter(Status(message.status).name for message in messages)
    return DemoRun(title, len(sent), statuses, np.array(arrivals), np.array(latencies), np.array(pairs))
