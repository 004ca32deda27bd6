"""A few dozen numbers on how a picture looks: its light, contrast, sharpness and grain, but not its content."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.perception.images import Image, decode

SIZE = (196, 140)
"""Whatever the encoder's size, so that one detector serves every model."""
_TILES = (7, 5)
_RANKS = [0, 3, 9, 17, 25, 31, 34]
"""Of the sorted tiles. Sorting forgets where things are, and keeps how much of the picture is affected."""


def _tiles(plane: NDArray[Any]) -> NDArray[Any]:
    return cv2.resize(plane, _TILES, interpolation=cv2.INTER_AREA).ravel()


def appearance_of(image: Image, decoded: Pixels) -> NDArray[np.float32]:
    """Describe how a frame looks. It is decoded again only for an encoder of another size."""
    return appearance(decoded if decoded.shape[1::-1] == SIZE else decode(image, SIZE))


def appearance(pixels: Pixels) -> NDArray[np.float32]:
    """Describe how a picture of `SIZE` looks."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    level: NDArray[Any] = grey
    details = []
    for _ in range(3):
        details.append(cv2.absdiff(level, cv2.blur(level, (3, 3))))
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    fine, middle, coarse = np.log([_tiles(detail) + 0.1 for detail in details])
    light = _tiles(grey)
    by_tile = np.sort([fine, middle, coarse, fine - middle, middle - coarse, light / 64, np.log(light + 2)])[:, _RANKS]

    # Motion blurs one direction and leaves the others sharp.
    centre = 2 * grey[1:-1, 1:-1]
    bends = [
        cv2.norm(
            grey[y : SIZE[1] - 2 + y, x : SIZE[0] - 2 + x] + grey[2 - y : SIZE[1] - y, 2 - x : SIZE[0] - x], centre
        )
        for y, x in ((0, 1), (1, 0), (0, 0), (0, 2))
    ]
    whole = [*sorted(bends[:2]), *sorted(bends[2:]), *(100 * detail.max() for detail in details), 100 * level.std()]
    shares = [np.count_nonzero(part) / grey.size for part in (grey < 12, grey > 245, details[0] > 20)]
    return np.concatenate([by_tile.ravel(), np.log(np.array(whole) + 20), np.sqrt(shares)]).astype(np.float32)


def change_between(first: Pixels, second: Pixels) -> float:
    """Measure how unlike two pictures of any size look."""
    a, b = (appearance(cv2.resize(pixels, SIZE)) for pixels in (first, second))
    return float(np.abs(a - b).mean())
