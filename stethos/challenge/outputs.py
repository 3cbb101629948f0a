"""The output file: four lines that give a patient's id, the classes, the labels and the probabilities."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stethos.challenge.runs import read_runs, record_runs
from stethos.errors import StethosError, printable
from stethos.io.console import Console
from stethos.io.files import (
    MEGABYTE,
    PARTIAL,
    first_bytes,
    make_folder,
    read_text,
    refuse_foreign,
    write_file,
)
from stethos.io.tables import inert, number

START = rb"(?i)^#.*\n(\W*(Present|Unknown|Absent|Abnormal|Normal)){5}\W*\n"


class Output(NamedTuple):
    patient: str
    classes: tuple[str, ...]
    labels: tuple[int, ...]
    probabilities: tuple[float, ...]


def claim_outputs(folder: Path, names: Iterable[str]) -> None:
    """Make sure, before the work starts, that these patients' outputs would replace only other outputs."""
    make_folder(folder)
    for name in names:
        refuse_foreign(folder / f"{name}.csv", START)


@contextmanager
def writing_outputs(
    folder: Path, names: Iterable[str], console: Console, ids_are_guesses: bool = False
) -> Iterator[_Run]:
    """One run's outputs, for the patients of these names. Call `write` on what this gives.

    Earlier outputs of the same patients are replaced. But an id that is guessed from a file's name, or that
    two different lists of patients share, may be another person's: then nothing different is replaced.
    """
    run = _Run(folder, set(names), ids_are_guesses)
    yield run
    run.finish()
    if run.replaced:
        console.warn(f"{folder}: this run replaced {run.replaced} earlier output(s) with different results")


class _Run:
    def __init__(self, folder: Path, names: set[str], ids_are_guesses: bool):
        claim_outputs(folder, names)
        self.folder, self.names = folder, names
        # By our names too, since av.csv is AV.csv on Windows and macOS.
        present = names | {path.stem for path in folder.glob("*.csv") if path.is_file()}
        starts = {name: first_bytes(folder / f"{name}.csv", MEGABYTE) for name in present}
        self.earlier = {name: content for name, content in starts.items() if re.search(START, content)}
        recorded = read_runs(folder)
        self.runs = {name: recorded.get(name, 0) for name in self.earlier}
        other_list = bool(self.earlier.keys() - names and names - self.earlier.keys())
        # Where an output may be another person's, nothing is written until all have been compared.
        self.wary = (ids_are_guesses or other_list) and not names.isdisjoint(self.earlier)
        self.contents: dict[str, bytes] = {}
        self.begun = False

    def write(self, name: str, patient: object, *rows: Iterable[object]) -> None:
        """The id, and then the classes, the labels and the probabilities."""
        content = self.contents[name] = _as_bytes(patient, *rows)
        if not self.wary:
            self._store(name)
        elif self.earlier.get(name, content) != content:
            raise StethosError(
                f"{self.folder / name}.csv holds a different result, which may be another patient's. "
                "Choose another folder, delete that file, or give audio files an id with --patient ID"
            )

    def _store(self, name: str) -> None:
        if not self.begun:
            record_runs(self.folder, self.runs | dict.fromkeys(self.names))
            for partial in self.folder.glob(f".*.csv{PARTIAL}*"):  # of a run that was killed
                partial.unlink(missing_ok=True)
            self.begun = True
        write_file(self.folder / f"{name}.csv", self.contents[name], sync=False)

    def finish(self) -> None:
        for name in self.contents if self.wary else ():
            self._store(name)
        if any(
            first_bytes(self.folder / f"{name}.csv", MEGABYTE) != content
            for name, content in self.contents.items()
        ):
            record_runs(self.folder, self.runs | dict.fromkeys(self.names))
            raise StethosError(
                f"{self.folder}: another run wrote to it at the same time; use a folder for each"
            )
        repeated = self.contents.items() <= self.earlier.items()
        this_run = 1 + max(filter(None, self.runs.values()), default=0)
        for name in self.contents:
            if not repeated or self.runs[name] is None:
                self.runs[name] = this_run
        whole = self.contents.keys() == self.runs.keys()
        record_runs(self.folder, {} if whole else self.runs)

    @property
    def replaced(self) -> int:
        return sum(self.earlier.get(name, content) != content for name, content in self.contents.items())


def write_output(path: Path, patient: object, *rows: Iterable[object]) -> None:
    """Write the id, and then the classes, the labels and the probabilities."""
    write_file(path, _as_bytes(patient, *rows), sync=False)


def _as_bytes(patient: object, *rows: Iterable[object]) -> bytes:
    lines = [inert(f"#{printable(patient)}"), *(",".join(map(str, row)) for row in rows)]
    return "".join(f"{line}\n" for line in lines).encode()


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
