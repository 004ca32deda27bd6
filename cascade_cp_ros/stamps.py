"""Converts stamps, which are whole nanoseconds everywhere but in messages and text."""

from collections.abc import Callable
from typing import Any

Types = Callable[[str], Any]
"""Gives the class of a message, such as `builtin_interfaces/msg/Time`."""


def nanoseconds(time: Any) -> int:
    return int(time.sec) * 10**9 + int(time.nanosec)


def time_message(types: Types, stamp: int) -> Any:
    return types("builtin_interfaces/msg/Time")(sec=stamp // 10**9, nanosec=stamp % 10**9)


def seconds(stamp: int) -> str:
    whole, fraction = divmod(abs(stamp), 10**9)
    return f"{'-' if stamp < 0 else ''}{whole}.{fraction:09d}"
