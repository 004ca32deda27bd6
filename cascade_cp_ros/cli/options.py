"""Arguments and options that several commands share."""

import math
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.settings import KEYFRAME_OVERLAP

if TYPE_CHECKING:
    from cascade_cp_ros.offline.recordings.frames import ReadOptions


class Device(str, Enum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    tensorrt = "tensorrt"


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise BadParameter("must be above 0")
    return value


def _finite(value: float) -> float:
    if not abs(value) < 2**32:
        raise BadParameter("must be a number of seconds")
    return value


def _share(value: float) -> float:
    if not 0 < value < 1:
        raise BadParameter("must be above 0 and below 1, such as 0.9")
    return value


_DATA = "A ROS 2 bag, a ROS 1 bag, a video, a TUM RGB-D folder or a folder of images."
_LABELS = "Depth and poses"

Data = Annotated[Path, Argument(help=_DATA, metavar="DATA", show_default=False)]
ManyData = Annotated[list[Path], Argument(help=_DATA, metavar="DATA...", show_default=False)]
Topic = Annotated[str | None, Option(help="The camera's topic, if the bag has several.")]
FolderRate = Annotated[float, Option(help="Frames a second, to stamp a folder of images.", callback=positive)]
FixedRate = Annotated[float, Option(help="Frames a second.", callback=positive)]
PlayRate = Annotated[float | None, Option(help="Frames a second.", show_default="as stamped", callback=positive)]
ModelFolder = Annotated[Path | None, Option("--model", help="A model folder.", show_default="the default model")]
OnDevice = Annotated[Device, Option(help="Where the model runs. auto takes the best that works.")]
NewMap = Annotated[Path, Option("--output", "-o", help="The map file to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Coverage = Annotated[float, Option(help="How often an interval should hold the truth.", callback=_share)]
FalseAlarmRate = Annotated[
    float,
    Option(help="The share of ordinary frames that may be called UNFAMILIAR.", min=0.001, max=0.5, callback=_share),
]
Pairs = Annotated[int, Option(help="Keyframes for each frame.", min=1)]
KeyframeOverlap = Annotated[
    float, Option(help="Keep a frame that shares less than this with the last keyframe.", callback=_share)
]
DetectUnfamiliar = Annotated[bool, Option(help="Call strange pictures UNFAMILIAR. Blank ones always are.")]
Taught = Annotated[
    Path | None,
    Option(
        help="The RGB-D drive that the keyframes come from. DATA are later drives, in the same world frame.",
        show_default="DATA's own frames",
    ),
]
DepthTopic = Annotated[str | None, Option(help="The bag's depth, aligned to colour.", rich_help_panel=_LABELS)]
DepthScale = Annotated[
    float | None,
    Option(
        help="Depth readings a metre: 1000 for millimetres.",
        show_default="5000 in a TUM folder, and ROS's own in a bag",
        callback=positive,
        rich_help_panel=_LABELS,
    ),
]
PoseDelay = Annotated[
    float,
    Option(help="Seconds by which poses are stamped later than pictures.", callback=_finite, rich_help_panel=_LABELS),
]
PoseTopic = Annotated[str | None, Option(help="The bag's odometry or pose topic, or /tf.", rich_help_panel=_LABELS)]
PoseFrame = Annotated[str | None, Option(help="The frame whose poses the pose topic gives.", rich_help_panel=_LABELS)]
CameraIntrinsics = Annotated[
    tuple[float, float, float, float] | None,
    Option(help="In the colour image's pixels.", metavar="FX FY CX CY", rich_help_panel=_LABELS),
]


def check_keyframe_choice(taught: Path | None, every: int | None, overlap: float) -> None:
    if overlap != KEYFRAME_OVERLAP and (taught is None or every):
        raise CascadeError("--overlap picks the keyframes of a --taught drive, and does not go with --every")


def labelled(
    topic: str | None,
    depth: tuple[str | None, float | None],
    poses: tuple[str | None, str | None, float],
    intrinsics: tuple[float, float, float, float] | None,
) -> "ReadOptions":
    from cascade_cp_ros.offline.recordings.frames import ReadOptions

    (depth_topic, depth_scale), (pose_topic, pose_frame, pose_delay) = depth, poses
    return ReadOptions(
        labelled=True,
        topic=topic,
        depth_topic=depth_topic,
        depth_scale=depth_scale,
        pose_topic=pose_topic,
        pose_frame=pose_frame,
        pose_delay=pose_delay,
        intrinsics=intrinsics,
    )
