"""Runs several of the light nodes in one process, which saves most of the memory of each.

container NODE... --ros-args ...

The perception node stays out. Its native code may crash and its calls may take long, and the others must then say so.
"""

import sys
from itertools import takewhile

from cascade_cp_ros.errors import BAD_SETUP
from cascade_cp_ros.nodes.calibration import CalibrationNode
from cascade_cp_ros.nodes.follower import FollowerNode
from cascade_cp_ros.nodes.governor import GovernorNode
from cascade_cp_ros.nodes.runtime import run

_NODES = {"calibration": CalibrationNode, "governor": GovernorNode, "follower": FollowerNode}


def main() -> None:
    names = dict.fromkeys(takewhile(lambda word: word != "--ros-args", sys.argv[1:]))
    if not names or not names.keys() <= _NODES.keys():
        print(f"error: name one or more of {', '.join(_NODES)}", file=sys.stderr)
        sys.exit(BAD_SETUP)
    run(*(_NODES[name] for name in names))
