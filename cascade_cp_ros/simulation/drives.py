"""A route through a rendered place, driven twice: once to teach it, and again on another day."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.perception.images import RawImage
from cascade_cp_ros.simulation.rooms import PURPOSES, buildings, paths
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.camera import Camera
from cascade_cp_ros.simulation.rooms.layout import Layout, lay_out
from cascade_cp_ros.simulation.rooms.lighting import Lighting
from cascade_cp_ros.simulation.rooms.paths import Offset
from cascade_cp_ros.simulation.rooms.renderer import Renderer
from cascade_cp_ros.simulation.rooms.route import camera_pose
from cascade_cp_ros.simulation.rooms.worlds import load_world

Mover = Callable[[Generator, Layout, float], paths.Path]

KINDS: dict[tuple[Callable[[Generator, Assets], Layout] | None, Mover], int] = {
    (lay_out, paths.wandering): 28,
    (lay_out, paths.carried): 6,
    (lay_out, paths.wheeled): 12,
    (buildings.workplace, paths.circling): 22,
    (buildings.corridors, paths.wheeled): 13,
    (buildings.corridors, paths.carried): 3,
    (buildings.aisles, paths.wheeled): 5,
    (buildings.aisles, paths.carried): 2,
    (buildings.hall, paths.wheeled): 10,
    (buildings.hall, paths.carried): 2,
    (None, paths.wheeled): 17,
    (None, paths.carried): 4,
}
"""How often each kind of place and of motion is drawn. None stands for one of the worlds, if there are any."""
_PERIOD = 100_000_000


class Drives(NamedTuple):
    taught: Recording
    repeated: Recording


@dataclass(frozen=True, kw_only=True)
class Trip:
    """How a route is driven and recorded."""

    taught_frames: int
    repeated_frames: int
    pace: float
    """Roughly the share of the view that changes from one taught frame to the next. A short route makes it less."""
    offset: Offset
    elsewhere: float = 0.0
    """The chance that a camera that roams a room takes a way of its own the second time."""
    pixels: int = 264 * 198
    shape: float | None = None


def _record(name: str, camera: Camera, path: paths.Path, rows: list[float]) -> Recording:
    frames = []
    for index, row in enumerate(rows):
        before, pose = (
            camera_pose(state[:3], *state[3:])
            for state in (np.array([np.interp(at, range(len(path)), axis) for axis in path.T]) for at in (row - 1, row))
        )
        picture, depth = camera.capture(pose, (np.linalg.inv(before) @ pose @ (0, 0, 2, 1))[:2])
        frames.append(Frame(index * _PERIOD, RawImage.from_pixels(picture), pose, depth))
    return Recording(name, len(frames), frames.__iter__)


def drive_twice(rng: Generator, name: str, layout: Layout, mover: Mover, trip: Trip) -> Drives:
    """Render both drives, with exact depth. The second is off the line, under other light, with things moved."""
    renderer = Renderer(layout, rng)
    renderer.lighting = Lighting.over_floor(rng, layout)
    camera = Camera(rng, renderer, trip.pixels, trip.shape, holes=False)
    distance, wanted = 1.0 if mover is paths.circling else 2.2, trip.taught_frames * trip.pace * camera.field_of_view
    path = mover(rng, layout, wanted * distance)
    progress = paths.progress_along(path, distance)

    def rows(count: int) -> list[float]:
        marks = (np.arange(count) + rng.uniform(0.1, 0.9, count)) / count * min(wanted, progress[-1])
        return list(np.interp(marks, progress, range(len(path))))

    taught = _record(f"{name}, taught", camera, path, rows(trip.taught_frames))
    renderer.lighting = renderer.lighting.another_day(rng)
    renderer.rearrange(layout.mesh.moved(rng, 0.3 * rng.random() ** 2))
    camera.another_day()
    if mover is paths.wandering and rng.random() < trip.elsewhere:
        again = mover(rng, layout, wanted * distance)
    else:
        again = paths.repeat(rng, layout, path, trip.offset, on_wheels=mover is paths.wheeled)
    return Drives(taught, _record(f"{name}, repeated", camera, again, rows(trip.repeated_frames)))


def render_drives(purpose: str, seed: int, trip: Trip, assets: Assets) -> Drives:
    """Drive twice through a place of any kind, which comes from the seed."""
    rng = np.random.default_rng([PURPOSES.index(purpose), seed, 2])
    kinds = [(place, mover) for (place, mover), count in KINDS.items() for _ in range(count) if place or assets.worlds]
    place, mover = kinds[rng.integers(len(kinds))]
    layout = place(rng, assets) if place else load_world(assets.worlds[int(rng.integers(len(assets.worlds)))])
    return drive_twice(rng, f"{purpose} place {seed}", layout, mover, trip)


def render_world(world: Path, seed: int, trip: Trip) -> Drives:
    """Drive a wheeled robot twice along a route through a glTF world."""
    return drive_twice(np.random.default_rng(seed), f"{world.stem} {seed}", load_world(world), paths.wheeled, trip)
