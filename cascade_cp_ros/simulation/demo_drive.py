"""Teaches a route through a rendered building, and lets the real nodes drive a simulated robot along it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cascade_cp_ros.files import draft_folder
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.msg import OverlapIntervalArray, RoutePosition
from cascade_cp_ros.nodes.sandbox import sandbox
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.images import Image
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.results import Position
from cascade_cp_ros.perception.route_messages import read_position
from cascade_cp_ros.progress import report
from cascade_cp_ros.settings import KEYFRAME_OVERLAP
from cascade_cp_ros.simulation.bridge import Bridge
from cascade_cp_ros.simulation.repeating import MAX_OFF, PATIENCE, START_OFFSET, Referee
from cascade_cp_ros.simulation.rooms import PURPOSES, buildings
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.site import Site
from cascade_cp_ros.stamps import nanoseconds

_LENGTH = 18.0


class Moment(NamedTuple):
    """One frame, and what the nodes published for it."""

    seconds: float
    place: complex
    image: Image
    lower: float
    upper: float
    position: Position


@dataclass(frozen=True)
class DemoDrive:
    site: Site
    keyframes: KeyframeMap
    moments: list[Moment]
    verdict: str
    worst: float

    def summary(self) -> str:
        length = np.abs(np.diff(self.site.line)).sum()
        lines = [
            f"Taught:     {length:.1f} m through a rendered warehouse, in {len(self.keyframes)} keyframes",
            f"Repeated:   {self.verdict}, at most {self.worst:.2f} m off the taught line",
        ]
        if self.moments:
            widths = [(each.upper - each.lower, np.ptp(each.position.shift)) for each in self.moments]
            overlap, shift = np.median(widths, axis=0)
            lines.append(f"Intervals:  {len(widths)}, of median width {overlap:.2f} (overlap) and {shift:.3f} (shift)")
        return "\n".join(lines)


def drive_demo(deployment: Deployment, rate: float) -> DemoDrive:
    rng = np.random.default_rng([PURPOSES.index("test"), 7])
    site = Site(rng, buildings.aisles(rng, Assets()), _LENGTH)
    report("Teaching a route")
    keyframes = teach(deployment, site.taught_drive(), overlap=KEYFRAME_OVERLAP).keyframes
    site.another_day()
    referee, robot, sent = Referee(site), site.robot_near(0, START_OFFSET), {}
    with draft_folder(Path(tempfile.gettempdir())) as folder, sandbox() as box:
        keyframes.save(folder / "demo.map", overwrite=False)
        intervals, positions = (
            box.record(OverlapIntervalArray, "overlap_intervals"),
            box.record(RoutePosition, "route_position"),
        )
        bridge = Bridge(box, site, robot)
        bridge.start_nodes(deployment, folder / "demo.map")
        report("Repeating it under other light, in real time")
        while not (arrived := bridge.arrived) and referee.worst <= MAX_OFF and robot.standing < PATIENCE:
            referee.watch(robot)
            stamp, frame = bridge.step(1 / rate)
            sent[stamp] = robot.odometry.seconds, robot.place, frame.image
    best = {nanoseconds(each.header.stamp): each.intervals[0] for each in intervals}
    moments = [
        Moment(*sent[stamp], best[stamp].lower, best[stamp].upper, read_position(each))
        for each in positions
        if (stamp := nanoseconds(each.header.stamp)) in sent and stamp in best
    ]
    return DemoDrive(site, keyframes, moments, referee.verdict(arrived=arrived), referee.worst)
