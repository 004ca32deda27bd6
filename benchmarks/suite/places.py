"""The routes that accuracy is measured on."""

from dataclasses import dataclass

from cascade_cp_ros.offline.recordings.frames import Recording
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.offline.trials import run_scene, run_second_drive
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import KEYFRAME_OVERLAP, PAIRS
from cascade_cp_ros.simulation.drives import Trip, render_drives, render_world
from cascade_cp_ros.simulation.rooms.paths import Offset
from suite.common import DATA, assets, real_recording

OFFSET = Offset(0.3, 12)
CUBICLES = "office.glb"


@dataclass(frozen=True)
class Route:
    taught: Recording
    repeated: Recording
    every: int | None = None

    def teach(self, deployment):
        return teach(deployment, self.taught, every=self.every or 1, overlap=None if self.every else KEYFRAME_OVERLAP)

    def run(self, deployment):
        if self.taught is self.repeated:
            return run_scene(deployment, self.taught, every=self.every, pairs=PAIRS)
        return run_second_drive(deployment, self.teach(deployment), self.repeated, pairs=PAIRS)


def real_places():
    routes = {
        "hololens_office": ("hololens_office", 10),
        "tum_fr1_xyz": ("tum_fr1_desk", 5),
        "tum_fr3_cabinet": ("tum_fr3_cabinet", 10),
    }
    return {
        name: [Route(real_recording(taught), real_recording(name), every)]
        for name, (taught, every) in routes.items()
        if real_recording(taught) and real_recording(name)
    }


def cubicles(count=6):
    """Routes of about 25 m, through a building that is in no weight and no table."""
    world = DATA / "worlds" / CUBICLES
    trip = Trip(taught_frames=160, repeated_frames=120, pace=0.06, offset=OFFSET, pixels=320 * 240, shape=4 / 3)
    seeds = range(count) if world.exists() else []
    return [Route(*render_world(world, seed, trip)) for seed in progress(seeds, "Rendering cubicles")]


def rendered(purpose, count):
    """Second drives through generated places of every kind, with panoramas that training never saw."""
    trip = Trip(taught_frames=40, repeated_frames=20, pace=0.11, offset=OFFSET)
    return [Route(*render_drives(purpose, seed, trip, assets()[1])) for seed in progress(range(count), "Rendering")]
