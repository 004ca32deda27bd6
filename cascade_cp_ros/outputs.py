"""The one rule for every output that a user names.

An output never is or holds an input. It replaces only when asked to, and then only files of its own kind that
cascade-cp wrote. Any other file in an output folder stays.
"""

import filecmp
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import DRAFT_PREFIX, atomic, draft_folder, rename_durably, sweep_drafts, writing


@dataclass(frozen=True)
class FileKind:
    name: str
    is_ours: Callable[[Path], bool]
    """Says from its content whether cascade-cp wrote a file."""


@dataclass(frozen=True)
class FolderKind:
    name: str
    index: str
    """The file that lists the others. It is written last."""
    our_files: Callable[[Path], set[str]]
    """Names the files that cascade-cp wrote in a folder. There are none if it is not of this kind."""


def starts_with(path: Path, text: str) -> bool:
    with path.open("rb") as file:
        return file.read(len(text.encode())) == text.encode()


def check_output(
    path: Path, kind: FileKind | FolderKind, *, inputs: Iterable[Path | None] = (), overwrite: bool
) -> None:
    """Raise StorageError if writing `path` would break the rule. Commands call it before they start their work."""
    if not path.exists():
        return
    for source in filter(None, inputs):
        if source.exists() and any(path.samefile(place) for place in (source, *source.resolve().parents)):
            relation = "is an input" if path.samefile(source) else f"holds an input, {source}"
            raise StorageError(f"{path} {relation}; choose another name for the output")
    if not _replaceable(path, kind):
        raise StorageError(
            f"{path} exists, and is not {kind.name} that cascade-cp wrote, so it is never overwritten; "
            "choose another name"
        )
    if not overwrite:
        raise StorageError(f"{path} exists; choose another name, or ask to overwrite it (--overwrite)")


def _replaceable(path: Path, kind: FileKind | FolderKind) -> bool:
    """An empty file or folder, such as `mktemp` makes, has nothing to lose."""
    if isinstance(kind, FileKind):
        return path.is_file() and (not path.stat().st_size or kind.is_ours(path))
    return path.is_dir() and (
        all(each.name.startswith(DRAFT_PREFIX) for each in path.iterdir()) or bool(kind.our_files(path))
    )


@contextmanager
def output_file(path: Path, kind: FileKind, *, overwrite: bool) -> Iterator[Path]:
    """Give a path to write to, which becomes `path` when whole."""
    with writing(path):
        check_output(path, kind, overwrite=overwrite)
    with atomic(path.resolve()) as draft:
        yield draft
        check_output(path, kind, overwrite=overwrite)


@contextmanager
def output_folder(path: Path, kind: FolderKind, *, overwrite: bool) -> Iterator[Path]:
    """Give a path to make a folder at. When it is whole, its files take the place of ours in `path`."""
    check_output(path, kind, overwrite=overwrite)
    target = path.resolve()
    sweep_drafts(target.parent)
    # An existing folder may be a mount, and files cannot be renamed from one file system to another.
    with writing(path), draft_folder(target if target.exists() else target.parent) as folder:
        draft = folder / target.name
        yield draft
        check_output(path, kind, overwrite=overwrite)
        if target.exists():
            _replace_files(draft, target, kind)
        else:
            rename_durably([draft], target.parent)


def _replace_files(draft: Path, target: Path, kind: FolderKind) -> None:
    old, new = kind.our_files(target), {file.name for file in draft.iterdir()}
    for name in sorted(new - old):
        # A command that was killed among the renames below may have left the very same file.
        if (target / name).exists() and not filecmp.cmp(target / name, draft / name, shallow=False):
            raise StorageError(f"cascade-cp did not write {target / name}, so it is never overwritten; move it away")
    rename_durably([draft / name for name in (*sorted(new - {kind.index}), kind.index)], target)
    for name in old - new:
        (target / name).unlink(missing_ok=True)
