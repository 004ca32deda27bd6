"""Finds where a route comes by its start again. Odometry drifts too far over a lap to tell that alone."""

import numpy as np

from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.results import SHIFT_A_RADIAN
from cascade_cp_ros.perception.stretches import SAME_STRETCH
from cascade_cp_ros.perception.track import Track

_SHORTEST_LAP = 4.0
"""Metres."""
_CANDIDATES = 32


def track_with_laps(networks: Networks, keyframes: KeyframeMap) -> Track:
    """Give the map's track. A lap ends wherever a keyframe looks like the first, if the poses allow that."""
    track = keyframes.trail.track(keyframes.fingerprint)
    if not len(track.keyframes):
        return track
    distance, heading = track.distance[track.keyframes], track.heading[track.keyframes]
    first = Encoded.stored(keyframes.features([0])[0], keyframes.descriptor(0))
    matches = []
    for index in keyframes.nearest(first.descriptor, _CANDIDATES):
        if distance[index] - distance[0] > _SHORTEST_LAP and track.may_be_one_place(distance[0], distance[index]):
            overlap, shift, _ = networks.estimate(first, networks.batch(keyframes.features([index])))
            facing = heading[index] + (0.0 if shift is None else shift.point[0] / SHIFT_A_RADIAN)
            matches.append((overlap.point[0], distance[index] - distance[0], facing - heading[0]))
    laps: dict[float, float] = {}
    for share, length, turn in sorted(matches, reverse=True):
        if share >= SAME_STRETCH and all(abs(length - other) > _SHORTEST_LAP for other in laps):
            laps[length] = turn
    return track._replace(lap_length=np.array(list(laps)), lap_turn=np.array(list(laps.values())))
