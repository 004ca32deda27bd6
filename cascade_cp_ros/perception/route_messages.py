"""The route, and positions on it, as messages and back."""

import math
from typing import Any

import numpy as np

from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.results import Place, Position, Shift, Status
from cascade_cp_ros.perception.track import Track
from cascade_cp_ros.stamps import Types, nanoseconds, time_message

_NO_POSE = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)


def pose_message(types: Types, values: tuple[float, ...] = _NO_POSE) -> Any:
    x, y, z, qx, qy, qz, qw = values
    return types("geometry_msgs/msg/Pose")(
        position=types("geometry_msgs/msg/Point")(x=x, y=y, z=z),
        orientation=types("geometry_msgs/msg/Quaternion")(x=qx, y=qy, z=qz, w=qw),
    )


def position_message(types: Types, header: Any, position: Position, coverage: float) -> Any:
    place = position.place
    taught = time_message(types, place.keyframe_stamp)
    return types("cascade_cp_ros/msg/RoutePosition")(
        header=header,
        status=int(position.status),
        cause=position.cause,
        route=place.route,
        keyframe=place.keyframe,
        keyframe_stamp=taught,
        sure=place.sure,
        recognised=place.recognised,
        has_distance=place.distance is not None,
        distance=place.distance or 0.0,
        has_pose=place.pose is not None,
        keyframe_pose=types("geometry_msgs/msg/PoseStamped")(
            header=types("std_msgs/msg/Header")(stamp=taught, frame_id=place.world),
            pose=pose_message(types, place.pose or _NO_POSE),
        ),
        shift=position.shift.point,
        shift_lower=position.shift.lower,
        shift_upper=position.shift.upper,
        coverage=float(coverage),
        near_poor_stretch=place.poor is not None,
        poor_length=place.poor or 0.0,
    )


def read_position(message: Any) -> Position:
    shift, pose = Shift(message.shift, message.shift_lower, message.shift_upper), message.keyframe_pose.pose
    if message.status > max(Status) or not all(map(math.isfinite, (*shift, message.distance, message.poor_length))):
        return Position(Status.INVALID, "the position message holds values that are not valid")
    place = Place(
        message.route,
        message.keyframe,
        nanoseconds(message.keyframe_stamp),
        message.sure,
        message.distance if message.has_distance else None,
        tuple(pose_values(pose.position, pose.orientation)) if message.has_pose else None,
        message.keyframe_pose.header.frame_id,
        message.poor_length if message.near_poor_stretch else None,
        message.recognised,
    )
    return Position(Status(message.status), message.cause, place, shift)


def route_message(types: Types, track: Track, path: str, world: str) -> Any:
    columns = {name: getattr(track, name).tolist() for name in Track._fields[1:]}
    return types("cascade_cp_ros/msg/Route")(route=track.route, path=path, frame_id=world, **columns)


def read_track(message: Any) -> Track:
    return Track(message.route, *(np.asarray(getattr(message, name)) for name in Track._fields[1:]))
