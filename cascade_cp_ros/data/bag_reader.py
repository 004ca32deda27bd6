"""Streams the messages of a ROS 1 or ROS 2 bag."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from cascade_cp_ros.errors import DataError


@cache
def _standard_types() -> Typestore:
    """For Humble's SQLite bags, which hold no definitions."""
    return get_typestore(Stores.ROS2_HUMBLE)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reader() as reader:
            self.types = {connection.topic: connection.msgtype for connection in reader.connections}
            self.counts = {name: topic.msgcount for name, topic in reader.topics.items()}

    def topics(self, *types: str) -> list[str]:
        """The topics of these types that hold any message."""
        return sorted(topic for topic, kind in self.types.items() if kind in types and self.counts[topic])

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        if not topics:
            return
        with self._reader() as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            with closing(reader.messages(wanted)) as messages:
                for connection, _, raw in messages:
                    yield connection.topic, reader.deserialize(raw, connection.msgtype)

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
    def _reader(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self.path], default_typestore=_standard_types()) as reader:
                yield reader
        except Exception as error:  # Damage surfaces as errors of the decompressors and of SQLite too.
            raise DataError(f"cannot read {self.path} as a bag: {error}") from error
