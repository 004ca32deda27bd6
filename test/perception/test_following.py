"""Following the route, with the real model. An exact look-alike is the same pictures taught twice."""

from dataclasses import replace

import numpy as np
import pytest

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.offline.labels import Surface, overlap
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.belief import PACES, Belief
from cascade_cp_ros.perception.images import RawImage
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.settings import KEYFRAME_OVERLAP, Rule

BLACK = RawImage.from_pixels(np.zeros((120, 160, 3), np.uint8))


@pytest.fixture(scope="module")
def corridor():
    pytest.importorskip("embreex")
    from cascade_cp_ros.simulation.drives import Trip, drive_twice
    from cascade_cp_ros.simulation.rooms import buildings, paths
    from cascade_cp_ros.simulation.rooms.assets import Assets

    rng = np.random.default_rng(7)
    trip = Trip(taught_frames=70, repeated_frames=50, pace=0.09, offset=paths.Offset(0.3, 12), shape=4 / 3)
    drives = drive_twice(rng, "corridor", buildings.corridors(rng, Assets()), paths.wheeled, trip)
    return [list(each) for each in drives]


def drive(deployment, keyframes, frames, odometry=False):
    """Each frame's best match, and its lower bound."""
    pipeline = Pipeline(deployment, keyframes, detect_frozen=False, false_alarm_rate=None)
    maker = IntervalMaker(pipeline.tables)
    results = [pipeline.perceive(0, frame.image, frame.pose if odometry else None) for frame in frames]
    return [each.keyframes[0] for each in results], np.array([maker.bound(each).lower[0] for each in results])


def metres_off(taught, best, frames):
    places = np.array([taught.surfaces[keyframe].pose[:3, 3] for keyframe in best])
    return np.linalg.norm(places - [frame.pose[:3, 3] for frame in frames], axis=1)


def without_poses(deployment, frames):
    return teach(deployment, [replace(frame, pose=None) for frame in frames]).keyframes


def in_a_line(frames, metres=0.5):
    """The same pictures, with poses along a straight line."""
    poses = np.tile(np.eye(4), (len(frames), 1, 1))
    poses[:, 0, 3] = metres * np.arange(len(frames))
    return [replace(frame, pose=pose) for frame, pose in zip(frames, poses, strict=True)]


def test_doubt_does_not_make_a_frame_look_strange(deployment, corridor):
    pipeline, scores = Pipeline(deployment, teach(deployment, corridor[0], every=8).keyframes, detect_frozen=False), []
    for frame in corridor[1][::2]:
        pipeline.forget_place()
        first, *_, last = (pipeline.perceive(0, frame.image) for _ in range(6))
        if first.keyframes[0] == last.keyframes[0] and first.prediction.lower[0] == 0 < last.prediction.lower[0]:
            scores.append([each.uncertainty.epistemic[0] for each in (first, last)])
    doubted, sure = np.transpose(scores)
    assert doubted == pytest.approx(sure, rel=1e-3)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("odometry", [False, True])
def test_a_second_drive_is_followed_either_way(deployment, corridor, step, odometry):
    taught, frames = teach(deployment, corridor[0], overlap=KEYFRAME_OVERLAP), corridor[1][::step]
    best, lower = drive(deployment, taught.keyframes, frames, odometry)
    assert metres_off(taught, best, frames).max() < 1.5
    assert np.mean(lower > Rule().lock_below) > 0.9


@pytest.mark.parametrize(("start", "end"), [(0, 35), (35, 5), (20, 40)])
def test_a_carried_robot_is_found_within_ten_frames(deployment, corridor, start, end):
    taught = teach(deployment, corridor[0], overlap=KEYFRAME_OVERLAP)
    frames = corridor[1][start : start + 10] + corridor[1][end : end + 10]
    best, lower = drive(deployment, taught.keyframes, frames, odometry=True)
    assert metres_off(taught, best, frames)[-1] < 1.5
    assert lower[-1] > Rule().lock_below


