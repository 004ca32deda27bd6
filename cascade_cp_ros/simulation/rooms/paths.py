"""Paths that can be driven twice: planned through a building, or round a desk, and then repeated a little off."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.transform import Rotation

from cascade_cp_ros.simulation.rooms.layout import CELL, Layout
from cascade_cp_ros.simulation.rooms.route import OPTICAL, route

MIN_CLEARANCE = 0.3
"""Metres that a path keeps from everything."""
STEP = 0.02
"""Metres from one point of a path to the next."""
_COARSE = 3
"""Cells of the floor plan to one node of the planner."""

Path = NDArray[Any]
"""Rows of x, y, z, yaw, pitch and roll. Yaw never wraps, so rows can be interpolated."""


class Offset(NamedTuple):
    """How far a second drive may be from the first."""

    metres: float
    degrees: float


def _wave(rng: Generator, count: int, metres: float) -> NDArray[Any]:
    """Smooth noise from -1 to 1, which changes over about so many metres of path."""
    cycles = np.arange(count)[:, None] * STEP / (metres * rng.uniform(1, 4, 3)) + rng.random(3)
    return np.tanh(np.sin(2 * np.pi * cycles).sum(axis=1) * 0.6)


def _floor_graph(clearance: NDArray[Any]) -> tuple[NDArray[Any], Any]:
    """The nodes that are clear, and the cost of each move between them. The middle of a passage is cheapest."""
    nodes = np.argwhere(clearance > MIN_CLEARANCE)
    numbers = np.full(np.add(clearance.shape, 1), -1)
    numbers[tuple(nodes.T)] = np.arange(len(nodes))
    cost = 1 + 0.5 / clearance[tuple(nodes.T)].clip(max=1.2) ** 2
    moves = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
    neighbours = numbers[tuple((nodes[:, None] + moves).T)]
    move, start = np.nonzero(neighbours >= 0)
    weights = cost[start] * np.linalg.norm(moves, axis=1)[move]
    return nodes, coo_array((weights, (start, neighbours[move, start])), shape=2 * (len(nodes),)).tocsr()


def plan_line(rng: Generator, layout: Layout, length: float) -> NDArray[Any]:
    """Give the x and y of a smooth line across the floor, up to `length` metres long."""
    nodes, graph = _floor_graph(layout.clearance[::_COARSE, ::_COARSE])
    starts = rng.integers(len(nodes), size=3)
    costs, previous = dijkstra(graph, directed=False, indices=starts, return_predecessors=True)
    # Some starts are in a nook that is cut off from the rest.
    choice = np.isfinite(costs).sum(axis=1).argmax()
    reachable = np.flatnonzero(np.isfinite(costs[choice]))
    wanted = min(2 * length / (_COARSE * CELL), 0.8 * costs[choice, reachable].max())
    chain = [rng.choice(reachable[costs[choice, reachable] >= wanted])]
    while chain[-1] != starts[choice]:
        chain.append(previous[choice, chain[-1]])
    return _smooth(nodes[chain[::-1]], length)


def _smooth(nodes: NDArray[Any], length: float) -> NDArray[Any]:
    line = gaussian_filter1d(nodes[:, ::-1] * _COARSE * CELL, 2.5, axis=0, mode="nearest")
    travelled = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    marks = np.arange(0, min(length, travelled[-1]) + 2 * STEP, STEP)
    return np.column_stack([np.interp(marks, travelled, axis) for axis in line.T])


def _heading(line: NDArray[Any]) -> NDArray[Any]:
    x, y = gaussian_filter1d(line, 8, axis=0, order=1, mode="nearest").T
    return np.unwrap(np.arctan2(y, x))


def wheeled(rng: Generator, layout: Layout, length: float) -> Path:
    """A robot whose camera is fixed, and looks ahead."""
    line = plan_line(rng, layout, length)
    height = rng.choice([rng.uniform(0.15, 0.6), rng.uniform(0.6, 1.5)])
    tilt = rng.uniform(-0.2, 0.15) + 0.1 * (0.6 - height)
    rattle = [0.01 * _wave(rng, len(line), 0.2) for _ in range(2)]
    return np.column_stack([line, np.full(len(line), height), _heading(line), tilt + rattle[0], rattle[1]])


def tour(rng: Generator, layout: Layout, length: float) -> NDArray[Any]:
    """Give rows of x, y and yaw for a route of this length, from goal to goal. It turns on the spot at each."""
    clearance = layout.clearance[::_COARSE, ::_COARSE]
    nodes, graph = _floor_graph(clearance)
    _, pieces = connected_components(graph, directed=False)
    room = clearance[tuple(nodes.T)] * (pieces == np.bincount(pieces).argmax())
    goals = np.flatnonzero(room >= min(0.7, np.quantile(room[room > 0], 0.8)))
    start, rows = rng.choice(goals), np.zeros((0, 3))
    while length > 0.5:
        costs, previous = dijkstra(graph, directed=False, indices=start, return_predecessors=True)
        chain = [rng.choice(goals[costs[goals] >= 0.6 * costs[goals].max()])]
        while chain[-1] != start:
            chain.append(previous[chain[-1]])
        line = _smooth(nodes[chain[::-1]], length)[:-1]
        leg, start, length = np.column_stack([line, _heading(line)]), chain[0], length - len(line) * STEP
        if len(rows):
            leg[:, :2] += (rows[-1, :2] - leg[0, :2]) * np.linspace(1, 0, len(leg))[:, None]
            leg[:, 2] -= 2 * np.pi * np.round((leg[0, 2] - rows[-1, 2]) / (2 * np.pi))
            leg = np.vstack([np.linspace(rows[-1], leg[0], 60)[1:-1], leg])
        rows = np.vstack([rows, leg])
    return rows


def carried(rng: Generator, layout: Layout, length: float) -> Path:
    """A camera in the hand, which looks about and rolls."""
    line = plan_line(rng, layout, length)
    height, yaw, pitch, roll = (_wave(rng, len(line), metres) for metres in (1.5, 2.0, 1.0, 1.0))
    yaw = _heading(line) + rng.uniform(0.3, 1.5) * yaw + rng.normal(0, 0.6)
    pitch = rng.uniform(-0.55, 0) + rng.uniform(0.05, 0.35) * pitch
    return np.column_stack([line, rng.uniform(1.1, 1.6) + 0.15 * height, yaw, pitch, 0.4 * rng.random() ** 2 * roll])


def wandering(rng: Generator, layout: Layout, length: float) -> Path:
    """A camera in the hand that roams a room, and sees the same things from several sides."""
    poses = np.array([pose for pose, _ in islice(route(rng, layout, carried=True), round(length / STEP))])
    yaw, pitch, roll = Rotation.from_matrix(poses[:, :3, :3] @ OPTICAL.T).as_euler("ZYX").T
    return np.column_stack([poses[:, :3, 3], np.unwrap(yaw), -pitch, roll])


def circling(rng: Generator, layout: Layout, length: float) -> Path:
    """A camera in the hand that goes round the layout's first sight, close to it, looking down and rolling."""
    count, centre = round(length / STEP), layout.sights[0]
    out, up, along, across, roll = (_wave(rng, count, metres) for metres in (0.7, 0.6, 0.6, 0.6, 0.6))
    reach = 0.6 + 1.2 * rng.random() ** 1.5
    angle = rng.uniform(0, 2 * np.pi) + rng.choice([-1, 1]) * rng.uniform(0.2, 0.8) * np.arange(count) * STEP / reach
    radius, height = reach * (1 + 0.25 * out), rng.uniform(0.45, 0.9) + 0.13 * up
    place = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    roam = rng.uniform(0.1, 0.7) * reach
    x, y, z = (np.column_stack([0.5 * roam * across, roam * along, np.zeros(count)]) - place).T
    angles = np.unwrap(np.arctan2(y, x)), np.arctan2(z, np.hypot(x, y)), rng.uniform(0.05, 0.55) * roll
    return np.column_stack([centre + place, *angles])


