"""Speed limits as Nav2 takes them, and the strictest of several."""

from collections.abc import Iterable
from dataclasses import dataclass

SLOWEST_ROBOT, FASTEST_ROBOT = 0.2, 2.0
"""Top speeds in m/s, between which a robot is taken to be when its own is not given."""


@dataclass(frozen=True)
class Limit:
    """As in `nav2_msgs/SpeedLimit`, where 0 means no limit."""

    value: float
    percentage: bool = True

    def __str__(self) -> str:
        return f"{self.value:g} {'%' if self.percentage else 'm/s'}"

    def speed(self, max_speed: float) -> float:
        """Give what the limit leaves of a top speed, in m/s."""
        allowed = self.value / 100 * max_speed if self.percentage else self.value
        return min(allowed, max_speed) if self.value else max_speed


def merge(percent: float, others: Iterable[Limit], max_speed: float) -> Limit:
    """Give one limit that keeps to ours and to all the others. A `max_speed` of 0 is not known.

    Nav2's controllers take a limit in m/s for their new top speed, even if their own is lower.
    """
    limits = [each for each in others if each.value]
    percent = min([percent, *(each.value for each in limits if each.percentage)])
    speeds = [each.value for each in limits if not each.percentage]
    if not speeds:
        return Limit(percent)
    slowest, fastest = (max_speed, max_speed) if max_speed else (SLOWEST_ROBOT, FASTEST_ROBOT)
    # Either is safe for any such robot. The one that leaves more to a robot in the middle wins.
    absolute = Limit(min(*speeds, percent / 100 * slowest), percentage=False)
    relative, middle = Limit(min(percent, 100 * min(speeds) / fastest)), (slowest * fastest) ** 0.5
    return relative if relative.speed(middle) > 1.001 * absolute.speed(middle) else absolute
