import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status


def test_a_map_keeps_pixels_stamps_poses_and_features(deployment, map_file, frames):
    keyframes, networks = KeyframeMap.open(map_file), deployment.networks
    pixels = decode(frames[6].image, networks.size)
    assert len(keyframes) == 10
    assert np.array_equal(decode(keyframes.image(1)), pixels)
    assert np.allclose(keyframes.poses[1], frames[6].pose)
    assert np.allclose(keyframes.features([1])[0], networks.encode(pixels).features, atol=0.004)


def test_a_map_that_is_copied_over_while_in_use_gives_no_answer(deployment, map_file, frames, tmp_path):
    used, other = shutil.copy(map_file, tmp_path / "used.map"), KeyframeMap(deployment.encoder_fingerprint)
    for frame in frames[:12]:
        other.add(frame.stamp, deployment.networks.encode(decode(frame.image, deployment.networks.size)))
    other.save(tmp_path / "other.map", overwrite=False)
    keyframes = KeyframeMap.open(used)
    shutil.copyfile(tmp_path / "other.map", used)
    keyframes._database.execute("PRAGMA shrink_memory")  # As happens to a map that is larger than SQLite's cache.
    overlaps = Pipeline(deployment, keyframes).perceive(0, frames[3].image)
    assert (overlaps.status, "has changed" in overlaps.cause) == (Status.INVALID, True)


def test_adding_to_an_opened_map_leaves_its_file_alone(deployment, map_file, frames):
    before, keyframes = map_file.read_bytes(), KeyframeMap.open(map_file)
    keyframes.add(5, deployment.networks.encode(decode(frames[1].image, deployment.networks.size)))
    assert (len(keyframes), map_file.read_bytes()) == (11, before)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE keyframes SET levels = zeroblob(length(levels)) WHERE id = 3", "keyframe 3 is corrupt"),
        ("DELETE FROM keyframes WHERE id = 9", "missing"),
        ("UPDATE about SET json = json_set(json, '$.format', 2)", "version 2.*upgrade"),
    ],
)
def test_damaged_and_newer_maps_are_refused(map_file, tmp_path, damage, message):
    copy = shutil.copy(map_file, tmp_path / "copy.map")
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute(damage)
    with pytest.raises(StorageError, match=message):
        KeyframeMap.open(copy)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.98])
def test_truncated_files_are_refused(map_file, deployment, tmp_path, share):
    for source, load in ((map_file, KeyframeMap.open), (deployment.model.downstream_path, ModuleTables.load)):
        content = source.read_bytes()
        (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
        with pytest.raises(StorageError, match="not a whole"):
            load(tmp_path / "cut")


def test_a_crash_in_the_middle_of_adding_a_keyframe_leaves_a_whole_map(map_file, tmp_path):
    script = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE keyframes SET levels = zeroblob(100000)")
os.kill(os.getpid(), 9)
"""
    path = shutil.copy(map_file, tmp_path / "live.map")
    subprocess.run([sys.executable, "-c", script, path])
    assert path.read_bytes() != map_file.read_bytes()
    assert KeyframeMap.open(path).fingerprint == KeyframeMap.open(map_file).fingerprint
