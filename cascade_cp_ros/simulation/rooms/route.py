"""Paths through a room: a wheeled robot that looks ahead, or a carried camera that looks about."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.simulation.rooms.layout import CELL, Layout

OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], float)
_TURNS = np.linspace(-np.pi, np.pi, 25)
_REACH = np.array([0.06, 0.15, 0.3, 0.5])[:, None]
_TICK = 0.04
"""Metres moved at a time."""


def camera_pose(position: NDArray[Any], yaw: float, pitch: float, roll: float) -> Pose:
    """Make a camera's pose. Pitch is positive upwards."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("ZYX", [yaw, -pitch, roll]).as_matrix() @ OPTICAL, position
    return pose


def _wrap(angle: Any) -> Any:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _wander(rng: Generator, layout: Layout) -> Iterator[tuple[complex, float]]:
    """Positions (x + iy) and headings, from goal to goal and round what is in the way."""
    rows, columns = np.nonzero(layout.clearance >= min(0.5, layout.clearance.max()))
    goals = (columns + 1j * rows) * CELL
    here, heading = rng.choice(goals), rng.uniform(-np.pi, np.pi)
    height, width = layout.clearance.shape
    while True:
        goal = rng.choice(goals)
        for _ in range(max(2, int(abs(goal - here) / _TICK))):
            ahead = (here + _REACH * np.exp(1j * (heading + _TURNS))) / CELL
            room = layout.clearance[
                ahead.imag.astype(int).clip(0, height - 1), ahead.real.astype(int).clip(0, width - 1)
            ].min(axis=0)
            astray = np.abs(_wrap(heading + _TURNS - np.angle(goal - here)))
            turn = _TURNS[np.argmax(14 * np.minimum(room, 0.45) - 0.5 * astray - 0.6 * np.abs(_TURNS) ** 1.5)]
            heading += turn
            here += _TICK * np.exp(1j * heading)
            yield here, heading


def route(rng: Generator, layout: Layout, *, carried: bool) -> Iterator[tuple[Pose, float]]:
    """Poses at fine steps, each with how far the view moved since the last, in radians."""
    height = rng.uniform(1.0, 1.8) if carried else rng.choice([rng.uniform(0.1, 0.6), rng.uniform(0.6, 1.6)])
    tilt = rng.uniform(-0.5, 0.05) if carried else rng.uniform(-0.25, 0.2) + 0.1 * (0.6 - height)
    shake = np.array([0.25, 0.14, 0.07, 0.12]) * (rng.uniform(0.4, 1.4) if carried else 0.06)
    sway, drift, sight, state = np.zeros(4), np.zeros(4), None, None
    for here, heading in _wander(rng, layout):
        drift += 0.3 * rng.normal(size=4) - 0.1 * drift
        sway += 0.12 * (1.8 * shake * drift - sway)
        position = np.array([here.real, here.imag, height + sway[3]])
        if carried and (state is None or rng.random() < 0.025):
            near = np.argsort(np.linalg.norm(layout.sights - position, axis=1))[:5]
            sight = layout.sights[rng.choice(near)] if rng.random() < 0.75 else None
        aim = np.array([heading, tilt])
        if sight is not None:
            x, y, z = sight - position
            aim = np.array([np.arctan2(y, x), np.arctan2(z, max(1, np.hypot(x, y)))])
        target = np.array([*position, *(aim + sway[:2]), sway[2]])
        if state is None:
            state = target
        step = target - state
        step[3:] = (_wrap(step[3:]) * 0.2).clip(-0.12, 0.12)
        moved = np.hypot(np.linalg.norm(step[:3]) / 2.2, np.linalg.norm(step[3:]))
        parts = int(moved / 0.015) + 1
        for _ in range(parts):
            state = state + step / parts
            yield camera_pose(state[:3], *state[3:]), moved / parts
