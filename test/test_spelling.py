import pytest

from cascade_cp_ros.spelling import is_slip_of


@pytest.mark.parametrize(
    ("meant", "slips", "others"),
    [
        ("lock_below", "lock_bellow LockBelow lock.below lock_blow lok_bellow lock_belwo", "lock_after lock_level"),
        ("model", "Model modle", "mode models modal"),
        ("timeout", "time_out timout timeuot", "timeout_s timeout_ms"),
        ("max_age", "maxage max_aeg", "max_range max_angle"),
    ],
)
def test_slips_are_told_from_other_names(meant, slips, others):
    assert [name for name in f"{slips} {others}".split() if is_slip_of(name, meant)] == slips.split()
