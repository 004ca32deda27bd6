"""From the best match's interval to a speed limit and a lock."""

import math
from collections import deque
from enum import Enum
from typing import NamedTuple

from cascade_cp_ros.perception.results import Place, Status
from cascade_cp_ros.settings import USUAL_SPEED, Rule

SILENCE = 0.5
"""Seconds without an interval, or without odometry, that count as none."""


class Reading(NamedTuple):
    """One frame's status, and its best match's bounds."""

    status: Status
    lower: float = 0.0
    upper: float = 1.0
    cause: str = ""


class View(Enum):
    GOOD = "the view matches the route"
    POOR = "the view is poor"
    LOST = "the view does not match the route"
    UNFAMILIAR = "the view is unfamiliar"
    FAILED = "the intervals do not stand"


_SILENT = Reading(Status.STALE, cause="no intervals arrive")


def judge(rule: Rule, reading: Reading, *, recognised: bool) -> View:
    """Ordinary views are flagged now and then, for seconds on end. Unlike a covered lens, they are `recognised`."""
    if reading.status == Status.UNFAMILIAR:
        return View.POOR if recognised else View.UNFAMILIAR
    if reading.status != Status.OK or not 0 <= reading.lower <= reading.upper <= 1:
        return View.FAILED
    if reading.lower >= rule.lock_below:
        return View.GOOD
    return View.LOST if reading.upper <= rule.lost_below else View.POOR


def speed_percent(rule: Rule, lower: float) -> float:
    """Turn a lower bound into a speed limit, in percent."""
    share = (lower - rule.slow_below) / (rule.full_above - rule.slow_below)
    return rule.min_percent + (100 - rule.min_percent) * min(1.0, max(0.0, share))


class Creep:
    """Counts the metres driven without a good view, against what is allowed."""

    def __init__(self) -> None:
        self.poor: float | None = None
        """Metres of poor view that teaching met here, if it met any."""
        self.granted = 0.0
        """Metres left of an operator's leave."""
        self.crept = math.inf
        self._crossed = 0.0

    @property
    def crossing(self) -> bool:
        """Whether the view has been poor for less far than it was here while teaching."""
        return self._crossed < (self.poor or 0.0)

    def drive(self, metres: float, limit: float, *, good: bool) -> None:
        """A metre with a good view earns one back, so a rare good frame does not keep a lost robot going."""
        self.granted, poor = max(0.0, self.granted - metres), self.poor or 0.0
        if good:
            self.crept, self._crossed = max(0.0, min(limit, self.crept) - metres), max(0.0, self._crossed - metres)
        else:
            expected = min(metres, max(0.0, poor - self._crossed))
            self.crept, self._crossed = self.crept + metres - expected, self._crossed + expected
        if self.poor is None:
            self._crossed = 0.0


class Governor:
    """Keeps the speed limit and the lock. Times are seconds on a steady clock. It starts slow and locked."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.creep = rule, Creep()
        self.percent, self.locked = rule.min_percent, True
        self.cause = _SILENT.cause
        """Why it is locked, or else why it was released."""
        self._reading, self._advice, self._started, self._recognised = _SILENT, 100.0, False, False
        self._heard = self._now = self._measured = -math.inf
        self._doubt = self._metres = 0.0
        self._bound = -math.inf, 0.0
        """When the last interval that stood was heard, and its lower bound if the view was good."""
        self._recent: deque[tuple[float, float]] = deque()

    @property
    def view(self) -> View:
        return judge(self.rule, self._reading, recognised=self._recognised)

    def locate(self, place: Place) -> None:
        """Take what the map says of the latest frame."""
        self.creep.poor, self._recognised = place.poor, place.recognised

    def observe(self, now: float, reading: Reading, advice: float = 100.0) -> None:
        """Take one frame. A policy's `advice`, in percent, can only slow."""
        self.advance(now)
        self._reading, self._heard, self._advice = reading, now, max(self.rule.min_percent, advice)
        if reading.status != Status.UNFAMILIAR:
            self._bound = now, reading.lower if self.view is View.GOOD else 0.0
        if not self._started and self.view is View.GOOD:
            self._started, self._doubt, self.creep.crept = True, 0.0, 0.0
        self.advance(now)

    def moved(self, now: float, metres: float) -> None:
        """Take the odometry's latest step. Without any, the robot is taken to drive as fast as it may."""
        self._measured, self._metres = now, self._metres + metres

    def allow_creep(self, now: float) -> bool:
        """Allow `creep_distance` more metres, whatever the view. Gives False if the camera or a node has failed."""
        self.advance(now)
        if self.view is View.FAILED:
            return False
        self.creep.granted, self._doubt = self.rule.creep_distance, 0.0
        self.advance(now)
        return True

    def advance(self, now: float) -> None:
        rule, since, self._now = self.rule, self._now, now
        elapsed = now - since if math.isfinite(since) else 0.0
        # Doubt fills in bad time and drains in good, so a rare good frame does not hold off the lock.
        good_time = 0.0 if self.objection else min(elapsed, max(0.0, self._heard + SILENCE - since))
        self._doubt = min(rule.lock_after, max(0.0, self._doubt - good_time) + elapsed - good_time)
        metres, self._metres = self._metres, 0.0
        if now - self._measured > SILENCE and not self.locked:
            metres = self.percent / 100 * (rule.max_speed or USUAL_SPEED) * elapsed
        if metres:
            self.creep.drive(metres, rule.creep_distance, good=self.view is View.GOOD)
        if now - self._heard > SILENCE:
            self._reading = _SILENT
        self._set_lock()

        # The lowest recent target holds, so a bound that flickers gives a steady limit.
        self._recent.append((now, min(self._target, self._advice)))
        while self._recent[0][0] < now - rule.hold:
            self._recent.popleft()
        self.percent = min(self.percent + rule.rise * elapsed, *(target for _, target in self._recent))

    @property
    def _target(self) -> float:
        """A flagged frame that is recognised is like one that was dropped: the last interval lasts as long."""
        rule, (heard, lower) = self.rule, self._bound
        if self.locked or self.view not in (View.GOOD, View.POOR):
            return rule.min_percent
        percent = speed_percent(rule, lower if self._now - heard <= SILENCE else 0.0)
        return max(percent, rule.crossing_percent) if self.creep.crossing else percent

    def _set_lock(self) -> None:
        objection, view = self.objection, self.view
        if objection and self._spent and view is not View.FAILED:
            self._doubt = self.rule.lock_after
        if objection and (self.locked or self._doubt >= self.rule.lock_after):
            self.locked, self.cause = True, objection
        elif self.locked and self._doubt == 0:
            self.locked, self.cause = False, view.value
            if view is View.GOOD:
                self.creep.crept = 0.0
            else:
                self.cause = f"{'one more creep was allowed' if self.creep.granted else 'it may creep'}; {view.value}"

    @property
    def _spent(self) -> bool:
        """A view that may be a wrong place or a covered lens gets half as far as one that is only poor."""
        return self.creep.crept >= self.rule.creep_distance * (1.0 if self.view is View.POOR else 0.5)

    @property
    def objection(self) -> str:
        """Why the robot should not drive on the present view, or "" if it may."""
        view, cause = self.view, self._reading.cause or self.view.value
        if view is View.FAILED:
            return cause
        if view is View.GOOD or self.creep.granted:
            return ""
        if view is not View.POOR and self.creep.poor is None:
            return cause
        if not self._spent:
            return ""
        return f"{cause}, and {'the robot has crept as far as it may' if self._started else 'none has been good yet'}"
