"""Writes files so that a crash or a full disk leaves what was there before, and no litter."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

from cascade_cp_ros.errors import StorageError

FORMAT = 1
"""The version of every stored format: model folders, tables and maps."""
DRAFT_PREFIX = ".cascade-cp-draft-"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cascade_cp_ros"


def in_cache(path: Path) -> bool:
    return path.resolve().is_relative_to(cache_folder().resolve())


def unused_path(path: Path) -> Path:
    """Give `path`, or else the first of NAME-2, NAME-3... that does not exist."""
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def check_format(path: Path, version: object) -> None:
    if version != FORMAT:
        raise StorageError(
            f"{path} has format version {version}, and this release reads version {FORMAT}; upgrade cascade_cp_ros"
        )


def sweep_drafts(parent: Path) -> None:
    """Remove the drafts of processes that were killed. A living process holds its draft's lock."""
    for lock in parent.glob(f"{DRAFT_PREFIX}*.lock"):
        with suppress(OSError), FileLock(lock, timeout=0):
            _discard(lock)


def _discard(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Give a hidden folder in `parent`, and remove it afterwards, or else when the next one is made there."""
    parent.mkdir(parents=True, exist_ok=True)
    sweep_drafts(parent)
    lock = parent / f"{DRAFT_PREFIX}{secrets.token_hex(6)}.lock"
    with FileLock(lock):
        try:
            lock.with_suffix("").mkdir()
            yield lock.with_suffix("")
        finally:
            _discard(lock)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into a StorageError that names `path`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error}") from error


def rename_durably(drafts: Sequence[Path], folder: Path) -> None:
    """Move files or folders into `folder`, in quick succession, once the content of all is on the disk."""
    for draft in drafts:
        for written in (draft, *draft.rglob("*")):
            _flush(written)
    for draft in drafts:
        draft.replace(folder / draft.name)
    _flush(folder)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a path to write a file to, which replaces `path` when whole. A link is replaced, and not what it leads to.

    Paths that users name go through `outputs` instead.
    """
    with writing(path), draft_folder(path.parent) as folder:
        yield folder / path.name
        rename_durably([folder / path.name], path.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
