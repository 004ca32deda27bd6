"""Collects a room's triangles and the surfaces painted on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from cascade_cp_ros.simulation.rooms import textures
from cascade_cp_ros.simulation.rooms.assets import Assets, Piece

_HALVES = np.array([[0, 1, 2], [0, 2, 3]])
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
BOX_FACES = np.array(
    [
        [[1, 1, 1], [1, -1, 1], [1, -1, 0], [1, 1, 0]],
        [[-1, -1, 1], [-1, 1, 1], [-1, 1, 0], [-1, -1, 0]],
        [[-1, 1, 1], [1, 1, 1], [1, 1, 0], [-1, 1, 0]],
        [[1, -1, 1], [-1, -1, 1], [-1, -1, 0], [1, -1, 0]],
        [[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]],
        [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]],
    ]
) * [0.5, 0.5, 1]
"""A unit box on the floor: four sides, top, bottom. Corners go clockwise from the top left."""


class Mesh:
    """Collects shapes, which are given in the frame of the last `stand_at`, with x to the front and z up."""

    def __init__(self, rng: Generator, assets: Assets) -> None:
        self.rng = rng
        self.assets = assets
        self.textures: list[textures.Texture] = []
        self.triangles: list[NDArray[Any]] = []
        self.uv: list[NDArray[Any]] = []
        self.surfaces: list[NDArray[Any]] = []
        self.things: list[NDArray[Any]] = []
        """For each triangle, the number of the movable thing that it is part of, or 0."""
        self.glowing: set[int] = set()
        self._thing = self._thing_count = 0
        self._painted: dict[tuple[str, int], int] = {}
        self._variety = int(rng.integers(1, 5))
        self.stand_at((0, 0, 0), 0)

    def stand_at(self, origin: ArrayLike, turn: float) -> None:
        self._origin = np.asarray(origin, float)
        self._rotation = Rotation.from_euler("z", turn).as_matrix()

    @contextmanager
    def movable(self) -> Iterator[None]:
        """Make what is added one thing, which may stand elsewhere on another day."""
        self._thing_count += 1
        outer, self._thing = self._thing, self._thing_count
        yield
        self._thing = outer

    def paint(self, texture: textures.Texture) -> int:
        self.textures.append(texture)
        return len(self.textures) - 1

    def surface(self, kind: str) -> int:
        """One of the room's few surfaces of this kind: as in real rooms, they repeat."""
        choices = self._variety * (4 if kind == "picture" else 2 if kind == "body" else 1)
        key = kind, int(self.rng.integers(choices))
        if key not in self._painted:
            panoramas, painters = self.assets.panoramas, textures.PAINTERS[kind]
            if panoramas and self.rng.random() < {"picture": 0.6, "window": 0.3, "body": 0.08, "fabric": 0.08}.get(
                kind, 0
            ):
                texture = textures.snapshot(self.rng, panoramas[self.rng.integers(len(panoramas))])
            else:
                texture = painters[self.rng.integers(len(painters))](self.rng)
            self._painted[key] = self.paint(texture)
            if kind == "window":
                self.glowing.add(self._painted[key])
        return self._painted[key]

    def add(self, triangles: NDArray[Any], uv: NDArray[Any], surface: int) -> None:
        self.triangles.append(triangles @ self._rotation.T + self._origin)
        self.uv.append(uv)
        self.surfaces.append(np.full(len(triangles), surface))
        self.things.append(np.full(len(triangles), self._thing))

    def moved(self, rng: Generator, share: float) -> NDArray[Any]:
        """Give all triangles, with this share of the movable things pushed aside or taken away."""
        offsets = rng.normal(0, 0.12, (self._thing_count + 1, 3)) * (1, 1, 0)
        offsets[rng.random(len(offsets)) < 0.35, 2] = -50
        offsets[rng.random(len(offsets)) >= share] = offsets[0] = 0
        return np.concatenate(self.triangles) + offsets[np.concatenate(self.things), None]

    def quads(self, corners: NDArray[Any], surface: int, repeat: float | None = None) -> None:
        """Add quads. The surface fills each once, or repeats every `repeat` metres."""
        uv = np.broadcast_to(_SQUARE, (len(corners), 4, 2))
        if repeat is not None:
            uv = uv * np.linalg.norm(corners[:, [1, 3]] - corners[:, :1], axis=2)[:, None] / repeat
        self.add(corners[:, _HALVES].reshape(-1, 3, 3), uv[:, _HALVES].reshape(-1, 3, 2), surface)

    def box(self, base: ArrayLike, size: ArrayLike, surface: int, repeat: float | None = None) -> None:
        self.quads(BOX_FACES * np.asarray(size) + np.asarray(base), surface, repeat)

    def lathe(self, base: ArrayLike, radii: ArrayLike, height: float, surface: int) -> None:
        """A closed round body, with these radii at even steps of its height."""
        radius = np.concatenate([[0], np.asarray(radii), [0]])
        z = np.concatenate([[0], np.linspace(0, height, len(radius) - 2), [height]])
        u, v = np.meshgrid(np.linspace(0, 1, 13), 1 - z / height)
        around = radius[:, None] * np.exp(2j * np.pi * u)
        grid = np.stack([around.real, around.imag, (1 - v) * height, u, v], axis=-1)
        cells = np.stack([grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:], grid[:-1, :-1]], axis=2)
        halves = cells.reshape(-1, 4, 5)[:, _HALVES].reshape(-1, 3, 5)
        self.add(halves[..., :3] + np.asarray(base), halves[..., 3:], surface)

    def piece(self, piece: Piece) -> None:
        texture = cv2.resize(piece.texture, (textures.TILE,) * 2, interpolation=cv2.INTER_AREA)
        tint = self.rng.uniform(0.7, 1.6) * np.exp(0.15 * self.rng.normal(size=3)) / 255
        self.add(piece.triangles, piece.uv, self.paint(texture * tint.astype(np.float32)))
