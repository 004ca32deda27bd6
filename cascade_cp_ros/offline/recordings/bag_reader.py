"""Streams the messages of a ROS 1 or ROS 2 bag."""

import shutil
import sqlite3
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.bag_files import parts_of
from cascade_cp_ros.offline.recordings.bag_stamps import mended
from cascade_cp_ros.progress import report
from cascade_cp_ros.stamps import nanoseconds

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_REMEDIES = {
    ".mcap": "if it was cut off, mend it with `mcap recover`",
    ".db3": "if it was cut off, mend it with `sqlite3 FILE .recover | sqlite3 NEW.db3`",
    ".bag": "if it was cut off, mend it with `rosbag reindex`",
    "": "it is compressed, so copy it again or unpack it with `ros2 bag convert`",
}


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
        self.path, staging = path, Path(tempfile.mkdtemp(prefix="cascade-cp-bag-"))
        weakref.finalize(self, shutil.rmtree, staging, ignore_errors=True)
        try:
            self._parts = parts_of(path, staging)
        except (OSError, sqlite3.Error) as error:
            raise DataError(f"cannot read {path}: {error}") from error
        self.types: dict[str, str] = {}
        self.counts, self._mended = Counter[str](), set[str]()
        for part in self._parts:
            with self._reader(part) as reader:
                for connection in reader.connections:
                    self.types[connection.topic] = connection.msgtype
                    self.counts[connection.topic] += connection.msgcount

    def topics(self, *types: str) -> list[str]:
        """List the topics of these types that hold any message."""
        return sorted(topic for topic, kind in self.types.items() if kind in types and self.counts[topic])

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Give each message with its topic, and the time at which it was recorded."""
        for part in self._parts if topics else ():
            with self._reader(part) as reader:
                deserialise = _deserialiser(ros1=isinstance(reader, rosbag1.Reader))
                if wanted := [connection for connection in reader.connections if connection.topic in topics]:
                    with closing(reader.messages(wanted)) as messages:
                        for connection, recorded, raw in messages:
                            yield connection.topic, recorded, deserialise(raw, connection.msgtype)

    def stamped(self, topic: str, *, rising: bool = True) -> Iterator[tuple[int, Any]]:
        """Give each message of one topic with a stamp that can be trusted."""
        entries = ((nanoseconds(each.header.stamp), recorded, each) for _, recorded, each in self.messages([topic]))
        return mended(entries, partial(self.note_mended, topic), rising=rising)

    def note_mended(self, what: str) -> None:
        if what not in self._mended:
            self._mended.add(what)
            report(f"Stamps of {what} are zero, repeat or step back; the times in {self.path} stand in for those")

    def first(self, topic: str) -> Any:
        for *_, message in self.messages([topic]):
            return message
        raise DataError(f"{self.path} lists {topic}, but holds no message of it")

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
    def _reader(self, part: Path) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        readable = self._parts[part]
        try:
            with rosbag1.Reader(readable) if readable.suffix == ".bag" else rosbag2.Reader(readable) as reader:
                yield reader
        except PermissionError as error:
            raise DataError(f"cannot read {part}: {error.strerror}") from error
        except Exception as error:  # Damage surfaces as errors of the decompressors and of SQLite too.
            remedy = _REMEDIES.get(readable.suffix, "give a bag of .mcap or .db3 files")
            raise DataError(f"cannot read {part} as a bag ({error}); {remedy}") from error
