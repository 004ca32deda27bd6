"""Repeats the taught motion from odometry, and corrects it by what the camera sees (Krajnik et al., 2018)."""

import cmath
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from cascade_cp_ros.decision.path import RADIUS, Offset, TaughtPath
from cascade_cp_ros.perception.results import SHIFT_A_RADIAN, Position, Status
from cascade_cp_ros.perception.track import Track, wrapped
from cascade_cp_ros.settings import FollowerSettings

_STEERING_TIME = 0.5
"""Seconds in which a shift with no width corrects most of the heading."""
_TRUSTED_WIDTH = 0.1
"""An interval this wide corrects it half as fast, and one three times as wide a tenth as fast."""
_SETTLING = 3.0
"""Metres in which the camera corrects most of the distance along the route."""
_SURE_AFTER, _MOVED_AFTER = 0.5, 2.0
"""Seconds for which sure frames must agree, to give a first place and to overrule the odometry."""
_SAME_PLACE = 1.0
_ARRIVED, _LOOK_AHEAD = 0.05, 0.3
"""All three are metres."""
_HEADING_GAIN, _SIDE_GAIN, _ALONG_GAIN = 2.0, 2.0, 1.0
_TURN_FIRST = 0.7
"""Radians off the taught heading at which the robot only turns."""


class Odometry(NamedTuple):
    seconds: float
    place: complex
    heading: float


class Velocity(NamedTuple):
    forward: float = 0.0
    turn: float = 0.0


