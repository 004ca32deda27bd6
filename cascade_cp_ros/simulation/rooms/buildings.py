"""Lays out places other than flats: corridors, aisles, halls, and a desk seen from close by."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cascade_cp_ros.simulation.rooms import furniture
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.layout import (
    Layout,
    Plan,
    Wall,
    furnish,
    line_walls,
    painted_shell,
    photographed_shell,
)
from cascade_cp_ros.simulation.rooms.mesh import Mesh


def _block(mesh: Mesh, plan: Plan, low: NDArray[Any], size: NDArray[Any]) -> list[Wall]:
    """Stand a solid block with one corner at `low`, and give its four walls."""
    (x, y, _), centre = size, np.append(low + size[:2] / 2, 0)
    mesh.stand_at(centre, 0)
    mesh.box((0, 0, 0), size, mesh.surface("wall"), repeat=2)
    mesh.box((0, 0, 0), (x + 0.03, y + 0.03, mesh.rng.uniform(0.02, 0.14)), mesh.surface("body"))
    plan.claim(centre, x, y, 0, force=True)
    corners = centre + np.array([(x, -y, 0), (x, y, 0), (-x, y, 0), (-x, -y, 0)]) / 2
    return [(corners[i], i * np.pi / 2, size[(i + 1) % 2]) for i in range(4)]


def _doors(mesh: Mesh, walls: list[Wall]) -> None:
    spacing = mesh.rng.uniform(2.5, 7)
    for start, turn, length in walls:
        mesh.stand_at(start, turn)
        frame, door = mesh.surface("body"), mesh.surface("door")
        for along in np.arange(mesh.rng.uniform(0.7, spacing), length - 0.7, spacing):
            mesh.box((0, along, 0), (0.05, 1.06, 2.12), frame)
            mesh.box((0, along, 0), (0.07, 0.9, 2.04), door)


def corridors(rng: Generator, assets: Assets) -> Layout:
    """Corridors round two blocks of closed rooms, so that there are corners and junctions."""
    mesh, width = Mesh(rng, assets), rng.uniform(1.4, 3)
    blocks = rng.uniform((3, 2), (8, 7))
    size = np.array([2 * blocks[0] + 3 * width, blocks[1] + 2 * width, rng.uniform(2.4, 3.2)])
    plan, walls = Plan(size), painted_shell(mesh, size)
    for x in (width, 2 * width + blocks[0]):
        walls += _block(mesh, plan, np.array([x, width]), np.append(blocks, size[2]))
    _doors(mesh, walls)
    # A plan that is this full takes no furniture, so it goes on one of its own, and only in wide corridors.
    spare = Plan(size) if width > 2 else plan
    sights = line_walls(mesh, spare, walls, rng.uniform(0.1, 0.8), narrow=True)
    plan.free &= spare.free
    return Layout(mesh, size, plan.clearance(), np.array([size / 2, *sights]))


def _rack(mesh: Mesh, depth: float, width: float, height: float, step: float) -> None:
    """One bay of a warehouse's rack, with its goods."""
    rng, frame = mesh.rng, mesh.surface("body")
    furniture.legs(mesh, depth * 1.1, width * 1.1, height)
    for level in np.arange(0.1, height - 0.2, step):
        mesh.box((0, 0, level), (depth, width, 0.05), frame)
        places = int(rng.integers(2, 6))
        for y in ((np.arange(places) + 0.5) / places - 0.5)[rng.random(places) < 0.75] * width:
            size = rng.uniform(0.5, 0.95, 3) * (depth, width / places, step - 0.05)
            with mesh.movable():
                mesh.box((0, y, level + 0.05), size, mesh.surface(rng.choice(["body", "picture", "books"])))


def aisles(rng: Generator, assets: Assets) -> Layout:
    """Rows of racks, as in a shop or a warehouse."""
    mesh = Mesh(rng, assets)
    size = rng.uniform((12, 8, 3), (18, 12, 7))
    plan, walls = Plan(size), painted_shell(mesh, size)
    depth, bay, aisle = rng.uniform((0.5, 1, 1.3), (1.1, 2.4, 3))
    height, step = rng.uniform(1.5, min(4.5, size[2])), rng.uniform(0.4, 1.1)
    sights = line_walls(mesh, plan, walls, rng.uniform(0.1, 0.5), narrow=True)
    for y in np.arange(aisle + depth / 2, size[1] - 1.5, aisle + depth):
        for x in np.arange(2 + bay / 2, size[0] - 2 - bay / 2, bay):
            plan.claim((x, y), depth, bay, np.pi / 2, force=True)
            mesh.stand_at((x, y, 0), np.pi / 2)
            _rack(mesh, depth, bay, height, step)
            sights.append(np.array([x, y, 1.2]))
    return Layout(mesh, size, plan.clearance(), np.array(sights))


