"""What RViz and Foxglove show of a frame's intervals: markers along the route, and the frame beside its keyframe."""

from typing import Any

from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.perception.drawing import bound_colour, draw_match, keyframe_places
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.perception.route_messages import pose_message
from cascade_cp_ros.stamps import Types, nanoseconds

PERIOD = 0.2
"""Seconds from one drawing to the next."""
MAX_DOTS = 300
BAR_HEIGHT = 2.0
"""Metres that stand for an overlap of 1."""
_GREY, _WHITE = (0.55, 0.55, 0.6), (1.0, 1.0, 1.0)
_LINE_STRIP, _LINE_LIST, _SPHERE_LIST, _ADD, _DELETE = 4, 5, 7, 0, 2
"""The constants of visualization_msgs/Marker."""


class Display:
    """Draws OverlapIntervalArray messages of the pipeline's present map."""

    def __init__(self, types: Types, pipeline: Pipeline, frame: str = "") -> None:
        self._types, self._keyframes, self._frame = types, pipeline.keyframes, frame
        self._lower: dict[int, float] = {}
        """Each keyframe's lower bound when it was last the best match."""
        self._places = keyframe_places([])

    def remember(self, message: Any) -> None:
        for best in self._known(message)[:1]:
            self._lower[best.keyframe] = best.lower

    def picture(self, message: Any, pixels: Pixels | None, masks: NDArray[Any] | None) -> Pixels:
        best = next(iter(self._known(message)), None)
        caption, taught, shared = f"{Status(message.status).name}  {message.cause}", None, None
        if best is not None:
            taught = decode(self._keyframes.image(best.keyframe))
        if best is not None and pixels is not None and message.status == Status.OK:
            caption += (
                f"keyframe {best.keyframe}: {best.lower:.2f} to {best.upper:.2f} at coverage {message.coverage:g}"
            )
            shared = masks
        bounds = (best.lower, best.overlap, best.upper) if best else (0, 0, 1)
        return draw_match([pixels, taught], shared, caption, bounds)

    def markers(self, message: Any) -> Any:
        intervals = self._known(message)
        if len(self._places) != len(self._keyframes):
            self._places = keyframe_places(self._keyframes.poses)
        lower = self._lower | {each.keyframe: each.lower for each in intervals}
        shown = sorted(
            {*range(0, len(self._places), len(self._places) // MAX_DOTS + 1), *(each.keyframe for each in intervals)}
        )
        dots = [(index, 0.0, bound_colour(lower[index]) if index in lower else _GREY) for index in shown]
        bars = [
            (each.keyframe, end, bound_colour(each.lower)) for each in intervals for end in (each.lower, each.upper)
        ]
        poles = [(each.keyframe, end, _GREY) for each in intervals for end in (0.0, 1.0)]
        estimates = [(each.keyframe, each.overlap, _WHITE) for each in intervals]
        return self._types("visualization_msgs/msg/MarkerArray")(
            markers=[
                self._marker("route", _LINE_STRIP, 0.02, dots if len(dots) > 1 else []),
                self._marker("keyframes", _SPHERE_LIST, 0.16, dots),
                self._marker("scales", _LINE_LIST, 0.01, poles),
                self._marker("intervals", _LINE_LIST, 0.09, bars),
                self._marker("estimates", _SPHERE_LIST, 0.12, estimates),
            ]
        )

    def _known(self, message: Any) -> list[Any]:
        """A message may still be of the map before this one."""
        stamps = self._keyframes.stamps
        return [
            each
            for each in message.intervals
            if 0 <= each.keyframe < len(stamps) and stamps[each.keyframe] == nanoseconds(each.keyframe_stamp)
        ]

    def _marker(
        self, name: str, kind: int, size: float, points: list[tuple[int, float, tuple[float, float, float]]]
    ) -> Any:
        """Each point is a keyframe, an overlap that lifts it, and a colour."""
        types, other = self._types, size if kind == _SPHERE_LIST else 0.0
        point, colour = types("geometry_msgs/msg/Point"), types("std_msgs/msg/ColorRGBA")
        places = [(*self._places[keyframe].tolist(), overlap) for keyframe, overlap, _ in points]
        return types("visualization_msgs/msg/Marker")(
            header=types("std_msgs/msg/Header")(frame_id=self._frame or self._keyframes.world or "map"),
            ns=name,
            type=kind,
            action=_ADD if points else _DELETE,
            pose=pose_message(types),
            scale=types("geometry_msgs/msg/Vector3")(x=size, y=other, z=other),
            color=colour(a=1.0),
            points=[point(x=x, y=y, z=z + BAR_HEIGHT * overlap) for x, y, z, overlap in places],
            colors=[colour(r=red, g=green, b=blue, a=1.0) for _, _, (red, green, blue) in points],
        )
