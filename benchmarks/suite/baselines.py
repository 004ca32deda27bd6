"""Classical ways to estimate overlap, and to put intervals on it. Each loads only the libraries that it needs."""

import cv2
import numpy as np

from cascade_cp_ros.model import dinov2
from cascade_cp_ros.model.backbone import IMAGE_SIZE
from cascade_cp_ros.model.devices import usable_cores
from cascade_cp_ros.perception.images import RawImage, decode


class Orb:
    name = "ORB + RANSAC"

    def __init__(self):
        self._detector = cv2.ORB_create(1000, fastThreshold=10)

    def describe(self, image):
        return self.describe_pixels(decode(image, (640, 480)))

    def describe_pixels(self, rgb):
        points, descriptors = self._detector.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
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


def normalised(rgb):
    """Give DINOv2's input."""
    small = decode(RawImage(rgb.ravel(), *rgb.shape[1::-1], rgb.strides[0], "rgb8"), IMAGE_SIZE)
    return np.ascontiguousarray(((small / np.float32(255) - dinov2.PIXEL_MEAN) / dinov2.PIXEL_STD).transpose(2, 0, 1))[
        None
    ]


class Cosine:
    name = "global cosine"

    def __init__(self):
        from suite.torch_model import GlobalFeatures

        self._model = GlobalFeatures().eval()

    def describe(self, image):
        return self.describe_pixels(decode(image, IMAGE_SIZE))

    def describe_pixels(self, rgb):
        import torch

        with torch.inference_mode():
            return self._model(torch.from_numpy(normalised(rgb))).numpy()

    def compare(self, a, b):
        return (a * b).sum(axis=1)


class QuantisedCosine(Cosine):
    name = "global cosine, INT8"

    def __init__(self, graph):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def describe_pixels(self, rgb):
        return self._session.run(None, {"image": normalised(rgb)})[0]


class Crepes:
    """Mondrian intervals, with one category for each fifth of the scale."""

    EDGES = np.linspace(0.2, 0.8, 4)

    def __init__(self, estimates, truths):
        from crepes import ConformalRegressor

        self._regressor = ConformalRegressor().fit(truths - estimates, bins=np.digitize(estimates, self.EDGES))

    def __call__(self, overlaps):
        bins = np.digitize(overlaps, self.EDGES)
        return self._regressor.predict_int(overlaps, bins=bins, confidence=0.9, y_min=0, y_max=1)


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
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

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
