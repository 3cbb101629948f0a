"""The recordings of the PhysioNet/CinC Challenge 2016."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from stethos import audio
from stethos.datasets.examples import NO_SEGMENTS, LoadedRecording
from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.io.files import read_text
from stethos.nn.features import highest_hz, prepare
from stethos.training.config import Config
from stethos.types import Outcome, State

RATE_HZ = 2000
OUTCOMES = {"1": Outcome.ABNORMAL, "-1": Outcome.NORMAL}


def read_references(folder: Path) -> dict[Path, Outcome]:
    """The recordings that the REFERENCE.csv files anywhere under a folder list, each name once."""
    listed: dict[str, tuple[Path, Outcome]] = {}
    for table in sorted(folder.rglob("REFERENCE.csv")):  # `validation` yields to the `training` it repeats
        for line in filter(str.strip, read_text(table).splitlines()):
            name, label, *_ = (cell.strip(' \t"') for cell in f"{line},".replace(";", ",").split(","))
            if label in OUTCOMES:
                path = table.parent / f"{name}.wav"
                if name not in listed or (path.exists() and not listed[name][0].exists()):
                    listed[name] = path, OUTCOMES[label]
            elif name or label:
                raise StethosError(f"{table}: {line[:60]!r} is not 'NAME,1' or 'NAME,-1'")
    if not listed:
        raise StethosError(f"{folder}: no REFERENCE.csv in or under it lists a recording")
    return dict(listed.values())


def read_recordings(folder: Path, config: Config, console: Console) -> list[LoadedRecording]:
    outcomes = read_references(folder)
    annotations = {
        path.name.removesuffix("_StateAns.mat"): path for path in sorted(folder.rglob("*_StateAns.mat"))
    }
    recordings = []
    for path in console.progress(outcomes, "Reading", "recording"):
        try:
            samples = audio.read(path, highest_hz(config), RATE_HZ)
            with naming(path):
                sound, start_s = prepare(samples, config)
            segments = read_states(annotations[path.stem]) if path.stem in annotations else NO_SEGMENTS
        except StethosError as error:
            console.warn(f"{error}; it is left out of training")
            continue
        recordings.append(LoadedRecording(sound, segments - (start_s, start_s, 0), outcome=outcomes[path]))
    if not recordings:
        raise StethosError(f"{folder}: no recording can be used")
    return recordings


def read_states(path: Path) -> NDArray[np.float64]:
    """Rows of start in seconds, end in seconds and state. Stretches bracketed as noise are not annotated."""
    try:
        marks = [(float(sample), str(name)) for sample, name in loadmat(path, squeeze_me=True)["state_ans"]]
    except Exception as error:  # on a damaged file, scipy raises whatever it happens to meet
        raise StethosError(f"{path}: not a file of beat annotations ({error})") from error
    rows, noisy = [], False
    for (start, name), (end, _) in pairwise(marks):
        noisy = name == "(N" or (noisy and name != "N)")
        if not noisy and name.upper() in State.__members__:
            rows.append(((start - 1) / RATE_HZ, (end - 1) / RATE_HZ, State[name.upper()]))  # counted from 1
    return np.array(rows).reshape(-1, 3)
