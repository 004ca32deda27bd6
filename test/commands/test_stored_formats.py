"""Files that released versions wrote. They are never made again: every later release must open them as they are."""

from pathlib import Path

import pytest

from cascade_cp_ros.decision.policy import Adviser, Policy
from cascade_cp_ros.perception.keyframes import KeyframeMap
from support.commands import cascade_cp, read_csv

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
MAP, MODEL = STORED / "route.map", ("--model", STORED / "model")


def test_a_format_1_map_and_model_give_the_answers_that_they_gave(tmp_path):
    cascade_cp("replay", MAP, "--map", MAP, *MODEL, "-o", tmp_path / "out.csv", "--no-detect-unfamiliar")
    for now, then in zip(read_csv(tmp_path / "out.csv"), read_csv(STORED / "replay.csv"), strict=True):
        for name in ("overlap", "lower", "upper"):
            assert float(now.pop(name)) == pytest.approx(float(then.pop(name)), abs=1e-4)
        assert now.items() >= then.items()


def test_inspect_says_that_a_format_1_table_has_the_old_definition():
    output = cascade_cp("inspect", STORED / "model", "--device", "cpu")
    assert "overlap is a share of the pixels with a depth reading" in output
    assert "calibrate downstream" in output


def test_a_format_1_map_is_encoded_again_with_its_stamps_and_poses(tmp_path):
    cascade_cp("teach", MAP, "-o", tmp_path / "new.map", "--device", "cpu")
    keyframes = KeyframeMap.open(tmp_path / "new.map")
    assert keyframes.stamps == [1_700_000_000 * 10**9 + index * 400_000_000 for index in range(3)]
    assert keyframes.poses[1][:3, 3] == pytest.approx([1.2425, 2.3351, 1.1291], abs=1e-4)


def test_a_format_1_policy_gives_the_advice_that_it_gave():
    keyframes, policy = KeyframeMap.open(MAP), Policy(STORED / "policy.onnx")
    for interval, advice in (((0.8, 0.9, 1), 90), ((0.2, 0.35, 0.5), 45)):
        assert Adviser(policy, keyframes).advise(0, 1, keyframes.stamps[1], interval, 100) == advice
    assert "25% to 100%" in cascade_cp("inspect", STORED / "policy.onnx")
