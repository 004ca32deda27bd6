import pytest
import torch

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.training.checkpoints import Checkpoints
from cascade_cp_ros.training.examples import Room

CPU = torch.device("cpu")


def test_a_finished_stage_is_not_done_again(tmp_path):
    room = Room(torch.rand(2, 3, 4), torch.rand(2, 2, 3), torch.rand(2, 2, 3, 2))
    Checkpoints(tmp_path / "new", "run", CPU).stage("places", lambda: [room])
    [stored] = Checkpoints(tmp_path / "new", "run", CPU).stage("places", pytest.fail)
    assert all(torch.equal(stored.__dict__[name], part) for name, part in room.__dict__.items())


def test_a_stage_of_another_run_is_refused_and_kept(tmp_path):
    Checkpoints(tmp_path, "short", CPU).stage("head", lambda: 1)
    with pytest.raises(StorageError, match="another effort or other assets"):
        Checkpoints(tmp_path, "long", CPU).stage("head", lambda: 2)
    assert Checkpoints(tmp_path, "short", CPU).stage("head", pytest.fail) == 1


@pytest.mark.parametrize("content", [b"", b"my notes"])
def test_a_foreign_file_is_refused_and_kept(tmp_path, content):
    (tmp_path / "head.pt").write_bytes(content)
    with pytest.raises(StorageError, match="not a checkpoint"):
        Checkpoints(tmp_path, "run", CPU).stage("head", lambda: 1)
    assert (tmp_path / "head.pt").read_bytes() == content
