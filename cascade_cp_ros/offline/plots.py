"""The report's plots, as PNG files."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cascade_cp_ros.conformal import METHODS
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.trials import Scene
from cascade_cp_ros.settings import METHOD, Rule

TARGETS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def curves(evaluation: Evaluation) -> bytes:
    """Plot every method's coverage and width against the target."""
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
    return _png(figure)


def _plan(axes: Axes, scene: Scene, positions: NDArray[Any], lower: NDArray[Any]) -> None:
    """Worlds differ in which way is up, so the plan leaves out the axis along which the route moves least."""
    taught = np.array([pose[:3, 3] for pose in scene.keyframes.poses if pose is not None])
    shown = np.delete(np.arange(3), np.vstack([taught, positions]).std(axis=0).argmin())
    axes.plot(*taught[:, shown].T, ".-", color="0.6", linewidth=1, label="keyframes", zorder=1)
    dots = axes.scatter(positions[:, shown[0]], positions[:, shown[1]], c=lower, s=12, cmap="viridis", vmin=0, vmax=1)
    axes.figure.colorbar(dots, label="Lower bound", location="left")
    axes.set(xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend()


def route(evaluation: Evaluation, number: int, coverage: float) -> bytes:
    """Plot one scene from above, and its best match with its bounds along the drive."""
    rows = np.flatnonzero((evaluation.scene == number) & (evaluation.match_rank == 0))
    trials = [evaluation.trials[index][1] for index in evaluation.trial[rows]]
    (lower, upper), truth = evaluation.bounds(METHOD, coverage)[:, rows], evaluation.truth[rows]
    frames, missed, rule = np.arange(len(rows)), (truth < lower) | (truth > upper), Rule()
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    axes = figure.subplot_mosaic("ab;ac", gridspec_kw={"width_ratios": (2, 3), "height_ratios": (3, 1)})
    _plan(axes["a"], evaluation.scenes[number], np.reshape([trial.position for trial in trials], (-1, 3)), lower)
    axes["b"].fill_between(frames, lower, upper, alpha=0.3, linewidth=0, step="mid", label="interval")
    axes["b"].plot(frames[~missed], truth[~missed], "k.", markersize=3, label="truth")
    axes["b"].plot(frames[missed], truth[missed], "rx", markersize=5, label="missed")
    axes["b"].axhline(rule.full_above, color="tab:orange", linewidth=1, label="slows below")
    axes["b"].axhline(rule.lock_below, color="tab:red", linewidth=1, label="locks below")
    axes["b"].set(ylabel="Overlap with the best match", ylim=(0, 1.02))
    axes["b"].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=5, fontsize="small", frameon=False)
    axes["c"].sharex(axes["b"])
    axes["c"].plot(frames, [trial.overlaps.keyframes[0] for trial in trials], ".", markersize=3)
    axes["c"].set(xlabel="Labelled frame", ylabel="Keyframe")
    return _png(figure)
