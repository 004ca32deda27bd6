"""Which frames of an unlabelled drive are most worth a label."""

from collections.abc import Iterable
from typing import NamedTuple

from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.offline.views import Thinner
from cascade_cp_ros.perception.uncertainty import Detector


class Pick(NamedTuple):
    epistemic: float
    frame: int
    """Its place in the recording, from 0."""
    stamp: int


def pick_frames(deployment: Deployment, frames: Iterable[Frame], count: int) -> list[Pick]:
    """Pick the least familiar frames, at most one from a stretch of route.

    UNFAMILIAR frames are left out: their intervals are withheld whatever is learnt of them.
    """
    thinner = Thinner(deployment.networks, Detector(deployment.model.uncertainty_path), labelled=False)
    picks: dict[int, Pick] = {}
    for view in thinner.thin(frames):
        if not view.flagged:
            pick = Pick(view.epistemic, thinner.frames - 1, view.stamp)
            picks[view.stretch] = max(pick, picks.get(view.stretch, pick))
    return sorted(picks.values(), reverse=True)[:count]
