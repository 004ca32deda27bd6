from dataclasses import replace

import cv2
import numpy as np
import pytest

from cascade_cp_ros.calibration.feedback import Feedback
from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.drift import DriftWatch
from cascade_cp_ros.perception.images import RawImage, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from support.commands import cascade_cp, read_csv

NOISE = np.random.default_rng(0).normal(size=(240, 320, 3))
FAULTS = {
    "covered": lambda picture: np.linspace(0.3, 1, 320)[:, None] * (110, 30, 20) + 2 * NOISE,
    "dark": lambda picture: 0.08 * picture + 2 * NOISE,
    "glare": lambda picture: picture + 190,
    "blur": lambda picture: cv2.blur(picture, (25, 25)),
    "noise": lambda picture: picture + 60 * NOISE,
}


def haze(picture):
    return 0.3 * picture + 150


def changed(frame, change):
    return RawImage.from_pixels(change(decode(frame.image).astype(float)).clip(0, 255).astype(np.uint8))


@pytest.fixture
def pipeline(deployment, map_file):
    return Pipeline(deployment, KeyframeMap.open(map_file), detect_frozen=False)


@pytest.mark.parametrize("fault", FAULTS)
def test_camera_faults_are_unfamiliar_and_keep_their_rows(pipeline, frames, fault):
    for frame in frames[1::10]:
        sound, faulty = (pipeline.perceive(0, image) for image in (frame.image, changed(frame, FAULTS[fault])))
        assert (sound.status, faulty.status, len(faulty.keyframes)) == (Status.OK, Status.UNFAMILIAR, 5)


def test_the_false_alarm_rate_sets_the_threshold_and_none_turns_it_off(deployment, pipeline, frames):
    def flagged(rate, images):
        other = Pipeline(deployment, pipeline.keyframes, false_alarm_rate=rate)
        return sum(other.perceive(0, image).status == Status.UNFAMILIAR for image in images)

    sound = [changed(frame, lambda picture: 0.6 * picture) for frame in frames[::6]]
    assert flagged(0.01, sound) == 0 < flagged(0.5, sound)
    assert flagged(None, [changed(frames[1], FAULTS["noise"])]) == 0


def test_aleatoric_uncertainty_is_higher_on_the_harder_pairs(pipeline, frames):
    own, between = (pipeline.perceive(0, frames[index].image).uncertainty.aleatoric for index in (12, 15))
    assert 0 < own[0] < between.max() < 0.5


def test_drift_counts_stretches_so_a_parked_robot_raises_no_alarm(pipeline, frames):
    def watched(images):
        watch = DriftWatch(pipeline)
        for index, image in enumerate(images):
            watch.offer(index * 10**9, pipeline.perceive(0, image))
        return watch

    parked = watched(15 * [changed(frames[3], haze)])
    assert (parked.stretches.count, parked.cause) == (1, "")
    route = 3 * frames[::8]
    assert not watched([frame.image for frame in route]).cause
    assert watched([changed(frame, haze) for frame in route]).cause


def test_feedback_counts_once_for_an_interval_that_stood(deployment, pipeline, frames):
    maker, feedback = IntervalMaker(deployment.model.cascade_tables("cpu")), Feedback(0.9)
    overlaps = pipeline.perceive(0, frames[13].image)
    before, best = feedback.bound(maker, 1, overlaps), overlaps.keyframes[0]
    feedback.bound(maker, 2, replace(overlaps, status=Status.UNFAMILIAR))
    told = [
        feedback.learn(stamp, keyframe, 0.0) for stamp, keyframe in [(1, 99), (2, best), (3, best), *2 * [(1, best)]]
    ]
    assert told == [False, False, False, True, False]
    assert before.lower - feedback.bound(maker, 4, overlaps).lower == pytest.approx([0.018, 0, 0, 0, 0])


def test_pick_prefers_the_hazy_part_of_a_drive(frames, tmp_path):
    for index, frame in enumerate(frames):
        image = changed(frame, haze if index >= 30 else FAULTS["noise"] if index == 5 else np.array)
        cv2.imwrite(str(tmp_path / f"{index}.png"), decode(image)[..., ::-1])
    cascade_cp("calibrate", "pick", tmp_path, "-o", tmp_path / "picks.csv", "--count", 2, "--device", "cpu")
    rows = read_csv(tmp_path / "picks.csv")
    assert [int(row["frame"]) >= 30 for row in rows] == [True, True]
    assert float(rows[0]["stamp"]) == pytest.approx(int(rows[0]["frame"]) / 10)


@pytest.mark.parametrize(("change", "recognised"), [(FAULTS["covered"], False), (np.zeros_like, False), (haze, True)])
def test_a_covered_lens_is_never_recognised_but_a_flagged_view_of_the_route_is(
    deployment, map_file, frames, change, recognised
):
    pipeline = Pipeline(deployment, KeyframeMap.open(map_file), detect_frozen=False, false_alarm_rate=0.5)
    for frame in frames[::10]:
        *_, sound = (pipeline.perceive(0, frame.image) for _ in range(3))
        flagged = pipeline.perceive(0, changed(frame, change))
        assert (sound.place.recognised, flagged.status) == (True, Status.UNFAMILIAR)
        assert (flagged.place.sure, flagged.place.recognised) == (False, recognised)


@pytest.mark.parametrize(
    ("fault", "spoilt", "overlap"),
    [("covered", range(3), 0.7), ("covered", range(10, 13), 0.7), ("covered", range(10, 13), None)],
)
def test_teaching_keeps_no_frame_of_a_camera_fault(deployment, frames, fault, spoilt, overlap):
    drive = [replace(f, image=changed(f, FAULTS[fault])) if i in spoilt else f for i, f in enumerate(frames[:20])]
    taught = teach(deployment, drive, overlap=overlap)
    assert not {frames[index].stamp for index in spoilt} & set(taught.keyframes.stamps)
    assert (taught.skipped.total(), len(taught.keyframes.trail.poor) > 0) == (3, True)
