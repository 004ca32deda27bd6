"""Every method on real and held-out scenes, beside two classical baselines, and the shortlist's recall."""

import cv2
import numpy as np
import torch
from mapie.regression import SplitConformalRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from transformers import Dinov2Model

from cascade_cp_ros.conformal import METHODS
from cascade_cp_ros.model import dinov2
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.trials import labelled_queries, run_scene, true_overlaps
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import match
from cascade_cp_ros.progress import progress
from suite.common import DATA, real_scenes, room

COVERAGE, EVERY, PAIRS = 0.9, 10, 5


class Orb:
    name = "ORB + RANSAC"

    def describe(self, image):
        grey = cv2.cvtColor(decode(image, (640, 480)), cv2.COLOR_RGB2GRAY)
        points, descriptors = cv2.ORB_create(1000, fastThreshold=10).detectAndCompute(grey, None)
        return np.array([point.pt for point in points], np.float32), descriptors

    def compare(self, a, b):
        """Counts of points, matches and inliers, and the areas that the inliers and their warp cover."""
        evidence = [min(len(a[0]), len(b[0])), 0, 0, 0, 0]
        if evidence[0] < 8:
            return evidence
        candidates = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(a[1], b[1], k=2)
        kept = np.array([(one.queryIdx, one.trainIdx) for one, two in candidates if one.distance < 0.8 * two.distance])
        evidence[1] = len(kept)
        if len(kept) >= 8:
            source, target = a[0][kept[:, 0]], b[0][kept[:, 1]]
            warp, inliers = cv2.findHomography(source, target, cv2.RANSAC, 8.0, maxIters=500)
            if warp is not None and inliers.sum() >= 4:
                hulls = [cv2.contourArea(cv2.convexHull(points[inliers[:, 0] > 0])) for points in (source, target)]
                grid = np.mgrid[10:640:20, 10:480:20].reshape(2, 1, -1).T.astype(np.float32)
                landed = [cv2.perspectiveTransform(grid, way)[:, 0] for way in (warp, np.linalg.pinv(warp))]
                evidence[2:] = (
                    inliers.sum(),
                    min(hulls),
                    min(np.all((xy > 0) & (xy < (640, 480)), axis=1).mean() for xy in landed),
                )
        return evidence


class Cosine:
    name = "global cosine"

    def __init__(self):
        self.model = Dinov2Model.from_pretrained(dinov2.BACKBONE).eval()

    def describe(self, image):
        """The class token and the mean patch token of the whole of DINOv2-small."""
        pixels = (decode(image, dinov2.IMAGE_SIZE) / np.float32(255) - dinov2.PIXEL_MEAN) / dinov2.PIXEL_STD
        with torch.inference_mode():
            tokens = self.model(torch.from_numpy(pixels).permute(2, 0, 1)[None]).last_hidden_state[0]
        return torch.nn.functional.normalize(torch.stack([tokens[0], tokens[1:].mean(0)])).numpy()

    def compare(self, a, b):
        return (a * b).sum(axis=1)


def published_pairs(baseline, scene, recording):
    """A baseline's evidence on the very pairs that the product published, with their truths."""
    frames = {frame.stamp: frame.image for frame in recording}
    keyframes = [baseline.describe(frames[stamp]) for stamp in scene.keyframes.stamps]
    for trial in scene.trials:
        query = baseline.describe(frames[trial.stamp])
        for keyframe, truth in zip(trial.overlaps.keyframes, trial.truth, strict=True):
            if np.isfinite(truth):
                yield [*baseline.compare(query, keyframes[keyframe]), truth]


def fitted(baseline, scenes, recordings):
    """A regressor fitted on half of the rooms, and conformalised by MAPIE on the other half."""
    rows = [
        np.array(list(published_pairs(baseline, *each)))
        for each in progress(list(zip(scenes, recordings, strict=True)), baseline.name)
    ]
    fit, calibration = np.concatenate(rows[::2]), np.concatenate(rows[1::2])
    regressor = HistGradientBoostingRegressor(loss="absolute_error", max_leaf_nodes=8, random_state=0).fit(
        fit[:, :-1], fit[:, -1]
    )
    return SplitConformalRegressor(regressor, confidence_level=COVERAGE, prefit=True).conformalize(
        calibration[:, :-1], calibration[:, -1]
    )


