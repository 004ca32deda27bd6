"""Checks that the launch files make before they start anything, and what they do when a process fails.

`ros2 launch` exits with an error only if a handler raises, and an error while processes start can orphan them.
"""

import sys
from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from cascade_cp_ros.errors import BAD_SETUP, CascadeError
from cascade_cp_ros.settings import NODES, settings_of
from cascade_cp_ros.spelling import nearest

_OF_LAUNCH = {"launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout"}


def check_arguments(launch_file: str, given: Sequence[str], declared: Collection[str]) -> None:
    """Raise CascadeError for a command-line argument that is not declared, if the user launched this very file.

    When another launch file includes it, the arguments are that file's own business.
    """
    path = Path(launch_file)
    by_package = ("cascade_cp_ros", path.name) in pairwise(sys.argv)
    if not by_package and not any(Path(word).resolve() == path.resolve() for word in sys.argv if ":=" not in word):
        return
    for name in (argument.partition(":=")[0] for argument in given):
        if name not in declared and name not in _OF_LAUNCH:
            advice = f"the nearest is {nearest(name, declared)}"
            if any(name in settings_of(kind) for kind in NODES.values()):
                advice = "that parameter is set in a params_file"
            raise CascadeError(f"{path.name} has no argument {name}; {advice}")


def fail_on_bad_setup(event: Any, _context: Any) -> None:
    """End the launch with an error if a node cannot start. After any other exit, the node is started again."""
    if event.returncode == BAD_SETUP:
        raise CascadeError(f"{event.process_name} cannot start; its own message above says why")
