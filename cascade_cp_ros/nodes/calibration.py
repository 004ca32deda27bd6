"""The calibration node: overlaps in, intervals with a status out, even when its input is silent."""

import time
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from cascade_cp_ros.calibration.feedback import Feedback
from cascade_cp_ros.calibration.intervals import CascadeTables, IntervalMaker, withheld
from cascade_cp_ros.calibration.messages import intervals_message
from cascade_cp_ros.conformal.methods import CASCADE_METHODS
from cascade_cp_ros.defaults import COVERAGE, METHOD
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.shipped import default_folder
from cascade_cp_ros.msg import OverlapArray, OverlapFeedback, OverlapIntervalArray
from cascade_cp_ros.nodes import diagnostics
from cascade_cp_ros.nodes.runtime import message_type, run, steady_timer
from cascade_cp_ros.nodes.settings import Setting, declare
from cascade_cp_ros.perception.messages import read_overlaps
from cascade_cp_ros.perception.results import Intervals, Overlaps, Status
from cascade_cp_ros.stamps import nanoseconds

SETTINGS = {
    "model": Setting("", "The perception node's model folder. Empty means the default model."),
    "coverage": Setting(COVERAGE, "How often an interval should hold the true overlap.", (0.01, 0.9999), live=True),
    "method": Setting(METHOD, "How the two tables make an interval.", choices=CASCADE_METHODS, live=True),
    "max_age": Setting(
        0.5, "Seconds between a frame's stamp and ROS time beyond which it is STALE.", (0.01, 3600.0), live=True
    ),
    "timeout": Setting(0.35, "Seconds without input after which STALE is published.", (0.01, 3600.0), live=True),
    "feedback_narrows": Setting(
        False, "Let feedback narrow the intervals too. Safe only if it never goes missing on hard frames."
    ),
}


class CalibrationNode(Node):
    def __init__(self) -> None:
        super().__init__("calibration")
        self._settings = declare(self, SETTINGS, self._prepare)
        self._tables: dict[str, CascadeTables] = {}
        self._makers: dict[str, IntervalMaker] = {}
        """Both by the fingerprint of their pipeline."""
        self._sought = ""
        self._goal: tuple[str, float] | None = None
        self._prepare()
        self._folder = Path(self._settings["model"]).expanduser() if self._settings["model"] else default_folder()
        # On first use, the perception node is still building the default model.
        if self._settings["model"] or self._folder.exists():
            self._load()
        self._heard = time.monotonic()
        self._status, self._cause = Status.STALE, "no input yet"
        self._publisher = self.create_publisher(OverlapIntervalArray, "overlap_intervals", 10)
        self._subscription = self.create_subscription(OverlapArray, "overlap", self._on_overlaps, 10)
        self.create_subscription(OverlapFeedback, "overlap_feedback", self._on_feedback, 1000)
        self._diagnostics = diagnostics.Diagnostics(self, self._health)
        steady_timer(self, 0.1, self._watch)

    def _load(self) -> None:
        model = Model.open(self._folder)
        loaded = [CascadeTables.load(model, device) for device in model.precisions]
        self._tables |= {tables.upstream.deployment: tables for tables in loaded}
        self._prepare()

    def _prepare(self) -> None:
        method, coverage = self._settings["method"], self._settings["coverage"]
        self._makers = {pipeline: IntervalMaker(tables, method, coverage) for pipeline, tables in self._tables.items()}
        if self._goal != (method, coverage):
            self._goal = method, coverage
            self._feedback = Feedback(coverage, narrows=self._settings["feedback_narrows"])

    def _on_feedback(self, message: Any) -> None:
        valid = 0 <= message.overlap <= 1
        if not valid:
            self._diagnostics.warn_once("feedback is ignored unless its overlap is from 0 to 1")
        used = valid and self._feedback.learn(nanoseconds(message.header.stamp), message.keyframe, message.overlap)
        self._diagnostics.count("feedback" if used else "unused_feedback")

    def _on_overlaps(self, message: Any) -> None:
        self._heard = time.monotonic()
        if message.pipeline not in self._makers and message.pipeline != self._sought:
            self._sought = message.pipeline
            try:
                self._load()
            except CascadeError as error:
                self._diagnostics.warn_once(str(error))
        overlaps, stamp = read_overlaps(message), nanoseconds(message.header.stamp)
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9
        if abs(age) > self._settings["max_age"]:
            side = "older" if age > 0 else "newer"
            cause = f"frames are {side} than ROS time by over max_age; check the camera's clock and use_sim_time"
            intervals = withheld(overlaps, Status.STALE, cause)
        elif message.pipeline not in self._makers:
            cause = f"the tables in {self._folder} belong to another model; give both nodes the same one"
            intervals = withheld(overlaps, Status.UNCALIBRATED, cause)
        else:
            intervals = self._feedback.bound(self._makers[message.pipeline], stamp, overlaps)
        self._publish(message.header, overlaps, intervals)
        self._diagnostics.count("input")
        self._diagnostics.time("latency", age)
        if intervals.cause and not overlaps.cause:
            self._diagnostics.warn_once(intervals.cause)

    def _watch(self) -> None:
        if time.monotonic() - self._heard > self._settings["timeout"]:
            topic = self._subscription.topic_name
            cause = (
                f"the perception node is silent on {topic}"
                if self.count_publishers(topic)
                else f"nothing publishes on {topic}"
            )
            nothing = Overlaps(Status.STALE)
            self._publish(
                Header(stamp=self.get_clock().now().to_msg()), nothing, withheld(nothing, Status.STALE, cause)
            )

    def _publish(self, header: Header, overlaps: Overlaps, intervals: Intervals) -> None:
        method, coverage = self._settings["method"], self._settings["coverage"]
        narrowed = self._feedback.extra(len(overlaps.keyframes)).min() < 0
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
            "method": self._settings["method"],
            "coverage": self._settings["coverage"],
            "feedback_margin": round(float(self._feedback.extra(1)[0]), 3),
        }
        return levels.get(self._status, diagnostics.WARN), self._cause or "Running", values


def main() -> None:
    run(CalibrationNode)
