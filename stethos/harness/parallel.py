"""Fitting one network a fold: side by side on a CPU, one after another on a GPU or under `torchrun`."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pickle import PicklingError
from tempfile import TemporaryDirectory

import numpy as np
from joblib import cpu_count, delayed, parallel_config
from numpy.typing import NDArray

from stethos.errors import StethosError
from stethos.harness.checkpoints import Checkpoints
from stethos.harness.devices import choose_device, choose_precision
from stethos.harness.distributed import Network
from stethos.harness.loop import Fitted, Task, fit, steps_per_epoch
from stethos.harness.workers import workers
from stethos.io import ranks
from stethos.io.console import Console
from stethos.settings import Settings


def fit_folds(
    tasks: Sequence[Task[Network]],
    settings: Settings,
    console: Console,
    checkpoints: Checkpoints | None = None,
) -> list[Fitted[Network]]:
    """Fit each task. Workers share the tasks' large NumPy arrays through mapped files."""
    device, cores = choose_device(settings.device), cpu_count()
    count = _workers(len(tasks), cores) if device.type == "cpu" and ranks.count() == 1 else 1
    steps = settings.epochs * sum(steps_per_epoch(len(task), settings) for task in tasks)
    job = (tasks, settings, device.type, str(choose_precision(device, settings.precision)))
    files = checkpoints.of(job, len(tasks)) if checkpoints else [None] * len(tasks)
    if any(file and file.exists() for file in files):
        console.say("Resuming an interrupted training")
    with (
        TemporaryDirectory(prefix="stethos-") as scratch,  # Docker's shared memory is too small for data
        parallel_config("loky", inner_max_num_threads=max(1, cores // count)),
    ):
        Path(scratch, "steps").write_bytes(bytes(8 * len(tasks)))
        done = np.memmap(Path(scratch, "steps"), np.int64, "r+")
        jobs = (
            delayed(_fit_fold)(task, settings, console, fold, done, file)
            for fold, (task, file) in enumerate(zip(tasks, files, strict=True))
        )
        with _watching(done, steps, f"Training on {device}", console):
            try:
                return list(workers(count, "torch", temp_folder=scratch, mmap_mode="c")(jobs))
            except PicklingError as error:
                if "No space left" not in str(error.__cause__):
                    raise
                raise StethosError(
                    f"{scratch}: no space is left for the workers' data; set TMPDIR"
                ) from error


def _workers(folds: int, cores: int) -> int:
    """Enough workers that no core idles: two cores finish five folds sooner as 3 + 2 than as 2 + 2 + 1."""
    return math.ceil(folds / max(1, folds // cores))


def _fit_fold(
    task: Task[Network],
    settings: Settings,
    console: Console,
    fold: int,
    done: NDArray[np.int64],
    checkpoint: Path | None,
) -> Fitted[Network]:
    # Once glibc has seen a large block freed, it stops giving each step's memory back to the system.
    np.empty(32_000_000, np.uint8)
    return fit(task, settings, console, fold, partial(done.put, fold), checkpoint)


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
