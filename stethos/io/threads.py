"""Two kinds of `map` that use threads. Both give their results in order."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

WORKERS = min(os.process_cpu_count() or 1, 8)  # more would only wait for the interpreter


def map_shared[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For a few short jobs. Helper threads start from the last, and the caller does any that none has begun.

    So no caller waits behind another's jobs.
    """
    offers = [_offer(function, item) for item in reversed(items[1:])]
    results = [function(item) for item in items[:1]]
    for item, offer in zip(items[1:], reversed(offers), strict=True):
        results.append(function(item) if offer.cancel() else offer.result())
    return results


def _offer[Item, Result](function: Callable[[Item], Result], item: Item) -> Future[Result]:
    try:
        return _helpers(os.getpid()).submit(function, item)
    except RuntimeError:  # the main thread has ended, so the helpers take no more
        return Future()


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """A pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(1, WORKERS - 1))


@contextmanager
def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Iterator[Result]]:
    """Works ahead of the caller. At most two results a worker wait to be used, which bounds the memory."""
    pool = ThreadPoolExecutor(WORKERS)
    try:
        yield pool.map(function, items, buffersize=2 * WORKERS)
    finally:
        pool.shutdown(cancel_futures=True)
