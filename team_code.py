"""The Challenge entry.

One multitask transformer (stethos/nn/network.py) judges each recording, from its ONNX export. The rules in
stethos/inference/rules.py then give the patient's labels:

    murmur:  Present if any recording is, else Unknown if any is, else Absent
    outcome: Abnormal if any recording is, else Normal
"""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from numpy.typing import ArrayLike

import stethos
from stethos.challenge.patients import parse_patient
from stethos.inference.model import HeartModel
from stethos.io.console import Console
from stethos.types import Patient, Recording

THREAD_SAFE = True  # so run_model.py may run several patients at once


def train_challenge_model(data_folder: str, model_folder: str, verbose: int) -> None:
    from stethos.settings import choose
    from stethos.training.config import PRESETS
    from stethos.training.pipeline import train  # only training needs torch

    config = choose(PRESETS, os.environ.get("STETHOS_PRESET") or "default")
    train([Path(data_folder)], Path(model_folder), config, Console(verbose))


def load_challenge_model(model_folder: str, verbose: int) -> HeartModel:
    model = stethos.load(model_folder)
    for warning in model.warnings():
        Console(verbose).warn(warning)
    return model


def run_challenge_model(
    model: HeartModel, data: str, recordings: Sequence[ArrayLike], verbose: int
) -> tuple[list[str], list[int], list[float]]:
    file = parse_patient(data)
    listed = [Recording(Path(files.audio), files.site) for files in file.recordings]
    patient = Patient(file.id, file.id, listed, file.demographics()[0])
    result = model.screen_patient(patient, [(samples, file.rate_hz) for samples in recordings])
    for recording in result.recordings:
        if not recording.verdict.judged and recording.duration_s is not None:
            Console(verbose).warn(f"{recording.name} counts as Unknown: {recording.reason}")
    if verbose and any(recording.seen for recording in result.recordings):
        _warn_of_seen_recordings()
    return result.as_output()


@cache  # once is enough
def _warn_of_seen_recordings() -> None:
    Console().warn("the model was trained on some of these recordings, so their scores will be too good")
