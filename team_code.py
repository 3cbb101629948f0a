"""The Challenge entry.

The heart model gives each recording a verdict. The rules in stethos/heart/rules.py then give the
patient's: any Present, else any Unknown, else Absent; and any Abnormal, else Normal.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from stethos.challenge.patients import parse_patient
from stethos.inference.model import HeartModel
from stethos.io.console import Console
from stethos.settings import choose
from stethos.training.config import PRESETS


def train_challenge_model(data_folder: str, model_folder: str, verbose: int) -> None:
    from stethos.training.pipeline import train  # running a model need not wait for scikit-learn

    config = choose(PRESETS, os.environ.get("STETHOS_PRESET") or "default")
    train(Path(data_folder), Path(model_folder), config, Console(verbose))


def load_challenge_model(model_folder: str, verbose: int) -> HeartModel:
    model = HeartModel.load(Path(model_folder))
    for gap in model.decider.gaps():
        Console(verbose).warn(gap)
    return model


def run_challenge_model(
    model: HeartModel, data: str, recordings: Sequence[ArrayLike], verbose: int
) -> tuple[list[str], list[int], list[float]]:
    patient = parse_patient(data)
    result = model.screen_samples(recordings, patient.rate_hz, patient.demographics()[0])
    for files, recording in zip(patient.recordings, result.recordings, strict=False):
        if not recording.verdict.judged:
            Console(verbose).warn(f"{files.audio} counts as Unknown: {recording.reason}")
    return result.verdict.as_output()
