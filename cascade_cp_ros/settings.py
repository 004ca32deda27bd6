"""Every setting of the nodes and the commands, with its default, its meaning and its range.

`python -m cascade_cp_ros.settings` prints config/cascade_cp.yaml.
"""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from cascade_cp_ros.conformal.methods import CASCADE_METHODS
from cascade_cp_ros.errors import CascadeError

COVERAGE = 0.9
METHOD = "band"
PAIRS = 5
"""Keyframes published for each frame."""
KEYFRAME_OVERLAP = 0.7
"""Teaching keeps a frame that shares less than this with the last keyframe."""
EVERY = 10
"""Evaluation takes every tenth frame as a keyframe, and scores the others."""
FOLDER_RATE = 10.0
"""Frames a second, for a folder of images."""
FALSE_ALARM_RATE = 0.025
"""The share of ordinary frames that may be called UNFAMILIAR."""
USUAL_SPEED = 0.5
"""Metres a second."""
DEVICES = ("tensorrt", "cuda", "cpu")
"""Best first."""

T = TypeVar("T", bool, int, float, str)


@dataclass(frozen=True)
class Setting:
    """What one parameter of a node means, and which values it may take."""

    default: bool | int | float | str
    description: str
    limits: tuple[float, float] | None = None
    choices: Sequence[str] = ()
    live: bool = False
    """Whether it can change while the node runs."""

    @property
    def allowed(self) -> str:
        if self.limits is not None:
            whole = "whole " if isinstance(self.default, int) else ""
            return f"a {whole}number from {self.limits[0]} to {self.limits[1]}"
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        return "true or false" if isinstance(self.default, bool) else "text"

    def check(self, name: str, value: Any) -> Any:
        """Give the value in its proper type, or raise CascadeError. A whole number will do for a real one."""
        checked: Any = float(value) if isinstance(self.default, float) and type(value) is int else value
        if (
            type(checked) is not type(self.default)
            or (self.limits is not None and not self.limits[0] <= value <= self.limits[1])
            or (self.choices and checked not in self.choices)
        ):
            raise CascadeError(f"{name} must be {self.allowed}, not {value!r}")
        return checked


def setting(
    default: T,
    description: str,
    limits: tuple[float, float] | None = None,
    *,
    choices: Sequence[str] = (),
    live: bool = False,
) -> T:
    """Make a dataclass field that carries its `Setting`."""
    return field(default=default, metadata={"setting": Setting(default, description, limits, choices, live)})


def _live(default: float, description: str, limits: tuple[float, float]) -> float:
    return setting(default, description, limits, live=True)


def settings_of(kind: Any) -> dict[str, Setting]:
    """Give the settings of one of the classes below, by name."""
    return {each.name: each.metadata["setting"] for each in fields(kind)}


@dataclass(frozen=True, kw_only=True)
class PerceptionSettings:
    map: str = setting("", "The keyframe map. Empty starts with no keyframes, for teaching.")
    model: str = setting("", "The model folder. Empty means the default model.")
    device: str = setting("auto", "Where the model runs. auto takes the best that works.", choices=("auto", *DEVICES))
    threads: int = setting(0, "CPU threads for the model. 0 means one for each core, up to four.", (0, 256))
    pairs: int = setting(PAIRS, "Keyframes published for each frame, up to the model's shortlist.", (1, 64))
    max_rate: float = setting(0.0, "The most frames a second to work on, of 4 or more. 0 means all.", (0.0, 1000.0))
    bit_depth: int = setting(0, "The bits that a 16-bit camera uses. 0 goes by the brightest pixel so far.", (0, 16))
    detect_frozen: bool = setting(True, "Call unchanging pixels STALE. Turn it off for noiseless simulators.")
    detect_unfamiliar: bool = setting(True, "Call strange pictures UNFAMILIAR. Blank ones always are.")
    false_alarm_rate: float = setting(
        FALSE_ALARM_RATE, "The share of ordinary frames that may be called UNFAMILIAR.", (0.001, 0.5)
    )
    keyframe_overlap: float = setting(
        KEYFRAME_OVERLAP, "While teaching, keep a frame that shares less than this with the last keyframe.", (0.1, 0.99)
    )
    marker_frame: str = setting("", "The frame of the markers. Empty means that of the map's poses, or else map.")

    def __post_init__(self) -> None:
        if 0 < self.max_rate < 4:
            raise CascadeError(f"max_rate must be 0, or 4 or more: at {self.max_rate}, the camera would seem silent")


