import resource
import signal
import subprocess
import sys

import pytest

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import atomic
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.outputs import FolderKind, output_folder
from cascade_cp_ros.perception.keyframes import KeyframeMap
from support.commands import contents

WRITER = """
import pathlib, sys
from cascade_cp_ros.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("new")
    print(flush=True)
    input()
"""
ALBUM = FolderKind("an album", "index", lambda folder: {"index", *(folder / "index").read_text().split()})


def writer(path):
    """A process that stops in the middle of writing, until it is sent a line."""
    process = subprocess.Popen([sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_a_kill_leaves_the_old_file_and_the_next_write_sweeps_only_the_dead_draft(tmp_path):
    (tmp_path / "kept").write_text("old")
    killed, living = writer(tmp_path / "kept"), writer(tmp_path / "slow")
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    with atomic(tmp_path / "other") as draft:
        draft.write_text("other")
    living.communicate(b"\n")
    assert contents(tmp_path) == {"kept": b"old", "slow": b"new", "other": b"other"}
    assert len(list(tmp_path.iterdir())) == 3


def test_a_full_disk_leaves_the_old_file(map_file, deployment, tmp_path):
    path, keyframes = tmp_path / "kept", KeyframeMap.open(map_file)
    path.write_bytes(map_file.read_bytes())
    tables, limits = ModuleTables.load(deployment.model.downstream_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for save in (lambda: keyframes.save(path, overwrite=True), lambda: tables.save(path)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            with pytest.raises(StorageError, match="cannot write"):
                save()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (path.read_bytes(), list(tmp_path.iterdir())) == (map_file.read_bytes(), [path])


def test_only_our_files_of_a_folder_are_replaced(tmp_path):
    def write(*names):
        with output_folder(tmp_path, ALBUM, overwrite=True) as draft:
            draft.mkdir()
            for name in ("index", *names):
                (draft / name).write_text(" ".join(names))

    before = {"index": "a b", "a": "", "b": "", "notes": "mine"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    write("b", "c")
    expected = {"index": b"b c", "b": b"b c", "c": b"b c", "notes": b"mine"}
    assert contents(tmp_path) == expected
    with pytest.raises(StorageError, match=r"did not write .*notes"):
        write("b", "notes")
    assert contents(tmp_path) == expected
    (tmp_path / "d").write_text("d")  # As a command leaves it that was killed before it renamed the index.
    write("d")
    assert contents(tmp_path) == {"index": b"d", "d": b"d", "notes": b"mine"}
