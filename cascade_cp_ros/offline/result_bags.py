"""Writes a replay's results as an MCAP bag that carries its message definitions."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cascade_cp_ros.calibration.messages import intervals_message
from cascade_cp_ros.offline.result_files import BAG_TOPICS, RESULTS_BAG, Result
from cascade_cp_ros.outputs import output_folder
from cascade_cp_ros.perception.display import PERIOD, Display
from cascade_cp_ros.perception.messages import overlaps_message
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.route_messages import position_message
from cascade_cp_ros.stamps import time_message


class _Types:
    """Makes rosbags' messages as rclpy makes its own: a field that is not given is empty."""

    def __init__(self) -> None:
        self.store = get_typestore(Stores.ROS2_JAZZY)
        for definition in sorted(Path(__file__).with_name("msg").glob("*.msg")):
            self.store.register(get_types_from_msg(definition.read_text(), f"cascade_cp_ros/msg/{definition.stem}"))

    def __call__(self, name: str) -> Any:
        return partial(self._make, name)

    def _make(self, name: str, /, **given: Any) -> Any:
        empty = {field: self._empty(*kind) for field, kind in self.store.fielddefs[name][1] if field not in given}
        return self.store.types[name](**given, **empty)

    def _empty(self, node: Nodetype, detail: Any) -> Any:
        if node == Nodetype.NAME:
            return self._make(detail)
        if node == Nodetype.BASE:
            return "" if detail[0] == "string" else 0
        (inner, name), _ = detail
        return np.zeros(0, name[0]) if inner == Nodetype.BASE else []


def write_bag(
    path: Path,
    results: Iterable[Result],
    pipeline: Pipeline,
    *,
    camera: str,
    method: str,
    coverage: float,
    pictures: bool,
    overwrite: bool,
) -> None:
    """Write each result as the pipeline gives it. With `pictures`, also what the node draws for RViz."""
    types, drawn = _Types(), -np.inf
    display = Display(types, pipeline)

    def messages(result: Result) -> Iterator[Any]:
        """In the order of BAG_TOPICS."""
        nonlocal drawn
        stamp = result.stamp
        header = types("std_msgs/msg/Header")(stamp=time_message(types, stamp), frame_id=camera)
        intervals = intervals_message(
            types, header, result.overlaps, result.intervals, method=method, coverage=coverage
        )
        yield overlaps_message(types, header, result.overlaps, pipeline.tables.fingerprint, np.asarray)
        yield intervals
        yield position_message(types, header, result.position, coverage)
        display.remember(intervals)
        if pictures and abs(stamp - drawn) >= PERIOD * 1e9:
            picture = display.picture(intervals, pipeline.latest[0] if pipeline.latest else None, pipeline.shared)
            drawn, jpeg = stamp, cv2.imencode(".jpg", picture[..., ::-1])[1]
            yield display.markers(intervals)
            yield types("sensor_msgs/msg/CompressedImage")(header=header, format="jpeg", data=jpeg.ravel())

    with (
        output_folder(path, RESULTS_BAG, overwrite=overwrite) as draft,
        Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        connections: dict[str, Any] = {}
        for result in results:
            for topic, message in zip(BAG_TOPICS, messages(result), strict=False):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=types.store)
                data = types.store.serialize_cdr(message, message.__msgtype__)
                writer.write(connections[topic], max(0, result.stamp), data)
