"""Two classical ways to estimate overlap, each with MAPIE's fixed and adaptive intervals."""

import cv2
import numpy as np
import torch
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from transformers import Dinov2Model

from cascade_cp_ros.model import dinov2
from cascade_cp_ros.model.backbone import BACKBONE, IMAGE_SIZE
from cascade_cp_ros.perception.images import decode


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
        self.model = Dinov2Model.from_pretrained(BACKBONE).eval()

    def describe(self, image):
        """The class token and the mean patch token of the whole of DINOv2-small."""
        pixels = (decode(image, IMAGE_SIZE) / np.float32(255) - dinov2.PIXEL_MEAN) / dinov2.PIXEL_STD
        with torch.inference_mode():
            tokens = self.model(torch.from_numpy(pixels).permute(2, 0, 1)[None]).last_hidden_state[0]
        return torch.nn.functional.normalize(torch.stack([tokens[0], tokens[1:].mean(0)])).numpy()

    def compare(self, a, b):
        return (a * b).sum(axis=1)


def published_pairs(baseline, scene, taught, repeated):
    """Rows of a baseline's evidence and the truth, for the very pairs that the product published."""
    first, second = ({frame.stamp: frame.image for frame in recording} for recording in (taught, repeated))
    keyframes, rows = [baseline.describe(first[stamp]) for stamp in scene.keyframes.stamps], []
    for trial in scene.trials:
        query = baseline.describe(second[trial.stamp])
        for keyframe, truth in zip(trial.overlaps.keyframes, trial.truth, strict=True):
            if np.isfinite(truth):
                rows.append([*baseline.compare(query, keyframes[keyframe]), truth])
    return np.array(rows)


def conformalised(fit, calibration, coverage):
    """Gradient-boosted quantiles from the `fit` rows, conformalised on the others in both ways."""
    tail = (1 - coverage) / 2
    quantiles = [
        HistGradientBoostingRegressor(loss="quantile", quantile=level, max_leaf_nodes=8, random_state=0).fit(
            fit[:, :-1], fit[:, -1]
        )
        for level in (tail, 1 - tail, 0.5)
    ]
    regressors = {
        "split": SplitConformalRegressor(quantiles[2], confidence_level=coverage, prefit=True),
        "CQR": ConformalizedQuantileRegressor(quantiles, confidence_level=coverage, prefit=True),
    }
    return {name: each.conformalize(calibration[:, :-1], calibration[:, -1]) for name, each in regressors.items()}
