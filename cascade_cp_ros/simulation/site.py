"""A rendered place with a route through it, and a wheeled robot with a camera and odometry that drifts."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.decision.follower import Odometry, Velocity
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.images import RawImage
from cascade_cp_ros.simulation.rooms import paths
from cascade_cp_ros.simulation.rooms.camera import Camera, Person, clothes
from cascade_cp_ros.simulation.rooms.layout import CELL, Layout
from cascade_cp_ros.simulation.rooms.lighting import Lighting
from cascade_cp_ros.simulation.rooms.renderer import Renderer
from cascade_cp_ros.simulation.rooms.route import camera_pose

FRAME_PERIOD = 0.2
_TEACHING_SPEED, _TEACHING_TURN_RATE = 0.5, 0.8
_ACCELERATION, _TURN_ACCELERATION = 1.0, 3.0
_CAMERA_AHEAD = 0.1
"""Metres from the axle."""
_WALKER_EVERY, _WALKING_SPEED, _WALK = 15.0, 1.1, 5.0
"""Seconds from one person to the next on average, their speed, and the seconds for which each is about."""


class Robot:
    """A differential drive. Its odometry's errors are drawn anew for each drive."""

    def __init__(self, rng: Generator, place: complex, heading: float) -> None:
        self._rng, self.place, self.heading = rng, place, heading
        self.velocity, self.odometry, self.driven = Velocity(), Odometry(0.0, 0j, 0.0), 0.0
        self.standing = 0.0
        """Seconds since it last moved."""
        self._scale, self._turn_scale, self._veer = rng.normal((1, 1, 0), (0.015, 0.03, math.radians(0.5)))

    def drive(self, wanted: Velocity, seconds: float) -> None:
        most = seconds * np.array([_ACCELERATION, _TURN_ACCELERATION])
        self.velocity = Velocity(*(self.velocity + np.subtract(wanted, self.velocity).clip(-most, most)).tolist())
        self.standing = self.standing + seconds if max(map(abs, self.velocity)) < 0.03 else 0.0
        self.move(self.velocity.forward * seconds, self.velocity.turn * seconds, seconds)

    def move(self, forward: float, turn: float, seconds: float) -> None:
        self.place += cmath.rect(forward, self.heading + turn / 2)
        self.heading, self.driven = self.heading + turn, self.driven + abs(forward)
        slip, twist = self._rng.normal(0, 0.01 * math.sqrt(abs(forward) + 0.3 * abs(turn)), 2)
        forward, turn = self._scale * forward + slip, self._turn_scale * turn + self._veer * forward + twist
        now, place, heading = self.odometry
        self.odometry = Odometry(now + seconds, place + cmath.rect(forward, heading + turn / 2), heading + turn)

    @property
    def odometry_pose(self) -> Pose:
        pose, (_, place, heading) = np.eye(4), self.odometry
        pose[:2] = [
            [math.cos(heading), -math.sin(heading), 0, place.real],
            [math.sin(heading), math.cos(heading), 0, place.imag],
        ]
        return pose


@dataclass(frozen=True)
class _Walker:
    since: float
    start: complex
    velocity: complex
    colours: list[NDArray[Any]]


class Site:
    """One place, one camera and one route. Everything comes from `rng`."""

    def __init__(self, rng: Generator, layout: Layout, length: float, pixels: int = 240 * 180) -> None:
        self.rng, self.layout, self.route = rng, layout, paths.tour(rng, layout, length)
        """The route's rows are x, y and yaw."""
        self._height = rng.uniform(0.25, 1.3)
        self._tilt = rng.uniform(-0.15, 0.1) + 0.1 * (0.6 - self._height)
        self._renderer = Renderer(layout, rng)
        self._renderer.lighting = Lighting.over_floor(rng, layout)
        self._camera = Camera(rng, self._renderer, pixels, 4 / 3, holes=False)
        self._walkers: list[_Walker] = []
        self._looked = 0.0
        self.line = np.zeros(0, complex)
        """Where the robot truly was in each frame of the taught drive."""

    def taught_drive(self) -> Iterator[Frame]:
        """Drive the route as a person would. Each frame has the odometry's pose."""
        steps = np.diff(self.route, axis=0)
        seconds = np.maximum(np.hypot(*steps.T[:2]) / _TEACHING_SPEED, np.abs(steps[:, 2]) / _TEACHING_TURN_RATE)
        times = np.append(0, seconds.cumsum())
        x, y, yaw = (np.interp(np.arange(0, times[-1], FRAME_PERIOD), times, axis) for axis in self.route.T)
        self.line = x + 1j * y
        robot = Robot(self.rng, self.line[0], yaw[0])
        for place, heading in zip(self.line, yaw, strict=True):
            forward = (place - robot.place) / cmath.rect(1, (heading + robot.heading) / 2)
            robot.move(forward.real, heading - robot.heading, FRAME_PERIOD)
            robot.place = place
            yield self.look(robot)

    def another_day(self) -> None:
        """Change the light, and move some things."""
        self._renderer.lighting = self._renderer.lighting.another_day(self.rng)
        self._renderer.rearrange(self.layout.mesh.moved(self.rng, 0.3 * self.rng.random() ** 2))
        self._camera.another_day()

    def robot_near(self, row: int, offset: paths.Offset) -> Robot:
        """Put a robot down near a row of the route, by hand."""
        x, y, yaw = self.route[row]
        reach = min(offset.metres, self.layout.clearance[int(y / CELL), int(x / CELL)] - 0.2)
        place = complex(x, y) + cmath.rect(reach * self.rng.uniform(0.5, 1), self.rng.uniform(0, math.tau))
        self._walkers, self._looked = [], 0.0
        return Robot(self.rng, place, yaw + math.radians(offset.degrees) * self.rng.uniform(-1, 1))

    def look(self, robot: Robot) -> Frame:
        eye, rattle = robot.place + cmath.rect(_CAMERA_AHEAD, robot.heading), self.rng.normal(0, 0.005, 2)
        pose = camera_pose(
            np.array([eye.real, eye.imag, self._height]), robot.heading, self._tilt + rattle[0], rattle[1]
        )
        picture, _ = self._camera.capture(pose, np.array([1.0, 0.0]), self._people(robot, eye))
        return Frame(round(robot.odometry.seconds * 1e9), RawImage.from_pixels(picture), robot.odometry_pose)

    def _people(self, robot: Robot, eye: complex) -> list[Person]:
        """Now and then someone walks through a point a few metres ahead, in any direction."""
        rng, now, facing = self.rng, robot.odometry.seconds, cmath.rect(1, robot.heading)
        if rng.random() < (now - self._looked) / _WALKER_EVERY:
            velocity = cmath.rect(_WALKING_SPEED, rng.uniform(0, math.tau))
            start = eye + facing * rng.uniform(2, 4) - velocity * _WALK / 2
            self._walkers.append(_Walker(now, start, velocity, clothes(rng)))
        self._walkers, self._looked = [each for each in self._walkers if now - each.since < _WALK], now
        places = [(each.start + each.velocity * (now - each.since) - eye) / facing for each in self._walkers]
        people = [Person(at.real, -at.imag, each.colours) for at, each in zip(places, self._walkers, strict=True)]
        return [person for person in people if person.ahead > 0.3]
