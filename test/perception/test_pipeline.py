from dataclasses import replace

import cv2
import numpy as np
import pytest

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.conformal import Prediction, Table
from cascade_cp_ros.conformal.methods import CASCADE_METHODS
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.tables import CascadeTables
from cascade_cp_ros.offline.trials import run_scene
from cascade_cp_ros.perception.images import CompressedImage, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.perception.teaching import Teacher
from cascade_cp_ros.simulation.rooms import render_room
from support.images import LOSSY, encoded


@pytest.fixture(scope="module")
def pipeline(deployment, map_file):
    return Pipeline(deployment, KeyframeMap.open(map_file))


@pytest.fixture(scope="module")
def tables(deployment):
    return deployment.model.cascade_tables("cpu")


def test_a_keyframes_own_frame_finds_it(pipeline, frames):
    overlaps = pipeline.perceive(0, frames[12].image)
    assert (overlaps.status, overlaps.keyframes[0], len(overlaps.keyframes)) == (Status.OK, 2, 5)
    assert overlaps.prediction.point[0] > 0.95
    assert list(overlaps.prediction.point) == sorted(overlaps.prediction.point, reverse=True)


@pytest.mark.parametrize("encoding", [*LOSSY, "mono8"])
def test_lossy_encodings_give_nearly_the_same_answer(pipeline, frames, encoding):
    scene = cv2.resize(decode(frames[13].image), (640, 480))
    exact, lossy = (pipeline.perceive(0, encoded(scene, name)) for name in ("rgb8", encoding))
    assert lossy.keyframes[0] == exact.keyframes[0]
    assert lossy.prediction.point[0] == pytest.approx(exact.prediction.point[0], abs=0.04)


def test_frames_a_b_a_give_a_b_a(pipeline, frames):
    a, b, again = (pipeline.perceive(0, frames[index].image).prediction.point for index in (3, 20, 3))
    assert np.array_equal(a, again)
    assert not np.array_equal(a, b)


def test_features_stay_bound_between_encoder_and_head(deployment, frames):
    networks = deployment.networks
    first = networks.encode(decode(frames[0].image, networks.size))
    kept = first.features.copy()
    second = networks.encode(decode(frames[30].image, networks.size))
    assert first.on_device.data_ptr() != second.on_device.data_ptr()
    assert np.array_equal(first.features, kept)
    assert networks.compare(first, np.array([kept, second.features])).point.argmax() == 0


def test_a_frozen_camera_is_stale_until_it_moves_or_time_goes_back(pipeline, deployment, frames):
    def statuses(pipeline, steps):
        return [pipeline.perceive(tenths * 10**8, frames[index].image).status.name for tenths, index in steps]

    assert statuses(pipeline, [(100, 5), (101, 5), (104, 5), (0, 5), (5, 6)]) == ["OK", "OK", "STALE", "OK", "OK"]
    assert statuses(Pipeline(deployment, pipeline.keyframes, detect_frozen=False), [(0, 5), (90, 5)]) == ["OK", "OK"]


def test_a_bad_frame_gets_one_row_with_open_bounds(pipeline, tables):
    intervals = IntervalMaker(tables).bound(pipeline.perceive(0, CompressedImage(b"nonsense")))
    assert (intervals.status, list(intervals.lower), list(intervals.upper)) == (Status.INVALID, [0], [1])


@pytest.mark.parametrize("method", CASCADE_METHODS)
def test_bounds_are_ordered_and_widen_with_coverage(pipeline, tables, frames, method):
    overlaps = pipeline.perceive(0, frames[15].image)
    crossed = replace(overlaps, prediction=Prediction(overlaps.prediction.point, np.ones(5), np.zeros(5)))
    narrow, wide = (IntervalMaker(tables, method, coverage).bound(overlaps) for coverage in (0.6, 0.99))
    for each in (narrow, wide, IntervalMaker(tables, method).bound(crossed)):
        assert each.status == Status.OK
        assert np.all(
            np.diff([np.zeros(5), each.lower, overlaps.prediction.point, each.upper, np.ones(5)], axis=0) >= 0
        )
    assert np.all(wide.upper - wide.lower > narrow.upper - narrow.lower)


def test_too_few_scores_say_how_many_are_needed(tables):
    small = CascadeTables(
        *(
            replace(module, by_match_rank=[Table(np.zeros(12), np.ones(12))])
            for module in (tables.upstream, tables.downstream)
        )
    )
    intervals = IntervalMaker(small).bound(Overlaps(Status.OK))
    assert (intervals.status, list(intervals.lower), list(intervals.upper)) == (Status.UNCALIBRATED, [0], [1])
    assert "upstream has 12 stretches, and about 19 are needed" in intervals.cause


@pytest.mark.parametrize("level", [6, 128, 250])
def test_a_blank_frame_is_unfamiliar_and_is_never_taught(pipeline, tables, level):
    noise = np.random.default_rng(0).normal(level, 8, (480, 640, 3)).clip(0, 255).astype(np.uint8)
    intervals = IntervalMaker(tables).bound(pipeline.perceive(0, encoded(noise, "rgb8")))
    assert (intervals.status, list(intervals.lower), list(intervals.upper)) == (Status.UNFAMILIAR, 5 * [0], 5 * [1])
    with pytest.raises(ImageError, match="blank"):
        Teacher(pipeline.deployment, KeyframeMap(""), None).offer(0, encoded(noise, "rgb8"), pipeline.latest[0], None)


def test_the_best_matchs_table_knows_frames_that_are_off_the_route(tables):
    assert np.mean(tables.downstream.by_match_rank[0].target.point < 0.1) > 0.02


@pytest.mark.parametrize("shape", [16 / 9, 9 / 16])
def test_wide_and_portrait_cameras(deployment, shape):
    scene = run_scene(deployment, render_room("test", 3, frames=30, pace=0.08, shape=shape), every=4, pairs=1)
    assert np.mean([abs(trial.overlaps.prediction.point - trial.truth) for trial in scene.trials]) < 0.08


def test_the_number_of_threads_changes_no_estimate(deployment, frames):
    def estimates(threads):
        networks = deployment.model.deploy("cpu", threads).networks
        views = [networks.encode(decode(frame.image, networks.size)) for frame in frames[:14:2]]
        return networks.estimate(views[3], networks.batch(np.array([view.features for view in views])))

    for one, three in zip(estimates(1), estimates(3), strict=True):
        assert np.allclose(one, three, atol=1e-4)
