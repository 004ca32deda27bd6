"""Things that stand in rooms. Each adds itself to a mesh within a depth (x) and a width (y)."""

from collections.abc import Callable
from itertools import product

import numpy as np

from cascade_cp_ros.simulation.rooms.mesh import Mesh


def _small_thing(mesh: Mesh, base: tuple[float, float, float]) -> None:
    rng = mesh.rng
    surface = mesh.surface("picture" if rng.random() < 0.5 else "body")
    match rng.integers(6):
        case 0 | 1:
            mesh.box(base, rng.uniform(0.04, 0.3, 3), surface)
        case 2 | 3:
            mesh.lathe(base, rng.uniform(0.02, 0.09, 3), rng.uniform(0.08, 0.35), surface)
        case 4:
            mesh.box(base, (*rng.uniform(0.15, 0.4, 2), rng.uniform(0.003, 0.04)), surface)
        case _:
            mesh.box(base, (0.1, 0.1, 0.15), mesh.surface("body"))
            mesh.box(np.add(base, (0, 0, 0.12)), (0.04, 0.5, 0.32), surface)


def clutter(mesh: Mesh, depth: float, width: float, level: float) -> None:
    """Boxes, bottles, papers and screens on a surface."""
    rng = mesh.rng
    for _ in range(rng.poisson(rng.uniform(0, 9) * depth * width)):
        with mesh.movable():
            _small_thing(mesh, (rng.uniform(-0.4, 0.4) * depth, rng.uniform(-0.45, 0.45) * width, level))


def legs(mesh: Mesh, depth: float, width: float, height: float) -> None:
    surface, thickness = mesh.surface("body"), mesh.rng.uniform(0.02, 0.07)
    for x, y in product((-0.45, 0.45), repeat=2):
        mesh.box((x * depth, y * width, 0), (thickness, thickness, height), surface)


def table(mesh: Mesh, depth: float, width: float) -> None:
    height = mesh.rng.choice([0.42, 0.72, 0.75, 1.0])
    if mesh.rng.random() < 0.25:
        depth = width = min(depth, width)
        mesh.lathe((0, 0, 0), (0.25, 0.04, 0.04, 0.04, 0.04), height, mesh.surface("body"))
        mesh.lathe((0, 0, height), (0.6 * width,) * 2, 0.04, mesh.surface("body"))
    else:
        legs(mesh, depth, width, height)
        mesh.box((0, 0, height), (depth, width, 0.04), mesh.surface("body"), repeat=1.5)
    clutter(mesh, depth, width, height + 0.04)


def chairs(mesh: Mesh, depth: float, width: float) -> None:
    fabric, frame, back = mesh.surface("fabric"), mesh.surface("body"), mesh.rng.uniform(0.2, 0.5)
    for y in np.arange(0.25 - width / 2, width / 2, 0.65):
        for dx, dy in product((-0.2, 0.2), repeat=2):
            mesh.box((dx, y + dy, 0), (0.03, 0.03, 0.9 if dx < 0 else 0.43), frame)
        mesh.box((0, y, 0.43), (0.45, 0.45, 0.05), fabric)
        mesh.box((-0.2, y, 0.95 - back), (0.05, 0.44, back), fabric)


def sofa(mesh: Mesh, depth: float, width: float) -> None:
    fabric, seats = mesh.surface("fabric"), max(1, round(width / 0.7))
    legs(mesh, depth, width, 0.12)
    for y in (np.arange(seats) + 0.5) * width / seats - width / 2:
        mesh.box((0, y, 0.12), (depth, width / seats - 0.02, 0.3), fabric)
        mesh.box((0.1 - depth / 2, y, 0.42), (0.2, width / seats - 0.03, 0.42), fabric)
        if mesh.rng.random() < 0.4:
            mesh.lathe((0, y, 0.42), (0.1, 0.19, 0.19, 0.1), 0.3, mesh.surface("fabric"))
    for side in (-0.5, 0.5):
        mesh.box((0, side * width, 0.12), (depth, 0.14, 0.5), fabric)


def cabinets(mesh: Mesh, depth: float, width: float) -> None:
    door, count = mesh.surface("door"), max(1, round(width / 0.55))
    height, hanging = mesh.rng.choice([0.6, 0.88, 0.88, 1.2, 2.0]), mesh.rng.random() < 0.4
    for y in (np.arange(count) + 0.5) * width / count - width / 2:
        mesh.box((0, y, 0.06), (depth, width / count, height - 0.06), door)
        if hanging and height < 1:
            mesh.box((-depth / 4, y, 1.45), (depth / 2, width / count, 0.7), door)
    mesh.box((0, 0, height), (depth + 0.04, width + 0.02, 0.03), mesh.surface("body"), repeat=1.5)
    clutter(mesh, depth, width, height + 0.03)


def shelves(mesh: Mesh, depth: float, width: float) -> None:
    body, height, depth = mesh.surface("body"), mesh.rng.uniform(1, 2.2), min(depth, 0.4)
    for side in (-0.5, 0.5):
        mesh.box((0, side * width, 0), (depth, 0.03, height), body)
    for level in np.arange(0.05, height, mesh.rng.uniform(0.32, 0.5)):
        mesh.box((0, 0, level), (depth, width, 0.03), body)
        if mesh.rng.random() < 0.5:
            length = width * mesh.rng.uniform(0.3, 1)
            y = mesh.rng.uniform(-0.5, 0.5) * (width - length)
            mesh.box((0, y, level + 0.03), (0.2, length, 0.25), mesh.surface("books"))
        else:
            clutter(mesh, depth, width, level + 0.03)


def plant(mesh: Mesh, depth: float, width: float) -> None:
    rng, height = mesh.rng, mesh.rng.uniform(0.6, 1.7)
    mesh.lathe((0, 0, 0), (0.13, 0.18), 0.35, mesh.surface("body"))
    stems = rng.uniform((-0.25, -0.25, 0.35), (0.25, 0.25, height), (90, 1, 3))
    leaves = stems + rng.normal(0, 0.07, (90, 3, 3))
    mesh.add(leaves, rng.random((90, 3, 2)), mesh.surface("fabric"))


def crate(mesh: Mesh, depth: float, width: float) -> None:
    """A bare block or drum: a bin, a fridge, a pillar."""
    height, surface = mesh.rng.choice([0.4, 0.7, 1.0, 1.8, 3.0]), mesh.surface("body")
    if mesh.rng.random() < 0.3:
        mesh.lathe((0, 0, 0), (min(depth, width) / 2,) * 2, height, surface)
    else:
        mesh.box((0, 0, 0), (depth, min(width, 1.0), height), surface)


def hanging(mesh: Mesh, width: float) -> None:
    """Something flat on a wall: a door, a window, a board or a picture."""
    rng = mesh.rng
    match rng.integers(7):
        case 0:
            mesh.box((0, 0, 0), (0.08, 0.9, 2.05), mesh.surface("door"))
        case 1:
            mesh.box((0, 0, rng.uniform(0.2, 1)), (0.06, width, 1.4), mesh.surface("window"))
        case 2:
            mesh.box((0, 0, rng.uniform(0.1, 1.3)), rng.uniform(0.05, (0.25, width, 1)), mesh.surface("body"))
        case _:
            size = (rng.uniform(0.02, 0.1), width * rng.uniform(0.2, 1), rng.uniform(0.2, 1.1))
            mesh.box((0, 0, rng.uniform(0.6, 1.5)), size, mesh.surface("picture"))


STANDING: list[Callable[[Mesh, float, float], None]] = [
    *(table, table, table, chairs, chairs, sofa, cabinets, cabinets, shelves, plant, crate)
]
