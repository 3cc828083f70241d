"""Work on all cores. GDAL, GEOS and OpenCV let go of Python's lock, so threads do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

MOST_AHEAD = 4  # each holds its result in memory
BATCH = 500

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, with the next few results worked out meanwhile."""
    threads, waiting = min(os.cpu_count() or 1, MOST_AHEAD), deque[Future[Result]]()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def in_batches(work: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
    """`work` on the rows of equally long arrays, a batch at a time."""
    if len(columns[0]) <= BATCH:
        return work(*columns)
    edges = range(BATCH, len(columns[0]), BATCH)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(work, *(np.split(each, edges) for each in columns))))
