"""Works a few frames ahead, on the other cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from cascade_cp_ros.model.devices import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(work: Callable[[Item], Result], items: Iterable[Item], device: str) -> Iterator[tuple[Item, Future[Result]]]:
    """Give each item in order, with its work begun. Networks with one thread each then make most of the cores."""
    workers = usable_cores() if device == "cpu" else 1
    with ThreadPoolExecutor(workers) as pool:
        started = ((item, pool.submit(work, item)) for item in items)
        waiting = deque(islice(started, 2 * workers))
        while waiting:
            first = waiting.popleft()
            waiting.extend(islice(started, 1))
            yield first
