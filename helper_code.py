"""The Challenge's helper functions under their official names, so that other entries run on these scripts.

There is no `__all__`: entries expect `from helper_code import *` to bring `os`, `np` and `sp` too.
The organisers replace this file, so Stethos itself never imports it.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy as sp
import scipy.io.wavfile

from stethos.challenge import folders as _folders
from stethos.challenge import outputs as _outputs
from stethos.challenge import patients as _patients
from stethos.io import files as _files


def is_number(x: Any) -> bool:
    try:
        float(x)
    except TypeError, ValueError:
        return False
    return True


def is_integer(x: Any) -> bool:
    return is_number(x) and float(x).is_integer()


def is_finite_number(x: Any) -> bool:
    return is_number(x) and bool(np.isfinite(float(x)))


def compare_strings(x: object, y: object) -> bool:
    return _patients.match(str(x), [str(y).strip()]) is not None


def find_patient_files(data_folder: str) -> list[str]:
    paths = _folders.patient_files(Path(data_folder))
    return [os.path.join(data_folder, path.relative_to(data_folder)) for path in paths]


def load_patient_data(filename: str) -> str:
    return _files.read_text(Path(filename))


def load_wav_file(filename: str) -> tuple[Any, int]:
    frequency, recording = sp.io.wavfile.read(filename)
    return recording, frequency


def load_recordings(data_folder: str, data: str, get_frequencies: bool = False) -> Any:
    folder = _folders.patient_folder(Path(data_folder))
    loaded = [load_wav_file(str(folder / files.audio)) for files in _patients.parse_patient(data).recordings]
    recordings = [recording for recording, _ in loaded]
    return (recordings, [frequency for _, frequency in loaded]) if get_frequencies else recordings


def get_patient_id(data: str) -> str:
    return _patients.parse_patient(data).id


def get_num_locations(data: str) -> int:
    return len(get_locations(data))


def get_frequency(data: str) -> float:
    return float(_patients.parse_patient(data).rate_hz)


def get_locations(data: str) -> list[str]:
    return [files.site for files in _patients.parse_patient(data).recordings]


def get_age(data: str) -> str | None:
    return _patients.parse_fields(data).get("age")


def get_sex(data: str) -> str | None:
    return _patients.parse_fields(data).get("sex")


def get_height(data: str) -> float | None:
    return _measure(data, "height")


def get_weight(data: str) -> float | None:
    return _measure(data, "weight")


def get_pregnancy_status(data: str) -> bool | None:
    status = _patients.parse_fields(data).get("pregnancy status")
    return None if status is None else bool(sanitize_binary_value(status))


def get_murmur(data: str) -> str:
    return _label(data, "murmur")


def get_outcome(data: str) -> str:
    return _label(data, "outcome")


def sanitize_binary_value(x: object) -> int:
    return _outputs.as_label(x)


def sanitize_scalar_value(x: object) -> float:
    return _outputs.as_probability(x)


def save_challenge_outputs(
    filename: str,
    patient_id: object,
    classes: Iterable[object],
    labels: Iterable[object],
    probabilities: Iterable[object],
) -> None:
    _outputs.write_output(Path(filename), patient_id, classes, labels, probabilities)


def load_challenge_outputs(filename: str) -> _outputs.Output:
    return _outputs.read_output(Path(filename))


def _measure(data: str, name: str) -> float | None:
    text: Any = _patients.parse_fields(data).get(name)
    return float(text) if is_number(text) else None


def _label(data: str, name: str) -> str:
    if (label := _patients.parse_fields(data).get(name)) is None:
        raise ValueError(f"This patient has no {name} label. The hidden data has none.")
    return label
