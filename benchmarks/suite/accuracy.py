"""Coverage and width on second drives and real places, beside two classical baselines."""

import tempfile
from pathlib import Path

import numpy as np

from cascade_cp_ros.conformal import METHODS
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.export import export
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import COVERAGE, METHOD
from suite import following, places
from suite.baselines import Cosine, Orb, conformalised, published_pairs
from suite.common import tables_without

TARGETS = (0.5, 0.7, 0.8, 0.9, 0.95)


def scores(evaluation, bounds):
    every, best = evaluation.score(bounds), evaluation.score(bounds, best=True)
    return {"best_coverage": best.coverage, "best_width": best.width, "coverage": every.coverage, "width": every.width}


def headline(name, precision, evaluation):
    bounds, best = evaluation.bounds(METHOD, COVERAGE), evaluation.match_rank[~evaluation.flagged] == 0
    return {
        "scene": name,
        "encoder": precision,
        **scores(evaluation, bounds),
        "best_by_stretch": evaluation.score(bounds, best=True).by_stretch,
        "by_stretch": evaluation.score(bounds).by_stretch,
        "best_error": float(evaluation.error[best].mean()),
        "error": float(evaluation.error.mean()),
        "flagged": float(evaluation.flagged.mean()),
        **evaluation.governed(COVERAGE)._asdict(),
    }


def shift_row(name, precision, evaluation):
    figures = evaluation.shift(COVERAGE)
    return {"scene": name, "encoder": precision, "coverage": figures.coverage, "width": figures.width}


def evaluate(deployment, groups):
    return {
        name: Evaluation(tables_without(deployment, name), [route.run(deployment) for route in routes])
        for name, routes in groups.items()
    }


def baseline_rows(baseline, fitting, groups, evaluations, real):
    """Like the default table, a baseline is conformalised on rendered places and on the other real ones."""

    def pairs(routes, scenes):
        both = progress(list(zip(routes, scenes, strict=True)), baseline.name)
        return [published_pairs(baseline, scene, route.taught, route.repeated) for route, scene in both]

    rendered = pairs(*fitting)
    evidence = {name: np.concatenate(pairs(groups[name], each.scenes)) for name, each in evaluations.items()}
    for name, evaluation in evaluations.items():
        calibration = np.concatenate([*rendered[1::2], *(evidence[other] for other in real if other != name)])
        for kind, regressor in conformalised(np.concatenate(rendered[::2]), calibration, COVERAGE).items():
            point, bounds = regressor.predict_interval(evidence[name][:, :-1])
            error = np.abs(point.clip(0, 1) - evaluation.truth)[~evaluation.flagged].mean()
            figures = scores(evaluation, np.sort(bounds[..., 0]).T.clip(0, 1))
            yield {"scene": name, "method": f"{baseline.name}, {kind}", "error": float(error), **figures}


def run():
    deployment, real = deploy(None, "cpu"), places.real_places()
    groups = real | {places.CUBICLES: places.cubicles(), "rendered places": places.rendered("test", 20)}
    groups = {name: routes for name, routes in groups.items() if routes}
    evaluations = evaluate(deployment, groups)
    with tempfile.TemporaryDirectory() as scratch:
        exact = evaluate(export(Path(scratch, "fp32"), SHIPPED, device="cpu", precision="fp32").deploy("cpu"), groups)

    methods = [
        {
            "scene": name,
            "method": method,
            "error": float(each.error.mean()),
            **scores(each, each.bounds(method, COVERAGE)),
        }
        for name, each in evaluations.items()
        for method in METHODS
    ]
    routes = places.rendered("validation", 30)
    fitting = routes, [route.run(deployment) for route in routes]
    for baseline in (Orb(), Cosine()):
        methods += baseline_rows(baseline, fitting, groups, evaluations, real)
    return {
        "accuracy": [
            headline(name, precision, each[name])
            for name in groups
            for precision, each in (("int8", evaluations), ("fp32", exact))
        ],
        "accuracy_by_method": sorted(methods, key=lambda row: list(groups).index(row["scene"])),
        "shift": [
            shift_row(name, precision, each[name])
            for name in groups
            for precision, each in (("int8", evaluations), ("fp32", exact))
        ],
        "accuracy_by_target": [
            {"scene": name, "target": target, **scores(each, each.bounds(METHOD, target))}
            for name, each in evaluations.items()
            for target in TARGETS
        ],
    } | following.run(deployment, groups)