class Follower:
    """Keeps the robot's pose in the taught path's frame, and steers it along. Times are the messages' stamps."""

    def __init__(self, track: Track, settings: FollowerSettings) -> None:
        self.path, self._settings = TaughtPath(track), settings
        self.progress: float | None = None
        """None until it is sure of its place."""
        self.arrived = False
        self._place, self._heading, self._end = 0j, 0.0, 0.0
        self._odometry: Odometry | None = None
        self._turned = self._driven = 0.0
        self._past: deque[tuple[float, float, float]] = deque(maxlen=500)
        """The odometry's time, metres and turn, to tell what has happened since a frame was taken."""
        self._started, self._fixed = 0.0, (-math.inf, 0.0)
        """The metres at which the place was found, and the time and the metres at which it was last corrected."""
        self._other_pass = Offset()
        """Where the route comes by twice, frames may match the keyframes of the pass that the robot is not on."""
        self._rival: tuple[float, float] | None = None
        """Since when sure frames have shown another place, and its distance along the route."""

    @property
    def at_gap(self) -> bool:
        """Whether it has arrived at a gap in the route, and not at its end."""
        return self.arrived and self.progress is not None and self._end < self.path.end(math.inf)

    def start_at(self, distance: float, heading: float) -> None:
        """Take the robot to be on the path, so many metres along, facing this way in the path's frame."""
        self.progress = self.path.progress_at(distance, heading)
        self._place, self._heading = self.path.place(self.progress), heading
        self._end, self._rival, self._started = self.path.end(self.progress), None, self._driven
        self._advance(0.0, 0.0)

    def move(self, odometry: Odometry) -> None:
        previous, self._odometry = self._odometry or odometry, odometry
        turn = wrapped(odometry.heading - previous.heading)
        step = (odometry.place - previous.place) / cmath.rect(1, previous.heading + turn / 2)
        if abs(step) > _SAME_PLACE or odometry.seconds < previous.seconds:  # The odometry has started again.
            self.progress, self._rival = None, None
            self._past.clear()
        self._driven, self._turned = self._driven + step.real, self._turned + turn
        self._past.append((odometry.seconds, self._driven, self._turned))
        self._advance(step.real, turn)

    def see(self, seconds: float, position: Position) -> None:
        """Correct the pose by a frame, as far as its interval allows."""
        track, place = self.path.track, position.place
        sure = position.status == Status.OK and place.sure
        # A view that is flagged stays so while the robot stands, so one that is recognised will do for a start.
        usable = sure or (position.status == Status.UNFAMILIAR and place.recognised and self.progress is None)
        if not usable or place.route != track.route or place.distance is None or not self._past or self.arrived:
            self._rival = None
            return
        times, metres, turns = np.transpose(self._past)
        since = self._driven - float(np.interp(seconds, times, metres))
        heading = track.heading[track.keyframes[place.keyframe]] + position.shift.point / SHIFT_A_RADIAN
        distance, heading = place.distance + since, heading + self._turned - float(np.interp(seconds, times, turns))
        offset = self._offset(place.keyframe, distance, heading)
        if self.progress is None or offset is None:
            # Where all views match weakly, a look-alike may lead for seconds. The odometry then knows better.
            if self.progress is None or place.recognised:
                self._consider(seconds, distance, heading)
            else:
                self._rival = None
            return
        behind = distance + offset.distance - self.path.distance(self.progress)
        astray = wrapped(heading + offset.heading - self._heading)
        elapsed, driven = seconds - self._fixed[0], abs(self._driven - self._fixed[1])
        trust = 1 / (1 + ((position.shift.upper - position.shift.lower) / _TRUSTED_WIDTH) ** 2)
        self._heading += trust * -math.expm1(-min(abs(elapsed), 0.5) / _STEERING_TIME) * astray
        settling = min(_SETTLING, 0.5 + abs(self._driven - self._started))
        self._advance(trust * min(driven, 0.3) / settling * behind, 0.0)
        self._rival, self._fixed = None, (seconds, self._driven)

    def command(self, speed: float) -> Velocity:
        """Give the velocity to drive at, at up to `speed` m/s."""
        if self.progress is None or self.arrived:
            return Velocity()
        path, top_turn = self.path, self._settings.max_turn_rate * speed / self._settings.max_speed
        offset, astray = self._errors(self.progress)
        motion = path.motion(self.progress)
        # It slows ahead of a bend and of the end, as no robot stops at once.
        bend = max(abs(motion.imag), abs(path.motion(self.progress + _LOOK_AHEAD * speed).imag), 1e-6)
        pace = min(speed, top_turn * RADIUS / bend, 0.1 + self._end - self.progress)
        pace *= max(0.0, 1 - (astray / _TURN_FIRST) ** 2)
        forward = pace * motion.real - _ALONG_GAIN * offset.real
        turn = pace * motion.imag / RADIUS - _HEADING_GAIN * astray - _SIDE_GAIN * forward * offset.imag
        return Velocity(float(np.clip(forward, -speed, speed)), float(np.clip(turn, -top_turn, top_turn)))

    def _errors(self, progress: float) -> tuple[complex, float]:
        """How far ahead of and left of the path the robot is, and how far it is turned."""
        heading = self.path.heading(progress)
        return (self._place - self.path.place(progress)) / cmath.rect(1, heading), wrapped(self._heading - heading)

    def _advance(self, forward: float, turn: float) -> None:
        if self.progress is None or self.arrived:
            return
        self._place += cmath.rect(forward, self._heading + turn / 2)
        self._heading += turn
        offset, astray = self._errors(self.progress)
        gained = (complex(offset.real, RADIUS * astray) / self.path.motion(self.progress)).real
        self.progress = min(self._end, self.progress + max(0.0, gained))
        self.arrived = self._end - self.progress < _ARRIVED

    def _offset(self, keyframe: int, distance: float, heading: float) -> Offset | None:
        """Give what carries a frame's place to the pass that the robot is on, or None if it shows another place."""
        if self.progress is None:
            return None
        track, here = self.path.track, self.path.distance(self.progress)
        first, last = track.distance[track.keyframes.take([keyframe - 2, keyframe + 2], mode="clip")]
        for offset in (Offset(), self._other_pass):
            if first - _SAME_PLACE < here - offset.distance < last + _SAME_PLACE:
                return offset
        if not track.may_be_one_place(here, distance):
            return None
        # The taught odometry drifted between the two passes, so the robot's own pose is the better guide to that.
        self._other_pass = Offset(here - distance, self._heading - heading)
        return self._other_pass

    def _consider(self, seconds: float, distance: float, heading: float) -> None:
        """Take up a place that the odometry does not lead to, once frames have agreed on it for long enough."""
        agrees = self._rival is not None and abs(distance - self._rival[1]) < _SAME_PLACE
        self._rival = (self._rival[0] if self._rival and agrees else seconds), distance
        if seconds - self._rival[0] >= (_SURE_AFTER if self.progress is None else _MOVED_AFTER):
            self._other_pass = self.path.back_to_start(distance) if self.progress is None else Offset()
            self.start_at(distance + self._other_pass.distance, heading + self._other_pass.heading)
