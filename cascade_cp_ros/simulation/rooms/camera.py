"""What a real RGB-D camera does to a perfect view, and the people who walk into it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.offline.recordings.frames import Depth, Intrinsics
from cascade_cp_ros.simulation.rooms import textures
from cascade_cp_ros.simulation.rooms.lighting import LAMPS
from cascade_cp_ros.simulation.rooms.renderer import Renderer

SHAPES = {4 / 3: 0.65, 16 / 9: 0.23, 3 / 4: 0.07, 9 / 16: 0.05}
"""Width over height, and how often each is drawn."""


_BODY = [(-0.11, 0.45, 0.1, 0.48), (0.11, 0.45, 0.1, 0.48), (0, 1.18, 0.26, 0.36), (0, 1.63, 0.1, 0.12)]
"""Legs, trunk and head: the middle's offset and height, and half the width and height."""


class Person(NamedTuple):
    """A flat figure standing on the floor, so many metres ahead of the camera and to its right."""

    ahead: float
    right: float
    colours: Sequence[NDArray[Any]]


def clothes(rng: Generator) -> list[NDArray[Any]]:
    return [textures.colour(rng) for _ in _BODY]


class Camera:
    def __init__(
        self, rng: Generator, renderer: Renderer, pixels: int, shape: float | None = None, *, holes: bool = True
    ) -> None:
        """Without `holes`, every pixel has a depth reading."""
        self._holes, self._balance = holes, np.ones(3, np.float32)
        self._rng, self._renderer = rng, renderer
        shape = shape or rng.choice(list(SHAPES), p=list(SHAPES.values()))
        width, height = (4 * round(np.sqrt(pixels * ratio) / 4) for ratio in (shape, 1 / shape))
        self.field_of_view = np.radians(50 + 60 * rng.random() ** 1.7)
        focal = max(width, height) / 2 / np.tan(self.field_of_view / 2)
        self._intrinsics = Intrinsics(focal / width, focal / height, *rng.normal(0.5, 0.01, 2))
        self._rays = self._intrinsics.rays(width, height)
        self._vignette = (np.linalg.norm(self._rays, axis=-1, keepdims=True) ** -rng.uniform(0, 0.8)).astype("f4")
        self._shutter, self._softness = rng.uniform(0, 1) ** 2 * 0.035, rng.uniform(0.2, 0.9)
        self._noise, self._grey = rng.uniform(0.5, 5), rng.random() < 0.06
        self._crowd = rng.choice([0, 0, 0.05, 0.2])
        self._flicker, self._light = rng.uniform(0.03, 0.3), rng.normal(size=LAMPS + 4)
        self._range = rng.choice([rng.uniform(3.5, 6), 10, 100])
        self._grazing = rng.uniform(0, 0.25)
        self._unreadable = rng.random(renderer.surface_count) < rng.uniform(0, 0.2)

    def another_day(self) -> None:
        """Change the white balance, the exposure and the noise, as other light does."""
        change = self._rng.random()
        self._balance = np.exp(change * self._rng.normal(0, 0.25) + change * self._rng.normal(0, 0.1, 3))
        self._noise = self._rng.uniform(0.5, 6)

    def capture(self, pose: Pose, motion: NDArray[Any], people: Sequence[Person] | None = None) -> tuple[Pixels, Depth]:
        """Take a picture and its depth. `motion` is the direction in which the picture is sliding.

        Unless `people` are given, one may appear for this frame alone.
        """
        self._light = 0.9 * self._light + 0.44 * self._rng.normal(size=LAMPS + 4)
        change = np.exp(self._flicker * self._light).astype(np.float32)
        colour, metres, surface, slant = self._renderer.render(pose, self._rays, change[:LAMPS] ** 2)
        if self._holes:
            metres = metres * ((metres < self._range) & (slant > self._grazing) & ~self._unreadable[surface])
        if people is None and self._rng.random() < self._crowd:
            ahead = self._rng.uniform(0.9, 3)
            right = self._rng.uniform(-0.5, 0.5) * ahead / self._intrinsics.fx
            people = [Person(ahead, right, clothes(self._rng))]
        for person in people or []:
            self._draw(person, pose, colour, metres)
        exposure = (0.47 / max(0.05, colour[::8, ::8].mean())) ** 0.7 * change[-1] * change[LAMPS:-1] ** 0.25
        picture: NDArray[Any] = cv2.transform(colour * self._vignette, np.diag(255 * exposure * self._balance))
        picture = cv2.filter2D(picture, -1, self._smear(motion))
        noise = self._noise * self._rng.standard_normal((*metres.shape, 1), np.float32)
        picture = (picture + noise).clip(0, 255).astype(np.uint8)
        if self._grey:
            picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return picture, Depth(metres.astype(np.float32), self._intrinsics)

    def _smear(self, motion: NDArray[Any]) -> NDArray[Any]:
        width = self._rays.shape[1]
        reach = motion / (np.linalg.norm(motion) + 1e-9) * self._shutter * width * self._rng.random() ** 2
        radius = int(np.abs(reach).max()) + 2
        kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
        start, end = ((radius + sign * reach).round().astype(int).tolist() for sign in (-1, 1))
        cv2.line(kernel, start, end, [1])
        return cv2.GaussianBlur(kernel / kernel.sum(), (3, 3), self._softness)

    def _draw(self, person: Person, pose: Pose, colour: NDArray[Any], metres: NDArray[Any]) -> None:
        side = self._rays[..., 0] * person.ahead - person.right
        up = pose[2, 3] + self._rays @ pose[2, :3].astype(np.float32) * person.ahead
        clear = (metres > person.ahead) | (metres == 0)
        for (x, z, half_width, half_height), cloth in zip(_BODY, person.colours, strict=True):
            part = clear & (np.abs((side - x) / half_width) ** 3 + np.abs((up - z) / half_height) ** 3 < 1)
            folds = 1 + 0.1 * np.sin(25 * side[part] + 4 * np.sin(9 * up[part]))
            colour[part], metres[part] = cloth * folds[:, None], person.ahead