@dataclass(frozen=True, kw_only=True)
class CalibrationSettings:
    model: str = setting("", "The perception node's model folder. Empty means the default model.")
    coverage: float = setting(
        COVERAGE, "How often an interval should hold the true overlap.", (0.01, 0.9999), live=True
    )
    method: str = setting(METHOD, "How the two tables make an interval.", choices=CASCADE_METHODS, live=True)
    max_age: float = setting(
        0.5, "Seconds between a frame's stamp and ROS time beyond which it is STALE.", (0.01, 3600.0), live=True
    )
    timeout: float = setting(0.35, "Seconds without input after which STALE is published.", (0.01, 3600.0), live=True)
    feedback_narrows: bool = setting(
        False, "Let feedback narrow the intervals too. Safe only if it never goes missing on hard frames."
    )


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How the governor turns an interval into a speed limit and a lock."""

    slow_below: float = _live(0.2, "At this lower bound and under, the limit is min_percent.", (0.0, 1.0))
    full_above: float = _live(0.5, "At this lower bound and over, the limit is 100%.", (0.0, 1.0))
    min_percent: float = _live(25.0, "The lowest limit. Under about 20%, Nav2 starts recoveries.", (1.0, 100.0))
    hold: float = _live(0.5, "Seconds for which a low limit holds before it rises.", (0.0, 60.0))
    rise: float = _live(100.0, "Percentage points a second by which the limit may rise.", (0.1, 1000.0))
    lock_below: float = _live(0.1, "With a lower bound under this, the view is poor, or the robot lost.", (0.0, 1.0))
    lost_below: float = _live(0.35, "It is lost if the upper bound is then no more than this.", (0.0, 1.0))
    lock_after: float = _live(1.0, "Seconds of being lost, of a bad status or of silence that lock.", (0.01, 60.0))
    creep_distance: float = _live(2.0, "Metres that the robot may creep on with a poor view.", (0.0, 100.0))
    crossing_percent: float = _live(
        50.0, "The lowest limit for a poor view on a stretch that was poor while teaching.", (1.0, 100.0)
    )
    max_speed: float = _live(
        0.0,
        "The robot's top speed in m/s, or 0 if unknown: for limits in m/s, and to count a creep with no odometry.",
        (0.0, 100.0),
    )

    def __post_init__(self) -> None:
        if not self.slow_below < self.full_above:
            raise CascadeError(f"slow_below ({self.slow_below}) must be less than full_above ({self.full_above})")


@dataclass(frozen=True, kw_only=True)
class GovernorSettings(Rule):
    accept_unproven: bool = setting(False, "Act on intervals from a method whose coverage is not proven.")
    policy: str = setting("", "A learnt speed policy, which may slow the robot further. Empty means the rule alone.")
    map: str = setting("", "The perception node's map, which a policy looks ahead in.")
    limit_topics: str = setting(
        "site_speed_limit route_speed_limit", "The topics of other speed limits, one for each source, between spaces."
    )
    base_topic: str = setting("cmd_vel", "The velocity that the base obeys. Whatever reaches it unlocked is reported.")


@dataclass(frozen=True, kw_only=True)
class FollowerSettings:
    max_speed: float = setting(USUAL_SPEED, "The speed in m/s at a limit of 100%.", (0.01, 5.0))
    max_turn_rate: float = setting(1.0, "The turning rate in rad/s at a limit of 100%.", (0.05, 5.0))
    stamped: bool = setting(False, "Publish TwistStamped and not Twist. It must equal twist_mux's use_stamped.")


NODES = {
    "perception": PerceptionSettings,
    "calibration": CalibrationSettings,
    "governor": GovernorSettings,
    "follower": FollowerSettings,
}


def parameter_file() -> str:
    """Give the text of a ROS parameter file that holds every default."""
    lines = ["# Every parameter, at its default. Copy this file, edit it, and launch with params_file:=YOUR_COPY."]
    for node, kind in NODES.items():
        lines += ["", f"/**/{node}:", "  ros__parameters:"]
        for name, each in settings_of(kind).items():
            comment = each.description
            if each.limits or each.choices:
                comment += f" {each.allowed.capitalize()}."
            if each.live:
                comment += " Can change while running."
            lines += textwrap.wrap(comment, 110, initial_indent="    # ", subsequent_indent="    # ")
            lines.append(f"    {name}: {json.dumps(each.default)}")
    return "\n".join(lines)


if __name__ == "__main__":
    print(parameter_file())
