"""Loads a whole building from a glTF file: metres, Y up, the floor at height 0."""

from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.layout import CELL, Layout, Plan
from cascade_cp_ros.simulation.rooms.mesh import Mesh
from cascade_cp_ros.simulation.rooms.paths import MIN_CLEARANCE
from cascade_cp_ros.simulation.rooms.textures import TILE, Texture

_BODY = (0.08, 1.7)
"""The heights between which anything is in a driver's way."""
_MOVABLE = 1.2
"""Metres across, below which a part is a loose thing."""


def _texture(material: Any) -> Texture:
    factor = np.float32(1) if material.baseColorFactor is None else material.baseColorFactor[:3] / np.float32(255)
    if material.baseColorTexture is None:
        return np.ones((TILE, TILE, 3), np.float32) * factor
    picture = np.asarray(material.baseColorTexture.convert("RGB"))
    return cv2.resize(picture, (TILE, TILE), interpolation=cv2.INTER_AREA) / np.float32(255) * factor


def _draw(plan: NDArray[Any], triangles: NDArray[Any], value: int) -> None:
    for corners in (triangles[..., :2] / CELL).astype(np.int32):
        cv2.fillConvexPoly(plan, corners, [value])


def _clearance(triangles: NDArray[Any], size: NDArray[Any]) -> NDArray[Any]:
    """Walls are hollow and some rooms are closed, so only the largest piece of floor under a ceiling counts."""
    plan, low, high = Plan(size), triangles[..., 2].min(axis=1), triangles[..., 2].max(axis=1)
    floor = np.zeros_like(plan.free)
    _draw(floor, triangles[(high < _BODY[0]) & (low > -_BODY[0])], 1)
    plan.free &= floor
    _draw(plan.free, triangles[(high > _BODY[0]) & (low < _BODY[1])], 0)
    pieces, _ = ndimage.label(plan.clearance() > MIN_CLEARANCE)
    largest = pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
    return plan.clearance() * ndimage.binary_dilation(largest, iterations=round(MIN_CLEARANCE / CELL))


@cache
def load_world(path: Path) -> Layout:
    import trimesh

    parts: list[Any] = trimesh.load_scene(path).dump()
    shapes = [part.triangles[..., [2, 0, 1]] for part in parts]
    origin = np.concatenate(shapes).min(axis=(0, 1)) * (1, 1, 0)
    mesh, surfaces = Mesh(np.random.default_rng(0), Assets()), dict[int, int]()
    for part, triangles in zip(parts, shapes, strict=True):
        material = part.visual.material
        if hash(material) not in surfaces:
            surfaces[hash(material)] = mesh.paint(_texture(material))
        corners = np.zeros((len(part.vertices), 2)) if part.visual.uv is None else part.visual.uv
        shape = triangles - origin, corners[part.faces] * [1, -1] + [0, 1], surfaces[hash(material)]
        with mesh.movable() if part.extents.max() < _MOVABLE else nullcontext():
            mesh.add(*shape)
    triangles = np.concatenate(mesh.triangles)
    size = triangles.max(axis=(0, 1))
    clearance = _clearance(triangles, size)
    if clearance.max() <= MIN_CLEARANCE:
        raise DataError(f"{path} has no floor to drive on; it must be in metres, with Y up and the floor at height 0")
    sights = np.array([part.mean(axis=(0, 1))[:2] for part in mesh.triangles])
    return Layout(mesh, size, clearance, np.column_stack([sights, np.ones(len(sights))]))
