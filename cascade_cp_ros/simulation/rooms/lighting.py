"""The lamps of a place, which burn differently from one day to the next."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cascade_cp_ros.simulation.rooms.layout import CELL, Layout

LAMPS = 3
"""How many of the nearest lamps light each point."""
_FLOOR_A_LAMP = 10.0
"""Square metres."""
_LOOKUP_CELL = 0.5


@dataclass(frozen=True)
class Lighting:
    size: NDArray[Any]
    lamps: NDArray[Any]
    powers: NDArray[Any]
    ambient: float

    @classmethod
    def even(cls, rng: Generator, layout: Layout) -> "Lighting":
        """A few lamps of one power, which is enough for a flat."""
        lamps = layout.size * rng.uniform((0.1, 0.1, 0.6), (0.9, 0.9, 0.9), (LAMPS, 3))
        return cls(layout.size, lamps.astype("f4"), np.ones(LAMPS, "f4"), rng.uniform(0.25, 0.7))

    @classmethod
    def over_floor(cls, rng: Generator, layout: Layout) -> "Lighting":
        """Lamps above the free floor, as many as it needs."""
        floor = np.argwhere(layout.clearance > 0.2)[:, ::-1] * CELL
        count = max(LAMPS, round(len(floor) * CELL**2 / _FLOOR_A_LAMP))
        lamps = np.column_stack([rng.choice(floor, count), min(layout.size[2], 4) * rng.uniform(0.6, 0.85, count)])
        return cls(layout.size, lamps.astype("f4"), np.ones(count, "f4"), rng.uniform(0.2, 0.7))

    def another_day(self, rng: Generator) -> "Lighting":
        """The same lamps, of which some are off or brighter, with more or less daylight."""
        change = rng.random()
        powers = np.exp(0.7 * change * rng.normal(size=len(self.lamps))) * (rng.random(len(self.lamps)) > 0.3 * change)
        ambient = float(np.clip(self.ambient * np.exp(0.8 * change * rng.normal()), 0.08, 1))
        return Lighting(self.size, self.lamps, powers.astype("f4"), ambient)

    def nearest(self, points: NDArray[Any]) -> NDArray[Any]:
        """Give the numbers of each point's nearest lamps, along a new first axis."""
        cells = (points[..., :2] / _LOOKUP_CELL).astype(int).clip(0, np.array(self._lookup.shape[1:]) - 1)
        return self._lookup[:, cells[..., 0], cells[..., 1]]

    @cached_property
    def _lookup(self) -> NDArray[Any]:
        centres = np.mgrid[0 : self.size[0] : _LOOKUP_CELL, 0 : self.size[1] : _LOOKUP_CELL] + _LOOKUP_CELL / 2
        _, nearest = KDTree(self.lamps[:, :2]).query(np.moveaxis(centres, 0, -1), LAMPS)
        return np.moveaxis(np.sort(nearest), -1, 0)
