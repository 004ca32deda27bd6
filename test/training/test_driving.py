import numpy as np
import pytest

from cascade_cp_ros.decision.policy import Adviser, Policy
from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.settings import Rule
from cascade_cp_ros.simulation.course import DRIFTS, SPEEDS, Course, Sight
from cascade_cp_ros.simulation.robot import PATIENCE, RESCUE, Governed, draw_disturbances, drive
from cascade_cp_ros.training.learners import LEARNERS
from cascade_cp_ros.training.policies import gather, train_policy


def course(bend):
    """Forty stations with a keyframe at every other, and one long bend with nothing to steer by."""
    hard = [bend <= station < bend + 8 for station in range(40)]

    def sight(station, drift):
        truth = max(0.0, 0.95 - 1.6 * drift)
        return Sight(truth, 5 if hard[station] else 100, station // 2, (max(0.0, truth - 0.1), truth, truth + 0.05))

    sights = [[len(SPEEDS) * [sight(station, drift)] for drift in DRIFTS] for station in range(40)]
    return Course([0.8 * each for each in hard], list(range(0, 40, 2)), np.outer(hard[::2], [-1.0, -3]), sights)


def outcome(route, pilot, trips=20):
    return np.mean([drive(route, draw_disturbances(route, seed), pilot()) for seed in range(trips)], axis=0)


def test_speed_saves_time_and_gets_the_robot_lost():
    # Losses at a crawl are rare, so it takes many trips to measure how rare.
    fast, slow = (outcome(course(15), lambda speed=speed: lambda *_: speed, trips=1000) for speed in (1, 0.25))
    assert fast[0] > 1 > 0.1 > slow[0]
    assert 10 < fast[1] < 12 < 40 <= slow[1]


def test_a_robot_that_never_moves_is_carried_along():
    assert tuple(outcome(course(15), lambda: lambda *_: 0)) == (0, 40 * (PATIENCE + RESCUE))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_policy_slows_for_the_bend_that_a_loose_rule_meets_at_speed(learner, tmp_path):
    train_policy(tmp_path / "policy", gather([course(bend) for bend in (8, 13, 19, 24)]), learner, 40)
    route, rule = course(16), Rule(slow_below=0, full_above=0.3, hold=0, rise=100)
    alone, advised = (
        outcome(route, lambda policy=policy: Governed(route, rule, policy=policy))
        for policy in (None, Policy(tmp_path / "policy"))
    )
    assert advised[0] < alone[0] / 2
    assert advised[1] < 2 * alone[1]


def test_a_policy_gives_no_advice_on_another_map_and_other_graphs_are_refused(policy_file, map_file, deployment):
    keyframes = KeyframeMap.open(map_file)
    adviser, interval = Adviser(Policy(policy_file), keyframes), (0.7, 0.8, 0.9)
    assert 25 <= adviser.advise(0, 9, keyframes.stamps[9], interval, 100) <= 100
    assert [adviser.advise(0, keyframe, 1, interval, 100) for keyframe in (-1, 3, 10)] == 3 * [None]
    with pytest.raises(StorageError, match="not a speed policy"):
        Policy(deployment.model.head_path)