def hall(rng: Generator, assets: Assets) -> Layout:
    """A large room with pillars, where most of what is seen is far away."""
    mesh = Mesh(rng, assets)
    size = rng.uniform((12, 9, 2.8), (24, 18, 7))
    plan = Plan(size)
    photographed = bool(assets.panoramas) and rng.random() < 0.3
    walls = photographed_shell(mesh, size) if photographed else painted_shell(mesh, size)
    spacing, thickness = rng.uniform(4, 9), rng.uniform(0.3, 0.7)
    for x in np.arange(spacing, size[0] - 2, spacing):
        for y in np.arange(spacing, size[1] - 2, spacing):
            _block(mesh, plan, np.array([x, y]), np.array([thickness, thickness, size[2]]))
    sights = [size / 2, *line_walls(mesh, plan, walls, rng.uniform(0.2, 0.8), narrow=False)]
    for _ in range(rng.poisson(rng.uniform(0.02, 0.15) * size[0] * size[1])):
        centre = size * (*rng.uniform(0.1, 0.9, 2), 0)
        sights += furnish(mesh, plan, centre, rng.uniform(0.5, 1.2), rng.uniform(0.5, 2.5), rng.integers(4) * np.pi / 2)
    return Layout(mesh, size, plan.clearance(), np.array(sights))


def _papers(mesh: Mesh, centre: NDArray[Any], depth: float, width: float, level: float) -> None:
    """Papers, books, keyboards and small things, which fill a desk and hide little."""
    rng = mesh.rng
    for _ in range(rng.poisson(rng.uniform(3, 22) * depth * width)):
        mesh.stand_at(centre + rng.uniform(-0.42, 0.42, 3) * (depth, width, 0), rng.uniform(0, np.pi))
        size = rng.uniform((0.1, 0.15, 0.002), (0.25, 0.42, 0.04)) if rng.random() < 0.6 else rng.uniform(0.02, 0.12, 3)
        with mesh.movable():
            mesh.box((0, 0, level), size, mesh.surface(rng.choice(["picture", "picture", "body", "books", "floor"])))


def workplace(rng: Generator, assets: Assets) -> Layout:
    """A room with a crowded desk or a bare block in its middle, which is the first of its sights."""
    mesh = Mesh(rng, assets)
    size = rng.uniform((5.5, 5.5, 2.4), (8, 8, 3.4))
    plan = Plan(size)
    photographed = bool(assets.panoramas) and rng.random() < 0.3
    walls = photographed_shell(mesh, size) if photographed else painted_shell(mesh, size)
    centre, height = size * (0.5, 0.5, 0), rng.uniform(0.45, 0.9)
    depth, width = rng.uniform((0.6, 0.8), (1.3, 2.4))
    plan.claim(centre, depth, width, 0, force=True)
    mesh.stand_at(centre, 0)
    if rng.random() < 0.2:
        mesh.box((0, 0, 0), (0.7 * depth, 0.5 * width, height), mesh.surface(rng.choice(["body", "door"])))
    else:
        furniture.legs(mesh, depth, width, height)
        mesh.box((0, 0, height - 0.04), (depth, width, 0.04), mesh.surface("body"), repeat=1.5)
        _papers(mesh, centre, depth, width, height)
        for turn in rng.normal(0, 0.2, rng.choice([1, 1, 2, 3])):
            mesh.stand_at(centre, turn)
            furniture.clutter(mesh, depth, width, height)
    sights = [np.add(centre, (0, 0, height)), *line_walls(mesh, plan, walls, rng.uniform(0.2, 1), narrow=False)]
    for angle in rng.uniform(0, 2 * np.pi, rng.poisson(2)):
        place = centre + rng.uniform(1.2, 2.2) * np.array([np.cos(angle), np.sin(angle), 0])
        furnish(mesh, plan, place, 0.6, rng.uniform(0.5, 1), rng.uniform(0, 2 * np.pi))
    return Layout(mesh, size, plan.clearance(), np.array(sights))
