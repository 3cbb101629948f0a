"""Fitting one network a fold: in parallel on a CPU, one after another on a GPU or under `torchrun`."""

import gc
import math
import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pickle import PicklingError

from joblib import cpu_count, delayed, parallel_config
from torch import nn

from stethos.errors import StethosError
from stethos.harness.checkpoints import Checkpoints
from stethos.harness.devices import choose_device, choose_precision
from stethos.harness.loop import Fitted, Task, fit, steps_per_epoch
from stethos.harness.workers import workers
from stethos.io import ranks
from stethos.io.console import Console
from stethos.io.memory import keep_freed_memory
from stethos.io.scratch import scratch_folder
from stethos.settings import Settings


def fit_folds[Network: nn.Module](
    tasks: Sequence[Task[Network]],
    settings: Settings,
    console: Console,
    checkpoints: Checkpoints | None = None,
) -> list[Fitted[Network]]:
    """Fit each task. Workers share the tasks' large NumPy arrays through mapped files."""
    device, cores = choose_device(settings.device), cpu_count()
    count = _worker_count(len(tasks), cores) if device.type == "cpu" and ranks.count() == 1 else 1
    steps = settings.epochs * sum(steps_per_epoch(len(task), settings) for task in tasks)
    job = (tasks, settings, device.type, str(choose_precision(device, settings.precision)))
    files = checkpoints.paths(job, len(tasks)) if checkpoints else [None] * len(tasks)
    if any(file and file.exists() for file in files):
        console.say("Resuming an interrupted training")
    with (
        scratch_folder(_scratch_name(threading.get_ident())) as scratch,  # Docker's /dev/shm is too small
        parallel_config("loky", inner_max_num_threads=max(1, cores // count)),
    ):
        counters = [StepCounter(scratch / f"steps-{fold}") for fold in range(len(tasks))]
        jobs = (
            delayed(_fit_fold)([task], settings, console, fold, counters[fold], files[fold])
            for fold, task in enumerate(tasks)
        )
        with _progress_bar(counters, steps, f"Training on {device}", console):
            try:
                pool = workers(count, f"torch in {scratch}", temp_folder=str(scratch), mmap_mode="c")
                return list(pool(jobs))
            except PicklingError as error:
                if "No space left" not in str(error.__cause__):
                    raise
                raise StethosError(
                    f"{scratch.parent}: no space is left for the workers' data; set TMPDIR to another folder"
                ) from error


@cache
def _scratch_name(_thread: int) -> uuid.UUID:
    """The same each time, so that the workers can be reused: a pool keeps the folder that it started with."""
    return uuid.uuid4()


class StepCounter:
    """A fold's finished steps, kept as the length of a file so that another process can read them."""

    def __init__(self, path: Path):
        self.path = path
        path.touch()

    def set(self, steps: int) -> None:
        os.truncate(self.path, steps)

    def get(self) -> int:
        return self.path.stat().st_size


def _worker_count(folds: int, cores: int) -> int:
    """Enough workers that no core idles: two cores finish five folds sooner as 3 + 2 than as 2 + 2 + 1."""
    return math.ceil(folds / max(1, folds // cores))


def _fit_fold[Network: nn.Module](
    box: list[Task[Network]],
    settings: Settings,
    console: Console,
    fold: int,
    counter: StepCounter,
    checkpoint: Path | None,
) -> Fitted[Network]:
    """The task is taken out of its box, so that a worker has unmapped the data by the time it replies."""
    keep_freed_memory()
    fitted = fit(box.pop(), settings, console, fold, counter.set, checkpoint)
    gc.collect()
    return fitted


@contextmanager
def _progress_bar(
    counters: Sequence[StepCounter], steps: int, title: str, console: Console
) -> Iterator[None]:
    """One bar for the steps of all folds."""
    finished = threading.Event()
    with console.progress(range(steps), title, "step") as bar:

        def draw() -> None:
            last_time = False
            while not last_time:
                last_time = finished.wait(0.2)
                bar.update(sum(counter.get() for counter in counters) - bar.n)

        drawer = threading.Thread(target=draw, daemon=True)
        drawer.start()
        try:
            yield
        finally:
            finished.set()
            drawer.join()