def repeat(rng: Generator, layout: Layout, path: Path, offset: Offset, *, on_wheels: bool) -> Path:
    """Give the path of a second drive. On wheels, it is off only sideways and in its heading."""
    side, up, yaw, pitch, roll = (_wave(rng, len(path), 2.0 if on_wheels else 0.8) for _ in range(5))
    cells = (path[:, 1::-1] / CELL).astype(int).clip(0, np.array(layout.clearance.shape) - 1)
    room = gaussian_filter1d(layout.clearance[tuple(cells.T)], 10) - 0.15
    aside = side * room.clip(0 if on_wheels else 0.15, offset.metres)
    heading, turn, loose = _heading(path[:, :2]), np.radians(offset.degrees), 0 if on_wheels else 0.6
    changes = [-aside * np.sin(heading), aside * np.cos(heading), loose * min(offset.metres, 0.3) * up]
    return path + np.column_stack([*changes, turn * yaw, loose * turn * pitch, loose * turn * roll])


def progress_along(path: Path, distance: float) -> NDArray[Any]:
    """Give how far the view has moved at each row, in radians, if what it shows is this many metres away."""
    steps = np.diff(path, axis=0) / [distance, distance, distance, 1, 1, 2]
    return np.append(0, np.linalg.norm(steps, axis=1).cumsum())
