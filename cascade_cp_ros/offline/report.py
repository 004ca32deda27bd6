"""An evaluation as a table of text, and as one HTML file that needs nothing else."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from matplotlib.figure import Figure

from cascade_cp_ros.conformal import METHODS
from cascade_cp_ros.offline.evaluation import Evaluation, Figures
from cascade_cp_ros.outputs import FileKind
from cascade_cp_ros.settings import METHOD

TARGETS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MISSES = 8
COLUMNS = ("Coverage", "95% range", "Width", "Best: coverage", "95% range", "Width")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>Overlap intervals: evaluation</title>" in file.read(500)


REPORT_FILE = FileKind("a report", _is_report)


def _cells(figures: Figures | None) -> list[str]:
    if figures is None:
        return 3 * ["-"]
    spread = "-" if figures.coverage_range is None else "{:.2f}-{:.2f}".format(*figures.coverage_range)
    return [f"{figures.coverage:.3f}", spread, f"{figures.width:.3f}"]


def method_rows(evaluation: Evaluation, coverage: float, scene: int | None = None) -> list[list[str]]:
    """Give a row of text for each method: its name, then `COLUMNS`."""
    rows = []
    for method in METHODS:
        bounds = evaluation.bounds(method, coverage)
        every, best = (evaluation.score(bounds, best=best, scene=scene) for best in (False, True))
        rows.append([method, *_cells(every), *_cells(best)])
    return rows


def summary(evaluation: Evaluation) -> str:
    return (
        f"{len(evaluation.truth)} pairs from {len(evaluation.trials)} frames, in {len(set(evaluation.stretch))} "
        f"stretches of route. Mean absolute error {evaluation.error.mean():.3f}. "
        f"{evaluation.flagged.mean():.1%} of pairs are flagged, and count at width 1."
    )


def _inline(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _curves(evaluation: Evaluation) -> str:
    figure = Figure(figsize=(10, 7), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey="row")
    for method in METHODS:
        bounds = [evaluation.bounds(method, target) for target in TARGETS]
        style: dict[str, Any] = {"label": method, "marker": ".", "linewidth": 2.5 if method == METHOD else 1}
        for column, best in enumerate((False, True)):
            scores = [score for each in bounds if (score := evaluation.score(each, best=best))]
            targets = TARGETS[: len(scores)]
            (line,) = axes[0, column].plot(targets, [score.coverage for score in scores], **style)
            axes[1, column].plot(targets, [score.width for score in scores], **style)
            if method == METHOD and (ranges := [score.coverage_range for score in scores if score.coverage_range]):
                axes[0, column].fill_between(targets, *np.transpose(ranges), color=line.get_color(), alpha=0.15)
    for column, title in enumerate(("All published pairs", "Best match alone")):
        axes[0, column].plot([0.5, 1], [0.5, 1], "k--", linewidth=1, label="target")
        axes[0, column].set_title(title)
        axes[1, column].set(xlabel="Target coverage", ylim=(0, 1.03))
    axes[0, 0].set_ylabel("Measured coverage")
    axes[1, 0].set_ylabel("Mean width")
    axes[1, 0].legend(*axes[0, 0].get_legend_handles_labels())
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return _inline(picture.getvalue(), "png")


def _misses(evaluation: Evaluation, coverage: float) -> list[dict[str, Any]]:
    """The worst miss of each of the worst stretches: neighbouring frames would all show the same."""
    lower, upper = evaluation.bounds(METHOD, coverage)
    miss = np.maximum(lower - evaluation.truth, evaluation.truth - upper)
    worst_first = np.argsort(-miss)[: np.count_nonzero(miss > 0)]
    firsts = np.sort(np.unique(evaluation.stretch[worst_first], return_index=True)[1])
    misses = []
    for row in worst_first[firsts][:MISSES]:
        number, trial = evaluation.trials[evaluation.trial[row]]
        scene, match_rank = evaluation.scenes[number], evaluation.match_rank[row]
        misses.append(
            {
                "frame": _inline(trial.picture.data, "jpeg"),
                "keyframe": _inline(scene.keyframes.image(trial.overlaps.keyframes[match_rank]).data, "png"),
                "result": f"True {evaluation.truth[row]:.2f}, interval {lower[row]:.2f} to {upper[row]:.2f}",
                "place": f"{scene.name} at {trial.stamp / 1e9:.2f} s, rank {match_rank}",
            }
        )
    return misses


def html_report(evaluation: Evaluation, coverage: float, model: str) -> str:
    scenes = {"All scenes": None} if len(evaluation.scenes) > 1 else {}
    template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        model=model,
        coverage=coverage,
        method=METHOD,
        summary=summary(evaluation),
        result=evaluation.score(evaluation.bounds(METHOD, coverage)),
        shortage=evaluation.shortage(coverage),
        columns=COLUMNS,
        tables=[
            (name, method_rows(evaluation, coverage, number))
            for name, number in [*scenes.items(), *((scene.name, i) for i, scene in enumerate(evaluation.scenes))]
        ],
        curves=_curves(evaluation),
        costs={method: evaluation.costs(method, coverage) for method in ("band", "set")},
        misses=_misses(evaluation, coverage),
    )
