"""Results as messages, and back. rclpy and rosbags name their fields alike, so both use this."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cascade_cp_ros.conformal import Prediction
from cascade_cp_ros.perception.results import Overlaps, Status, Uncertainty
from cascade_cp_ros.stamps import Types, nanoseconds, time_message


def pose_values(position: Any, rotation: Any) -> list[float]:
    return [position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w]


def entry_messages(types: Types, name: str, overlaps: Overlaps, **columns: Any) -> list[Any]:
    entry, columns = types(f"cascade_cp_ros/msg/{name}"), columns | overlaps.uncertainty._asdict()
    return [
        entry(
            keyframe=keyframe,
            keyframe_stamp=time_message(types, stamp),
            overlap=float(overlaps.prediction.point[match_rank]),
            **{field: float(column[match_rank]) for field, column in columns.items()},
        )
        for match_rank, (keyframe, stamp) in enumerate(zip(overlaps.keyframes, overlaps.keyframe_stamps, strict=True))
    ]


def overlaps_message(
    types: Types, header: Any, overlaps: Overlaps, fingerprint: str, array: Callable[[Any], Any]
) -> Any:
    """Make an OverlapArray. `array` turns a NumPy array into what these types hold a sequence in."""
    _, lower, upper = overlaps.prediction
    return types("cascade_cp_ros/msg/OverlapArray")(
        header=header,
        pipeline=fingerprint,
        status=int(overlaps.status),
        cause=overlaps.cause,
        overlaps=entry_messages(types, "Overlap", overlaps, lower_quantile=lower, upper_quantile=upper),
        descriptor=array(overlaps.descriptor.astype(np.float32)),
    )


def read_overlaps(message: Any) -> Overlaps:
    entries = message.overlaps
    values = np.array(
        [(each.overlap, each.lower_quantile, each.upper_quantile, each.aleatoric, each.epistemic) for each in entries]
    )
    descriptor = np.asarray(message.descriptor, np.float32)
    if not entries or message.status > max(Status) or not (np.isfinite(values).all() and np.isfinite(descriptor).all()):
        return Overlaps(Status.INVALID, "the overlap message is empty or holds values that are not valid")
    return Overlaps(
        Status(message.status),
        message.cause,
        [entry.keyframe for entry in entries],
        [nanoseconds(entry.keyframe_stamp) for entry in entries],
        Prediction(*values.T[:3].clip(0, 1)),
        descriptor,
        Uncertainty(*values.T[3:]),
    )