def row(scene, method, error, every, best):
    return {
        "scene": scene,
        "method": method,
        "error": float(error),
        "coverage": every.coverage,
        "width": every.width,
        "best_coverage": best.coverage,
        "best_width": best.width,
    }


def shortlist_recall(deployment, scenes, recordings):
    """Whether the keyframe of highest true overlap is on the shortlist, and whether it is published."""
    found = []
    for scene, recording in zip(scenes, recordings, strict=True):
        surfaces, trials = (
            [Surface.of(frame) for frame in list(recording)[::EVERY]],
            {each.stamp: each for each in scene.trials},
        )
        for _, frame, surface, _ in labelled_queries(recording, EVERY):
            if trial := trials.get(frame.stamp):
                best = np.nanargmax(true_overlaps(surface, surfaces, range(len(surfaces))))
                shortlist = scene.keyframes.nearest(trial.overlaps.descriptor, deployment.model.shortlist)
                found.append((best in shortlist, best in trial.overlaps.keyframes))
    return np.mean(found, axis=0).tolist()


def place_recognition(deployment):
    """Each frame that revisits a place, against a map of all frames at least ten before it."""
    if not (DATA / "corridor").exists():
        return {}
    networks, same = deployment.networks, cv2.imread(str(DATA / "corridor/samples_GT.bmp"), cv2.IMREAD_GRAYSCALE) > 0
    views = [networks.encode(decode(frame.image, networks.size)) for frame in open_recording(DATA / "corridor")]
    keyframes, hits = KeyframeMap(""), []
    for index in range(10, len(views)):
        keyframes.add(0, views[index - 10])
        if same[index, : len(keyframes)].any():
            ranked, _ = match(networks, keyframes, views[index])
            hits.append((same[index, ranked[0]], same[index, ranked].any()))
    best, listed = np.mean(hits, axis=0).tolist()
    return {"corridor_revisits": len(hits), "corridor_recall_at_1": best, "corridor_shortlist_recall": listed}


def run():
    deployment = deploy(None, "cpu")
    tables = deployment.model.cascade_tables("cpu")
    groups = {name: [recording] for name, recording in real_scenes().items()}
    groups["held-out rooms"] = [room("test", seed, frames=120, pace=(0.05, 0.1)[seed % 2]) for seed in range(10, 18)]
    rooms = [room("validation", seed, frames=36, pace=(0.1, 0.1, 0.25, 0.25)[seed % 4]) for seed in range(24)]
    for_fitting = [run_scene(deployment, each, every=3, pairs=PAIRS) for each in rooms]
    baselines = [(baseline, fitted(baseline, for_fitting, rooms)) for baseline in (Orb(), Cosine())]

    rows, summaries = [], []
    for name, recordings in groups.items():
        scenes = [run_scene(deployment, each, every=EVERY, pairs=PAIRS) for each in recordings]
        evaluation, errors = Evaluation(tables, scenes), []
        for method in METHODS:
            bounds = evaluation.bounds(method, COVERAGE)
            rows.append(
                row(
                    name, method, evaluation.error.mean(), evaluation.score(bounds), evaluation.score(bounds, best=True)
                )
            )
        for baseline, regressor in baselines:
            pairs = np.array(
                [pair for each in zip(scenes, recordings, strict=True) for pair in published_pairs(baseline, *each)]
            )
            point, bounds = regressor.predict_interval(pairs[:, :-1])
            errors.append(np.abs(point.clip(0, 1) - evaluation.truth).mean())
            bounds = bounds[..., 0].T.clip(0, 1)
            rows.append(
                row(name, baseline.name, errors[-1], evaluation.score(bounds), evaluation.score(bounds, best=True))
            )
        listed, published = shortlist_recall(deployment, scenes, recordings)
        ratio = float(evaluation.error.mean() / min(errors))
        summaries.append(
            {
                "scene": name,
                "error_over_better_baseline": ratio,
                "true_best_shortlisted": listed,
                "true_best_published": published,
            }
        )
    return {"accuracy": rows, "accuracy_summary": summaries} | place_recognition(deployment)
