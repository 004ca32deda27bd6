"""A learnt speed policy at run time: it looks along the taught route, and plans the next few keyframes' limits."""

import json
from collections import deque
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.decision.planning import cheapest_plan
from cascade_cp_ros.errors import CascadeError, StorageError
from cascade_cp_ros.files import FORMAT, check_format
from cascade_cp_ros.model.devices import open_session
from cascade_cp_ros.outputs import FileKind
from cascade_cp_ros.perception.appearance import SIZE
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap

HORIZON = 4
"""Keyframes planned for, from the best match on."""
_MEMORIES = (0.6, 1.6)
"""Seconds over which recent intervals are averaged."""

Interval = tuple[float, float, float]
"""The best match's lower bound, estimate and upper bound."""


def corners(pixels: Pixels) -> int:
    return len(cv2.FastFeatureDetector.create(15).detect(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)))


def route_profile(keyframes: KeyframeMap) -> NDArray[Any]:
    """Describe each keyframe: how long its view lasted while teaching, and how much there is to see."""
    gaps = np.diff(keyframes.stamps).clip(1) if len(keyframes) > 1 else np.ones(1)
    lasted = np.log(np.append(gaps, gaps[-1])[: len(keyframes)] / np.median(gaps)).clip(-2, 2)
    return np.transpose([lasted, np.log1p([corners(decode(keyframes.image(i), SIZE)) for i in range(len(keyframes))])])


class PolicyFeatures:
    """Makes the policy's input, for training and on the robot alike."""

    def __init__(self, profile: NDArray[Any]) -> None:
        self._profile = np.pad(profile, ((1, HORIZON), (0, 0)), mode="edge")
        self._recent: deque[tuple[float, ...]] = deque()

    def update(self, now: float, keyframe: int, interval: Interval, percent: float) -> NDArray[np.float32]:
        """Take one frame, and give the policy's input. `percent` is the limit in force."""
        self._recent.append((now, *interval, percent / 100))
        while self._recent[0][0] < now - _MEMORIES[-1]:
            self._recent.popleft()
        recent = np.array(self._recent)
        means = [recent[recent[:, 0] >= now - seconds, 1:].mean(axis=0) for seconds in _MEMORIES]
        ahead = self._profile[keyframe : keyframe + HORIZON + 2].ravel()
        return np.concatenate([recent[-1, 1:], *means, ahead]).astype(np.float32)


class Policy:
    """An ONNX graph from the features to the expected cost of each speed at each keyframe."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path, "cpu", threads=1)
        try:
            about = json.loads(self._session.get_modelmeta().custom_metadata_map["policy"])
            check_format(path, about["format"])
            self.percents, self._reach = about["percents"], about["reach"]
        except (KeyError, ValueError) as error:
            raise StorageError(f"{path} is not a speed policy; make one with `cascade-cp train policy`") from error

    @staticmethod
    def describe(percents: list[float], reach: int) -> dict[str, str]:
        return {"policy": json.dumps({"format": FORMAT, "percents": percents, "reach": reach})}

    def advise(self, features: NDArray[np.float32]) -> float:
        """Give the first limit of the best plan, in percent."""
        (costs,) = self._session.run(None, {"outlook": features[None]})
        return self.percents[cheapest_plan(costs, self._reach)[0, 0]]


def _is_policy(path: Path) -> bool:
    try:
        Policy(path)
    except CascadeError:
        return False
    return True


POLICY_FILE = FileKind("a speed policy", _is_policy)


class Adviser:
    """Runs a policy on one map."""

    def __init__(self, policy: Policy, keyframes: KeyframeMap) -> None:
        self._policy, self._stamps, self._features = policy, keyframes.stamps, PolicyFeatures(route_profile(keyframes))

    def advise(self, now: float, keyframe: int, stamp: int, interval: Interval, percent: float) -> float | None:
        """Give a speed limit in percent, or None for a keyframe that is not in this map."""
        if not 0 <= keyframe < len(self._stamps) or self._stamps[keyframe] != stamp:
            return None
        return self._policy.advise(self._features.update(now, keyframe, interval, percent))
