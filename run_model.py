#!/usr/bin/env python
"""Run a trained entry on a folder of Challenge data, and write an output file for each patient."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stethos.audio import read_wav
from stethos.challenge.folders import read_patients, read_text
from stethos.challenge.outputs import make_folder, write_output
from stethos.console import Console
from stethos.errors import StethosError, one_line_errors


def run_model(model_folder: str, data: Path, outputs: Path, console: Console) -> None:
    patients = read_patients(data)
    from team_code import load_challenge_model, run_challenge_model

    model = load_challenge_model(model_folder, console.verbosity)
    make_folder(outputs)
    for path in console.progress(patients, "Running", "patient"):
        patient = patients[path]
        recordings = [
            read_or_warn(path.parent / files.audio, patient.rate_hz, console) for files in patient.recordings
        ]
        answer = run_challenge_model(model, read_text(path), recordings, console.verbosity)
        write_output(outputs / f"{path.stem}.csv", patient.id, *answer)


def read_or_warn(path: Path, rate_hz: int, console: Console) -> NDArray[Any]:
    """One bad file does not end the run: the entry gets an empty recording in its place."""
    try:
        return read_wav(path, rate_hz)
    except StethosError as error:
        console.warn(str(error))
        return np.zeros(0, dtype=np.int16)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("verbosity", nargs="?", type=int, default=1)
    arguments = parser.parse_args()
    with one_line_errors():
        run_model(arguments.model, arguments.data, arguments.outputs, Console(arguments.verbosity))
