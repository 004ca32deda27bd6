"""A belief over where on the route the robot is: a forward filter whose states are the keyframes, and being lost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SHARPNESS = 8.0
"""A keyframe's likelihood is exp(SHARPNESS x its overlap)."""
LOST_OVERLAP = 0.45
"""Being lost explains a frame as well as a keyframe with this overlap does."""
LOYALTY = 0.1
"""Overlap that is added round the likeliest place. A look-alike's small lead repeats itself in every frame, and
would otherwise add up to certainty within a second."""
NEIGHBOURS = 1
"""Keyframes on each side that count as the same place."""
PACES = np.array([-2.0, -0.7, -0.1, 0.1, 0.7, 2.0])
"""Keyframes a frame. Each keyframe has a state for each, so that the filter learns the robot's way and speed."""
_GETS_LOST = 0.01
_CARRIED = 0.002
_MISLED = 0.2
_CHANGES_PACE = 0.06
"""Chances in one frame: of leaving the route, of a leap along it, of a leap after a weak match, and of a new pace."""
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Belief:
    places: NDArray[Any]
    """Paces x keyframes: the chance of each state."""
    lost: float

    @classmethod
    def unknown(cls, keyframes: int) -> "Belief":
        return cls(np.zeros((len(PACES), keyframes)), 1.0)

    @property
    def chances(self) -> NDArray[Any]:
        """Of each keyframe, at any pace."""
        return self.places.sum(axis=0)

    def grown(self, keyframes: int) -> "Belief":
        """Give the same belief on a map to which keyframes have been added."""
        return Belief(np.pad(self.places, ((0, 0), (0, keyframes - self.places.shape[1]))), self.lost)

    def moved(self, landings: NDArray[Any], spread: float) -> "Belief":
        """Move each state to its place in `landings`, in keyframes, give or take `spread` of them."""
        places, count = self.places + _CHANGES_PACE * (self.places.mean(axis=0) - self.places), self.places.shape[1]
        pace, start = np.nonzero(places > _NEGLIGIBLE)
        aims, reach = landings[pace, start].clip(0, count - 1)[:, None], int(np.ceil(5 * spread))
        targets = aims.round().astype(int) + np.arange(-reach, reach + 1)
        shares = np.exp(-np.abs(targets - aims) / spread) * ((targets >= 0) & (targets < count))
        shares *= (places[pace, start] / shares.sum(axis=1))[:, None]
        moved = np.zeros_like(places)
        np.add.at(moved, (pace[:, None], targets.clip(0, count - 1)), shares)
        return Belief((1 - _GETS_LOST) * moved, self.lost + _GETS_LOST * (1 - self.lost))

    def likeliest(self, count: int) -> list[int]:
        """Give up to `count` keyframes that the robot may well be at."""
        chances = self.chances
        plausible = np.flatnonzero(chances > 1e-3)
        return plausible[np.argsort(-chances[plausible], kind="stable")][:count].tolist()

    def updated(self, keyframes: list[int], overlaps: NDArray[Any], *, searching: bool, contested: bool) -> "Belief":
        """Take in one frame's overlaps with a shortlist. The robot may also have come to any of these from nowhere.

        While two places are `contested`, neither has the belief's loyalty, and a small lead counts for nothing.
        """
        places, chances = self.places.copy(), self.chances
        places[:, keyframes] += ((_MISLED if searching else _CARRIED) + self.lost) / (len(PACES) * len(keyframes))
        # A keyframe that is not on the shortlist is taken to be no better than the worst that is.
        evidence = np.full(len(chances), overlaps.min())
        evidence[keyframes] = overlaps
        if contested:
            evidence = evidence.clip(max=overlaps.max() - LOYALTY / 2)
        elif self.lost < 0.5:
            evidence[around(int(chances.argmax()))] += LOYALTY
        places *= np.exp(SHARPNESS * (evidence - LOST_OVERLAP))
        total = self.lost + float(places.sum())
        return Belief(places / total, self.lost / total)


def around(keyframe: int) -> slice:
    """Give the keyframes that count as this one's place."""
    return slice(max(0, keyframe - NEIGHBOURS), keyframe + NEIGHBOURS + 1)
