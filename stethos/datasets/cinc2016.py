"""The PhysioNet/CinC Challenge 2016 as a data folder. Each recording stands for a patient."""

import re
from pathlib import Path

from stethos.challenge.folders import RATE_2016_HZ
from stethos.datasets.dataset import Dataset
from stethos.datasets.rows import file_name
from stethos.errors import StethosError
from stethos.io.files import read_text
from stethos.io.tables import Row, number, read_table
from stethos.types import Labels, Outcome, Patient, Recording

REFERENCE = "REFERENCE.csv"
APPENDIX = "Online Appendix_training set.csv"
OUTCOMES = {1.0: Outcome.ABNORMAL, -1.0: Outcome.NORMAL}
PEOPLE = {  # for each sub-database, the appendix's column and the part of it that one person's rows share
    "training-a": ("original record name", r"C\d+"),
    "training-b": ("subject id", r"\d+"),
    "training-e": ("# raw record", r"\d+"),
    "training-f": ("original record name", r"a\d+"),
}


def read_release(folder: Path, labelled: bool) -> Dataset:
    appendix = _find_appendix(folder)
    rows = read_table(appendix, "challenge record name", "database") if appendix else []
    described = {row["challenge record name"]: row for row in rows}
    annotations = {
        path.name.removesuffix("_StateAns.mat"): path
        for place in ([appendix.parent, folder] if appendix else [folder])
        for path in sorted(place.rglob("*_StateAns.mat"))
    }
    patients = []
    for path, outcome in read_references(folder).items():
        row = described.get(path.stem, Row(str(path), {}))
        patients.append(
            Patient(
                path.stem,
                file_name(path.stem),
                [Recording(path, rate_hz=RATE_2016_HZ, segmentation=annotations.get(path.stem))],
                labels=Labels(outcome=outcome if labelled else None),
                group=row["database"] or path.resolve().parent.name,
                other_ids=_person(row),
                columns={name: row[name] for name in row.cells if row[name] and labelled},
            )
        )
    unknown_people = f"{folder}: {APPENDIX!r} was not found, so each recording counts as another person"
    return Dataset(patients, [unknown_people] if labelled and not appendix else [])


def _find_appendix(folder: Path) -> Path | None:
    """A sub-database may be read alone, and the release keeps its appendix beside the sub-databases."""
    beside = (
        path
        for parent in folder.resolve().parents[:2]
        for pattern in (APPENDIX, f"*/{APPENDIX}", f"annotations/*/{APPENDIX}")
        for path in parent.glob(pattern)
    )
    return min(folder.rglob(APPENDIX), default=None) or next(beside, None)


def _person(row: Row) -> list[str]:
    if row["database"] not in PEOPLE:
        return []
    column, pattern = PEOPLE[row["database"]]
    person = re.match(pattern, row[column])
    return [f"{row['database']} {person[0]}"] if person else []


def read_references(folder: Path) -> dict[Path, Outcome]:
    """The recordings that the REFERENCE.csv files anywhere under a folder list, each name once."""
    listed: dict[str, tuple[Path, Outcome]] = {}
    for table in sorted(folder.rglob(REFERENCE)):  # `validation` yields to the `training` it repeats
        for line in filter(str.strip, read_text(table).splitlines()):
            name, label, *_ = (cell.strip(' "') for cell in re.split(r"\s*[,;\t]", f"{line.strip()},"))
            if outcome := OUTCOMES.get(number(label)):
                path = table.parent / f"{name}.wav"
                if name not in listed or (path.exists() and not listed[name][0].exists()):
                    listed[name] = path, outcome
            elif name or label:
                raise StethosError(f"{table}: {line[:60]!r} is not 'NAME,1' or 'NAME,-1'")
    if not listed:
        raise StethosError(f"{folder}: no REFERENCE.csv in or under it lists a recording")
    return dict(listed.values())
