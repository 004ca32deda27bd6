"""The follower's peers: odometry alone, and steering by the usual histogram vote of ORB matches."""

from typing import NamedTuple

import cv2
import numpy as np

from cascade_cp_ros.decision.follower import Follower
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.results import Place, Position, Shift, Status
from cascade_cp_ros.perception.trail import Trail
from cascade_cp_ros.settings import FollowerSettings

SIZE = (480, 360)


class Tuning(NamedTuple):
    every: int
    """Frames of the taught drive from one stored picture to the next."""
    votes: int
    """The fewest that it steers by."""
    width: float
    """Given to the follower as the interval's, which sets its gain."""


def describe(frame):
    grey = cv2.createCLAHE(2.0, (4, 4)).apply(cv2.cvtColor(decode(frame.image, SIZE), cv2.COLOR_RGB2GRAY))
    points, descriptors = cv2.ORB_create(500, nlevels=4, edgeThreshold=19, fastThreshold=10).detectAndCompute(
        grey, None
    )
    return np.array([point.pt for point in points]).reshape(-1, 2) / SIZE, descriptors


def vote(seen, taught):
    """Give the commonest sideways move among the matches, and how many agree on it."""
    if min(len(seen[0]), len(taught[0])) < 2:
        return 0.0, 0
    candidates = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(seen[1], taught[1], k=2)
    pairs = [(one.queryIdx, one.trainIdx) for one, two in candidates if one.distance < 0.8 * two.distance]
    moves = np.array([seen[0][a] - taught[0][b] for a, b in pairs]).reshape(-1, 2)
    moves = moves[np.abs(moves[:, 1]) < 0.1, 0]
    if not len(moves):
        return 0.0, 0
    agreeing = np.abs(moves - moves[:, None]) < 0.03
    winners = moves[agreeing[agreeing.sum(axis=1).argmax()]]
    return float(np.median(winners)), len(winners)


class Bearnav:
    """It is told that it starts at the start, drives at top speed, and picks its picture by the distance driven.

    With no tuning, it never looks.
    """

    def __init__(self, taught, features=None, tuning=None):
        self._tuning, self._features, every = tuning, features, tuning.every if tuning else 1
        whole = Trail([each.stamp for each in taught], [each.pose for each in taught], []).track("")
        self._track = whole._replace(keyframes=whole.keyframes[::every])
        self.follower = Follower(self._track, FollowerSettings())
        self.follower.start_at(0.0, self._track.heading[0])

    @property
    def arrived(self):
        return self.follower.arrived

    def see(self, _now, frame):
        if self._tuning is None:
            return
        track, path, progress = self._track, self.follower.path, self.follower.progress
        misfit = np.abs(track.distance - path.distance(progress)) + 0.4 * np.abs(track.heading - path.heading(progress))
        keyframe = int(misfit[track.keyframes].argmin())
        shift, votes = vote(describe(frame), self._features[keyframe * self._tuning.every])
        if votes >= self._tuning.votes:
            place = Place("", keyframe, sure=True, distance=path.distance(progress), recognised=True)
            bounds = Shift(shift, shift - self._tuning.width / 2, shift + self._tuning.width / 2)
            self.follower.see(frame.stamp / 1e9, Position(Status.OK, "", place, bounds))

    def drive(self, odometry):
        self.follower.move(odometry)
        return self.follower.command(FollowerSettings.max_speed)
