"""Intervals as messages, for rclpy and rosbags alike."""

from typing import Any

from cascade_cp_ros.conformal import METHODS
from cascade_cp_ros.perception.messages import entry_messages
from cascade_cp_ros.perception.results import Intervals, Overlaps
from cascade_cp_ros.stamps import Types


def intervals_message(
    types: Types,
    header: Any,
    overlaps: Overlaps,
    intervals: Intervals,
    *,
    method: str,
    coverage: float,
    narrowed: bool = False,
) -> Any:
    """Make an OverlapIntervalArray. Intervals that feedback has `narrowed` are marked as not proven."""
    return types("cascade_cp_ros/msg/OverlapIntervalArray")(
        header=header,
        status=int(intervals.status),
        cause=intervals.cause,
        coverage=float(coverage),
        method=method,
        proven=METHODS[method].proven and not narrowed,
        intervals=entry_messages(types, "OverlapInterval", overlaps, lower=intervals.lower, upper=intervals.upper),
    )
