#!/usr/bin/env python
"""Run a trained entry on a folder of Challenge data, and write an output file for each patient."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stethos import audio
from stethos.challenge.folders import patient_files, read_patient_file
from stethos.challenge.outputs import claim_outputs, write_output
from stethos.cli.errors import one_line_errors
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.files import Finder, read_text


def run_model(model_folder: str, data: Path, outputs: Path, console: Console) -> None:
    patients = {path: read_patient_file(path) for path in patient_files(data)}
    from team_code import load_challenge_model, run_challenge_model

    model = load_challenge_model(model_folder, console.verbosity)
    claim_outputs(outputs, (path.stem for path in patients))
    find = Finder()
    for path, patient in console.progress(patients.items(), "Running", "patient"):
        paths = (find(path.parent / files.audio) for files in patient.recordings)
        recordings = [read_or_warn(its_path, patient.rate_hz, console) for its_path in paths]
        answer = run_challenge_model(model, read_text(path), recordings, console.verbosity)
        write_output(outputs / f"{path.stem}.csv", patient.id, *answer)


def read_or_warn(path: Path, rate_hz: int, console: Console) -> NDArray[Any]:
    """One bad file does not end the run: the entry gets an empty recording in its place."""
    try:
        samples = audio.read(path, rate_hz, expected_hz=rate_hz).samples
    except StethosError as error:
        console.warn(str(error))
        return np.zeros(0, dtype=np.int16)
    # Entries expect the Challenge's 16-bit files as the whole numbers that they store.
    scaled = np.float32(32768) * (samples[:, 0] if samples.shape[1] == 1 else samples)
    whole = scaled.clip(-32768, 32767).astype(np.int16)
    return whole if np.array_equal(whole, scaled) else scaled


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("verbosity", nargs="?", type=int, default=1)
    arguments = parser.parse_args()
    with one_line_errors():
        run_model(arguments.model, arguments.data, arguments.outputs, Console(arguments.verbosity))
