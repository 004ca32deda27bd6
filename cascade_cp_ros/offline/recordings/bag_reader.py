"""Streams the messages of a ROS 1 or ROS 2 bag."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cascade_cp_ros.errors import DataError

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_REMEDIES = (
    "name a compressed bag by its folder, mend a cut-off MCAP file with `mcap recover`, "
    "or copy the topics that you need with `ros2 bag convert`"
)


@cache
def _deserialiser(*, ros1: bool) -> Callable[[bytes, str], Any]:
    """Only standard types are read, so a bag's own definitions are not: an odd one would spoil the whole bag."""
    if not ros1:
        return get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
    store = get_typestore(Stores.ROS1_NOETIC)
    for name in TF_TYPES:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store.deserialize_ros1


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self._ros1 = path, path.suffix == ".bag" and path.is_file()
        with self._reader() as reader:
            self.types = {connection.topic: connection.msgtype for connection in reader.connections}
            self.counts = {name: topic.msgcount for name, topic in reader.topics.items()}

    def topics(self, *types: str) -> list[str]:
        """List the topics of these types that hold any message."""
        return sorted(topic for topic, kind in self.types.items() if kind in types and self.counts[topic])

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        if not topics:
            return
        with self._reader() as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            with closing(reader.messages(wanted)) as messages:
                for connection, _, raw in messages:
                    yield connection.topic, _deserialiser(ros1=self._ros1)(raw, connection.msgtype)

    def first(self, topic: str) -> Any:
        return next(self.messages([topic]))[1]

    def choose(self, asked: str | None, candidates: list[str], what: str, option: str) -> str:
        if asked is not None and (named := [topic for topic in candidates if topic.strip("/") == asked.strip("/")]):
            return named[0]
        if asked is None and len(candidates) == 1:
            return candidates[0]
        if not candidates:
            listing = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(self.types.items()))
            raise DataError(f"{self.path} has no {what} topic; it holds {listing or 'nothing'}")
        problem = f"several {what} topics" if asked is None else f"no {what} topic {asked}"
        raise DataError(f"{self.path} has {problem}; give {option} with one of {', '.join(candidates)}")

    @contextmanager
    def _reader(self) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        try:
            with rosbag1.Reader(self.path) if self._ros1 else rosbag2.Reader(self.path) as reader:
                yield reader
        except Exception as error:  # Damage surfaces as errors of the decompressors and of SQLite too.
            raise DataError(f"cannot read {self.path} as a bag ({error}); {_REMEDIES}") from error
