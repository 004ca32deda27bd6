import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.decision.governor import Governor, Reading
from cascade_cp_ros.perception.results import Place, Status
from cascade_cp_ros.settings import USUAL_SPEED, Rule

GOOD, POOR, LOST = (Reading(Status.OK, *bounds) for bounds in ((0.8, 0.95), (0.0, 0.9), (0.0, 0.2)))
COVERED, FROZEN = Reading(Status.UNFAMILIAR, cause="covered"), Reading(Status.STALE, cause="frozen")


def reading(lower):
    if lower is None:
        return FROZEN
    return lower if isinstance(lower, Reading) else Reading(Status.OK, lower, min(1, lower + 0.1))


class Drive:
    def __init__(self, speed=None, **rule):
        """With a `speed`, the robot has odometry, and drives at that speed unless it is locked."""
        self.governor, self.now, self.speed, self.metres = Governor(Rule(**rule)), 0.0, speed, 0.0

    def run(self, bounds):
        """One interval each 0.05 s. Gives the limits and the locks."""
        trace = []
        for lower in bounds:
            self.now += 0.05
            if self.speed is not None:
                step = 0.0 if self.governor.locked else 0.05 * self.speed
                self.governor.moved(self.now, step)
                self.metres += step
            if lower == "silent":
                self.governor.advance(self.now)
            else:
                self.governor.observe(self.now, reading(lower))
            trace.append((self.governor.percent, self.governor.locked))
        return np.transpose(trace)

    def metres_until_locked(self, bounds):
        before = self.metres
        assert self.run(bounds)[1][-1]
        return self.metres - before


def started(speed=None, **rule):
    drive = Drive(speed, **rule)
    drive.run(40 * [GOOD])
    return drive


def test_it_is_locked_until_the_first_good_interval():
    _, locks = Drive().run(["silent", None, 0.05, *30 * [POOR], 0.8])
    assert list(locks) == [*33 * [1], 0]


def test_it_is_quick_to_slow_and_slow_to_speed_up():
    drive = Drive()
    rising, _ = drive.run(100 * [0.9])
    assert rising[-1] == 100
    assert np.diff(rising).max() <= 0.05 * Rule.rise + 1e-9
    limits, locks = drive.run([0.35, *9 * [0.9]])
    assert limits == pytest.approx(10 * [62.5])
    assert not locks.any()


@pytest.mark.parametrize("bad", [LOST, COVERED, FROZEN, math.nan, "silent"])
def test_a_lasting_fault_locks_and_a_lasting_recovery_unlocks(bad):
    drive = started()
    limits, locks = drive.run(32 * [bad])
    assert (locks[10], locks[-1], limits[11]) == (0, 1, 25)
    _, locks = drive.run(24 * [0.9])
    assert (locks[10], locks[-1]) == (1, 0)


def test_a_rare_good_frame_does_not_hold_off_the_lock():
    _, locks = Drive().run(8 * [0.9, *7 * [None]])
    assert locks[-20:].all()
    assert started(0.5).metres_until_locked(20 * [GOOD, *7 * [POOR]]) < 3


@pytest.mark.parametrize("speed", [0.02, 0.125, 1.0])
def test_a_poor_view_allows_the_same_distance_at_any_speed(speed):
    drive = started(speed)
    assert drive.metres_until_locked(2500 * [POOR]) == pytest.approx(2, abs=0.11)
    assert "crept as far as it may" in drive.governor.cause
    assert not drive.run(22 * [GOOD])[1][-1]
    assert drive.metres_until_locked(2500 * [POOR]) == pytest.approx(2, abs=0.11)


def test_a_robot_that_stands_with_a_poor_view_is_not_locked():
    limits, locks = started(0.0).run(2000 * [POOR])
    assert (locks.any(), limits.max()) == (False, 25)


def test_without_odometry_the_robot_is_taken_to_creep_at_its_limit():
    _, locks = started().run(400 * [POOR])
    assert 0.05 * locks.argmax() == pytest.approx(2 / (0.25 * USUAL_SPEED), abs=0.2)


