"""Lays out a flat: walls, doorways and furniture, and the floor that is left to move on."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from cascade_cp_ros.simulation.rooms import furniture, textures
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.mesh import BOX_FACES, Mesh

CELL = 0.05
"""Metres a cell of the floor plan."""


@dataclass(frozen=True)
class Layout:
    mesh: Mesh
    size: NDArray[Any]
    clearance: NDArray[Any]
    """Metres to the nearest obstacle, indexed by y cell and x cell."""
    sights: NDArray[Any]
    """Points that a person might look at."""


class Plan:
    """The floor that is still free."""

    def __init__(self, size: NDArray[Any]) -> None:
        self.free = np.zeros((int(size[1] / CELL), int(size[0] / CELL)), np.uint8)
        self.free[1:-1, 1:-1] = 1

    def claim(self, centre: ArrayLike, depth: float, width: float, turn: float, *, force: bool = False) -> bool:
        """Take a rectangle of floor, unless much of it is taken or the room would be too full."""
        x, y = np.asarray(centre)[:2] / CELL
        corners = cv2.boxPoints(((x, y), (depth / CELL, width / CELL), np.degrees(turn)))
        footprint = np.zeros_like(self.free)
        cv2.fillConvexPoly(footprint, corners.round().astype(np.int32), [1])
        taken = footprint > 0
        if not force and (self.free[taken].sum() <= 0.8 * taken.sum() or self.free.mean() < 0.6):
            return False
        self.free[taken] = 0
        return True

    def clearance(self) -> NDArray[Any]:
        return cv2.distanceTransform(self.free, cv2.DIST_L2, 5) * CELL


def lay_out(rng: Generator, assets: Assets) -> Layout:
    mesh = Mesh(rng, assets)
    corridor = rng.random() < 0.1
    size = rng.uniform((9, 1.8, 2.4), (18, 3, 3)) if corridor else rng.uniform((4, 3.5, 2.4), (11, 9, 3.6))
    plan = Plan(size)
    photographed = bool(assets.panoramas) and not corridor and rng.random() < 0.3
    walls = photographed_shell(mesh, size) if photographed else painted_shell(mesh, size)
    if not photographed and size[0] > 6.5 and rng.random() < 0.6:
        walls += _partition(mesh, plan, size)

    sights, busy = [size / 2], rng.uniform(0.25, 1)
    sights += line_walls(mesh, plan, walls, busy, narrow=corridor)
    for _ in range(0 if corridor else rng.poisson(busy * size[0] * size[1] * (0.1 if photographed else 0.25))):
        turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 else rng.integers(4) * np.pi / 2
        centre = size * (*rng.uniform(0.15, 0.85, 2), 0)
        sights += furnish(mesh, plan, centre, rng.uniform(0.5, 1.1), rng.uniform(0.5, 2), turn)
    return Layout(mesh, size, plan.clearance(), np.array(sights))


Wall = tuple[NDArray[Any], float, float]
"""Where it starts, the way it faces, and its length."""


def line_walls(mesh: Mesh, plan: Plan, walls: list[Wall], busy: float, *, narrow: bool) -> list[NDArray[Any]]:
    """Hang things on the walls and stand furniture along them, and give the points to look at."""
    rng, sights = mesh.rng, []
    for start, turn, length in walls:
        inward, along = np.array([np.cos(turn), np.sin(turn), 0]), np.array([-np.sin(turn), np.cos(turn), 0])
        for _ in range(rng.poisson(busy * length * 0.8)):
            width = min(length, rng.uniform(0.5, 1.8))
            mesh.stand_at(
                start + along * rng.uniform(width / 2, length - width / 2) + inward * rng.uniform(0, 0.01), turn
            )
            furniture.hanging(mesh, width)
        for _ in range(rng.poisson(busy * length * (0.2 if narrow else 0.9))):
            depth, width = rng.uniform(0.4, 0.5 if narrow else 0.8), min(length, rng.uniform(0.5, 2.8))
            centre = start + along * rng.uniform(width / 2, length - width / 2) + inward * (depth / 2 + 0.05)
            sights += furnish(mesh, plan, centre, depth, width, turn)
    return sights


def painted_shell(mesh: Mesh, size: NDArray[Any]) -> list[Wall]:
    rng, (x, y, z) = mesh.rng, size
    faces = BOX_FACES * size + (x / 2, y / 2, 0)
    for face, kind in zip(faces, [*4 * ["wall"], "ceiling", "floor"], strict=True):
        mesh.quads(face[None], mesh.surface(kind), repeat=rng.uniform(1, 3))
    skirting = BOX_FACES[:4] * (x - 0.03, y - 0.03, rng.uniform(0.02, 0.14)) + (x / 2, y / 2, 0)
    mesh.quads(skirting, mesh.surface("body"))
    for _ in range(rng.poisson(1)):
        rug = (*rng.uniform(0.6, 2.5, 2), rng.uniform(0.003, 0.02))
        mesh.box(size * (*rng.uniform(0.2, 0.8, 2), 0), rug, mesh.surface("fabric"))
    lamp, spacing = mesh.paint(np.ones((textures.TILE, textures.TILE, 3), np.float32)), rng.uniform(1.5, 3)
    mesh.glowing.add(lamp)
    shape = (*rng.uniform(0.1, 1.1, 2), 0.05)
    for across in np.arange(1, x, spacing):
        for down in np.arange(1, y, spacing):
            mesh.box((across, down, z - 0.06), shape, lamp)
    corners = np.array([(0, 0, 0), (x, 0, 0), (x, y, 0), (0, y, 0)])
    return [(corners[i], i * np.pi / 2, size[(i + 1) % 2]) for i in range(4)]


def photographed_shell(mesh: Mesh, size: NDArray[Any]) -> list[Wall]:
    """A panorama thrown from the middle of the room on to its walls, which stay clear."""
    panorama = mesh.assets.panoramas[mesh.rng.integers(len(mesh.assets.panoramas))]
    panorama = np.roll(panorama[:, :: mesh.rng.choice([-1, 1])], mesh.rng.integers(1024), axis=1)
    steps = (np.arange(textures.TILE) + 0.5) / textures.TILE
    for corner, right, _, below in BOX_FACES * size:
        across, down = (right - corner) / 2, (below - corner) / 2
        for start in (corner, corner + across, corner + down, corner + across + down):
            points = start + steps[None, :, None] * across + steps[:, None, None] * down
            surface = mesh.paint(textures.photograph(panorama, points - (0, 0, 1.4)))
            mesh.glowing.add(surface)
            quad = np.array([start, start + across, start + across + down, start + down])
            mesh.quads(quad[None] + size * (0.5, 0.5, 0), surface)
    return []


def _partition(mesh: Mesh, plan: Plan, size: NDArray[Any]) -> list[Wall]:
    """A wall across the flat, with a doorway."""
    rng, surface = mesh.rng, mesh.surface("wall")
    x, gap = size[0] * rng.uniform(0.35, 0.65), rng.uniform(1.1, max(1.2, size[1] * 0.6))
    door = rng.uniform(0.1, size[1] - gap - 0.1)
    mesh.box((x, size[1] / 2, 2.1), (0.11, size[1], size[2] - 2.1), surface, repeat=2)
    walls: list[Wall] = []
    for low, high in ((0, door), (door + gap, size[1])):
        mesh.box((x, (low + high) / 2, 0), (0.12, high - low, size[2]), surface, repeat=2)
        plan.claim((x, (low + high) / 2), 0.12, high - low, 0, force=True)
        if high - low > 1:
            walls.append((np.array([x + 0.06, low, 0]), 0, high - low))
            walls.append((np.array([x - 0.06, high, 0]), np.pi, high - low))
    return walls


def furnish(
    mesh: Mesh, plan: Plan, centre: NDArray[Any], depth: float, width: float, turn: float
) -> list[NDArray[Any]]:
    """Stand something here if it fits, and give the point to look at."""
    rng, pieces = mesh.rng, mesh.assets.pieces
    piece = pieces[rng.integers(len(pieces))] if pieces and rng.random() < 0.3 else None
    if piece is not None:
        depth, width = 2 * piece.triangles.max(axis=(0, 1))[:2]
    if not plan.claim(centre, depth, width, turn):
        return []
    mesh.stand_at(centre, turn)
    with mesh.movable():
        if piece is None:
            furniture.STANDING[rng.integers(len(furniture.STANDING))](mesh, depth, width)
        else:
            mesh.piece(piece)
    return [np.add(centre, (0, 0, rng.uniform(0.4, 1.1)))]
