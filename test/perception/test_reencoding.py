import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.perception import reencoding
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.reencoding import fit_map
from support.commands import cascade_cp, read_csv
from support.maps import of_another_encoder

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture(autouse=True)
def cache(deployment, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/cascade_cp_ros/maps"


@pytest.fixture
def foreign(map_file, deployment, tmp_path):
    return of_another_encoder(map_file, deployment.model, tmp_path / "foreign.map")


def fitted(path, deployment):
    lines = []
    return fit_map(KeyframeMap.open(path), deployment, lines.append), " ".join(lines)


def test_replay_gives_the_answers_of_a_map_taught_here_and_encodes_once(foreign, map_file, deployment, tmp_path):
    def replay(data, path, output):
        return cascade_cp("replay", data, "--map", path, "-o", tmp_path / output, "--model", deployment.model.folder)

    before = foreign.read_bytes(), foreign.stat().st_mtime_ns
    assert "Encod" not in replay(map_file, map_file, "native.csv")
    assert "Encoded 10 of 10" in replay(map_file, foreign, "first.csv")
    assert "Encod" not in replay(map_file, shutil.copy(foreign, tmp_path / "moved.map"), "second.csv")
    assert read_csv(tmp_path / "native.csv") == read_csv(tmp_path / "first.csv") == read_csv(tmp_path / "second.csv")
    assert (foreign.read_bytes(), foreign.stat().st_mtime_ns) == before


def test_a_format_1_map_keeps_its_pictures_stamps_and_poses(deployment):
    old, (new, _) = KeyframeMap.open(FORMAT_1 / "route.map"), fitted(FORMAT_1 / "route.map", deployment)
    assert (new.encoder, new.stamps, new.world) == (deployment.encoder_fingerprint, old.stamps, old.world)
    assert np.array_equal(new.poses, old.poses)
    assert [new.image(index) for index in range(3)] == [old.image(index) for index in range(3)]


def test_another_map_under_the_same_name_is_not_taken_for_the_cached_one(foreign, deployment, cache, monkeypatch):
    monkeypatch.setattr(reencoding, "CACHED_MAPS", 1)
    fitted(foreign, deployment)
    shutil.copyfile(FORMAT_1 / "route.map", foreign)
    assert len(fitted(foreign, deployment)[0]) == 3
    assert [len(KeyframeMap.open(path)) for path in cache.iterdir()] == [3]


def test_a_damaged_or_unwritable_cache_costs_only_time(foreign, deployment, cache):
    fitted(foreign, deployment)
    (cached,) = cache.iterdir()
    cached.write_bytes(b"damaged")
    assert len(fitted(foreign, deployment)[0]) == len(KeyframeMap.open(cached)) == 10
    shutil.rmtree(cache)
    cache.write_text("in the way")
    keyframes, lines = fitted(foreign, deployment)
    assert (len(keyframes), "again next time" in lines) == (10, True)


def test_a_damaged_picture_is_named(foreign, deployment):
    with closing(sqlite3.connect(foreign)) as database, database:
        database.execute("UPDATE images SET png = x'00' WHERE id = 4")
    with pytest.raises(StorageError, match="keyframe 4"):
        fitted(foreign, deployment)
