"""Two kinds of `map` that use threads. Both give their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = min(os.cpu_count() or 1, 8)  # more would only wait for the interpreter
_helpers = ThreadPoolExecutor(max(1, WORKERS - 1))  # its threads start when they are first needed


def map_shared(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For a few short jobs. Helper threads start from the last, and the caller does any that none has begun.

    So no caller waits behind another's jobs, or for threads that a fork has left behind.
    """
    offers = [_helpers.submit(function, item) for item in items[:0:-1]][::-1]
    results = [function(item) for item in items[:1]]
    return results + [
        function(item) if offer.cancel() else offer.result()
        for item, offer in zip(items[1:], offers, strict=True)
    ]


@contextmanager
def map_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Iterator[Result]]:
    """Works ahead of the caller. At most two results a worker wait to be used, which bounds the memory."""

    def results() -> Iterator[Result]:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * WORKERS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    pool = ThreadPoolExecutor(WORKERS)
    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
