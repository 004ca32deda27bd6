"""The simulator's rules: speed grows drift and blur, sight corrects drift, and braking takes time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cascade_cp_ros.decision.governor import Governor, Reading
from cascade_cp_ros.decision.policy import Policy, PolicyFeatures
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.settings import Rule
from cascade_cp_ros.simulation.course import DRIFTS, SPEEDS, Course, Sight

TICK = 0.25
"""Seconds. At top speed, 1 m/s, the robot passes one station in each."""
BRAKING = 0.125
"""The most that speed changes in a tick, as a share of top speed."""
SLIP, SLIP_IN_TURNS = 0.03, 0.15
"""Drift gained in a tick at top speed. It goes with the square of speed."""
CORRECTION = 0.25
"""The share of drift that a tick removes, at full overlap and with `ENOUGH_CORNERS` in sight."""
ENOUGH_CORNERS = 60
LOST_OVERLAP, LOST_STATIONS = 0.3, 2.0
"""Lost: driving so far with the true overlap under this all the while."""
PATIENCE, RESCUE = 2.0, 5.0
"""After so many seconds at a stand, a person takes so many more to put the robot on the next station."""

Disturbances = list[tuple[float, float]]
"""For each station: how slippery it is, and a number that rounds drift to a precomputed one."""


def draw_disturbances(course: Course, seed: int) -> Disturbances:
    rng, count = np.random.default_rng([seed, len(course.profile)]), len(course.turns)
    return list(zip(rng.lognormal(-0.3, 0.8, count).tolist(), rng.random(count).tolist(), strict=True))


@dataclass
class Robot:
    course: Course
    disturbances: Disturbances
    place: float = 0.0
    """In stations."""
    speed: float = 0.0
    drift: float = 0.0
    blind: float = 0.0
    """Stations driven since the true overlap was last enough."""

    @property
    def arrived(self) -> bool:
        return self.place >= len(self.disturbances)

    @property
    def lost(self) -> bool:
        return self.blind >= LOST_STATIONS

    def sight(self) -> Sight:
        station = int(self.place)
        drift = min(len(DRIFTS) - 1, int(self.drift / DRIFTS[1] + self.disturbances[station][1]))
        return self.course.sights[station][drift][max(0, round(self.speed * len(SPEEDS)) - 1)]

    def move(self, limit: float) -> None:
        sight, station = self.sight(), int(self.place)
        self.speed += min(BRAKING, max(-BRAKING, limit - self.speed))
        self.drift *= 1 - CORRECTION * sight.truth * min(1, sight.corners / ENOUGH_CORNERS)
        self.drift += (
            self.speed**2 * (SLIP + SLIP_IN_TURNS * self.course.turns[station]) * self.disturbances[station][0]
        )
        self.blind = self.blind + self.speed if sight.truth < LOST_OVERLAP else 0.0
        self.place += self.speed


Pilot = Callable[[float, Robot], float]
"""Gives the speed limit at a time, as a share of top speed."""


class Governed:
    """The real governor as a pilot. It sees only what the nodes would publish."""

    def __init__(self, course: Course, rule: Rule, *, policy: Policy | None = None) -> None:
        self._governor, self._policy = Governor(rule), policy
        self._features = policy and PolicyFeatures(course.profile)

    def __call__(self, now: float, robot: Robot) -> float:
        governor, (_, _, keyframe, interval), advice = self._governor, robot.sight(), 100.0
        if self._policy and self._features and interval:
            advice = self._policy.advise(self._features.update(now, keyframe, interval, governor.percent))
        governor.observe(now, Reading(Status.OK, *interval[::2]) if interval else Reading(Status.UNFAMILIAR), advice)
        return 0.0 if governor.locked else governor.percent / 100


class Trip(NamedTuple):
    losses: int
    seconds: float


def drive(course: Course, disturbances: Disturbances, pilot: Pilot) -> Trip:
    """Simulate one trip.

    A lost robot is put back on the route at once, so that every trip is timed over the whole of it.
    """
    robot, now, stood, losses, rescues = Robot(course, disturbances), 0.0, 0.0, 0, 0
    while not robot.arrived:
        robot.move(pilot(now, robot))
        now, stood = now + TICK, 0.0 if robot.speed else stood + TICK
        if robot.lost:
            losses, robot.drift, robot.blind = losses + 1, 0.0, 0.0
        elif stood >= PATIENCE:
            rescues, stood, robot.drift, robot.place = rescues + 1, 0.0, 0.0, robot.place + 1
    return Trip(losses, now + RESCUE * rescues)
