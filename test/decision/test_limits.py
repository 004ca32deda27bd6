import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.decision.limits import Limit, merge


@pytest.mark.parametrize(
    ("others", "merged"),
    [
        ([Limit(0)], Limit(60)),
        ([Limit(40)], Limit(40)),
        ([Limit(250)], Limit(60)),
        ([Limit(0.2, False)], Limit(0.2, False)),
        ([Limit(2, False)], Limit(0.3, False)),
        ([Limit(0, False)], Limit(60)),
        ([Limit(100), Limit(0.2, False), Limit(20)], Limit(0.1, False)),
    ],
)
def test_the_strictest_limit_wins(others, merged):
    assert merge(60, others, max_speed=0.5) == merged


@given(st.floats(1, 100), st.floats(0.01, 5), st.floats(0.2, 2))
def test_an_unknown_top_speed_neither_speeds_a_robot_up_nor_breaks_the_sites_limit(percent, site, top):
    limit = merge(percent, [Limit(site, percentage=False)], max_speed=0)
    as_nav2_takes_it = limit.value / 100 * top if limit.percentage else limit.value
    assert 0 < as_nav2_takes_it <= 1.000001 * min(site, percent / 100 * top)
