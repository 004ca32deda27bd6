"""Teaches a map from a recording."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.offline.ahead import ahead
from cascade_cp_ros.offline.labels import MAX_WIDTH, NEEDS, Surface, check_agreement
from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap, is_map
from cascade_cp_ros.perception.reencoding import encode_again
from cascade_cp_ros.perception.teaching import Teacher
from cascade_cp_ros.progress import progress, report


@dataclass(frozen=True)
class TaughtRoute:
    keyframes: KeyframeMap
    surfaces: list[Surface | None] = field(default_factory=list)
    """What each keyframe truly saw, where the recording has depth and poses."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many frames were not usable, by cause."""


def teach(
    deployment: Deployment,
    frames: Iterable[Frame],
    *,
    every: int = 1,
    overlap: float | None = None,
    label_width: int = MAX_WIDTH,
) -> TaughtRoute:
    """Make keyframes of frames 0, `every`, 2 `every`... With `overlap`, only of those that show something new."""
    route = TaughtRoute(KeyframeMap(deployment.encoder_fingerprint))
    teacher, frame = Teacher(deployment, route.keyframes, overlap), None

    def encode(numbered: tuple[int, Frame]) -> tuple[Pixels, Encoded] | None:
        if numbered[0] % every:
            return None
        pixels = decode(numbered[1].image, deployment.networks.size)
        return pixels, deployment.networks.encode(pixels)

    for (_, frame), encoding in ahead(encode, enumerate(frames), deployment.networks.device):
        try:
            if (seen := encoding.result()) is None:
                teacher.pass_by(frame.stamp, frame.pose)
            elif teacher.offer(frame.stamp, frame.image, seen[0], frame.pose, seen[1]):
                route.surfaces.append(Surface.of(frame, label_width))
        except ImageError as error:
            teacher.pass_by(frame.stamp, frame.pose)
            route.skipped[str(error)] += 1
    if teacher.finish() and frame:
        route.surfaces.append(Surface.of(frame, label_width))
    return route


def map_of(recording: Recording, deployment: Deployment, *, every: int | None, overlap: float) -> KeyframeMap:
    """Teach a user's recording, and report what was skipped. A map is encoded again as it is, unless given `every`."""
    if is_map(Path(recording.name)) and not every:
        return encode_again(KeyframeMap.open(Path(recording.name)), deployment, report)
    taught = teach(deployment, progress(recording, "Teaching"), every=every or 1, overlap=None if every else overlap)
    for cause, count in taught.skipped.items():
        report(f"Skipped {count} frames: {cause}")
    if not len(taught.keyframes):
        raise DataError(f"{recording.name} has no usable frame")
    taught.keyframes.world = recording.world
    return taught.keyframes


def teach_labelled(
    deployment: Deployment, taught: Recording, later: Sequence[Recording], *, every: int | None, overlap: float
) -> TaughtRoute:
    """Teach from RGB-D data as `cascade-cp teach` would, so that the `later` drives can be labelled against it."""
    for recording in later:
        if Path(recording.name).resolve() == Path(taught.name).resolve():
            raise DataError(f"{taught.name} is the taught drive, whose frames match themselves; give a later one")
        if taught.world and recording.world and recording.world != taught.world:
            raise DataError(
                f"the poses of {recording.name} are in the frame {recording.world!r}, but those of {taught.name} are "
                f"in {taught.world!r}; both drives need the same world frame, so choose it with --pose-topic"
            )
    route = teach(deployment, progress(taught, "Teaching"), every=every or 1, overlap=None if every else overlap)
    surfaces = [surface for surface in route.surfaces if surface]
    if not surfaces:
        raise DataError(f"{taught.name} gives no keyframe with a label: each needs a valid image, {NEEDS}")
    check_agreement([a.agreement(b) for a, b in pairwise(surfaces)])
    return route
