"""The output table: one row for each file."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from covid.clips import Clip
from covid.datasets import WORDS
from stethos.errors import StethosError, naming
from stethos.io.files import claim_file, write_file
from stethos.io.tables import Row, as_csv, decimal, meaning, read_table


class Result(NamedTuple):
    file: str
    probability: float | None = None
    label: int | None = None  # 1 for positive
    reason: str | None = None  # why there is no probability
    cough: float | None = None
    duration_s: float | None = None
    seen: int = 0  # 1 if the model was trained on this file


def result_of(name: str, clip: Clip, probability: float | None = None, threshold: float = 0.5) -> Result:
    cough = None if clip.cough is None else round(clip.cough, 4)
    if probability is None:
        return Result(name, None, None, clip.reason, cough, clip.duration_s)
    return Result(name, round(probability, 6), int(probability >= threshold), None, cough, clip.duration_s)


def claim_output(path: Path) -> None:
    claim_file(path, ",".join(Result._fields[:3]).encode())


def write_results(path: Path, results: Iterable[Result]) -> None:
    write_file(path, as_csv(Result._fields, results))


def read_results(path: Path) -> dict[str, Result]:
    """The table's rows, by file."""
    results = {}
    for row in read_table(path, *Result._fields[:3]):
        name = row.required("file")
        with naming(row.place):
            if name in results:
                raise StethosError(f"{name} is listed twice")
            results[name] = _parse(name, row)
    return results


def _parse(name: str, row: Row) -> Result:
    duration_s, seen = decimal(row["duration_s"]), int(row.id("seen") == "1")
    result = Result(name, duration_s=duration_s if math.isfinite(duration_s) else None, seen=seen)
    if not row["probability"]:
        return result
    probability, label = decimal(row["probability"]), meaning("label", row["label"], WORDS)
    if not 0 <= probability <= 1 or label is None:
        raise StethosError("it needs a probability from 0 to 1 and a label, or neither")
    return result._replace(probability=probability, label=int(label))