@pytest.mark.parametrize(("view", "metres"), [(POOR, 5), (LOST, 4), (COVERED, 4)])
def test_a_stretch_that_was_poor_while_teaching_may_be_crossed_and_no_more(view, metres):
    drive = started(0.5)
    drive.governor.locate(Place(poor=3.0))
    assert drive.metres_until_locked(400 * [view]) == pytest.approx(metres, abs=0.1)


@pytest.mark.parametrize(("view", "percent"), [(POOR, 50), (0.15, 50), (LOST, 25), (COVERED, 25), (FROZEN, 25)])
def test_a_view_that_is_only_as_poor_as_taught_is_crossed_at_half_speed(view, percent):
    drive = started(0.5)
    drive.governor.locate(Place(poor=1.0))
    assert set(drive.run(15 * [view])[0]) == {percent}


def test_a_poor_view_that_outlasts_the_taught_one_slows_to_a_creep():
    drive = started(0.5)
    drive.governor.locate(Place(poor=1.0))
    limits, _ = drive.run(60 * [POOR])
    assert (limits[35], limits[45]) == (50, 25)


def test_a_flagged_view_that_is_recognised_is_only_poor_until_the_lens_is_covered():
    drive = started(0.5)
    drive.governor.locate(Place(recognised=True))
    limits, locks = drive.run(40 * [COVERED])
    assert (set(limits[:9]), set(limits[11:]), locks.any()) == ({100}, {25}, False)
    drive.governor.locate(Place())
    assert drive.run(22 * [COVERED])[1][-1]


def test_a_flagged_view_that_is_recognised_does_not_drive_for_ever():
    drive = started(0.5)
    drive.governor.locate(Place(recognised=True))
    assert drive.metres_until_locked(400 * [COVERED]) == pytest.approx(2, abs=0.1)


def test_a_failed_camera_locks_in_a_poor_stretch_too_and_the_creep_goes_on_when_it_is_back():
    drive = started(0.5)
    drive.governor.locate(Place(poor=3.0))
    assert (drive.run(22 * [FROZEN])[1][-1], drive.governor.cause) == (1, "frozen")
    assert not drive.run(22 * [COVERED])[1][-1]


@pytest.mark.parametrize("view", [POOR, LOST, COVERED])
def test_an_operator_allows_one_more_creep_however_often_asked(view):
    drive = started(0.5)
    drive.metres_until_locked(200 * [view])
    assert all(drive.governor.allow_creep(drive.now) for _ in range(3))
    assert "one more creep" in drive.governor.cause
    assert drive.metres_until_locked(400 * [view]) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("fault", [FROZEN, "silent"])
def test_no_operator_moves_a_robot_whose_camera_has_failed(fault):
    drive = started(0.5)
    drive.run(40 * [fault])
    assert not drive.governor.allow_creep(drive.now)
    assert drive.run(40 * [fault])[1].all()


def test_two_near_identical_keyframes_do_not_make_it_chatter():
    drive = Drive()
    drive.run(60 * [0.42, 0.47])
    limits, _ = drive.run(np.random.default_rng(0).choice([0.42, 0.47], 200))
    assert np.ptp(limits) == 0


@given(st.lists(st.one_of(st.none(), st.just("silent"), st.floats()), min_size=1, max_size=80))
def test_the_limit_is_always_valid(bounds):
    limits, _ = Drive().run(bounds)
    assert np.all((limits >= 25) & (limits <= 100))


@given(st.lists(st.tuples(st.one_of(st.none(), st.floats(0, 1)), st.floats()), min_size=1, max_size=80))
def test_advice_never_raises_the_limit_or_lifts_the_lock(moments):
    alone, advised = Governor(Rule()), Governor(Rule())
    for index, (lower, advice) in enumerate(moments):
        for governor in (alone, advised):
            governor.moved(0.2 * index, 0.1)
        alone.observe(0.2 * index, reading(lower))
        advised.observe(0.2 * index, reading(lower), advice)
        assert 25 <= advised.percent <= alone.percent
        assert advised.locked == alone.locked
