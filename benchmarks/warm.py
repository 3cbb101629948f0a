"""Time single steps in a warm process on one core, as a share of that core's matrix throughput."""

import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import stethos
from covid.config import PRESETS as COUGH_PRESETS
from covid.task import CoughTask
from stethos.datasets.synthetic import Heart, auscultate
from stethos.harness.distributed import Network
from stethos.harness.learner import Learner
from stethos.harness.loop import Task
from stethos.io.markdown import format_table
from stethos.nn.predictor import listen
from stethos.settings import Settings
from stethos.training.config import Config
from stethos.training.sampler import record_tape
from stethos.training.task import HeartTask
from stethos.types import NOBODY


def seconds(job: Callable[[], object], times: int = 15) -> float:
    def once() -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return median([once() for _ in range(times + 1)][1:])


def operations(job: Callable[[], object]) -> int:
    """In matrix products and convolutions. Torch's counter sees attention only in its plain form."""
    with (
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        job()
    return int(counter.get_total_flops())


def training_step(task: Task[Network], settings: Settings) -> Callable[[], object]:
    device = torch.device("cpu")
    learner = Learner(task.network(), task.losses, replace(settings, precision="float32"), device)
    return lambda: learner.step(task.batch(settings.batch_size, device), 1e-4)


def cough_step(preset: str, batch_size: int) -> Callable[[], object]:
    config = replace(COUGH_PRESETS[preset], batch_size=batch_size, accumulation=1)
    tape = np.random.default_rng(0).integers(-999, 999, 32_000, dtype=np.int16)
    return training_step(
        CoughTask(tape, np.array([[0, len(tape)]]), np.ones(1, bool), np.ones(1), config), config
    )


def main() -> None:
    torch.set_num_threads(1)
    np.empty(32_000_000, np.uint8)  # as the harness does
    model, matrix = stethos.load(), torch.randn(1024, 1024)
    sound = auscultate(np.random.default_rng(0), Heart(100), 20, 4000)[0]
    prepared = (3000 * sound[::2]).astype(np.int16)
    peak = 2 * 1024**3 / seconds(lambda: matrix @ matrix)
    tape = record_tape([], Config())

    def row(name: str, job: Callable[[], object], flops: int, clips: int = 1, times: int = 15) -> list[str]:
        taken = seconds(job, times)
        return [name, f"{1000 * taken / clips:.1f}", f"{flops / taken / peak:.0%}"]

    hearing = operations(lambda: listen(model.network, prepared, NOBODY))
    heart = training_step(HeartTask(tape, tape.hearts, Config()), Config())
    default, paper = cough_step("default", 32), cough_step("paper", 2)
    rows = [
        row("model.screen, a 20 s recording", lambda: model.screen([(sound, 4000)]), hearing),
        row("  with beats and heart rate", lambda: model.screen([(sound, 4000)]).as_dict(), hearing),
        row("Heart training, a step of 32 crops", heart, operations(heart)),
        row("Cough training, a clip: default", default, operations(default), clips=32),
        row("Cough training, a clip: paper", paper, operations(paper), clips=2, times=3),
    ]
    print(format_table(["On one core", "Milliseconds", f"Share of {peak / 1e9:.0f} GFLOP/s"], rows))


if __name__ == "__main__":
    main()
