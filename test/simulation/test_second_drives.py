import numpy as np
import pytest

pytest.importorskip("embreex")

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.simulation.drives import KINDS, Trip, drive_twice, render_world
from cascade_cp_ros.simulation.rooms import paths
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.layout import CELL
from cascade_cp_ros.simulation.rooms.worlds import load_world
from support.worlds import write_world

TRIP = Trip(taught_frames=6, repeated_frames=6, pace=0.15, offset=paths.Offset(0.3, 12), pixels=160 * 120)


@pytest.mark.parametrize(("place", "mover"), [kind for kind in KINDS if kind[0]])
def test_both_drives_have_exact_depth_in_one_world(place, mover):
    rng = np.random.default_rng(0)
    first, second = ([Surface.of(f) for f in each] for each in drive_twice(rng, "", place(rng, Assets()), mover, TRIP))
    assert min(surface.read.mean() for surface in first + second) > 0.99
    assert np.median([a.agreement(b) for a, b in zip(first, second, strict=True)]) > 0.7


def test_a_wheeled_second_drive_keeps_within_its_offset_and_clear_of_walls(tmp_path):
    rng, layout = np.random.default_rng(0), load_world(write_world(tmp_path / "hall.glb"))
    path = paths.wheeled(rng, layout, 20)
    again = paths.repeat(rng, layout, path, TRIP.offset, on_wheels=True)
    assert 0.1 < np.linalg.norm((again - path)[:, :3], axis=1).max() <= 0.3
    assert 4 < np.degrees(np.abs(again - path)[:, 3].max()) <= 12
    assert layout.clearance[tuple((again[:, 1::-1] / CELL).astype(int).T)].min() > 0.1


def test_a_world_repeats_from_its_seed(tmp_path):
    world = write_world(tmp_path / "hall.glb")
    first, again, other = (decode(list(render_world(world, seed, TRIP).repeated)[3].image) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_world_with_no_floor_to_drive_on_is_refused(tmp_path):
    with pytest.raises(DataError, match="no floor"):
        load_world(write_world(tmp_path / "model.glb", scale=0.1))
