"""Writing files so that a crash or a full disk leaves what was there before."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from cascade_cp_ros.errors import StorageError

FORMAT = 1
"""The version of every stored format: model folders, tables and maps."""


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cascade_cp_ros"


def in_cache(path: Path) -> bool:
    return path.resolve().is_relative_to(cache_folder().resolve())


def unused_path(path: Path) -> Path:
    """Give `path`, or else the first of NAME-2, NAME-3... that does not exist."""
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def check_not_input(output: Path, *inputs: Path) -> None:
    if any(path.resolve().is_relative_to(output.resolve()) for path in inputs):
        raise StorageError(f"{output} is an input, or holds one; choose another name for the output")


def check_format(path: Path, version: object) -> None:
    if version != FORMAT:
        raise StorageError(
            f"{path} has format version {version}, and this release reads version {FORMAT}; upgrade cascade_cp_ros"
        )


def check_writable(path: Path, *, overwrite: bool, marker: str | None = None) -> None:
    """`marker` names the file that shows a folder to be of the kind that is about to replace it."""
    if not path.exists():
        return
    if not overwrite:
        raise StorageError(f"{path} exists; choose another name, or ask to overwrite it (--overwrite)")
    if not (path.is_file() if marker is None else (path / marker).is_file()):
        raise StorageError(f"{path} holds something else, so it is not overwritten; choose another name")


@contextmanager
def atomic(path: Path, *, overwrite: bool, marker: str | None = None) -> Iterator[Path]:
    """Give a path to write a file to, or with `marker` a folder. It becomes `path` when whole."""
    check_writable(path, overwrite=overwrite, marker=marker)
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            yield draft
            for written in (draft, *draft.rglob("*")):
                _flush(written)
            check_writable(path, overwrite=overwrite, marker=marker)
            _move(draft, target)
            _flush(target.parent)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error}") from error


def _move(draft: Path, target: Path) -> None:
    """A folder cannot be renamed over another, so the old one steps aside first."""
    if not target.is_dir():
        draft.replace(target)
        return
    aside = target.rename(f"{draft}.old")
    try:
        draft.rename(target)
    except BaseException:
        aside.rename(target)
        raise


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
