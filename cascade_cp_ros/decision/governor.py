"""From the best match's lower bound to a speed limit and a lock."""

import math
from collections import deque
from dataclasses import dataclass

from cascade_cp_ros.settings import Rule

SILENCE = 0.5
"""Seconds without an interval that count as STALE."""


def speed_percent(rule: Rule, lower: float) -> float:
    """Turn a lower bound into a speed limit, in percent."""
    share = (lower - rule.slow_below) / (rule.full_above - rule.slow_below)
    return rule.min_percent + (100 - rule.min_percent) * min(1.0, max(0.0, share))


class Governor:
    """Keeps the speed limit and the lock, from the best match's lower bound.

    Times are seconds on a steady clock. It starts slow and locked.
    """

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self.percent, self.locked = rule.min_percent, True
        self._lower: float | None = None
        self._heard, self._now = -math.inf, -math.inf
        self._doubt, self._advice = 0.0, 100.0
        self._started = False
        self._recent: deque[tuple[float, float]] = deque()

    def observe(self, now: float, lower: float | None, advice: float = 100.0) -> None:
        """Take one frame's lower bound.

        `lower` is None for an interval that does not stand. A policy's `advice`, in percent, can only slow.
        """
        self.advance(now)
        self._advice = max(self._rule.min_percent, advice)
        self._lower, self._heard = lower if lower is not None and 0 <= lower <= 1 else None, now
        if not self._started and self._good:
            self._started, self.locked, self._doubt = True, False, 0.0
        self.advance(now)

    def advance(self, now: float) -> None:
        rule, since, self._now = self._rule, self._now, now
        elapsed = now - since if math.isfinite(since) else 0.0
        # Doubt fills in bad time and drains in good, so a rare good frame does not hold off the lock.
        good_time = min(elapsed, max(0.0, self._heard + SILENCE - since)) if self._good else 0.0
        self._doubt = min(rule.lock_after, max(0.0, self._doubt - good_time) + elapsed - good_time)
        if now - self._heard > SILENCE:
            self._lower = None
        if self._doubt >= rule.lock_after:
            self.locked = True
        elif self._doubt == 0 and self._good:
            self.locked = False

        # The lowest recent target holds, so a bound that flickers gives a steady limit.
        cap = rule.min_percent if self.locked else speed_percent(rule, self._lower or 0.0)
        self._recent.append((now, min(cap, self._advice)))
        while self._recent[0][0] < now - rule.hold:
            self._recent.popleft()
        self.percent = min(self.percent + rule.rise * elapsed, *(target for _, target in self._recent))

    @property
    def _good(self) -> bool:
        return self._lower is not None and self._lower >= self._rule.lock_below


@dataclass(frozen=True)
class Limit:
    """As in `nav2_msgs/SpeedLimit`, where 0 means no limit."""

    value: float
    percentage: bool = True


def merge(percent: float, site: Limit, max_speed: float) -> Limit:
    """Give the stricter of our limit and the site's, in the site's unit so that its own is never exceeded."""
    if site.value == 0:
        return Limit(percent)
    ours = percent if site.percentage else percent / 100 * max_speed
    return Limit(min(ours, site.value), site.percentage)
