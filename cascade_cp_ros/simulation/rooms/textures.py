"""Surfaces for rendered rooms, painted from a seed."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels

TILE = 256
Texture = NDArray[Any]
"""TILE x TILE x RGB, from 0 to 1."""


def colour(rng: Generator) -> NDArray[Any]:
    """Mostly the greys and off-whites of real interiors, sometimes a strong colour."""
    shade = rng.choice([0.08, 0.25, 0.5, 0.75, 0.9], p=[0.12, 0.15, 0.2, 0.25, 0.28])
    strength = rng.choice([0.03, 0.15, 0.6], p=[0.5, 0.3, 0.2])
    return np.clip(shade * np.exp(strength * rng.normal(size=3)), 0.02, 1).astype(np.float32)


def _noise(rng: Generator, columns: int, rows: int) -> NDArray[Any]:
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(coarse, (TILE, TILE), interpolation=cv2.INTER_CUBIC)[..., None]


def plain(rng: Generator) -> Texture:
    return colour(rng) * (1 + rng.uniform(0, 0.015) * _noise(rng, 12, 12))


def wood(rng: Generator) -> Texture:
    tone = (np.array([1, rng.uniform(0.6, 0.85), rng.uniform(0.35, 0.6)]) * rng.uniform(0.25, 0.85)).astype("f4")
    planks = np.resize(np.repeat(rng.standard_normal(32, np.float32), rng.integers(12, 64)), TILE)
    grain = _noise(rng, 5, 96) + rng.uniform(0, 1.5) * planks[:, None, None]
    return tone * (1 + rng.uniform(0.02, 0.1) * grain)


def carpet(rng: Generator) -> Texture:
    grain = int(rng.integers(20, 160))
    return colour(rng) * (1 + rng.uniform(0.02, 0.16) * (_noise(rng, grain, grain) + 0.3 * _noise(rng, 8, 8)))


def tiles(rng: Generator) -> Texture:
    columns, rows = rng.choice([1, 2, 4, 8], 2)
    shades = 1 + rng.uniform(0, 0.1) * rng.standard_normal((rows, columns), np.float32)
    texture: Texture = plain(rng) * cv2.resize(shades, (TILE, TILE), interpolation=cv2.INTER_NEAREST)[..., None]
    joint = rng.uniform(0.4, 1.2)
    for line in range(rng.integers(1, 4)):
        texture[line :: TILE // rows] *= joint
        texture[:, line :: TILE // columns] *= joint
    return texture


def stripes(rng: Generator) -> Texture:
    wave = np.sin(np.arange(TILE, dtype=np.float32) * 2 * np.pi * rng.integers(3, 24) / TILE)
    texture = plain(rng) * (1 + rng.uniform(0.05, 0.4) * np.tanh(3 * wave))[:, None]
    return np.ascontiguousarray(np.rot90(texture, int(rng.integers(2))))


def door(rng: Generator) -> Texture:
    texture = (wood if rng.random() < 0.3 else plain)(rng)
    shadow = (texture.mean(axis=(0, 1)) * rng.uniform(0.2, 0.7)).tolist()
    for inset in (0, 28)[: rng.integers(1, 3)]:
        cv2.rectangle(texture, (inset, inset), (TILE - 1 - inset, TILE - 1 - inset), shadow, 3)
    x, y = rng.integers(20, 190, 2).tolist()
    reach = (x + 50, y + 6) if rng.random() < 0.5 else (x + 8, y + 40)
    cv2.rectangle(texture, (x, y), reach, colour(rng).tolist(), -1)
    return texture


def window(rng: Generator) -> Texture:
    texture = 0.9 + rng.uniform(0, 0.25) * (_noise(rng, 6, 6) + 0.5 * _noise(rng, 30, 30)) * colour(rng)
    frame, (across, down) = colour(rng), TILE // rng.integers(1, 4, 2)
    texture[(np.arange(TILE) + 4) % down < 8] = frame
    texture[:, (np.arange(TILE) + 4) % across < 8] = frame
    return texture


def books(rng: Generator) -> Texture:
    texture, x = np.full((TILE, TILE, 3), 0.05, np.float32), 0
    while x < TILE:
        width, top = rng.integers(5, 22), rng.integers(0, 90)
        texture[top:, x : x + width - 1] = colour(rng)
        texture[top + 30 : top + rng.integers(35, 110), x + 2 : x + width - 3] = colour(rng)
        x += int(width)
    return texture


def poster(rng: Generator) -> Texture:
    texture = (plain(rng).clip(0, 1) * 255).astype(np.uint8)
    for _ in range(rng.integers(2, 25)):
        ink, (x, y) = (255 * colour(rng)).tolist(), rng.integers(0, TILE, 2).tolist()
        width, height = rng.integers(4, 70, 2).tolist()
        match rng.integers(4):
            case 0:
                cv2.rectangle(texture, (x, y), (x + width, y + height), ink, -1)
            case 1:
                cv2.ellipse(texture, (x, y), (width, height), x, 0, 360, ink, -1)
            case 2:
                cv2.polylines(texture, [rng.integers(0, TILE, (4, 2), np.int32)], False, ink, 2)
            case _:
                word = bytes(rng.integers(65, 91, 9).tolist()).decode()
                cv2.putText(texture, word, (x // 2, y), cv2.FONT_HERSHEY_SIMPLEX, width / 50 + 0.3, ink, 2)
    return texture / np.float32(255)


def photograph(panorama: Pixels, directions: NDArray[Any]) -> Texture:
    """What a panorama shows in each of an image of directions, with z up."""
    x, y, z = np.moveaxis(directions.astype(np.float32), -1, 0)
    rows, columns, _ = panorama.shape
    u = (0.5 - np.arctan2(y, x) / (2 * np.pi)) * columns - 0.5
    v = ((0.5 - np.arctan2(z, np.hypot(x, y)) / np.pi) * rows - 0.5).clip(0, rows - 1)
    return cv2.remap(panorama, u, v, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP) / np.float32(255)


def snapshot(rng: Generator, panorama: Pixels) -> Texture:
    """An ordinary photograph, cut from a panorama."""
    turn, half = rng.uniform(0, 2 * np.pi), rng.uniform(0.4, 1.0)
    right, down = np.meshgrid(*2 * [np.linspace(-half, half, TILE)])
    ahead = [np.cos(turn) + right * np.sin(turn), np.sin(turn) - right * np.cos(turn)]
    return photograph(panorama, np.stack([*ahead, rng.uniform(-0.4, 0.1) - down], axis=-1))


Painter = Callable[[Generator], Texture]
PAINTERS: dict[str, list[Painter]] = {
    "wall": [*8 * [plain], tiles, tiles, stripes, wood],
    "floor": [wood, wood, carpet, carpet, tiles, plain],
    "ceiling": [plain, plain, tiles],
    "body": [plain, plain, wood],
    "fabric": [plain, carpet, carpet, stripes],
    "door": [door],
    "window": [window],
    "books": [books],
    "picture": [poster],
}
