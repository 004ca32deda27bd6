import re
from dataclasses import replace

import numpy as np
import pytest

from cascade_cp_ros.errors import CascadeError, DataError
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.offline.trials import run_second_drive
from cascade_cp_ros.perception.images import RawImage, decode
from support.commands import cascade_cp, read_csv
from support.recordings import write_tum

CPU = ("--device", "cpu")


@pytest.fixture(scope="module")
def drives():
    pytest.importorskip("embreex")
    from cascade_cp_ros.simulation.drives import Trip, drive_twice
    from cascade_cp_ros.simulation.rooms import paths
    from cascade_cp_ros.simulation.rooms.assets import Assets
    from cascade_cp_ros.simulation.rooms.layout import lay_out

    rng = np.random.default_rng(3)
    offset, pixels = paths.Offset(0.2, 8), 320 * 240
    trip = Trip(taught_frames=90, repeated_frames=90, pace=0.16, offset=offset, pixels=pixels, shape=4 / 3)
    return drive_twice(rng, "flat", lay_out(rng, Assets()), paths.wandering, trip)


@pytest.fixture(scope="module")
def folders(drives, tmp_path_factory):
    return [write_tum(tmp_path_factory.mktemp("drive"), list(each)) for each in drives]


def noisy(frame):
    picture = np.random.default_rng(frame.stamp).normal(decode(frame.image) / 3 + 60, 70)
    return replace(frame, image=RawImage.from_pixels(picture.clip(0, 255).astype(np.uint8)))


def test_a_site_is_calibrated_and_evaluated_on_its_second_drive(folders, tmp_path):
    (taught, repeated), model = folders, tmp_path / "site"
    output = cascade_cp("calibrate", "downstream", repeated, "--taught", taught, "-o", model, *CPU)
    assert "overlap is a share of the whole picture" in output
    assert "with the table that this one replaces" in output
    now, later = map(float, re.search(r"are (\S+) wide.*recording is short.*would be about (\S+)\.", output).groups())
    assert later < now

    output = cascade_cp(
        "evaluate", repeated, "--taught", taught, "--model", model, "-o", tmp_path / "report.html", *CPU
    )
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines() if line.strip()}
    assert "from 90 frames" in output
    assert "no fair test" in output
    assert float(rows["site's"][3]) >= 0.9
    assert rows["site's"] != rows["default"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The governor would slow" in page
    assert "<td>default</td>" in page


def test_the_upstream_table_holds_the_pairs_of_the_users_map(folders, tmp_path):
    cascade_cp("teach", folders[0], "-o", tmp_path / "route.map", *CPU)
    cascade_cp("calibrate", "upstream", folders[1], "--map", tmp_path / "route.map", "-o", tmp_path / "model", *CPU)
    cascade_cp("replay", folders[1], "--map", tmp_path / "route.map", "-o", tmp_path / "out.csv", *CPU)
    table = Model.open(tmp_path / "model").load_tables("upstream", "cpu").by_match_rank[0]
    published = [float(row["overlap"]) for row in read_csv(tmp_path / "out.csv") if row["rank"] == "0"]
    # A table passes over frames that show nothing new, so now and then its filter chooses otherwise.
    assert np.mean(np.abs(table.predicted.point[:, None] - published).min(axis=1) < 1e-5) > 0.9


def test_drives_that_cannot_be_compared_are_refused(drives, folders, tmp_path):
    origin = np.eye(4) + np.eye(4, k=3) * 0.7 + np.eye(4, k=2) * [0, 0, 0, 0.5]
    elsewhere = write_tum(tmp_path / "odom", [replace(f, pose=origin @ f.pose) for f in list(drives.repeated)[:30]])
    for command in (["evaluate"], ["calibrate", "downstream"]):
        for data, message in ((elsewhere, "same world frame"), (folders[0], "match themselves")):
            with pytest.raises(DataError, match=message):
                cascade_cp(*command, data, "--taught", folders[0], "--every", 5, "-o", tmp_path / "out", *CPU)
    for command in (["evaluate", "--every", 1], ["calibrate", "downstream", "--every", 5]):
        with pytest.raises(CascadeError, match="--taught"):
            cascade_cp(*command, folders[1], "-o", tmp_path / "out", *CPU)
    assert not (tmp_path / "out").exists()


def test_flagged_frames_enter_no_table_and_no_figure(drives, deployment):
    frames = list(drives.repeated)[:40]
    frames[10:22] = map(noisy, frames[10:22])
    taught = teach(deployment, drives.taught, every=3)
    scene = run_second_drive(deployment, taught, replace(drives.repeated, read=frames.__iter__), pairs=1)
    evaluation = Evaluation(deployment.checked_tables(), [scene])
    score = evaluation.score(evaluation.bounds("band", 0.9))
    assert evaluation.flagged[10:22].all()
    assert (score.pairs, score.width < 0.5) == (np.sum(~evaluation.flagged), True)
    assert evaluation.governed(0.9).locked > 0.2

    rows = []
    for rate in (0.025, None):
        builder = TableBuilder(deployment.model, deployment, false_alarm_rate=rate)
        builder.add(frames, replace(taught, surfaces=[]))
        rows.append(len(builder.tables("", user_data=True).by_match_rank[0]))
    assert rows[0] <= 28 < rows[1]


def test_the_width_follows_the_coverage_that_is_asked(drives, deployment):
    scene = run_second_drive(deployment, teach(deployment, drives.taught, every=2), drives.repeated, pairs=5)
    evaluation = Evaluation(deployment.checked_tables(), [scene])
    half, most = (evaluation.score(evaluation.bounds("band", coverage)) for coverage in (0.5, 0.9))
    assert 0.5 <= half.coverage < 0.8
    assert most.coverage >= 0.9
    assert half.width < 0.6 * most.width
