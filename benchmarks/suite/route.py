"""Closed loop: a simulated robot repeats taught routes through unseen rooms, under each kind of speed control."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from cascade_cp_ros.decision.policy import Policy
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import Rule
from cascade_cp_ros.simulation.course import precompute_courses
from cascade_cp_ros.simulation.robot import Governed, draw_disturbances, drive
from cascade_cp_ros.training.learners import LEARNERS
from cascade_cp_ros.training.policies import gather, train_policy
from suite.common import assets

ROUTES, TUNING_TRIPS, TEST_TRIPS, RULES = 24, 12, 40, 100
LOSS_SECONDS = 30
"""What a loss costs, when the point governor chooses its setting."""
ALLOWANCE = 1.07
"""The others take their fewest losses within this multiple of its time, on the tuning routes."""
CAUTIONS = (8, 24, 72, 216, 648)
CAPS = {
    "loose": Rule(slow_below=0, full_above=0.3, min_percent=50, hold=0, rise=100, lock_below=0, lock_after=60),
    "firm": Rule(slow_below=0.1, full_above=0.5, min_percent=35, hold=0, rise=100, lock_below=0, lock_after=60),
    "strict": Rule(slow_below=0.25, full_above=0.6, min_percent=35, hold=0, rise=100, lock_below=0, lock_after=60),
}
POINT = "point estimate"


class Setting(NamedTuple):
    name: str
    pilot: Callable
    """Makes a pilot for a course."""


def trips(setting, courses, count):
    """Each route's mean losses and seconds. Every setting meets the same disturbances."""
    return np.array(
        [
            np.mean(
                [drive(course, draw_disturbances(course, seed), setting.pilot(course)) for seed in range(count)], axis=0
            )
            for course in courses
        ]
    )


def ruled(rule, **options):
    name = "{slow_below:.2f}-{full_above:.2f}, {min_percent:.0f}%, hold {hold}, rise {rise}, lock {lock_after}"
    return Setting(name.format(**vars(rule)), partial(Governed, rule=rule, **options))


def random_rules():
    """Both simple governors search the same rules."""
    rng = np.random.default_rng(0)
    for slow_below in rng.uniform(0, 0.85, RULES):
        yield Rule(
            slow_below=slow_below,
            full_above=min(1, slow_below + rng.uniform(0.05, 0.5)),
            min_percent=rng.choice([25, 35, 50, 60]),
            hold=rng.choice([0, 0, 0.5, 1]),
            rise=rng.choice([25, 100]),
            lock_below=0,
            lock_after=rng.choice([1, 60, 60, 60]),
        )


def families(courses, folder):
    speeds = np.linspace(0.25, 1, 31)
    yield "fixed speed", [Setting(f"{v:.0%}", lambda _, v=v: lambda now, robot: v) for v in speeds]
    yield POINT, [ruled(rule, on_point=True) for rule in random_rules()]
    yield "lower bound", [ruled(rule) for rule in random_rules()]
    examples = gather(courses)
    for learner in LEARNERS:
        settings = []
        for caution in CAUTIONS:
            train_policy(folder / f"{learner}{caution}", examples, learner, caution)
            for label, cap in CAPS.items():
                pilot = partial(Governed, rule=cap, policy=Policy(folder / f"{learner}{caution}"))
                settings.append(Setting(f"caution {caution}, {label} cap", pilot))
        yield learner, settings


def frontier(tuned):
    """The settings that no other beats in both losses and time."""
    best = []
    for setting, (losses, seconds) in sorted(tuned, key=lambda each: each[1][1]):
        if not best or losses < best[-1][1][0]:
            best.append((setting, (losses, seconds)))
    return best


def resampled(routes):
    """Means over routes drawn again and again. Every caller gets the same draws."""
    return routes[np.random.default_rng(0).integers(len(routes), size=(1000, len(routes)))].mean(axis=1)


def plot(curves, chosen, path):
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        losses, seconds = np.mean(curve, axis=1).T
        (line,) = axes.plot(seconds, losses, ".-", linewidth=1, label=name)
        middle = chosen[name].mean(axis=0)
        down, across = np.abs(np.quantile(resampled(chosen[name]), [0.025, 0.975], axis=0) - middle).T[..., None]
        axes.errorbar(*middle[::-1], down, across, "o", color=line.get_color(), capsize=3, linewidth=1)
    axes.set(xlabel="Route time (s)", ylabel="Losses a route", xlim=(10, 24), ylim=0)
    axes.legend()
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}", file=sys.stderr)


def run():
    deployment = deploy(None)
    tuning, test = (
        precompute_courses(deployment, kind, purpose, range(ROUTES))
        for kind, purpose in zip(assets(), ("training", "test"), strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        fronts = {
            name: frontier(
                [(each, trips(each, tuning, TUNING_TRIPS).mean(axis=0)) for each in progress(settings, name)]
            )
            for name, settings in families(tuning, Path(folder))
        }
    picks = {POINT: min(fronts[POINT], key=lambda each: each[1][1] + LOSS_SECONDS * each[1][0])}
    allowed = ALLOWANCE * picks[POINT][1][1]
    for name, front in fronts.items():
        within = [each for each in front if each[1][1] <= allowed] or front[:1]
        picks[f"{name}, given the same time" if name == POINT else name] = within[-1]
    best = min(["lower bound", *LEARNERS], key=lambda name: (picks[name][1][1] > allowed, picks[name][1][0]))
    picks["lower bound, default rule"] = ruled(Rule()), None

    chosen = {name: trips(setting, test, TEST_TRIPS) for name, (setting, _) in progress(picks.items(), "Testing")}
    curves = {name: [trips(each, test, TUNING_TRIPS) for each, _ in front] for name, front in fronts.items()}
    plot(curves, chosen, unused_path(Path("out", "route.png")))
    rows = {}
    for name, routes in chosen.items():
        ratios, spread = routes.mean(axis=0) / chosen[POINT].mean(axis=0), resampled(routes) / resampled(chosen[POINT])
        rows[name] = {
            "control": name,
            "setting": picks[name][0].name,
            "losses": routes[:, 0].mean(),
            "seconds": routes[:, 1].mean(),
            "lost_ratio": ratios[0],
            "its_95%_range": "{:.2f} to {:.2f}".format(*np.nanquantile(spread[:, 0], [0.025, 0.975])),
            "time_ratio": ratios[1],
        }
    return {
        "route": list(rows.values()),
        "best_policy": best,
        "lost_ratio_vs_point": rows[best]["lost_ratio"],
        "time_ratio_vs_point": rows[best]["time_ratio"],
    }
