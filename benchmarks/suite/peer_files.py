"""Fits the latency benchmark's peers, writes the files that they read, and measures their error."""

import pickle
from itertools import cycle, islice

import numpy as np
import torch
from mapie.regression import SplitConformalRegressor
from onnxruntime.quantization import QuantType, quant_pre_process, quantize_dynamic
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.perception.images import RawImage
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import COVERAGE, PAIRS
from suite import places
from suite.baselines import Crepes, Orb, QuantisedCosine, conformalised, normalised, published_pairs
from suite.torch_model import GlobalFeatures


def _export_dinov2(folder):
    """As ONNX Runtime's manual advises: simplified first, by channel, and with seven bits for a CPU without VNNI."""
    example = torch.from_numpy(normalised(np.zeros((480, 640, 3), np.uint8)))
    whole, simple = folder / "whole.onnx", folder / "simple.onnx"
    torch.onnx.export(
        GlobalFeatures().eval(), (example,), whole, input_names=["image"], external_data=False, verbose=False
    )
    quant_pre_process(whole, simple, skip_symbolic_shape=True)
    options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
    quantize_dynamic(simple, folder / "dinov2.onnx", op_types_to_quantize=["MatMul"], **options)
    return QuantisedCosine(folder / "dinov2.onnx")


def _pairs(baseline, routes, scenes):
    both = progress(list(zip(routes, scenes, strict=True)), baseline.name)
    return [published_pairs(baseline, scene, route.taught, route.repeated) for route, scene in both]


def _torch_files(views):
    ranks = ModuleTables.load(SHIPPED / "downstream.npz").by_match_rank[:PAIRS]
    estimates, truths = np.concatenate([(table.predicted.point, table.target.point) for table in ranks], axis=1)
    identity = LinearRegression().fit(estimates[:, None], estimates)
    return {
        "features": np.array([each.features for each in views]),
        "descriptors": np.array([each.descriptor for each in views]),
        "regressor": SplitConformalRegressor(identity, COVERAGE, prefit=True).conformalize(estimates[:, None], truths),
    }


def _shortlists(stage, count):
    deployment = stage.deployment
    pipeline = Pipeline(deployment, KeyframeMap.open(stage.map(count)), pairs=deployment.model.shortlist)
    return np.array([pipeline.perceive(0, RawImage.from_pixels(pixels)).keyframes for pixels in stage.camera_frames])


def prepare(stage, count):
    """Write the files for a map of `count` keyframes. Gives each system's mean error on three kinds of second drive.

    All are judged on the pairs that this package publishes as OK. The peers are fitted on other rendered places.
    """
    deployment, cosine, orb = stage.deployment, _export_dinov2(stage.folder), Orb()
    routes = places.rendered("validation", 30)
    scenes = [route.run(deployment) for route in routes]
    (cosines, more_cosines), orbs = (
        [np.concatenate(pairs[start::2]) for start in (0, 1)]
        for pairs in (_pairs(baseline, routes, scenes) for baseline in (cosine, orb))
    )
    estimator = make_pipeline(PolynomialFeatures(3), LinearRegression()).fit(cosines[:, :-1], cosines[:, -1])
    regressor = conformalised(*orbs, COVERAGE)["split"]

    def described(baseline):
        return list(islice(cycle([baseline.describe(image) for image in stage.images]), count))

    files = {
        "torch": _torch_files(stage.keyframes(count)),
        "orb": {"keyframes": described(orb), "regressor": regressor, "shortlists": _shortlists(stage, count)},
        "tuned_dinov2": {
            "keyframes": np.array(described(cosine)),
            "estimator": estimator,
            "intervals": Crepes(estimator.predict(more_cosines[:, :-1]), more_cosines[:, -1]),
        },
    }
    for name, content in files.items():
        (stage.folder / f"{name}.pickle").write_bytes(pickle.dumps(content))
    return _errors(deployment, {"tuned_dinov2": (cosine, estimator), "orb": (orb, regressor)})


def _errors(deployment, peers):
    groups = {
        "desk": places.real_places().get("tum_fr1_xyz"),
        "cubicles": places.cubicles(3),
        "rendered": places.rendered("test", 10),
    }
    errors = {name: {} for name in ("ours", *peers)}
    for group, routes in filter(lambda item: item[1], groups.items()):
        scenes = [route.run(deployment) for route in routes]
        trials = [(trial, np.isfinite(trial.truth)) for scene in scenes for trial in scene.trials]
        ok = np.concatenate([int(known.sum()) * [trial.overlaps.status == Status.OK] for trial, known in trials])
        ours = np.concatenate([(trial.overlaps.prediction.point - trial.truth)[known] for trial, known in trials])
        errors["ours"][group] = float(np.abs(ours)[ok].mean())
        for name, (baseline, estimator) in peers.items():
            rows = np.concatenate(_pairs(baseline, routes, scenes))[ok]
            errors[name][group] = float(np.abs(estimator.predict(rows[:, :-1]).clip(0, 1) - rows[:, -1]).mean())
    return errors
