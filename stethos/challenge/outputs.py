"""The output file: four lines that give a patient's id, the classes, the labels and the probabilities."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from stethos.errors import StethosError, naming, printable
from stethos.io.files import claim_file, make_folder, read_text
from stethos.io.tables import inert, number


class Output(NamedTuple):
    patient: str
    classes: tuple[str, ...]
    labels: tuple[int, ...]
    probabilities: tuple[float, ...]


def claim_outputs(folder: Path, names: Iterable[str]) -> None:
    """Make sure, before the work starts, that these patients' outputs would replace only other outputs."""
    make_folder(folder)
    for name in names:
        claim_file(
            folder / f"{name}.csv", rb"(?i)^#.*\n(\W*(Present|Unknown|Absent|Abnormal|Normal)){5}\W*\n"
        )


def write_output(path: Path, patient: object, *rows: Iterable[object]) -> None:
    """Write the id, and then the classes, the labels and the probabilities."""
    lines = [inert(f"#{printable(patient)}"), *(",".join(map(str, row)) for row in rows)]
    with naming(path):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def read_output(path: Path) -> Output:
    lines = read_text(path).splitlines()
    if len(lines) < 4:
        raise StethosError(f"{path}: an output file has four lines, and this has {len(lines)}")
    classes, labels, probabilities = (line.split(",") for line in lines[1:4])
    return Output(
        lines[0].replace("#", "").strip(),
        tuple(name.strip() for name in classes),
        tuple(map(as_label, labels)),
        tuple(map(as_probability, probabilities)),
    )


def as_label(value: object) -> int:
    """1 for the ways in which the Challenge accepts a yes, and 0 for anything else."""
    text = _unquoted(value)
    return int(text in ("True", "true", "T", "t") or number(text) == 1)


def as_probability(value: object) -> float:
    """The Challenge counts what is no number as 0."""
    probability = number(_unquoted(value))
    return 0.0 if math.isnan(probability) else probability


def _unquoted(value: object) -> str:
    return str(value).replace('"', "").replace("'", "").strip()
