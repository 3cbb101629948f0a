"""Time single steps in a warm process on one core."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

import stethos
from covid.config import PRESETS as COUGH_PRESETS
from covid.corpus import Sounds
from covid.task import CoughTask
from stethos.datasets.examples import load_examples
from stethos.datasets.folders import read_dataset
from stethos.datasets.synthetic import Heart, auscultate, write_patients
from stethos.harness.learner import Learner
from stethos.harness.loop import Task
from stethos.inference.channels import choose_channel
from stethos.io.console import Console
from stethos.io.markdown import format_table
from stethos.settings import Settings
from stethos.training.config import Config
from stethos.training.sampler import Sampler
from stethos.training.task import HeartTask


def seconds(job: Callable[[], object], times: int = 15) -> float:
    def once() -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return median([once() for _ in range(times + 1)][1:])


def training_step[Network: nn.Module](task: Task[Network], settings: Settings) -> Callable[[], object]:
    device = torch.device("cpu")
    learner = Learner(task.network(), task.losses, replace(settings, precision="float32"), device)
    return lambda: learner.step(task.batch(settings.batch_size, device), 1e-4)


def cough_step(preset: str, batch_size: int) -> Callable[[], object]:
    config = replace(COUGH_PRESETS[preset], batch_size=batch_size, accumulation=1)
    samples = np.random.default_rng(0).integers(-999, 999, 32_000, dtype=np.int16)
    sounds = Sounds(samples, np.array([[0, len(samples)]]))
    return training_step(CoughTask(sounds, np.ones(1, bool), np.ones(1), np.zeros(1), config), config)


def main() -> None:
    torch.set_num_threads(1)
    np.empty(32_000_000, np.uint8)  # as the harness does
    model, config = stethos.load(), Config()
    recording = auscultate(np.random.default_rng(0), Heart(100), 20, 4000)[0], 4000
    with TemporaryDirectory() as folder:
        write_patients(Path(folder), 6)
        examples = load_examples(read_dataset(Path(folder)), config.rate_hz, Console(0), choose_channel)
    heart = HeartTask(Sampler.of(examples, config), np.ones(len(examples)), config)
    times_s = {
        "model.screen, a 20 s recording": seconds(lambda: model.screen([recording]), times=100),
        "  with beats and heart rate": seconds(lambda: model.screen([recording]).as_dict(), times=100),
        "Heart training, a step of 32 crops": seconds(training_step(heart, config)),
        "Cough training, a clip: default": seconds(cough_step("default", 32)) / 32,
        "Cough training, a clip: paper": seconds(cough_step("paper", 2), times=3) / 2,
    }
    print(
        format_table(
            ["On one core", "Milliseconds"],
            ([name, f"{1000 * time_s:.1f}"] for name, time_s in times_s.items()),
        )
    )


if __name__ == "__main__":
    main()
