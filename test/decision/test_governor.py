import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.decision.governor import Governor, Limit, merge
from cascade_cp_ros.settings import Rule


class Drive:
    def __init__(self):
        self.governor, self.now = Governor(Rule()), 0.0

    def run(self, bounds):
        """One interval each 0.05 s. Gives the limits and the locks."""
        trace = []
        for lower in bounds:
            self.now += 0.05
            if lower == "silent":
                self.governor.advance(self.now)
            else:
                self.governor.observe(self.now, lower)
            trace.append((self.governor.percent, self.governor.locked))
        return np.transpose(trace)


def test_it_is_locked_until_the_first_good_interval():
    _, locks = Drive().run(["silent", None, 0.05, 0.8])
    assert list(locks) == [1, 1, 1, 0]


def test_it_is_quick_to_slow_and_slow_to_speed_up():
    drive = Drive()
    rising, _ = drive.run(100 * [0.9])
    assert rising[-1] == 100
    assert np.diff(rising).max() <= 1.25 + 1e-9
    limits, locks = drive.run([0.4, *10 * [0.9]])
    assert limits == pytest.approx(11 * [62.5])
    assert not locks.any()


@pytest.mark.parametrize("bad", [0.05, None, math.nan, "silent"])
def test_a_lasting_fault_locks_and_a_lasting_recovery_unlocks(bad):
    drive = Drive()
    drive.run(40 * [0.9])
    limits, locks = drive.run(32 * [bad])
    assert (locks[10], locks[-1], limits[11]) == (0, 1, 25)
    _, locks = drive.run(24 * [0.9])
    assert (locks[10], locks[-1]) == (1, 0)


def test_a_rare_good_frame_does_not_hold_off_the_lock():
    _, locks = Drive().run(8 * [0.9, *7 * [None]])
    assert locks[-20:].all()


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
        alone.observe(0.2 * index, lower)
        advised.observe(0.2 * index, lower, advice)
        assert 25 <= advised.percent <= alone.percent
        assert advised.locked == alone.locked


@pytest.mark.parametrize(
    ("site", "merged"),
    [
        (Limit(0), Limit(60)),
        (Limit(40), Limit(40)),
        (Limit(250), Limit(60)),
        (Limit(0.2, False), Limit(0.2, False)),
        (Limit(2, False), Limit(0.3, False)),
        (Limit(0, False), Limit(60)),
    ],
)
def test_the_stricter_limit_wins(site, merged):
    assert merge(60, site, max_speed=0.5) == merged
