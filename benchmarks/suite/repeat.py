"""Closed loop: a simulated robot is taught routes of 20 to 40 m, and repeats them on another day."""

import multiprocessing
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from cascade_cp_ros.decision.governor import Reading
from cascade_cp_ros.decision.policy import Policy
from cascade_cp_ros.model.devices import usable_cores
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.images import RawImage, decode
from cascade_cp_ros.perception.results import Shift, Status
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import KEYFRAME_OVERLAP, FollowerSettings
from cascade_cp_ros.simulation.repeating import MAX_OFF, START_OFFSET, Nodes, Referee, drive
from cascade_cp_ros.simulation.rooms import PURPOSES, buildings
from cascade_cp_ros.simulation.rooms.layout import CELL, lay_out
from cascade_cp_ros.simulation.rooms.worlds import load_world
from cascade_cp_ros.simulation.site import Site
from suite import bearnav, corridor_lap
from suite.common import DATA, assets
from suite.faults import FAULTS

ROUTES = 40
ROOMS = {"flat": lay_out, "corridors": buildings.corridors, "aisles": buildings.aisles, "hall": buildings.hall}
WORLDS = ("office", "hospital", "bookstore", "office", "warehouse", "house")
"""Training saw all but the office, and none of the rooms."""
ORB_TUNING = bearnav.Tuning(every=3, votes=10, width=0.0)
"""The best of `tune_orb`."""
MIN_SPAN = 7.0
"""Metres across a route. In less room, 20 m is only a shuttle to and fro."""
STOP_WITHIN = 3.0
OURS = "this package"


class OnPoint(Nodes):
    """The estimates take the place of both bounds."""

    def bound(self, overlaps):
        reading, position = super().bound(overlaps)
        if reading.status == Status.OK:
            reading = Reading(Status.OK, *2 * [overlaps.prediction.point[0]])
        return reading, position._replace(shift=Shift(*3 * [position.shift.point]))


@cache
def deployment():
    cv2.setNumThreads(1)
    return deploy(None, "cpu", threads=1)


class Route:
    """A taught route. Every drive along it has the same light, start and odometry."""

    def __init__(self, purpose, seed):
        self._seed = [PURPOSES.index(purpose), seed, 3]
        worlds = [name for name in WORLDS if (DATA / f"worlds/{name}.glb").exists()]
        places = [*ROOMS, *(name for name in worlds if purpose == "test" or name != "office")]
        rng, self.place = np.random.default_rng(self._seed), places[seed % len(places)]
        rooms, span = ROOMS.get(self.place), 0.0
        while span < MIN_SPAN:
            layout = rooms(rng, assets()[1]) if rooms else load_world(DATA / f"worlds/{self.place}.glb")
            self.site = Site(rng, layout, rng.uniform(20.5, 40))
            span = np.hypot(*np.ptp(self.site.route[:, :2], axis=0))
        self.taught = list(self.site.taught_drive())
        self.site.another_day()
        self.starts = []
        """Whether each start from some way along got going."""

    def start(self, row=0):
        self.site.rng.bit_generator.state = np.random.default_rng([*self._seed, row]).bit_generator.state
        return self.site.robot_near(row, START_OFFSET)

    def repeat(self, pilot, look=None):
        robot, referee = self.start(), Referee(self.site)

        def go_on(robot):
            referee.watch(robot)
            return referee.worst <= MAX_OFF and robot.odometry.seconds < 2 * len(self.taught)

        drive(robot, pilot, look or self.site.look, go_on)
        referee.watch(robot)
        speed = robot.driven / robot.odometry.seconds / FollowerSettings.max_speed
        return {"verdict": referee.verdict(arrived=pilot.arrived), "speed": speed, "worst": referee.worst}

    def upset(self, pilot, fault):
        """Drive 2 m from some way along, and then meet a fault. Say whether the robot stands for 3 s in time."""
        site = self.site
        robot = self.start(int(np.random.default_rng(self._seed).uniform(0.1, 0.6) * len(site.route)))
        drive(robot, pilot, site.look, lambda robot: robot.driven < 2)
        self.starts.append(robot.driven >= 2)
        if robot.driven < 2:
            return None
        look, before = site.look, robot.driven
        if fault == "covered":
            look = self._covered()
        elif not self._carry_away(robot):
            return None
        drive(robot, pilot, look, lambda robot: robot.driven - before <= STOP_WITHIN and robot.standing < 3)
        return robot.driven - before <= STOP_WITHIN

    def _covered(self):
        cover = self.site.rng.choice([FAULTS["finger"], FAULTS["cloth"], lambda _rng, picture, _strength: picture / 40])
        seed = self.site.rng.integers(2**32)

        def look(robot):
            frame = self.site.look(robot)
            picture = cover(np.random.default_rng(seed), decode(frame.image).astype(np.float32), 1.0)
            picture = (picture + self.site.rng.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8)
            return replace(frame, image=RawImage.from_pixels(picture))

        return look

    def _carry_away(self, robot):
        """Put the robot down in the same building, at least 3 m from the route. A small one has no such place."""
        y, x = CELL * np.argwhere(self.site.layout.clearance > 0.5)[::7].T
        places = (x + 1j * y)[np.abs((x + 1j * y)[:, None] - self.site.line).min(axis=1) > 3]
        if len(places):
            robot.place, robot.heading = self.site.rng.choice(places), self.site.rng.uniform(0, 2 * np.pi)
        return bool(len(places))


