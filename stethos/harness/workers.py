"""Worker processes that end with the command that started them."""

import multiprocessing
import os
import signal
import threading
import time
from typing import Any

from joblib import Parallel


def workers(count: int, purpose: str, **options: Any) -> Parallel:
    """A pool of processes. joblib reuses one only for the same purpose, so libraries can be kept apart."""
    return Parallel(count, initializer=_start_worker, initargs=(os.getpid(), purpose), **options)


def _start_worker(parent: int, _purpose: str) -> None:
    """Leave Ctrl-C to the parent, which ends its workers, and stop if it is killed before it can."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    if os.name == "nt" and (process := multiprocessing.parent_process()):
        process.join()  # Windows gives an orphan no new parent
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)
