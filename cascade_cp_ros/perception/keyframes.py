"""The keyframe map: one SQLite file, of which only stamps, poses, descriptors and waypoints are kept in memory."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.errors import ImageError, ModelError, StorageError
from cascade_cp_ros.files import FORMAT, check_format
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.outputs import FileKind, output_file
from cascade_cp_ros.perception.images import CompressedImage
from cascade_cp_ros.perception.trail import Trail, Waypoint

_SCHEMA = """
CREATE TABLE about (json TEXT NOT NULL);
CREATE TABLE keyframes (
    id INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, pose BLOB, checksum INTEGER NOT NULL,
    descriptor BLOB NOT NULL, scales BLOB NOT NULL, levels BLOB NOT NULL
);
CREATE TABLE images (id INTEGER PRIMARY KEY, png BLOB NOT NULL);
"""
_WAYPOINTS = """
CREATE TABLE IF NOT EXISTS waypoints (
    id INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, pose BLOB, keyframes INTEGER NOT NULL,
    poor INTEGER NOT NULL, gap INTEGER NOT NULL
)
"""
"""Maps of 0.1.0 lack this table."""


def is_map(path: Path) -> bool:
    """Say whether a file is a map. A bag's .db3 file is SQLite too, with other tables."""
    try:
        with closing(_read_only(path)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            return tables >= {"about", "keyframes", "images"}
    except sqlite3.Error:
        return False


MAP_FILE = FileKind("a map", is_map)


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)


def _undo_interrupted_write(path: Path) -> None:
    """A node that crashed while it added a keyframe leaves SQLite's journal, which only a writer rolls back."""
    if Path(f"{path.resolve()}-journal").exists():
        with closing(sqlite3.connect(path)) as database:
            database.execute("SELECT 1 FROM about")


def _checksum(stamp: int, *blobs: bytes | None) -> int:
    return zlib.crc32(b"".join([str(stamp).encode(), *filter(None, blobs)]))


def _pose_bytes(pose: Pose | None) -> bytes | None:
    return None if pose is None else pose.astype("<f8").tobytes()


def _read_pose(stored: bytes | None) -> Pose | None:
    return None if stored is None else np.frombuffer(stored, "<f8").reshape(4, 4)


def _waypoint_row(waypoint: Waypoint) -> tuple[object, ...]:
    return waypoint.stamp, _pose_bytes(waypoint.pose), waypoint.keyframes, int(waypoint.poor), int(waypoint.gap)


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"{what}: {error}") from error


