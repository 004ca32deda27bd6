"""The real corridor: taught on its first lap, and repeated on its second at the governor's pace."""

import cv2
import numpy as np

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.decision.governor import Governor, Reading
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.images import RawImage, decode
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.settings import KEYFRAME_OVERLAP, USUAL_SPEED, Rule
from cascade_cp_ros.simulation.repeating import PATIENCE
from suite.common import DATA

TICK = 0.1
SPACING = 0.5
"""Metres from one picture to the next. They were taken a second apart, and have no odometry."""


def run(deployment):
    """The robot sees the picture that it has driven up to, with fresh sensor noise. So a locked one stays locked."""
    frames = list(open_recording(DATA / "corridor"))
    same = cv2.imread(str(DATA / "corridor/samples_GT.bmp"), cv2.IMREAD_GRAYSCALE) > 0
    second = next(index for index in range(10, len(frames)) if same[index, : index - 9].any())
    pipeline = Pipeline(deployment, teach(deployment, frames[:second], overlap=KEYFRAME_OVERLAP).keyframes)
    maker, governor, rng = IntervalMaker(pipeline.tables), Governor(Rule()), np.random.default_rng(0)
    length, driven, now, standing = SPACING * (len(frames) - second), 0.0, 0.0, 0.0
    while driven < length and standing < PATIENCE:
        picture = decode(frames[second + int(driven / SPACING)].image)
        picture = (picture + rng.normal(0, 1, picture.shape)).round().clip(0, 255).astype(np.uint8)
        overlaps = pipeline.perceive(round(now * 1e9), RawImage.from_pixels(picture))
        intervals = maker.bound(overlaps)
        governor.locate(overlaps.place)
        governor.observe(now, Reading(intervals.status, intervals.lower[0], intervals.upper[0]))
        now, standing = now + TICK, standing + TICK if governor.locked else 0.0
        driven += 0.0 if governor.locked else governor.percent / 100 * USUAL_SPEED * TICK
    return {
        "corridor_finished": bool(driven >= length),
        "corridor_driven_share": min(1.0, driven / length),
        "corridor_speed_share": driven / now / USUAL_SPEED,
    }
