"""Generator scheduling on PJM's hourly loads: the days, their inputs, and the cost."""

import math
from collections import defaultdict
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import holidays
import numpy as np
import torch

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.training.learners import Examples, Problem
from suite.common import DATA

ZONE = ZoneInfo("America/New_York")
SHORT, SPARE, RAMP = 50, 0.5, 0.4


def cost(load, output):
    gap = output - load
    return SHORT * (-gap).relu() + SPARE * gap.relu() + gap.square() / 2


def normal(gap, deviation):
    """The chance that the output is enough, and the standard density there."""
    z = gap / deviation
    return (1 + (z / math.sqrt(2)).erf()) / 2, (-z.square().clamp(max=60) / 2).exp() / math.sqrt(2 * math.pi)


def gaussian_cost(mean, deviation, output):
    gap = output - mean
    enough, density = normal(gap, deviation)
    return (
        (SHORT + SPARE) * (gap * enough + deviation * density) - SHORT * gap + (gap.square() + deviation.square()) / 2
    )


PROBLEM = Problem(cost, torch.linspace(0.8, 3.6, 281), RAMP, gaussian_cost)


def read_days(names):
    """Each day's loads and temperatures. A repeated hour keeps its first reading, and a missing one is interpolated."""
    hours = defaultdict(dict)
    for name in names:
        path = DATA / "pjm" / f"pjm_load_data_{name}.txt"
        if not path.exists():
            raise DataError(f"this benchmark needs {path.name} in $CASCADE_CP_DATA/pjm")
        for seconds, *values in np.loadtxt(path):
            moment = datetime.fromtimestamp(seconds, ZONE)
            hours[moment.date()].setdefault(moment.hour, values)
    return {
        day: np.array([np.interp(range(24), sorted(read), [read[hour][i] for hour in sorted(read)]) for i in (0, 1)])
        for day, read in sorted(hours.items())
        if len(read) > 12
    }


def inputs(day: date, yesterday, temperatures, days_off):
    turn = 2 * np.pi * day.timetuple().tm_yday / 365
    summer_time = bool(datetime(day.year, day.month, day.day, tzinfo=ZONE).dst())
    flags = [day.weekday() >= 5, day in days_off, summer_time, np.sin(turn), np.cos(turn)]
    return np.concatenate([*yesterday, yesterday[1] ** 2, *(temperatures**power for power in (1, 2, 3)), flags])


def split(*names):
    """Training, validation and test days, in that order in time: 64%, 16% and 20%."""
    days, days_off = read_days(names), holidays.US()
    rows = [
        (inputs(day, days[day - timedelta(1)], temperatures, days_off), loads)
        for day, (loads, temperatures) in days.items()
        if day - timedelta(1) in days
    ]
    x, y = (torch.tensor(np.array(column), dtype=torch.float32) for column in zip(*rows, strict=True))
    known = int(0.8 * len(x))
    return [Examples(x[part], y[part]) for part in np.s_[: int(0.8 * known), int(0.8 * known) : known, known:]]
