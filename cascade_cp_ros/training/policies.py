"""Learns a speed policy from simulated drives, and exports it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cascade_cp_ros.decision.policy import HORIZON, POLICY_FILE, Policy, PolicyFeatures
from cascade_cp_ros.outputs import output_file
from cascade_cp_ros.settings import Rule
from cascade_cp_ros.simulation.course import Course
from cascade_cp_ros.simulation.robot import Robot, draw_disturbances, drive
from cascade_cp_ros.training.fitting import export_onnx
from cascade_cp_ros.training.learners import LEARNERS, Examples, Problem

_SLOWEST = Rule.min_percent / 100
_TRIED_SPEEDS = (1.0, 0.85, 0.7, 0.55, 0.4)
_TRIPS = 12
_PAST = 8
"""Stations. Drift builds slowly, so speed now decides whether the robot is lost some way on."""


def speed_problem(caution: float) -> Problem:
    """Make the problem of choosing a speed.

    The outcome is the highest safe speed. Going slowly costs time, and going too fast `caution` times the excess.
    """

    def cost(safe: Tensor, limit: Tensor) -> Tensor:
        return caution * (limit - safe).relu() + 1 / limit.clamp(min=_SLOWEST / 2)

    return Problem(cost, torch.linspace(_SLOWEST, 1, 16), max_change=0.15)


def _safe_speeds(robot: Robot) -> list[float]:
    """In hindsight, for each of the next keyframes, the highest steady limit that gets well past it."""
    ahead = [station for station in robot.course.keyframe_stations if station > robot.place]
    ends = [
        min(station + _PAST, len(robot.disturbances))
        for station in [*ahead, *HORIZON * [len(robot.disturbances)]][:HORIZON]
    ]
    safe: list[float] = []
    for speed in _TRIED_SPEEDS:
        twin = replace(robot)
        while not twin.lost and twin.place < ends[-1]:
            twin.move(speed)
        safe += [speed for end in ends[len(safe) :] if twin.place > end or not twin.lost]
        if len(safe) == HORIZON:
            break
    return safe + (HORIZON - len(safe)) * [_SLOWEST]


def _explore(course: Course, seed: int) -> list[tuple[np.ndarray, list[float]]]:
    """One trip at limits that wander, with each moment's features and outcome."""
    rng, features, moments = np.random.default_rng(seed), PolicyFeatures(course.profile), []
    limit = 1.0

    def pilot(now: float, robot: Robot) -> float:
        nonlocal limit
        if (sight := robot.sight()).interval:
            seen = features.update(now, sight.keyframe, sight.interval, 100 * limit)
            if rng.random() < 0.5:
                moments.append((seen, _safe_speeds(robot)))
        limit = min(1, rng.uniform(0.3, 1.3)) if rng.random() < 0.15 else limit
        return limit

    drive(course, draw_disturbances(course, seed), pilot)
    return moments


def gather(courses: Sequence[Course]) -> tuple[Examples, Examples]:
    """Drive the courses, and give examples to train on and, from every fourth, examples to validate on."""

    def examples(chosen: Sequence[Course]) -> Examples:
        moments = [moment for course in chosen for seed in range(_TRIPS) for moment in _explore(course, 10**6 + seed)]
        return Examples(*(torch.tensor(np.array(column), dtype=torch.float32) for column in zip(*moments, strict=True)))

    return examples([course for index, course in enumerate(courses) if index % 4]), examples(courses[::4])


def train_policy(
    path: Path, examples: tuple[Examples, Examples], learner: str, caution: float, *, overwrite: bool = False
) -> None:
    torch.manual_seed(0)
    problem, (training, validation) = speed_problem(caution), examples
    fitted = LEARNERS[learner](problem, training).fit(training, validation)
    about = Policy.describe([round(100 * level, 3) for level in problem.levels.tolist()], problem.reach)
    with output_file(path, POLICY_FILE, overwrite=overwrite) as draft:
        export_onnx(fitted, draft, {"outlook": training.inputs[:1]}, ["costs"], varying=["outlook"], about=about)
