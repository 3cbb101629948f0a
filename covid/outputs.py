"""The output table: a row a file."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from covid.clips import Clip
from covid.datasets import WORDS
from stethos.errors import StethosError, naming
from stethos.io.files import claim_file, write_file
from stethos.io.tables import as_csv, decimal, meaning, read_table


class Answer(NamedTuple):
    file: str
    probability: float | None = None
    label: int | None = None  # 1 for positive
    reason: str | None = None  # why there is no probability
    cough: float | None = None
    duration_s: float | None = None
    seen: int = 0  # 1 if the model was trained on this file


def answer(name: str, clip: Clip, probability: float | None = None, threshold: float = 0.5) -> Answer:
    cough = None if clip.cough is None else round(clip.cough, 4)
    if probability is None:
        return Answer(name, None, None, clip.reason, cough, clip.duration_s)
    return Answer(name, round(probability, 6), int(probability >= threshold), None, cough, clip.duration_s)


def claim_output(path: Path) -> None:
    claim_file(path, ",".join(Answer._fields[:3]).encode())


def write_answers(path: Path, answers: Iterable[Answer]) -> None:
    write_file(path, as_csv(Answer._fields, answers))


def read_answers(path: Path) -> dict[str, Answer]:
    answers = {}
    for row in read_table(path, *Answer._fields[:3]):
        name, duration_s = row.required("file"), decimal(row["duration_s"])
        with naming(row.place):
            if name in answers:
                raise StethosError(f"{name} is listed twice")
            answers[name] = Answer(
                name,
                duration_s=duration_s if math.isfinite(duration_s) else None,
                seen=int(row.id("seen") == "1"),
            )
            if row["probability"]:
                probability, label = decimal(row["probability"]), meaning("label", row["label"], WORDS)
                if not 0 <= probability <= 1 or label is None:
                    raise StethosError("it needs a probability from 0 to 1 and a label, or neither")
                answers[name] = answers[name]._replace(probability=probability, label=int(label))
    return answers