def test_a_robot_beyond_its_route_is_not_confident(deployment, corridor):
    taught = teach(deployment, corridor[0][:25], overlap=KEYFRAME_OVERLAP)
    best, lower = drive(deployment, taught.keyframes, corridor[1])
    truth = np.array([overlap(Surface.of(f), taught.surfaces[k]) for f, k in zip(corridor[1], best, strict=True)])
    assert (truth < 0.05).sum() > 10
    assert lower[truth < 0.05].max() < Rule().lock_below


def test_a_route_that_crosses_itself_keeps_to_the_pass_that_it_is_on(deployment, frames):
    order = [*range(0, 30, 3), *range(59, 44, -3), 12, 15, 18, *range(33, 45, 3)]
    keyframes = without_poses(deployment, [frames[index] for index in order])
    best, lower = drive(deployment, keyframes, [frames[index] for index in order])
    assert best == list(range(len(order)))
    assert lower.min() > 0.5


def test_a_loop_is_followed_from_its_end_into_its_start(deployment, frames):
    lap = [*frames[:48:3], frames[0]]
    best, lower = drive(deployment, without_poses(deployment, lap), 2 * lap)
    assert best[len(lap) + 3 :] == list(range(3, len(lap)))
    assert lower.min() > Rule().slow_below


def test_only_poses_tell_a_look_alike_from_a_lap_that_was_taught_twice(deployment, frames):
    twice = 2 * frames[:30:3]
    for taught, sure in ((twice, True), (in_a_line(twice), False)):
        _, lower = drive(deployment, teach(deployment, taught).keyframes, 30 * [frames[13]])
        assert lower.min() > 0.5 if sure else lower.max() == 0


def test_odometry_carries_the_belief_past_a_look_alike_while_the_lens_is_covered(deployment, frames):
    route = in_a_line([*frames[45:60:3], *2 * frames[:30:3]])
    blind = [replace(frame, image=BLACK) if 8 <= index < 18 else frame for index, frame in enumerate(route[:21])]
    keyframes = teach(deployment, route).keyframes
    assert drive(deployment, keyframes, blind, odometry=True)[0][-3:] == [18, 19, 20]
    assert drive(deployment, keyframes, blind)[0][-3:] == [8, 9, 10]


def test_odometry_that_jumps_does_not_lose_the_robot(deployment, frames):
    keyframes, route = teach(deployment, frames[::3]).keyframes, frames[:30:3]
    route[4:] = [replace(frame, pose=np.eye(4) + np.eye(4, k=3) * 1e6) for frame in route[4:]]
    assert drive(deployment, keyframes, route, odometry=True)[0][-3:] == [7, 8, 9]


def test_a_look_alike_with_a_small_lead_never_wins_however_long_it_is_seen():
    belief, landings = Belief.unknown(40), np.arange(40) + PACES[:, None]
    for overlaps in 5 * [[0.6, 0.8, 0.6, 0.2]] + 300 * [[0.6, 0.8, 0.6, 0.85]]:
        belief = belief.moved(landings, 0.4).updated(
            [4, 5, 6, 30], np.array(overlaps), searching=False, contested=False
        )
    assert belief.chances[4:7].sum() > 0.95
    assert belief.chances.sum() + belief.lost == pytest.approx(1)


@pytest.mark.parametrize(("overlap", "lost"), [(0.25, True), (0.5, False)])
@pytest.mark.parametrize("before", [0.0, 0.8])
def test_a_poor_overlap_loses_the_robot_and_a_fair_one_finds_it(before, overlap, lost):
    belief, landings = Belief.unknown(40), np.arange(40) + PACES[:, None]
    for level in 5 * [before] + 15 * [overlap]:
        overlaps = level * np.array([0.8, 1, 0.8, 0.8])
        belief = belief.moved(landings, 0.4).updated([4, 5, 6, 30], overlaps, searching=level < 0.6, contested=False)
    assert (belief.lost > 0.5) == lost
