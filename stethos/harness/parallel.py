"""Fitting one network a fold: side by side on a CPU, one after another on a GPU."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config
from numpy.typing import NDArray

from stethos.console import Console
from stethos.harness.devices import choose_device
from stethos.harness.loop import Fitted, Network, Task, fit, steps_per_epoch
from stethos.harness.settings import Settings


def fit_folds(tasks: Sequence[Task[Network]], settings: Settings, console: Console) -> list[Fitted[Network]]:
    """Fit each task. Workers share the tasks' large NumPy arrays through mapped files."""
    device = choose_device(settings.device)
    cores = cpu_count()
    workers = _workers(len(tasks), cores) if device.type == "cpu" else 1
    steps = settings.epochs * sum(steps_per_epoch(len(task), settings) for task in tasks)
    with (
        TemporaryDirectory(prefix="stethos-") as scratch,  # Docker's shared memory is too small for data
        parallel_config("loky", inner_max_num_threads=max(1, cores // workers)),
    ):
        done = np.memmap(Path(scratch, "steps"), np.int64, "w+", shape=len(tasks))
        with _watching(done, steps, f"Training {len(tasks)} networks on {device}", console):
            jobs = (
                delayed(_fit_fold)(task, settings, console, fold, done) for fold, task in enumerate(tasks)
            )
            return list(Parallel(workers, temp_folder=scratch, mmap_mode="c")(jobs))


def _workers(folds: int, cores: int) -> int:
    """Enough workers that no core idles: two cores finish five folds sooner as 3 + 2 than as 2 + 2 + 1."""
    return math.ceil(folds / max(1, folds // cores))


def _fit_fold(
    task: Task[Network], settings: Settings, console: Console, fold: int, done: NDArray[np.int64]
) -> Fitted[Network]:
    def count() -> None:
        done[fold] += 1

    return fit(task, settings, console, fold, count)


@contextmanager
def _watching(done: NDArray[np.int64], steps: int, title: str, console: Console) -> Iterator[None]:
    """Draw one progress bar from the steps that all workers have counted."""
    finished = threading.Event()
    with console.progress(range(steps), title, "step") as bar:

        def draw() -> None:
            while not finished.wait(0.2):
                bar.update(int(done.sum()) - bar.n)
            bar.update(int(done.sum()) - bar.n)

        drawer = threading.Thread(target=draw, daemon=True)
        drawer.start()
        try:
            yield
        finally:
            finished.set()
            drawer.join()
