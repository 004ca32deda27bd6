"""No command destroys what it did not write, or a table that was measured on the user's data."""

import os
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import replace_tables
from cascade_cp_ros.offline.default_model import deploy
from support.commands import cascade_cp, contents
from support.recordings import write_bag

CPU = ("--device", "cpu")
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture(scope="module")
def stored(frames, map_file, deployment, tmp_path_factory):
    """What a user keeps: a bag, a map, other files, a plain model, and a model with a labelled table and a bag."""
    folder = tmp_path_factory.mktemp("stored")
    write_bag(folder / "bag", frames[:40], poses="tf", depth="32FC1")
    cascade_cp("calibrate", "downstream", folder / "bag", "-o", folder / "site", *CPU)
    write_bag(folder / "site/drive", frames[:40])
    shutil.copytree(deployment.model.folder, folder / "plain")
    shutil.copy(map_file, folder / "route.map")
    (folder / "link.map").symlink_to("route.map")
    (folder / "app").mkdir()
    (folder / "app/manifest.json").write_text('{"name": "an app"}')
    (folder / "notes.csv").write_text("stamp,comment\n")
    cv2.imwrite(str(folder / "photo.png"), np.zeros((4, 4), np.uint8))
    return folder


@pytest.fixture
def work(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "work", symlinks=True))
    return Path.cwd()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate bag/bag.mcap -o bag/bag.mcap", "is an input"),
        ("evaluate bag -o bag/bag.mcap", "not a report"),
        ("evaluate bag --model site -o site/downstream.npz", "not a report"),
        ("teach route.map -o route.map", "is an input"),
        ("teach route.map -o link.map", "is an input"),
        ("teach bag -o bag/metadata.yaml", "not a map"),
        ("replay bag --map route.map -o site/drive", "not a replay's bag"),
        ("replay bag --map route.map -o notes.csv", "not a replay's CSV"),
        ("replay bag --map route.map -o .", "holds an input"),
        ("calibrate pick bag -o notes.csv", "not a list of frames"),
        ("calibrate upstream site/drive --model plain -o site", "holds an input"),
        ("calibrate upstream bag --model plain -o site", "measured on bag, and would be lost"),
        ("calibrate upstream bag --model plain -o app", "not a model folder"),
        ("export -o site", "measured on bag, and would be lost"),
        ("export -o app", "not a model folder"),
        ("export -o bag", "not a model folder"),
        ("export --model plain -o plain", "is an input"),
        ("export --head plain/head.onnx -o plain", "holds an input"),
        ("train policy -o plain/head.onnx", "not a speed policy"),
        ("train head --panoramas app --furniture app -o site", "not a folder of weights"),
        ("demo --data bag -o photo.png", "not a plot"),
    ],
)
def test_a_command_that_would_destroy_data_is_refused(work, command, cause):
    if command.startswith("demo"):
        pytest.importorskip("rclpy", reason="ROS is not sourced")
    if command.startswith("train"):
        pytest.importorskip("torch")
    before = contents(work)
    with pytest.raises(StorageError, match=cause):
        cascade_cp(*command.split(), "--overwrite")
    assert contents(work) == before


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("teach bag --every 20", "new.map"),
        ("replay route.map --map route.map", "new.csv"),
        ("replay route.map --map route.map", "new"),
        ("calibrate pick route.map", "new.csv"),
        ("evaluate bag --every 2", "new.html"),
        ("export", "new"),
    ],
)
def test_a_command_replaces_its_own_output_when_asked(work, command, output):
    arguments = [*command.split(), "-o", output, *CPU]
    cascade_cp(*arguments)
    if (work / output).is_dir():
        (work / output / "notes.txt").write_text("mine")
    before = contents(work)
    with pytest.raises(StorageError, match="--overwrite"):
        cascade_cp(*arguments)
    cascade_cp(*arguments, "--overwrite")
    assert contents(work) == before


def test_a_bag_that_ros_recorded_of_our_topics_is_not_ours(work):
    replay = ["replay", "route.map", "--map", "route.map", "-o", "results", *CPU]
    cascade_cp(*replay)
    metadata = work / "results/metadata.yaml"
    metadata.write_text(metadata.read_text().replace("ros_distro: rosbags", "ros_distro: jazzy"))
    with pytest.raises(StorageError, match="never overwritten"):
        cascade_cp(*replay, "--overwrite")


def test_a_copy_inside_its_model_holds_the_model_alone(work):
    before = contents(work / "site")
    cascade_cp("calibrate", "upstream", "site/drive", "--model", "site", "-o", "site/v2", *CPU)
    assert before.items() <= contents(work / "site").items()
    assert set(contents(work / "site/v2")) == set(contents(work / "plain"))
    tables = deploy(work / "site/v2", "cpu").checked_tables()
    assert (tables.upstream.source, tables.downstream.source) == ("drive", "bag")


def test_the_table_that_was_asked_for_is_the_only_change(work, frames):
    before = contents(work / "site")
    laps = [replace(frame, stamp=index * 10**8) for index, frame in enumerate(4 * frames[::2])]
    write_bag(work / "longer", laps, poses="tf", depth="32FC1")
    cascade_cp("calibrate", "downstream", "longer", "--model", "plain", "-o", "site", "--overwrite", *CPU)
    assert [name for name, content in contents(work / "site").items() if content != before[name]] == ["downstream.npz"]


def test_an_export_from_a_model_keeps_the_sites_tables_while_they_fit(work):
    encoder = onnx.load(work / "site/encoder-cpu.onnx")
    encoder.doc_string = "rounded on another machine"
    onnx.save(encoder, work / "site/encoder-cpu.onnx")
    path, fingerprint = work / "site/upstream-cpu.npz", deploy(work / "site", "cpu").fingerprint
    replace(ModuleTables.load(path), deployment=fingerprint, source="drive", user_data=True).save(path)
    cascade_cp("export", "--model", "site", "-o", "copy", *CPU)
    assert contents(work / "copy").items() <= contents(work / "site").items()


def test_tables_of_0_1_0_are_told_apart_by_their_source(tmp_path):
    shutil.copytree(FORMAT_1 / "model", tmp_path / "model")
    with pytest.raises(StorageError, match="would be lost"):
        cascade_cp("export", "-o", tmp_path / "model", "--overwrite")
    assert not ModuleTables.load(SHIPPED / "downstream.npz").user_data


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_command_leaves_no_draft_for_ever(work, number):
    before = set(work.iterdir())
    process = subprocess.Popen(["cascade-cp", "export", "-o", "new", "--precision", "fp32"], stderr=subprocess.DEVNULL)
    while not list(work.glob(".*/new/head.onnx")):
        assert process.poll() is None
        time.sleep(0.02)
    os.kill(process.pid, number)
    process.wait()
    if number == signal.SIGKILL:
        cascade_cp("teach", "route.map", "-o", "new.map", *CPU)
    assert set(work.iterdir()) - before <= {work / "new.map"}


def test_a_table_that_is_a_link_is_replaced_and_not_what_it_leads_to(work):
    (work / "linked").mkdir()
    for path in (work / "site").iterdir():
        (work / "linked" / path.name).symlink_to(path)
    before, linked = contents(work / "site"), Model.open(work / "linked")
    replace_tables(linked, "downstream", "cpu", Model.open(work / "plain").load_tables("downstream", "cpu"))
    assert (contents(work / "site"), linked.load_tables("downstream", "cpu").user_data) == (before, False)
