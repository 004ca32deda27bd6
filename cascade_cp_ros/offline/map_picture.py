"""Draws a map: the route, its poor stretches, and some of its keyframes."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cascade_cp_ros.offline.pictures import MAP_MARK, MAP_PICTURE
from cascade_cp_ros.outputs import output_file
from cascade_cp_ros.perception.drawing import keyframe_places
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap

_ROWS, _COLUMNS = 6, 5
_POOR = "tab:red"


def _draw_route(axes: Axes, keyframes: KeyframeMap, numbered: list[int]) -> None:
    trail = keyframes.trail
    places = keyframe_places([point.pose for point in trail.points])[:, :2]
    for part in np.split(places, [index for index, point in enumerate(trail.points) if point.gap]):
        axes.plot(*part.T, color="0.6", linewidth=1.5)
    axes.plot(*places[trail.keyframes].T, ".", color="tab:blue", markersize=4, label="keyframe")
    if poor := [index for index, point in enumerate(trail.points) if point.poor]:
        axes.plot(*places[poor].T, "o", color=_POOR, markersize=9, alpha=0.4, markeredgewidth=0, label="poor view")
    for index in numbered:
        axes.annotate(str(index), tuple(places[trail.keyframes[index]]), (4, 4), textcoords="offset points", fontsize=8)
    axes.set_aspect("equal", "datalim")
    axes.legend()
    if trail.distances is None:
        axes.set(xticks=[], yticks=[], xlabel="With too few poses, the keyframes stand in the order taught")
    else:
        axes.set(xlabel="x (m)", ylabel="y (m)")


def draw_map(keyframes: KeyframeMap, title: str, shown: range, path: Path, *, overwrite: bool) -> None:
    """Write a PNG file, with pictures from all along the `shown` keyframes."""
    numbered = np.unique(np.linspace(shown[0], shown[-1], _ROWS * _COLUMNS).round().astype(int)).tolist()
    figure = Figure(figsize=(15, 8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    halves = figure.add_gridspec(1, 2, width_ratios=(4, 5))
    _draw_route(figure.add_subplot(halves[0]), keyframes, numbered)
    grid = halves[1].subgridspec(_ROWS, _COLUMNS)
    for cell, index in enumerate(numbered):
        axes, distance = figure.add_subplot(grid[cell]), keyframes.trail.distance_at(index)
        poor = keyframes.trail.points[max(0, keyframes.trail.keyframes[index] - 1)].poor
        axes.imshow(decode(keyframes.image(index)))
        caption = str(index) if distance is None else f"{index}, at {distance:.1f} m"
        axes.set_title(caption, fontsize=9, pad=2, color=_POOR if poor else "black")
        axes.set_axis_off()
    with output_file(path, MAP_PICTURE, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=100, format="png", metadata={"Software": MAP_MARK})
