"""Rendered rooms: RGB-D recordings with exact poses, made from a seed and nothing else."""

from collections.abc import Iterator

import numpy as np

from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.perception.images import RawImage
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.camera import Camera
from cascade_cp_ros.simulation.rooms.layout import lay_out
from cascade_cp_ros.simulation.rooms.renderer import Renderer
from cascade_cp_ros.simulation.rooms.route import route

PURPOSES = ("training", "validation", "downstream", "upstream", "test", "rounding")
"""Each purpose has rooms of its own: no seed gives the same room to two of them."""


def render_room(
    purpose: str,
    seed: int,
    *,
    frames: int,
    pace: float,
    assets: Assets | None = None,
    pixels: int = 280 * 210,
    shape: float | None = None,
) -> Recording:
    """Render a walk through one flat, at 10 frames a second.

    `pace` is roughly the share of the view that changes from frame to frame. `shape` is the
    picture's width over its height, and is drawn with the rest of the camera if left out.
    """

    def read() -> Iterator[Frame]:
        rng = np.random.default_rng([PURPOSES.index(purpose), seed])
        layout = lay_out(rng, assets or Assets())
        camera = Camera(rng, Renderer(layout, rng), pixels, shape)
        path = route(rng, layout, carried=rng.random() < 0.65)
        pose, _ = next(path)
        for index in range(frames):
            previous, left = pose, pace * camera.field_of_view * rng.uniform(0.5, 1.5)
            while left > 0:
                pose, moved = next(path)
                left -= moved
            motion = (np.linalg.inv(previous) @ pose @ (0, 0, 2, 1))[:2]
            picture, depth = camera.capture(pose, motion)
            yield Frame(index * 100_000_000, RawImage.from_pixels(picture), pose, depth)

    return Recording(f"{purpose} room {seed}", frames, read)
