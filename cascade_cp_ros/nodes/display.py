"""The perception node's output for RViz. Nothing is drawn, or even listened to, while nobody watches."""

import array
import time
from collections import deque
from typing import Any

from geometry_msgs.msg import Point
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.nodes.runtime import steady_timer
from cascade_cp_ros.perception.drawing import bound_colour, draw_match, keyframe_places
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.stamps import nanoseconds

PERIOD = 0.2
MAX_DOTS = 300
BAR_HEIGHT = 2.0
"""Metres that stand for an overlap of 1."""
_GREY, _WHITE = (0.55, 0.55, 0.6), (1.0, 1.0, 1.0)


class Display:
    def __init__(self, node: Node, pipeline: Pipeline, frame: str) -> None:
        self._node, self._pipeline, self._frame = node, pipeline, frame
        self._markers = node.create_publisher(MarkerArray, "overlap_markers", 1)
        self._image = node.create_publisher(Image, "overlap_image", 1)
        self._subscription: Any = None
        self._frames: deque[tuple[int, Any]] = deque(maxlen=4)
        self._lower: dict[int, float] = {}
        """Each keyframe's lower bound when it was last the best match."""
        self._places = keyframe_places([])
        self._drawn = 0.0
        steady_timer(node, 1.0, self._follow_watchers)

    def offer(self, stamp: int) -> None:
        if self._subscription is not None and self._pipeline.latest is not None:
            self._frames.append((stamp, self._pipeline.latest))

    def _follow_watchers(self) -> None:
        watched = self._markers.get_subscription_count() or self._image.get_subscription_count()
        if watched and self._subscription is None:
            self._subscription = self._node.create_subscription(
                OverlapIntervalArray, "overlap_intervals", self._draw, 1
            )
        elif not watched and self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def _draw(self, message: Any) -> None:
        known = [each for each in message.intervals if 0 <= each.keyframe < len(self._pipeline.keyframes)]
        if known:
            self._lower[known[0].keyframe] = known[0].lower
        if time.monotonic() - self._drawn < PERIOD:
            return
        self._drawn = time.monotonic()
        if self._markers.get_subscription_count():
            self._markers.publish(self._route(known))
        if self._image.get_subscription_count():
            try:
                self._image.publish(self._match(message, known[0] if known else None))
            except CascadeError as error:
                self._node.get_logger().error(str(error), throttle_duration_sec=5)

    def _match(self, message: Any, best: Any) -> Image:
        keyframes = self._pipeline.keyframes
        pixels, encoded = dict(self._frames).get(nanoseconds(message.header.stamp), (None, None))
        caption, taught, shared = f"{Status(message.status).name}  {message.cause}", None, None
        if best is not None:
            taught = decode(keyframes.image(best.keyframe))
        if best is not None and encoded is not None and message.status == Status.OK:
            caption += (
                f"keyframe {best.keyframe}: {best.lower:.2f} to {best.upper:.2f} at coverage {message.coverage:g}"
            )
            shared = self._pipeline.networks.shared_area(encoded, keyframes.features([best.keyframe])[0])
        picture = draw_match(
            [pixels, taught], shared, caption, (best.lower, best.overlap, best.upper) if best else (0, 0, 1)
        )
        height, width, _ = picture.shape
        data = array.array("B", picture.tobytes())
        return Image(header=message.header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)

    def _route(self, intervals: list[Any]) -> MarkerArray:
        if len(self._places) != len(self._pipeline.keyframes):
            self._places = keyframe_places(self._pipeline.keyframes.poses)
        lower = self._lower | {each.keyframe: each.lower for each in intervals}
        shown = sorted(
            {*range(0, len(self._places), len(self._places) // MAX_DOTS + 1), *(each.keyframe for each in intervals)}
        )
        dots = [(index, 0.0, bound_colour(lower[index]) if index in lower else _GREY) for index in shown]
        bars = [
            (each.keyframe, end, bound_colour(each.lower)) for each in intervals for end in (each.lower, each.upper)
        ]
        poles = [(each.keyframe, end, _GREY) for each in intervals for end in (0.0, 1.0)]
        return MarkerArray(
            markers=[
                self._marker("route", Marker.LINE_STRIP, 0.02, dots if len(dots) > 1 else []),
                self._marker("keyframes", Marker.SPHERE_LIST, 0.16, dots),
                self._marker("scales", Marker.LINE_LIST, 0.01, poles),
                self._marker("intervals", Marker.LINE_LIST, 0.09, bars),
                self._marker(
                    "estimates", Marker.SPHERE_LIST, 0.12, [(each.keyframe, each.overlap, _WHITE) for each in intervals]
                ),
            ]
        )

    def _marker(
        self, name: str, kind: int, size: float, points: list[tuple[int, float, tuple[float, float, float]]]
    ) -> Marker:
        """Each point is a keyframe, an overlap that lifts it, and a colour."""
        marker = Marker(ns=name, type=kind, action=Marker.ADD if points else Marker.DELETE, color=ColorRGBA(a=1.0))
        marker.header.frame_id = self._frame or self._pipeline.keyframes.world or "map"
        marker.scale.x = size
        if kind == Marker.SPHERE_LIST:
            marker.scale.y = marker.scale.z = size
        for keyframe, overlap, (red, green, blue) in points:
            x, y, z = self._places[keyframe].tolist()
            marker.points.append(Point(x=x, y=y, z=z + BAR_HEIGHT * overlap))
            marker.colors.append(ColorRGBA(r=red, g=green, b=blue, a=1.0))
        return marker
