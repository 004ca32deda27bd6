"""Draws the demo's drive as an animation: the view, its keyframe, the path and the intervals."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL.PngImagePlugin import PngInfo

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.pictures import DEMO_MARK, DEMO_PICTURE
from cascade_cp_ros.outputs import output_file
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.results import NO_KEYFRAME
from cascade_cp_ros.simulation.demo_drive import DemoDrive
from cascade_cp_ros.simulation.rooms.layout import CELL

_FRAMES, _MILLISECONDS = 60, 180
_VIEW = (208, 156)


def _frames(drive: DemoDrive) -> Iterator[PIL.Image.Image]:
    figure = Figure(figsize=(7.6, 3.6), dpi=100, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    panels = figure.subplot_mosaic("vkm;oom;ssm", height_ratios=(2.6, 1, 1), width_ratios=(1, 1, 1.4))
    views = [panels[name].imshow(np.zeros((*_VIEW[::-1], 3), np.uint8)) for name in "vk"]
    for name, title in (("v", "The camera"), ("k", "Its keyframe"), ("m", "Taught and repeated")):
        panels[name].set_title(title, fontsize=9)
        panels[name].set_axis_off()
    free, line = drive.site.layout.clearance > 0, drive.site.line
    extent = 0, free.shape[1] * CELL, 0, free.shape[0] * CELL
    panels["m"].imshow(free, origin="lower", extent=extent, cmap="gray", vmin=-3, vmax=1.2)
    panels["m"].plot(line.real, line.imag, color="0.3", linewidth=1, linestyle="--")
    (path,) = panels["m"].plot([], [], "-o", color="tab:orange", markevery=[-1], markersize=5)

    seconds, places = (
        np.array([each.seconds for each in drive.moments]),
        np.array([each.place for each in drive.moments]),
    )
    overlaps = np.transpose([(each.lower, each.upper) for each in drive.moments])
    shifts = np.transpose([each.position.shift[1:] for each in drive.moments])
    cursors = []
    for name, label, bounds, limits in (("o", "Overlap", overlaps, (0, 1)), ("s", "Shift", shifts, (-0.25, 0.25))):
        panels[name].fill_between(seconds, *bounds, linewidth=0.5, color="tab:blue", alpha=0.6)
        panels[name].set(ylim=limits, xlim=(seconds[0], seconds[-1]))
        panels[name].set_ylabel(label, fontsize=9)
        panels[name].tick_params(labelsize=7, labelbottom=name == "s")
        cursors.append(panels[name].axvline(0, color="tab:orange"))
    panels["s"].set_xlabel("Seconds", fontsize=8, labelpad=0)

    for index in np.unique(np.linspace(0, len(seconds) - 1, _FRAMES).astype(int)):
        moment = drive.moments[index]
        views[0].set_data(decode(moment.image, _VIEW))
        if (keyframe := moment.position.place.keyframe) != NO_KEYFRAME:
            views[1].set_data(decode(drive.keyframes.image(keyframe), _VIEW))
        path.set_data(places[: index + 1].real, places[: index + 1].imag)
        for cursor in cursors:
            cursor.set_xdata(2 * [moment.seconds])
        canvas.draw()
        figure.set_layout_engine("none")
        yield PIL.Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]).quantize(96, dither=PIL.Image.Dither.NONE)


def save_animation(drive: DemoDrive, path: Path, *, overwrite: bool) -> None:
    """Write a GIF or, given a name that ends in .png, an animated PNG."""
    if len(drive.moments) < 2:
        raise DataError("the nodes answered no frames; try a lower --rate")
    (first, *rest), mark = _frames(drive), PngInfo()
    mark.add_text("Software", DEMO_MARK)
    kind = "PNG" if path.suffix.lower() == ".png" else "GIF"
    with output_file(path, DEMO_PICTURE, overwrite=overwrite) as draft:
        first.save(
            draft,
            kind,
            save_all=True,
            append_images=rest,
            duration=_MILLISECONDS,
            loop=0,
            comment=DEMO_MARK,
            pnginfo=mark,
        )
