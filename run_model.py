#!/usr/bin/env python
"""Run a trained entry on a folder of Challenge data, and write an output file for each patient."""

from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stethos import WEIGHTS, audio
from stethos.challenge.folders import patient_files, read_patient_file
from stethos.challenge.outputs import writing_outputs
from stethos.cli.errors import one_line_errors
from stethos.errors import StethosError
from stethos.inference.results_file import RESULTS, start_results
from stethos.io.console import Console
from stethos.io.files import Finder, read_text
from stethos.io.threads import map_ahead


def run_model(model_folder: str, data: Path, outputs: Path, console: Console) -> None:
    check_order(Path(model_folder), data, outputs)
    if model_folder == "shipped":
        model_folder = str(WEIGHTS / "heart")
    patients = {path: read_patient_file(path) for path in patient_files(data)}
    import team_code

    model = team_code.load_challenge_model(model_folder, console.verbosity)
    find = Finder()

    def answer(path: Path) -> tuple[list[str], list[int], list[float]]:
        patient = patients[path]
        paths = [find(path.parent / files.audio) for files in patient.recordings]
        recordings = [read_or_warn(audio_path, patient.rate_hz, console) for audio_path in paths]
        return team_code.run_challenge_model(model, read_text(path), recordings, console.verbosity)

    in_threads = getattr(team_code, "THREAD_SAFE", False)
    with (
        writing_outputs(outputs, (path.stem for path in patients), console) as run,
        map_ahead(answer, patients) if in_threads else nullcontext(map(answer, patients)) as answers,
    ):
        for path, rows in zip(console.progress(patients, "Running", "patient"), answers, strict=True):
            run.write(path.stem, patients[path].id, *rows)
    if (outputs / RESULTS).exists():  # what an earlier run said of these patients no longer holds
        start_results(outputs, (path.stem for path in patients))


def check_order(model: Path, data: Path, outputs: Path) -> None:
    """train_model.py takes the data first, and this script the model, so they are easily swapped."""
    order = "the order is: run_model.py MODEL DATA OUTPUTS"
    if not holds_patients(data):
        for folder in (model, outputs):
            if holds_patients(folder):
                raise StethosError(f"{folder} holds patients, but {data} does not; {order}")
    if (outputs / "manifest.json").exists() and not (model / "manifest.json").exists():
        raise StethosError(f"{outputs} holds a model; {order}")


def holds_patients(folder: Path) -> bool:
    try:
        read_patient_file(patient_files(folder)[0])
    except StethosError:
        return False
    return True


def read_or_warn(path: Path, rate_hz: int, console: Console) -> NDArray[Any]:
    """One bad file does not end the run: the entry gets an empty recording in its place."""
    try:
        samples = all_channels(audio.read_tracks(path, rate_hz, expected_hz=rate_hz))
    except StethosError as error:
        console.warn(str(error))
        return np.zeros(0, dtype=np.int16)
    # Entries expect the Challenge's 16-bit files as the whole numbers that they store.
    scaled = np.float32(32768) * (samples[:, 0] if samples.shape[1] == 1 else samples)
    whole = scaled.clip(-32768, 32767).astype(np.int16)
    return whole if np.array_equal(whole, scaled) else scaled


def all_channels(tracks: Sequence[audio.Audio]) -> audio.Samples:
    """As (samples, channels). A shorter track holds its last value, which is silence."""
    if len(tracks) == 1:
        return tracks[0].samples
    longest = max(len(track.samples) for track in tracks)
    return np.hstack(
        [np.pad(track.samples, ((0, longest - len(track.samples)), (0, 0)), "edge") for track in tracks]
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model folder, or: shipped")
    parser.add_argument("data", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("verbosity", nargs="?", type=int, default=1)
    arguments = parser.parse_args()
    with one_line_errors():
        run_model(arguments.model, arguments.data, arguments.outputs, Console(arguments.verbosity))
