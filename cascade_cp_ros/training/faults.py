"""What cameras do to a picture: the ordinary differences between them, and the faults that must be flagged."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels

Picture = NDArray[Any]
"""As `Pixels`, in floating point, and not yet clipped."""


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _grain(rng: Generator, picture: Picture, deviation: float) -> Picture:
    return picture + deviation * rng.standard_normal((*picture.shape[:2], rng.choice([1, 3])), np.float32)


def _field(rng: Generator, picture: Picture) -> Picture:
    """Smooth, from about 0 to 1."""
    cells = rng.random(tuple(rng.integers(2, 5, size=2)), np.float32)
    return cv2.resize(cells, picture.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]


def _rounded(picture: Picture) -> Pixels:
    return picture.clip(0, 255).round().astype(np.uint8)


def ordinary(rng: Generator, pixels: Pixels) -> Pixels:
    """The same view through another sound camera, in other light."""
    picture: Picture = 255 * (pixels / np.float32(255)) ** _log_uniform(rng, 0.75, 1.5) * _log_uniform(rng, 0.55, 1.3)
    picture = picture.mean() + (picture - picture.mean()) * _log_uniform(rng, 0.8, rng.choice([1.25, 2.2]))
    picture = picture.clip(0, 255) + rng.uniform(-0.9, 0.7) * (
        cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.6, 1.3)) - picture
    )
    if rng.random() < 0.4:
        picture = cv2.bilateralFilter(picture, 5, rng.uniform(3, 12), 2)
    pixels = _rounded(_grain(rng, picture, _log_uniform(rng, 0.1, 3)))
    if rng.random() < 0.3:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))])[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return pixels


def collage(rng: Generator, pictures: list[Pixels]) -> Pixels:
    """Parts of several views, most of them shrunk: real rooms have finer detail than rendered ones."""
    height, width, _ = pictures[0].shape
    whole, *parts = (pictures[index] for index in rng.integers(len(pictures), size=5))
    busy = cv2.resize(np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])]), (width, height))
    return np.hstack([whole[:, : (edge := round(width * rng.uniform(0, 0.6)))], busy[:, edge:]])[
        :, :: rng.choice([-1, 1])
    ]


def _cover(rng: Generator, picture: Picture) -> Picture:
    field = _field(rng, picture)
    covered = (0.5 + _log_uniform(rng, 8, 100) * (field - np.quantile(field, rng.uniform(0, 0.25)))).clip(0, 1)
    cover = rng.uniform(0.3, 1, 3) * _log_uniform(rng, 5, 250) * (1 - rng.random() * _field(rng, picture))
    if rng.random() < 0.4:
        pattern = rng.standard_normal((*rng.integers(10, 90, size=2), 1), np.float32)
        cover *= 1 + rng.uniform(0.02, 0.15) * cv2.resize(pattern, picture.shape[1::-1])[..., None]
    return picture + covered * (cover - picture)


def _dark(rng: Generator, picture: Picture) -> Picture:
    return picture * rng.uniform(2, 20) / (picture.mean() + 1)


def _glare(rng: Generator, picture: Picture) -> Picture:
    if rng.random() < 0.5:
        return picture * rng.uniform(255, 500) / (np.quantile(picture[::4, ::4], 0.3) + 1)
    return picture * rng.uniform(0.3, 1) + rng.uniform(170, 230) + rng.uniform(0, 60) * _field(rng, picture)


def _blur(rng: Generator, picture: Picture) -> Picture:
    """Out of focus, or smeared along one direction."""
    if rng.random() < 0.4:
        return cv2.GaussianBlur(picture, (0, 0), _log_uniform(rng, 2.5, 12))
    angle = rng.choice([0, rng.uniform(0, np.pi)])  # Robots mostly turn about the vertical.
    place = (np.arange(-24, 25) + 1j * np.arange(-24, 25)[:, None]) * np.exp(1j * angle)
    along = np.abs(place.real / rng.uniform(9, 24)) ** rng.choice([2, 16])
    kernel = np.exp(-along - (place.imag / _log_uniform(rng, 0.4, 2)) ** 2)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def _noise(rng: Generator, picture: Picture) -> Picture:
    grainy = _grain(rng, picture, _log_uniform(rng, 20, 120))
    return picture + cv2.GaussianBlur(grainy - picture, (3, 3), rng.uniform(0.1, 0.55))


FAULTS: list[Callable[[Generator, Picture], Picture]] = [_cover, _cover, _dark, _glare, _blur, _blur, _noise]


def faulty(rng: Generator, pixels: Pixels) -> Pixels:
    """One fault, or now and then two, and then the sensor's own noise."""
    picture = pixels.astype(np.float32)
    for index in sorted(rng.choice(len(FAULTS), 1 + (rng.random() < 0.15), replace=False)):
        picture = FAULTS[index](rng, picture).clip(0, 255).astype(np.float32)
    return _rounded(_grain(rng, picture, _log_uniform(rng, 0.05, 6)))
