"""What teaching keeps of the way, what `replay` says of it, and the commands that edit a map."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from cascade_cp_ros.errors import CascadeError, DataError, StorageError
from cascade_cp_ros.offline.labels import Surface, shift
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.images import CompressedImage, RawImage, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from support.commands import cascade_cp, read_csv
from support.recordings import write_tum

BARE_WALL = RawImage.from_pixels(np.full((240, 320, 3), 180, np.uint8))
ELSEWHERE = np.array([[0, -1, 0, 40], [1, 0, 0, -9], [0, 0, 1, 0], [0, 0, 0, 1.0]])


@pytest.fixture(scope="module")
def drive():
    pytest.importorskip("embreex")
    from cascade_cp_ros.simulation.rooms import buildings
    from cascade_cp_ros.simulation.rooms.assets import Assets
    from cascade_cp_ros.simulation.site import Site

    rng = np.random.default_rng(3)
    return list(Site(rng, buildings.aisles(rng, Assets()), 9).taught_drive())


@pytest.fixture
def save(deployment, tmp_path):
    def save(name, frames):
        teach(deployment, frames, overlap=0.7).keyframes.save(tmp_path / name, overwrite=False)
        return tmp_path / name

    return save


def restarted(frames):
    """The same drive, with odometry that began somewhere else."""
    return [replace(frame, pose=ELSEWHERE @ frame.pose, stamp=frame.stamp + 10**12) for frame in frames]


def edited(*arguments):
    output = arguments[1].with_name("edited.map")
    cascade_cp("map", *arguments, "-o", output, "--overwrite")
    return KeyframeMap.open(output)


def end_of(keyframes):
    return keyframes.trail.points[-1].pose[:3, 3]


def test_replay_gives_the_shift_and_the_distance_on_the_best_matchs_row(tum, frames, map_file, tmp_path):
    cascade_cp("replay", tum, "--map", map_file, "-o", tmp_path / "out.csv", "--device", "cpu")
    rows, stamps = read_csv(tmp_path / "out.csv"), KeyframeMap.open(map_file).stamps
    assert {row[name] for row in rows if row["rank"] != "0" for name in ("shift", "distance")} == {""}
    driven = np.append(0, np.linalg.norm(np.diff([each.pose[:3, 3] for each in frames], axis=0), axis=1).cumsum())
    covered, widths = [], []
    for frame, row in zip(frames, rows[::5], strict=True):
        keyframe = frames[6 * stamps.index(int(row["keyframe_stamp"].replace(".", "")))]
        if row["status"] == "OK" and (truth := shift(Surface.of(frame), Surface.of(keyframe))) is not None:
            covered.append(float(row["shift_lower"]) <= truth <= float(row["shift_upper"]))
            widths.append(float(row["shift_upper"]) - float(row["shift_lower"]))
    assert (len(covered) > 40, np.mean(covered) >= 0.9, np.median(widths) <= 0.08) == (True, True, True)
    assert np.median(np.abs([float(row["distance"]) for row in rows[::5]] - driven)) < 0.15


def test_a_map_without_poses_gives_a_shift_and_no_distance(tum, tmp_path):
    cascade_cp("teach", tum / "rgb", "-o", tmp_path / "map", "--every", 6)
    cascade_cp("replay", tum / "rgb", "--map", tmp_path / "map", "-o", tmp_path / "out.csv")
    best = read_csv(tmp_path / "out.csv")[::5]
    assert ({row["distance"] for row in best}, all(row["shift"] for row in best)) == ({""}, True)
    assert "need odometry" in cascade_cp("map", "show", tmp_path / "map", "-o", tmp_path / "map.png")


def test_replay_adds_pictures_and_markers_to_its_bag_if_asked(frames, map_file, tmp_path):
    data = write_tum(tmp_path / "short", frames[:6])
    for extra, drawn in (([], 0), (["--pictures", "--overwrite"], 3)):
        cascade_cp("replay", data, "--map", map_file, "-o", tmp_path / "bag", *extra)
        with AnyReader([tmp_path / "bag"]) as reader:
            messages = [(each.topic, reader.deserialize(raw, each.msgtype)) for each, _, raw in reader.messages()]
        counts = [[topic for topic, _ in messages].count(name) for name in ("/route_position", "/overlap_markers")]
        assert counts == [6, drawn]
    latest = dict(messages)
    assert decode(CompressedImage(latest["/overlap_image/compressed"].data.tobytes())).std() > 5
    assert len(latest["/overlap_markers"].markers[1].points) == 10
    with pytest.raises(CascadeError, match="go in a bag"):
        cascade_cp("replay", data, "--map", map_file, "-o", tmp_path / "out.csv", "--pictures")


def test_a_bare_wall_is_stored_as_a_poor_stretch_and_the_way_past_it_is_kept(drive, save, tmp_path):
    blind = [replace(frame, image=BARE_WALL) if 40 <= index < 60 else frame for index, frame in enumerate(drive)]
    path = save("blind.map", blind)
    trail, whole = KeyframeMap.open(path).trail, KeyframeMap.open(save("whole.map", drive)).trail
    driven = np.append(0, np.linalg.norm(np.diff([each.pose[:3, 3] for each in drive], axis=0), axis=1).cumsum())
    wall = max(trail.poor, key=lambda stretch: stretch.length)
    assert wall.start <= driven[40] < driven[59] <= wall.start + wall.length < driven[75]
    assert trail.poor_near(wall.first) >= wall.length
    assert trail.distances[-1] == pytest.approx(whole.distances[-1], abs=0.1)
    for _ in range(2):
        assert str(wall) in cascade_cp("map", "show", path, "-o", tmp_path / "map.png", "--overwrite")
    assert edited("cut", path, "--last", 0).trail.poor[-1].length == pytest.approx(trail.poor[-1].length)


def test_a_map_whose_waypoints_are_damaged_is_refused(map_file, tmp_path):
    path = shutil.copy(map_file, tmp_path / "damaged.map")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM waypoints WHERE id = 5")
    with pytest.raises(StorageError, match="waypoints"):
        KeyframeMap.open(path)


def test_cutting_keeps_the_rest_and_marks_a_gap(drive, save):
    path = save("route.map", drive)
    whole, middle = KeyframeMap.open(path), edited("cut", path, "--first", 4, "--last", 12)
    assert middle.stamps == whole.stamps[:4] + whole.stamps[13:]
    assert [point.keyframes for point in middle.trail.points if point.gap] == [4]
    start = edited("cut", path, "--last", 3)
    assert (start.stamps, start.trail.distance_at(0), len(start.trail.track("").gaps)) == (whole.stamps[4:], 0, 0)
    for options, message in (
        ([], "no keyframe"),
        (["--last", 999], "has keyframes"),
        (["--first", 5, "--last", 2], "order"),
    ):
        with pytest.raises(DataError, match=message):
            edited("cut", path, *options)


def test_two_drives_whose_odometry_differs_join_into_the_one_route(drive, save):
    first, second = save("first.map", drive[:50]), save("second.map", restarted(drive[49:]))
    joined = edited("join", first, second)
    assert joined.stamps == KeyframeMap.open(first).stamps + KeyframeMap.open(second).stamps
    assert np.linalg.norm(end_of(joined) - drive[-1].pose[:3, 3]) < 0.3
    assert (len(joined.trail.track("").gaps), len(edited("join", second, first).trail.track("").gaps)) == (0, 1)


def test_a_stretch_that_is_taught_again_takes_the_old_ones_place(drive, save):
    path, again = save("route.map", drive), save("again.map", restarted(drive[30:65]))
    old, new = KeyframeMap.open(path), edited("reteach", path, again)
    is_new = [stamp >= 10**12 for stamp in new.stamps]
    assert (sum(is_new), np.count_nonzero(np.diff(is_new))) == (len(KeyframeMap.open(again)), 2)
    assert not [stamp for stamp in new.stamps if drive[33].stamp < stamp < drive[61].stamp]
    assert new.trail.distances[-1] == pytest.approx(old.trail.distances[-1], abs=0.4)
    assert np.linalg.norm(end_of(new) - end_of(old)) < 0.5


def test_a_stretch_of_another_place_needs_its_keyframes_named(drive, save, map_file):
    path = save("route.map", drive)
    with pytest.raises(DataError, match="give --first and --last"):
        edited("reteach", path, map_file)
    assert len(edited("reteach", path, map_file, "--first", 2, "--last", 4)) == len(KeyframeMap.open(path)) + 7
