"""Worker processes that end with the command that started them."""

import os
import signal
import threading
import time
from typing import Any

from joblib import Parallel


def workers(count: int, purpose: str, **options: Any) -> Parallel:
    """A pool of processes. joblib reuses one only for the same purpose, so libraries can be kept apart."""
    return Parallel(count, initializer=_follow, initargs=(os.getpid(), purpose), **options)


def _follow(parent: int, _purpose: str) -> None:
    """Leave Ctrl-C to the parent, which ends its workers, and stop if it is killed before it can."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan is not given a new parent
        threading.Thread(target=watch, daemon=True).start()
