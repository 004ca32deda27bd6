"""Repeats a taught route in closed loop, through the nodes' own per-frame code, and judges the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.decision.follower import Follower, Odometry, Velocity
from cascade_cp_ros.decision.governor import Governor, Reading
from cascade_cp_ros.decision.policy import Adviser, Policy
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.laps import track_with_laps
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Position, Status
from cascade_cp_ros.settings import FollowerSettings, Rule
from cascade_cp_ros.simulation.rooms.paths import Offset
from cascade_cp_ros.simulation.site import FRAME_PERIOD, Robot, Site

MAX_OFF = 0.75
"""Metres from the taught line, or at the end from its end, beyond which a drive has failed."""
START_OFFSET = Offset(0.3, 12)
PATIENCE = 10.0
"""Seconds at a stand, after which the robot needs a person."""
_TICKS = 4
"""Of control, in each frame. A frame's result comes one tick late."""
_WINDOW = 25
"""Frames of the taught drive, on each side of the last nearest one, in which the next is sought."""


class Pilot(Protocol):
    @property
    def arrived(self) -> bool: ...

    def see(self, now: float, frame: Frame) -> None: ...

    def drive(self, odometry: Odometry) -> Velocity: ...


class Nodes:
    """What the four nodes do with their default settings, in one process."""

    def __init__(self, deployment: Deployment, keyframes: KeyframeMap, policy: Policy | None = None) -> None:
        self._pipeline, self.governor = Pipeline(deployment, keyframes), Governor(Rule())
        self._maker, self._adviser = IntervalMaker(self._pipeline.tables), policy and Adviser(policy, keyframes)
        self.follower = Follower(track_with_laps(deployment.networks, keyframes), FollowerSettings())
        self._place = 0j

    @property
    def arrived(self) -> bool:
        return self.follower.arrived

    def bound(self, overlaps: Overlaps) -> tuple[Reading, Position]:
        intervals = self._maker.bound(overlaps)
        reading = Reading(intervals.status, intervals.lower[0], intervals.upper[0], intervals.cause)
        return reading, self._maker.bound_shift(overlaps.position)

    def see(self, now: float, frame: Frame) -> None:
        overlaps = self._pipeline.perceive(frame.stamp, frame.image, frame.pose)
        (reading, position), place, advice = self.bound(overlaps), overlaps.place, None
        if self._adviser and reading.status == Status.OK:
            interval = reading.lower, overlaps.prediction.point[0], reading.upper
            advice = self._adviser.advise(now, place.keyframe, place.keyframe_stamp, interval, self.governor.percent)
        self.governor.locate(place)
        self.governor.observe(now, reading, advice or 100.0)
        self.follower.see(frame.stamp / 1e9, position)

    def drive(self, odometry: Odometry) -> Velocity:
        self.governor.moved(odometry.seconds, abs(odometry.place - self._place))
        self.governor.advance(odometry.seconds)
        self.follower.move(odometry)
        self._place, speed = odometry.place, self.governor.percent / 100 * FollowerSettings.max_speed
        return Velocity() if self.governor.locked else self.follower.command(speed)


@dataclass
class Referee:
    """Watches where the robot truly is."""

    site: Site
    row: int = 0
    """The nearest frame of the taught drive."""
    places: list[complex] = field(default_factory=list)
    worst: float = 0.0
    """The farthest that it has been from the taught line."""

    def watch(self, robot: Robot) -> None:
        start = max(0, self.row - _WINDOW)
        gaps = np.abs(self.site.line[start : self.row + 2 * _WINDOW] - robot.place)
        # Where the route doubles back, the pass that faces the robot's way is the one that it is on.
        steps = np.gradient(self.site.line)[start : start + len(gaps)]
        backwards = (steps / np.exp(1j * robot.heading)).real < 0
        self.row = start + int((gaps + MAX_OFF * backwards).argmin())
        self.worst = max(self.worst, float(gaps.min()))
        self.places.append(robot.place)

    def verdict(self, *, arrived: bool) -> str:
        """Give "completed", or how the drive failed."""
        if self.worst > MAX_OFF:
            return "left the line"
        if not arrived:
            return "needed a person"
        at_end = abs(self.places[-1] - self.site.line[-1]) <= MAX_OFF and self.row >= len(self.site.line) - _WINDOW
        return "completed" if at_end else "stopped elsewhere"


def drive(robot: Robot, pilot: Pilot, look: Callable[[Robot], Frame], go_on: Callable[[Robot], bool]) -> None:
    """Drive until the pilot has arrived, or the robot needs a person, or `go_on` says no."""
    while go_on(robot) and not pilot.arrived and robot.standing < PATIENCE:
        frame = look(robot)
        for tick in range(_TICKS):
            if tick == 1:
                pilot.see(robot.odometry.seconds, frame)
            robot.drive(pilot.drive(robot.odometry), FRAME_PERIOD / _TICKS)
