"""Where calibrating the downstream module alone fails, and what each method costs in width."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from cascade_cp_ros.conformal import METHODS, Calibrator, Prediction, Table
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.export import export
from cascade_cp_ros.offline.trials import run_scene
from cascade_cp_ros.progress import progress
from suite.common import median_seconds, real_scenes, room, tables_without

COVERAGE, SCORES, REPEATS = 0.9, 1000, 30
CASES = {
    "linear, exact upstream": {"linear": True, "noise": 0.0},
    "linear, noise 0.3": {"linear": True, "noise": 0.3},
    "linear, noise 1": {"linear": True, "noise": 1.0},
    "non-linear, exact upstream": {"noise": 0.0},
    "non-linear, noise 0.1": {"noise": 0.1},
    "non-linear, noise 0.3": {"noise": 0.3},
    "non-linear, noise 1": {"noise": 1.0},
    "non-linear, bias 0.3": {"noise": 0.1, "bias": 0.3},
    "non-linear, bias 1": {"noise": 0.1, "bias": 1.0},
    "heavy tails": {"noise": 0.3, "tails": True},
    "dependent errors": {"linear": True, "noise": 0.3, "dependent": True},
}


def sample(rng, count, *, noise, linear=False, bias=0.0, tails=False, dependent=False):
    """Y, the upstream model's estimate of it, and Z."""
    y = rng.normal(size=(count, 3))
    errors = rng.standard_t(2.5, (count, 4)) if tails else rng.normal(size=(count, 4))
    if dependent:
        errors[:, :3] = -errors[:, 3:] / np.sqrt(3)
    if linear:
        z = y.sum(axis=1) + 0.5 * errors[:, 3]
    else:
        z = 2 * np.sin(y[:, 0]) + y[:, 1] ** 2 / 2 + y[:, 2] + (0.1 + 0.4 * np.abs(y[:, 1])) * errors[:, 3]
    return y, y + bias + noise * errors[:, :3], z


def downstream_model(rng, case):
    y, _, z = sample(rng, 4000, **case)
    centre = (
        LinearRegression()
        if case.get("linear")
        else HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=15, random_state=0)
    ).fit(y, z)
    residuals = z - centre.predict(y)
    sides = [
        HistGradientBoostingRegressor(
            loss="quantile", quantile=level, max_iter=30, max_leaf_nodes=6, random_state=0
        ).fit(y, residuals)
        for level in (0.05, 0.95)
    ]
    return lambda y: Prediction(point := centre.predict(y), *(point + side.predict(y) for side in sides))


def synthetic():
    rows, shortfall, ratios = [], -np.inf, []
    for seed, (name, case) in enumerate(progress(CASES.items(), "Synthetic cascades")):
        rng = np.random.default_rng(seed)
        model, results = downstream_model(rng, case), {method: [] for method in METHODS}
        for _ in range(REPEATS):
            first, second, third, test = (sample(rng, SCORES, **case) for _ in range(4))
            tables = {
                "upstream": Table(model(first[1]), model(first[0]), features=first[0]),
                "downstream": Table(model(second[0]), second[2], features=second[0]),
                "system": Table(model(third[1]), third[2]),
            }
            predicted = model(test[1])
            for method in METHODS:
                lower, upper = Calibrator(method, COVERAGE, **tables).intervals(predicted, test[1])
                results[method].append((np.mean((lower <= test[2]) & (test[2] <= upper)), np.mean(upper - lower)))
        means = {method: np.mean(values, axis=0) for method, values in results.items()}
        rows.append({"cascade": name} | {method: "{:.3f} / {:.2f}".format(*mean) for method, mean in means.items()})
        shortfall = max(shortfall, *(COVERAGE - means[method][0] for method in ("set", "band")))
        if case.get("linear") and not case.get("dependent"):
            ratios.append(means["matched"][1] / means["end-to-end"][1])
    return {
        "synthetic_coverage_and_width": rows,
        "lowest_set_or_band_coverage": float(COVERAGE - shortfall),
        "matched_width_over_end_to_end": float(max(ratios)),
    }


def build_times():
    """From a million outputs a module to a calibrator, over sorting a million scores a module."""
    rng = np.random.default_rng(0)
    point, other, truth = rng.normal(size=(3, 10**6))
    deployed, reference = Prediction(point, point - 1, point + 1), Prediction(other, other - 1, other + 1)

    def build(method):
        inputs = (deployed, reference) if METHODS[method].uses_quantiles else (point, other)
        Calibrator(method, upstream=Table(*inputs), downstream=Table(inputs[1], truth))

    def ratio(method):
        return median_seconds(lambda: build(method), 3) / median_seconds(lambda: (np.sort(point), np.sort(other)), 3)

    return {
        f"{method}_build_over_sort": float(np.median([ratio(method) for _ in range(7)]))
        for method in ("set", "band", "matched")
    }


def coarsened(encoder, bits, path):
    """The INT8 encoder with its weights rounded to fewer bits."""
    model, step = onnx.load(encoder), 2 ** (7 - bits)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            levels = np.round(onnx.numpy_helper.to_array(tensor) / step) * step
            tensor.CopyFrom(onnx.numpy_helper.from_array(levels.clip(-63, 63).astype(np.int8), tensor.name))
    onnx.save(model, path)
    return path


def real():
    scenes = real_scenes()
    name = "hololens_office" if "hololens_office" in scenes else "a rendered flat"
    recording, default, rows = scenes.get(name) or room("test", 0, frames=300, pace=0.1), deploy(None, "cpu"), []
    with tempfile.TemporaryDirectory() as scratch:
        for label, bits in (("fp32", None), ("int8 (default)", 7), ("4-bit weights", 4), ("3-bit weights", 3)):
            deployment = default
            if bits != 7:
                encoder = bits and coarsened(default.model.encoder_path("cpu"), bits, Path(scratch, "encoder.onnx"))
                model = export(
                    Path(scratch, label), SHIPPED, device="cpu", precision="int8" if bits else "fp32", encoder=encoder
                )
                deployment = model.deploy("cpu")
            evaluation = Evaluation(
                tables_without(deployment, name), [run_scene(deployment, recording, every=10, pairs=5)]
            )
            for best in (False, True):
                scores = {
                    method: evaluation.score(evaluation.bounds(method, COVERAGE), best=best) for method in METHODS
                }
                cells = {method: f"{score.coverage:.3f} / {score.width:.3f}" for method, score in scores.items()}
                rows.append({"encoder": label, "pairs": "best" if best else "all"} | cells)
    return {"real_cascade_scene": name, "real_coverage_and_width": rows}


def run():
    return build_times() | synthetic() | real()
