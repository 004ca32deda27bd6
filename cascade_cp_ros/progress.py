"""Progress bars and lines, on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

T = TypeVar("T")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return track(items, escape(description), total, console=Console(stderr=True))


def report(line: str) -> None:
    print(line, file=sys.stderr)
