"""Finding and reading the text files of a Challenge data folder."""

import os
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stethos.challenge.patients import PatientFile, parse_patient
from stethos.errors import StethosError, naming
from stethos.io.files import read_text
from stethos.io.tables import LARGEST_BYTES, decimal
from stethos.types import State

RATE_2016_HZ = 2000
NOT_PATIENTS = {"license", "licence", "readme", "records", "sha256sums"}  # these come with a release


def patient_folder(folder: Path) -> Path:
    """The data folder itself, or the `training_data` within it, where a release keeps its patients."""
    while (folder / "training_data").is_dir() and not _patient_names(folder):
        folder /= "training_data"
    return folder


def patient_files(folder: Path) -> list[Path]:
    """A data folder's patient files, in order of number if all have one, else of name."""
    folder = patient_folder(folder)
    names = sorted(_patient_names(folder))
    if not names:
        raise StethosError(f"{folder}: it holds no patient files (ID.txt)")
    if all(name[:-4].isdecimal() for name in names):
        names.sort(key=lambda name: int(name[:-4]))
    return [folder / name for name in names]


def _patient_names(folder: Path) -> list[str]:
    with naming(folder):
        texts = [name for name in os.listdir(folder) if name.lower().endswith(".txt")]
    return [name for name in texts if not name.startswith(".") and name[:-4].lower() not in NOT_PATIENTS]


def read_patient_file(path: Path) -> PatientFile:
    text = read_text(path)
    with naming(path):
        return parse_patient(text)


def read_segmentation(path: Path) -> NDArray[np.float64]:
    """Rows of start in seconds, end in seconds and state."""
    if path.suffix == ".mat":
        return _read_2016_states(path)
    rows = []
    for line in read_text(path, LARGEST_BYTES).splitlines():
        row = [decimal(word) for word in re.findall(r'[^\s;"]+', line)]
        if not row:
            continue
        if len(row) != 3 or row[2] not in tuple(State) or not np.isfinite(row).all():
            raise StethosError(f"{path}: {line[:60]!r} is not 'START END STATE' with a state from 0 to 4")
        rows.append(row)
    return np.array(rows).reshape(-1, 3)


def _read_2016_states(path: Path) -> NDArray[np.float64]:
    """The 2016 Challenge counts samples from 1. Stretches bracketed as noise are not annotated."""
    from scipy.io import loadmat  # only training needs it

    try:
        marks = [(float(sample), str(name)) for sample, name in loadmat(path, squeeze_me=True)["state_ans"]]
    except Exception as error:  # on a damaged file, scipy raises whatever it happens to meet
        raise StethosError(f"{path}: not a file of beat annotations ({error})") from error
    rows, noisy = [], False
    for (start, name), (end, _) in pairwise(marks):
        noisy = name == "(N" or (noisy and name != "N)")
        if not noisy and name.upper() in State.__members__:
            rows.append(((start - 1) / RATE_2016_HZ, (end - 1) / RATE_2016_HZ, State[name.upper()]))
    return np.array(rows).reshape(-1, 3)
