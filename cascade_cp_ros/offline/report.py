"""An evaluation as a table of text, and as one HTML file that needs nothing else."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template

from cascade_cp_ros.conformal import METHODS
from cascade_cp_ros.model.tables import WHOLE_PICTURE
from cascade_cp_ros.offline import plots
from cascade_cp_ros.offline.evaluation import Evaluation, Figures
from cascade_cp_ros.outputs import FileKind
from cascade_cp_ros.settings import METHOD

MISSES = 8
COLUMNS = ("Coverage", "95% range", "Width", "Best: coverage", "95% range", "Width")
VERDICT_COLUMNS = ("Coverage", "By stretch", "Width", "Best: coverage", "By stretch", "Width", "Slowed", "Locked")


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


def summary(evaluation: Evaluation, coverage: float) -> str:
    shift = evaluation.shift(coverage)
    return (
        f"{len(evaluation.truth)} pairs from {len(evaluation.trials)} frames, in {len(set(evaluation.stretch))} "
        f"stretches of route. Mean absolute error {evaluation.error.mean():.3f}. "
        f"{evaluation.flagged.mean():.1%} of pairs are of frames that are not OK, and are not scored."
        + (f" The shift's intervals cover {shift.coverage:.3f}, at a mean width of {shift.width:.3f}." if shift else "")
    )


def verdict_rows(evaluation: Evaluation, default: Evaluation | None, coverage: float) -> list[list[str]]:
    """Give a row of text for the default method under each set of tables: their name, then `VERDICT_COLUMNS`."""
    rows = []
    for name, each in [("site's", evaluation), ("default", default)] if default else [("model's", evaluation)]:
        bounds, cells = each.bounds(METHOD, coverage), []
        for score in (each.score(bounds), each.score(bounds, best=True)):
            cells += [f"{x:.3f}" for x in (score.coverage, score.by_stretch, score.width)] if score else 3 * ["-"]
        rows.append([name, *cells, *(f"{share:.1%}" for share in each.governed(coverage))])
    return rows


def notes(evaluation: Evaluation) -> list[str]:
    """Say what makes these figures mean less than they seem to."""
    downstream, found = evaluation.tables.downstream, []
    if seen := sorted({Path(scene.name).name for scene in evaluation.scenes} & downstream.recordings.keys()):
        found.append(
            f"The downstream table holds data named {', '.join(seen)}. If it is the same, this is no fair test."
        )
    if downstream.definition != WHOLE_PICTURE:
        found.append(f"The downstream table counts only {downstream.definition}; run `calibrate downstream` again.")
    return found


def _inline(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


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


def html_report(evaluation: Evaluation, default: Evaluation | None, coverage: float, model: str) -> str:
    """Give the page. `default` holds the same scenes under the default tables, if the model has the site's."""
    scenes = {"All scenes": None} if len(evaluation.scenes) > 1 else {}
    template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        model=model,
        coverage=coverage,
        method=METHOD,
        summary=summary(evaluation, coverage),
        result=evaluation.score(evaluation.bounds(METHOD, coverage)),
        shortage=evaluation.shortage(coverage),
        columns=COLUMNS,
        tables=[
            (name, method_rows(evaluation, coverage, number))
            for name, number in [*scenes.items(), *((scene.name, i) for i, scene in enumerate(evaluation.scenes))]
        ],
        curves=_inline(plots.curves(evaluation), "png"),
        notes=notes(evaluation),
        routes=[
            (
                scene.name,
                _inline(plots.route(evaluation, number, coverage), "png"),
                evaluation.governed(coverage, number),
            )
            for number, scene in enumerate(evaluation.scenes)
        ],
        verdict_columns=VERDICT_COLUMNS,
        verdicts=verdict_rows(evaluation, default, coverage),
        costs={method: evaluation.costs(method, coverage) for method in ("band", "set")},
        misses=_misses(evaluation, coverage),
    )