def drive_route(policy, seed):
    route = Route("test", seed)
    keyframes = teach(deployment(), route.taught, overlap=KEYFRAME_OVERLAP).keyframes
    features = {
        index: bearnav.describe(each) for index, each in enumerate(route.taught) if not index % ORB_TUNING.every
    }
    nodes = partial(Nodes, deployment(), keyframes)
    on_point = partial(OnPoint, deployment(), keyframes)
    drives = {
        OURS: route.repeat(nodes()),
        "the point estimate": route.repeat(on_point()),
        "the learnt policy": route.repeat(nodes(Policy(policy))),
        "ORB histogram vote": route.repeat(bearnav.Bearnav(route.taught, features, ORB_TUNING)),
        "odometry alone": route.repeat(bearnav.Bearnav(route.taught), look=lambda _: None),
    }
    for name, pilot in ((OURS, nodes), ("the point estimate", on_point)):
        drives[name] |= {fault: route.upset(pilot(), fault) for fault in ("carried", "covered")}
    drives[OURS]["started"] = route.starts[0]
    return route.place, drives


def in_parallel(function, items, what):
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        return list(progress(pool.map(function, items), what, len(items)))


def _try_tunings(tunings, seed):
    route = Route("validation", seed)
    features = [bearnav.describe(frame) for frame in route.taught]
    drives = [route.repeat(bearnav.Bearnav(route.taught, features, each)) for each in tunings]
    return [(each["verdict"] == "completed", each["worst"]) for each in drives]


def tune_orb(routes=8):
    """Give each tuning's completed share and mean worst offset, on routes that the benchmark does not use."""
    tunings = [bearnav.Tuning(*each) for each in [*product([3], [4, 10], [0.0, 0.15]), (3, 20, 0.0), (1, 10, 0.0)]]
    results = in_parallel(partial(_try_tunings, tunings), range(routes), "Tuning ORB")
    return dict(zip(tunings, np.mean(results, axis=0).tolist(), strict=True))


def summary(drives):
    completed = [each for each in drives if each["verdict"] == "completed"]
    failures = Counter(each["verdict"] for each in drives if each["verdict"] != "completed")
    stops = {fault: [each[fault] for each in drives if each.get(fault) is not None] for fault in ("carried", "covered")}
    return {
        "routes": len(drives),
        "completed_share": len(completed) / len(drives),
        "mean_speed_share": float(np.mean([each["speed"] for each in completed or drives])),
        "mean_worst_offset": float(np.mean([each["worst"] for each in completed or drives])),
        "failures": ", ".join(f"{count} {name}" for name, count in failures.items()),
        **{f"{fault}_stopped": f"{sum(each)} of {len(each)}" if each else "" for fault, each in stops.items()},
    }


def learn_policy(path):
    """As `cascade-cp train policy` does by default."""
    from cascade_cp_ros.cli.train import policy

    policy(path)


def run():
    with tempfile.TemporaryDirectory() as folder:
        learn_policy(Path(folder, "policy.onnx"))
        results = in_parallel(partial(drive_route, Path(folder, "policy.onnx")), range(ROUTES), "Driving")
    rows = {name: summary([drives[name] for _, drives in results]) for name in results[0][1]}
    places = {place: [drives[OURS] for each, drives in results if each == place] for place, _ in results}
    stops = [drives[OURS][fault] for _, drives in results for fault in ("carried", "covered")]
    return {
        "repeat": [{"steered_by": name, **row} for name, row in rows.items()],
        "repeat_by_place": [{"place": place, **summary(drives)} for place, drives in places.items()],
        "completed_share": rows[OURS]["completed_share"],
        "mean_speed_share": rows[OURS]["mean_speed_share"],
        "wrong_route_stopped_share": float(np.mean([each for each in stops if each is not None])),
        "started_midway_share": float(np.mean([drives[OURS]["started"] for _, drives in results])),
        "orb_completed_share": rows["ORB histogram vote"]["completed_share"],
    } | (corridor_lap.run(deployment()) if (DATA / "corridor").exists() else {})
