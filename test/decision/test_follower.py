"""The follower on a kinematic robot. Its positions are worked out from the truth, as a perfect model would give."""

import cmath
import math

import numpy as np
import pytest

from cascade_cp_ros.decision.follower import Follower, Odometry
from cascade_cp_ros.perception.results import SHIFT_A_RADIAN, Place, Position, Shift, Status
from cascade_cp_ros.perception.track import Track, wrapped
from cascade_cp_ros.settings import FollowerSettings

TICK, DEPTH = 0.05, 3.0
BENDS = [(5, 0), (1.5, math.pi / 2), (4, 0), (0, -math.pi / 2), (5, 0)]
LOOP = 4 * [(4, 0), (1.5, math.pi / 2)]


def taught(legs, gaps=()):
    """Each leg is metres forward and radians of turn."""
    counts = [round(math.hypot(metres, 0.6 * turn) / 0.08) for metres, turn in legs]
    forward, turns = np.repeat(np.divide(legs, np.c_[counts]), counts, axis=0).T
    heading = np.append(0, turns.cumsum())
    places = np.append(0, (forward * np.exp(1j * (heading[1:] - turns / 2))).cumsum())
    distance, keyframes = np.append(0, forward.cumsum()), np.append(np.arange(0, len(places) - 1, 5), len(places) - 1)
    return Track("route", distance, places.real, places.imag, heading, np.array(gaps, int), keyframes)


def looped(legs, drift=0.0):
    """Begins with LOOP. The odometry veers by `drift` radians a metre."""
    track = taught(legs)
    heading = track.heading + drift * track.distance
    places = np.append(0, (np.diff(track.x + 1j * track.y) * np.exp(1j * drift * track.distance[1:])).cumsum())
    length = taught(LOOP).distance[-1:]
    return track._replace(
        x=places.real, y=places.imag, heading=heading, lap_length=length, lap_turn=math.tau + drift * length
    )


class Trip:
    def __init__(self, track, place=0j, heading=0.0, *, veer=0.0, scale=1.0, width=0.04, prefer=0, mapped=None):
        """Where two passes fit, the model names the first or, with `prefer` at -1, the last."""
        self.track, self.place, self.heading, self.line = track, place, heading, track.x + 1j * track.y
        self.veer, self.scale, self.width, self.prefer = veer, scale, width, prefer
        self.follower, self.odometry = Follower(mapped or track, FollowerSettings()), Odometry(0.0, 7 - 2j, 2.0)
        self.driven = self.worst = 0.0
        self.status, self.sure, self.recognised, self.bias = Status.OK, True, True, 0.0

    def position(self):
        track = self.track
        misfit = np.abs(self.line - self.place) + 0.4 * np.abs(wrapped(track.heading - self.heading))
        point = np.flatnonzero(misfit < misfit.min() + 0.005)[self.prefer]
        keyframe = int(np.abs(track.keyframes - point).argmin())
        left = ((self.place - self.line[point]) / cmath.rect(1, track.heading[point])).imag
        shift = SHIFT_A_RADIAN * (wrapped(self.heading - track.heading[track.keyframes[keyframe]]) + left / DEPTH)
        bounds = Shift(*(shift + self.bias + side * self.width / 2 for side in (0, -1, 1)))
        place = Place("route", keyframe, 0, self.sure, track.distance[point], recognised=self.recognised)
        return Position(self.status, "", place, bounds)

    def run(self, seconds=200):
        for tick in range(round(seconds / TICK)):
            self.follower.move(self.odometry)
            if tick % 2:
                self.follower.see(self.odometry.seconds, self.position())
            forward, turn = TICK * np.array(self.follower.command(0.5))
            assert abs(forward) <= 0.5 * TICK
            self.place, self.heading = self.place + cmath.rect(forward, self.heading + turn / 2), self.heading + turn
            now, place, heading = self.odometry
            forward, turn = self.scale * forward, turn + self.veer * forward
            self.odometry = Odometry(now + TICK, place + cmath.rect(forward, heading + turn / 2), heading + turn)
            self.driven, self.worst = self.driven + forward, max(self.worst, np.abs(self.line - self.place).min())
            if self.follower.arrived:
                break
        return self

    @property
    def at_end(self):
        return self.follower.arrived and abs(self.place - self.line[-1]) < 0.25