class KeyframeMap:
    """The keyframes of a taught route.

    A new map lives in a temporary file until it is saved. An opened map's file never changes.
    """

    def __init__(self, encoder: str, world: str = "") -> None:
        self.encoder = encoder
        """The fingerprint of the encoder that made the features."""
        self.world = world
        """The frame of the poses, if known."""
        self.stamps: list[int] = []
        self.poses: list[NDArray[Any] | None] = []
        self._waypoints: list[Waypoint] = []
        self._stored_waypoints = self._trail_checksum = 0
        self._descriptors = np.zeros((0, 0), np.float32)
        self._checksums: list[int] = []
        self._shape: list[int] = []
        self._path: Path | None = None
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)

    @classmethod
    def open(cls, path: Path) -> "KeyframeMap":
        if not path.is_file():
            raise StorageError(f"there is no map file {path}; make one with `cascade-cp teach`")
        with _explained(f"{path} is not a whole map"):
            _undo_interrupted_write(path)
            database = _read_only(path)
            about = json.loads(database.execute("SELECT json FROM about").fetchone()[0])
            check_format(path, about["format"])
            keyframes = cls(about["encoder"], about["world"])
            keyframes._database.close()
            keyframes._database, keyframes._path, keyframes._shape = database, path, about["shape"]
            for index, stamp, pose, checksum, descriptor, *features in database.execute("SELECT * FROM keyframes"):
                if index != len(keyframes) or checksum != _checksum(stamp, pose, descriptor, *features):
                    raise ValueError(f"keyframe {index} is corrupt")
                keyframes._remember(stamp, pose, checksum, descriptor)
            if len(keyframes) != about["count"]:
                raise ValueError("keyframes are missing")
            for _, stamp, pose, before, poor, gap in (
                database.execute("SELECT * FROM waypoints") if "trail" in about else []
            ):
                keyframes.add_waypoint(Waypoint(stamp, _read_pose(pose), before, bool(poor), bool(gap)))
            if keyframes._trail_checksum != about.get("trail", 0):
                raise ValueError("its waypoints are corrupt")
            keyframes._stored_waypoints = len(keyframes._waypoints)
        return keyframes

    def __len__(self) -> int:
        return len(self.stamps)

    def check_encoder(self, encoder: str) -> None:
        if self.encoder != encoder:
            raise ModelError(f"{self._path} was made with another encoder; `fit_map` encodes it again")

    @cached_property
    def fingerprint(self) -> str:
        """Tells maps apart by their content, wherever their files are."""
        content = [self.encoder, self.world, self._checksums, self._trail_checksum]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    @cached_property
    def trail(self) -> Trail:
        return Trail(self.stamps, self.poses, self._waypoints)

    def refresh(self) -> None:
        """Let the trail and the fingerprint show the waypoints since the last keyframe too."""
        for name in ("trail", "fingerprint"):
            vars(self).pop(name, None)

    def add_waypoint(self, waypoint: Waypoint) -> None:
        """Add a waypoint. It is written with the next keyframe, or when the map is saved."""
        self._waypoints.append(waypoint)
        self._trail_checksum = zlib.crc32(repr(_waypoint_row(waypoint)).encode(), self._trail_checksum)

    def add(
        self, stamp: int, encoded: Encoded, picture: Pixels | CompressedImage | None = None, pose: Pose | None = None
    ) -> None:
        """Add a keyframe. A `picture` from another map is stored as it is."""
        if isinstance(picture, np.ndarray):
            picture = CompressedImage(cv2.imencode(".png", picture[..., ::-1])[1].tobytes())
        features = encoded.features
        scales = np.abs(features).max(axis=-1, keepdims=True) / 127 + np.float32(1e-30)
        if not np.isfinite(scales).all():
            raise ImageError("the encoder's features are not finite for this frame")
        place = _pose_bytes(pose)
        descriptor = encoded.descriptor.astype("<f4").tobytes()
        blobs = descriptor, scales.astype("<f4").tobytes(), np.round(features / scales).astype(np.int8).tobytes()
        checksum = _checksum(stamp, place, *blobs)
        with _explained("cannot store the keyframe"):
            if self._path is not None:
                self._move_to(self._copy(""))
            with self._database:
                row = (len(self), stamp, place, checksum, *blobs)
                self._database.execute("INSERT INTO keyframes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                if picture is not None:
                    self._database.execute("INSERT INTO images VALUES (?, ?)", (len(self), picture.data))
                self._describe(self._database, list(features.shape), len(self) + 1)
        self._shape, self._stored_waypoints = list(features.shape), len(self._waypoints)
        self._remember(stamp, place, checksum, descriptor)
        self.refresh()

    def nearest(self, descriptor: NDArray[Any], count: int) -> list[int]:
        """Give the keyframes whose descriptors are most like this one, the nearest first."""
        # einsum stays on this thread. A BLAS product would leave threads spinning beside the head.
        distance = -np.einsum("ij,j->i", self._descriptors[: len(self)], descriptor)
        found = np.sort(np.argpartition(distance, min(count, len(self)) - 1)[:count])
        return found[np.argsort(distance[found], kind="stable")].tolist()

    def descriptor(self, index: int) -> NDArray[Any]:
        return self._descriptors[index]

    def features(self, indices: Sequence[int]) -> NDArray[Any]:
        with _explained(f"the map {self._path} has changed since it was opened; start again to use the new one"):
            scales, levels = zip(*map(self._stored_features, indices), strict=True)
        features = np.frombuffer(b"".join(levels), np.int8).reshape(-1, *self._shape).astype(np.float32)
        features *= np.frombuffer(b"".join(scales), "<f4").reshape(*features.shape[:-1], 1)
        return features

    def image(self, index: int) -> CompressedImage:
        with _explained(f"the map's image {index} is corrupt"):
            return CompressedImage(
                self._database.execute("SELECT png FROM images WHERE id = ?", (index,)).fetchone()[0]
            )

    def save(self, path: Path, *, overwrite: bool) -> None:
        with (
            _explained(f"cannot write {path}"),
            output_file(path, MAP_FILE, overwrite=overwrite) as draft,
            closing(sqlite3.connect(draft)) as copy,
            copy,
        ):
            self._database.backup(copy)
            self._describe(copy, self._shape, len(self))

    def keep_in(self, path: Path) -> None:
        """Move to a new file, which from now on is a whole map after every keyframe."""
        self.save(path, overwrite=False)
        with _explained(f"cannot write {path}"):
            self._move_to(sqlite3.connect(path))

    def keep_in_memory(self) -> None:
        """Move to where no disk is needed. The file that it was kept in stays as it is."""
        with _explained("cannot read the map"):
            self._move_to(self._copy(":memory:"))

    def _copy(self, name: str) -> sqlite3.Connection:
        copy = sqlite3.connect(name)
        self._database.backup(copy)
        return copy

    def _move_to(self, database: sqlite3.Connection) -> None:
        self._database.close()
        self._database, self._path = database, None

    def _describe(self, database: sqlite3.Connection, shape: list[int], count: int) -> None:
        """Write what the map holds, and the waypoints that are not stored yet."""
        about = {"format": FORMAT, "encoder": self.encoder, "world": self.world, "shape": shape, "count": count}
        database.execute("DELETE FROM about")
        database.execute("INSERT INTO about VALUES (?)", (json.dumps(about | {"trail": self._trail_checksum}),))
        database.execute(_WAYPOINTS)
        new = enumerate(self._waypoints[self._stored_waypoints :], self._stored_waypoints)
        rows = [(index, *_waypoint_row(waypoint)) for index, waypoint in new]
        database.executemany("INSERT OR REPLACE INTO waypoints VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _stored_features(self, index: int) -> tuple[bytes, bytes]:
        """They are checked at each read, as `cp` and `scp` write into the very file that is open."""
        query = "SELECT stamp, pose, descriptor, scales, levels FROM keyframes WHERE id = ?"
        row = self._database.execute(query, (index,)).fetchone()
        if row is None or _checksum(*row) != self._checksums[index]:
            raise ValueError("its keyframes differ")
        return row[-2], row[-1]

    def _remember(self, stamp: int, pose: bytes | None, checksum: int, descriptor: bytes) -> None:
        row = np.frombuffer(descriptor, "<f4")
        if len(self) == len(self._descriptors):
            self._descriptors = np.resize(self._descriptors, (2 * len(self) + 16, len(row)))
        self._descriptors[len(self)] = row
        self._checksums.append(checksum)
        self.stamps.append(stamp)
        self.poses.append(_read_pose(pose))
