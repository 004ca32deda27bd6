"""The perception node: camera frames in, uncalibrated overlaps out."""

import array
import time
from collections import Counter
from pathlib import Path
from typing import Any

import cv2
from rclpy.node import Node

from cascade_cp_ros.model.devices import PROVIDERS
from cascade_cp_ros.msg import OverlapArray, RouteEstimate
from cascade_cp_ros.nodes import diagnostics
from cascade_cp_ros.nodes.camera import Camera
from cascade_cp_ros.nodes.display import DisplayTopics
from cascade_cp_ros.nodes.odometry import OdometryInput
from cascade_cp_ros.nodes.parameters import Parameters
from cascade_cp_ros.nodes.recovery import CrashRecovery
from cascade_cp_ros.nodes.routes import Routes
from cascade_cp_ros.nodes.runtime import interrupted, message_type, run
from cascade_cp_ros.nodes.teaching import TeachingServices
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.perception.drift import DriftWatch
from cascade_cp_ros.perception.images import BitDepth, from_message
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.messages import overlaps_message
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.reencoding import fit_map
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.perception.route_messages import position_message
from cascade_cp_ros.settings import PerceptionSettings
from cascade_cp_ros.stamps import nanoseconds


class PerceptionNode(Node):
    def __init__(self) -> None:
        super().__init__("perception")
        settings = Parameters(self, PerceptionSettings).values
        cv2.setNumThreads(1)
        recovery = CrashRecovery(self, settings.map)
        routes, keyframes = Routes(self, settings.map, self._use), recovery.keyframes
        if keyframes is None and routes.path:
            keyframes = KeyframeMap.open(routes.path)
        model = Path(settings.model).expanduser() if settings.model else None
        self._deployment = deploy(model, settings.device, settings.threads)
        keyframes = keyframes or KeyframeMap(self._deployment.encoder_fingerprint)
        self._pipeline = Pipeline(
            self._deployment,
            fit_map(keyframes, self._deployment, self.get_logger().info),
            pairs=settings.pairs,
            detect_frozen=settings.detect_frozen,
            false_alarm_rate=settings.false_alarm_rate if settings.detect_unfamiliar else None,
        )
        self._drift, self._bit_depth = DriftWatch(self._pipeline), BitDepth(settings.bit_depth)
        self._problem, self._dropped, self._statuses = "", 0, Counter[Status]()
        self._publisher = self.create_publisher(OverlapArray, "overlap", 10)
        self._estimates = self.create_publisher(RouteEstimate, "route_estimate", 10)
        self._diagnostics = diagnostics.Diagnostics(self, self._health)
        self._odometry = OdometryInput(self)
        self._teaching = TeachingServices(
            self, self._pipeline, settings.keyframe_overlap, recovery, self._odometry, routes
        )
        self._display = DisplayTopics(self, self._pipeline, settings.marker_frame)
        self._camera = Camera(self, "image", self._on_frame, settings.max_rate)
        self.get_logger().info(f"Ready: {self._deployment}, {len(self._pipeline.keyframes)} keyframes")

    def finish(self) -> None:
        if interrupted():
            self._teaching.close()

    def _use(self, keyframes: KeyframeMap) -> str:
        self._teaching.check_idle()
        self._pipeline.use(fit_map(keyframes, self._deployment, self.get_logger().info))
        self._drift = DriftWatch(self._pipeline)
        self._display.follow_map()
        return self._teaching.follow_map()

    def _on_frame(self, message: Any, dropped: int) -> None:
        start, stamp = time.monotonic(), nanoseconds(message.header.stamp)
        if self._pipeline.follow_tables():
            self._drift = DriftWatch(self._pipeline)
            self.get_logger().info(f"The tables in {self._deployment.model.folder} have changed; using the new ones")
        image, fingerprint = from_message(message, self._bit_depth), self._pipeline.tables.fingerprint
        overlaps = self._teaching.withhold(self._pipeline.perceive(stamp, image, self._odometry.pose(stamp)))
        self._publisher.publish(overlaps_message(message_type, message.header, overlaps, fingerprint, _floats))
        position = position_message(message_type, message.header, overlaps.position, coverage=0)
        self._estimates.publish(RouteEstimate(pipeline=fingerprint, position=position))
        self._diagnostics.time("processing", time.monotonic() - start)
        self._diagnostics.count("input", 1 + dropped)
        self._diagnostics.count("output")
        self._dropped += dropped
        self._statuses[overlaps.status] += 1
        if dropped > 1:
            self._problem = f"frames are dropped: the model may be slower than the camera{self._camera.loss_hint}"
        if overlaps.cause:
            self._problem = overlaps.cause
            self._diagnostics.warn_once(overlaps.cause)
        self._drift.offer(stamp, overlaps)
        self._teaching.offer(stamp, image)
        self._display.offer(stamp)

    def _health(self) -> diagnostics.Health:
        values: dict[str, object] = {
            "provider": PROVIDERS[self._deployment.networks.device],
            "keyframes": len(self._pipeline.keyframes),
            "dropped_frames": self._dropped,
            "bad_frames": self._statuses[Status.INVALID],
            "unfamiliar_frames": self._statuses[Status.UNFAMILIAR],
            "drift": bool(self._drift.cause),
            "drift_evidence": round(self._drift.evidence, 2),
        }
        problem, self._problem = self._problem, ""
        if failure := self._teaching.live.failure or self._camera.silence():
            self._diagnostics.warn_once(failure)
            return diagnostics.ERROR, failure, values
        if warning := self._teaching.warning or self._drift.cause:
            problem = warning
            self._diagnostics.warn_once(problem)
        return diagnostics.WARN if problem else diagnostics.OK, problem or "Running", values


def _floats(values: Any) -> "array.array[float]":
    return array.array("f", values.tobytes())


def main() -> None:
    run(PerceptionNode)