def test_the_camera_corrects_a_start_that_is_off_and_odometry_that_drifts():
    trip = Trip(taught(BENDS), 0.2 + 0.3j, -0.2, veer=0.03, scale=1.04).run()
    assert (trip.at_end, trip.worst < 0.35, trip.follower.command(0.5)) == (True, True, (0, 0))


def test_a_wide_interval_hardly_steers():
    def turned(width):
        trip = Trip(taught([(10, 0)])).run(3)
        trip.bias, trip.width = 0.2, width
        return -trip.run(0.5).heading

    assert turned(0.02) > 10 * turned(0.5) > 0


def test_it_starts_anywhere_but_only_once_it_is_sure():
    trip = Trip(taught(BENDS), 6 + 3j, 1.5)
    trip.sure = False
    assert trip.run(5).driven == 0
    trip.sure = True
    assert (trip.run().at_end, trip.driven < 8) == (True, True)


@pytest.mark.parametrize("recognised", [False, True])
def test_a_flagged_view_gives_a_start_only_if_it_is_recognised(recognised):
    trip = Trip(taught(BENDS))
    trip.status, trip.sure, trip.recognised = Status.UNFAMILIAR, False, recognised
    assert (trip.run(3).driven > 0) == recognised


def test_weak_matches_with_another_place_do_not_overrule_the_odometry():
    trip = Trip(taught([(20, 0)])).run(5)
    trip.place, trip.recognised = trip.place + 10, False
    assert trip.run(5).follower.progress == pytest.approx(trip.driven, abs=0.1)


@pytest.mark.parametrize("prefer", [0, -1])
@pytest.mark.parametrize(("extra", "start"), [(0, 0j), (0, -0.3 + 0j), (3, 0.1 + 0j)])
@pytest.mark.parametrize("drift", [0.0, 0.025])
def test_a_loop_is_driven_once_from_its_start(extra, start, prefer, drift):
    legs = [*LOOP, (extra, 0)] if extra else LOOP
    track = taught(legs)
    trip = Trip(track, start, prefer=prefer, veer=0.01, mapped=looped(legs, drift)).run()
    assert (trip.at_end, trip.driven) == (True, pytest.approx(track.distance[-1], abs=0.6))


def test_a_route_that_passes_its_start_and_goes_elsewhere_can_be_joined_there():
    track = looped([*LOOP, (1.5, -math.pi / 2), (8, 0)])
    trip = Trip(track, complex(track.x[-50], track.y[-50]), track.heading[-1]).run()
    assert (trip.at_end, trip.driven < 4.2) == (True, True)


def test_a_robot_that_is_put_at_the_end_stays_there():
    track = taught(BENDS)
    trip = Trip(track, complex(track.x[-1], track.y[-1]), track.heading[-1]).run()
    assert (trip.at_end, trip.driven) == (True, 0)


def test_a_robot_that_is_carried_along_the_route_goes_on_from_there():
    trip = Trip(taught([(20, 0), *BENDS])).run(5)
    trip.place += 15
    assert (trip.run().at_end, trip.worst < 0.3) == (True, True)


def test_odometry_that_starts_again_does_not_move_the_robot_off_the_line():
    trip = Trip(taught(BENDS)).run(5)
    trip.odometry = Odometry(trip.odometry.seconds, 0j, 0.0)
    assert (trip.run().at_end, trip.worst < 0.2) == (True, True)


def test_it_stops_at_a_gap():
    trip = Trip(taught([(8, 0)], gaps=[50])).run()
    assert (trip.follower.at_gap, trip.driven) == (True, pytest.approx(3.9, abs=0.1))
