"""The calibration node: overlaps in, intervals with a status out, even when its input is silent."""

import time
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from cascade_cp_ros.calibration.frames import FrameCalibrator
from cascade_cp_ros.calibration.intervals import withheld
from cascade_cp_ros.calibration.messages import intervals_message
from cascade_cp_ros.msg import OverlapArray, OverlapFeedback, OverlapIntervalArray, RouteEstimate, RoutePosition
from cascade_cp_ros.nodes import diagnostics
from cascade_cp_ros.nodes.parameters import Parameters
from cascade_cp_ros.nodes.runtime import message_type, run, steady_timer
from cascade_cp_ros.perception.messages import read_overlaps
from cascade_cp_ros.perception.results import Intervals, Overlaps, Position, Status
from cascade_cp_ros.perception.route_messages import position_message, read_position
from cascade_cp_ros.settings import CalibrationSettings
from cascade_cp_ros.stamps import nanoseconds


class CalibrationNode(Node):
    def __init__(self) -> None:
        super().__init__("calibration")
        settings = Parameters(self, CalibrationSettings, lambda changed: self._calibrator.configure(changed)).values
        self._calibrator: FrameCalibrator = FrameCalibrator(settings)
        self._heard = time.monotonic()
        self._status, self._cause = Status.STALE, "no input yet"
        self._publisher = self.create_publisher(OverlapIntervalArray, "overlap_intervals", 10)
        self._subscription = self.create_subscription(OverlapArray, "overlap", self._on_overlaps, 10)
        self._positions = self.create_publisher(RoutePosition, "route_position", 10)
        self.create_subscription(RouteEstimate, "route_estimate", self._on_estimate, 10)
        self.create_subscription(OverlapFeedback, "overlap_feedback", self._on_feedback, 1000)
        self._diagnostics = diagnostics.Diagnostics(self, self._health)
        steady_timer(self, 0.1, self._watch)

    def _on_feedback(self, message: Any) -> None:
        valid = 0 <= message.overlap <= 1
        if not valid:
            self._diagnostics.warn_once("feedback is ignored unless its overlap is from 0 to 1")
        used = valid and self._calibrator.feedback.learn(
            nanoseconds(message.header.stamp), message.keyframe, message.overlap
        )
        self._diagnostics.count("feedback" if used else "unused_feedback")

    def _on_overlaps(self, message: Any) -> None:
        self._heard = time.monotonic()
        overlaps, stamp = read_overlaps(message), nanoseconds(message.header.stamp)
        age = self._age(message.header)
        intervals = self._calibrator.calibrate(overlaps, fingerprint=message.pipeline, stamp=stamp, age=age)
        self._publish(message.header, overlaps, intervals)
        self._diagnostics.count("input")
        self._diagnostics.time("latency", age)
        if intervals.cause and intervals.cause != overlaps.cause:
            self._diagnostics.warn_once(intervals.cause)

    def _on_estimate(self, message: Any) -> None:
        header, estimate = message.position.header, read_position(message.position)
        position = self._calibrator.calibrate_shift(estimate, fingerprint=message.pipeline, age=self._age(header))
        self._publish_position(header, position)

    def _age(self, header: Header) -> float:
        return float(self.get_clock().now().nanoseconds - nanoseconds(header.stamp)) / 1e9

    def _publish_position(self, header: Header, position: Position) -> None:
        self._positions.publish(position_message(message_type, header, position, self._calibrator.settings.coverage))

    def _watch(self) -> None:
        if time.monotonic() - self._heard > self._calibrator.settings.timeout:
            topic = self._subscription.topic_name
            cause = (
                f"the perception node is silent on {topic}"
                if self.count_publishers(topic)
                else f"nothing publishes on {topic}"
            )
            nothing, header = Overlaps(Status.STALE), Header(stamp=self.get_clock().now().to_msg())
            self._publish(header, nothing, withheld(nothing, Status.STALE, cause))
            self._publish_position(header, Position(Status.STALE, cause))

    def _publish(self, header: Header, overlaps: Overlaps, intervals: Intervals) -> None:
        method, coverage = self._calibrator.settings.method, self._calibrator.settings.coverage
        narrowed = self._calibrator.feedback.extra(len(overlaps.keyframes)).min() < 0
        self._publisher.publish(
            intervals_message(
                message_type, header, overlaps, intervals, method=method, coverage=coverage, narrowed=narrowed
            )
        )
        self._status, self._cause = intervals.status, intervals.cause
        self._diagnostics.count("output")

    def _health(self) -> diagnostics.Health:
        levels = {Status.OK: diagnostics.OK, Status.STALE: diagnostics.ERROR, Status.UNCALIBRATED: diagnostics.ERROR}
        values = {
            "status": self._status.name,
            "method": self._calibrator.settings.method,
            "coverage": self._calibrator.settings.coverage,
            "feedback_margin": round(float(self._calibrator.feedback.extra(1)[0]), 3),
        }
        return levels.get(self._status, diagnostics.WARN), self._cause or "Running", values


def main() -> None:
    run(CalibrationNode)
