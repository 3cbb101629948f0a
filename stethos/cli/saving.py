"""`stethos screen`: the files that it writes. Each place is checked before the work starts."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stethos.challenge.outputs import writing_outputs
from stethos.datasets.dataset import some_names
from stethos.datasets.loose_files import each_alone
from stethos.errors import StethosError, printable
from stethos.inference.results import PatientResult
from stethos.inference.results_file import append_result, read_results, start_results
from stethos.io.console import Console
from stethos.io.files import (
    MEGABYTE,
    claim_file,
    make_folder,
    read_text,
    write_file,
    write_unless_different,
)
from stethos.io.tables import inert
from stethos.report import spreadsheet
from stethos.report.annotations import label_track
from stethos.types import Patient

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel

Writer = Callable[[Patient, PatientResult], None]
LARGEST_BYTES = 1000 * MEGABYTE  # of an earlier report or table


@dataclass(frozen=True)
class Destinations:
    report: Path | None = None
    outputs: Path | None = None
    table: Path | None = None
    annotations: Path | None = None
    ids_are_guesses: bool = False


def open_writers(
    stack: ExitStack,
    to: Destinations,
    patients: Sequence[Patient],
    model: "HeartModel",
    console: Console,
) -> list[Writer]:
    """Each writer takes the results one by one, and finishes its work when the stack closes."""
    if to.report and to.table and to.report.resolve() == to.table.resolve():
        raise StethosError(f"{to.report}: the report and the table need a name each")
    writers = []
    if to.report:
        writers.append(stack.enter_context(_report(to.report, patients, model, console)))
    if to.table:
        writers.append(stack.enter_context(_table(to.table, patients, console)))
    if to.annotations:
        writers.append(_annotations(to.annotations, patients))
    if to.outputs:
        writers.append(stack.enter_context(_outputs(to.outputs, patients, to.ids_are_guesses, console)))
    return writers


@contextmanager
def _outputs(
    folder: Path, patients: Sequence[Patient], ids_are_guesses: bool, console: Console
) -> Iterator[Writer]:
    with writing_outputs(folder, (patient.name for patient in patients), console, ids_are_guesses) as run:
        earlier = read_results(folder)
        results: dict[str, PatientResult] = {}

        def write(patient: Patient, result: PatientResult) -> None:
            path = folder / f"{patient.name}.csv"
            if patient.name in earlier and path.exists():
                _refuse_other_recordings(path, earlier[patient.name], result)
            run.write(patient.name, patient.id, *result.as_output())
            silent = [replace(recording, waveform=None) for recording in result.recordings]  # to save memory
            results[patient.name] = replace(result, recordings=silent)

        yield write
        start_results(folder, results)
        for name, result in results.items():
            append_result(folder, name, result)


def _refuse_other_recordings(path: Path, earlier: dict[str, Any], result: PatientResult) -> None:
    """Two data sets may both have a patient 1. They have no recording in common, as one patient's runs do."""
    same_model = earlier.get("model") == result.model  # then the same sound gets the same probability

    def mark(duration_s: float | None, probabilities: dict[str, float | None]) -> object:
        return duration_s, round(probabilities["Present"] or 0, 3) if same_model else None

    before = {
        mark(one["duration_s"], one["probabilities"]) for one in earlier["recordings"] if one["duration_s"]
    }
    now = {mark(one.duration_s, one.probabilities) for one in result.recordings if one.duration_s}
    if before and now and before.isdisjoint(now):
        raise StethosError(
            f"{path} is from other recordings, so it may be another patient's. "
            "Choose another folder, or delete that file"
        )


@contextmanager
def _report(
    path: Path, patients: Sequence[Patient], model: "HeartModel", console: Console
) -> Iterator[Writer]:
    from stethos.report.page import Report

    report = Report(path, model)
    if path.exists():
        _refuse_other_patients(path, _patients_on_page(path), [patient.id for patient in patients])
    yield lambda _, result: report.add(result)
    report.write()
    console.say(f"Wrote the report to {path}")


def _patients_on_page(path: Path) -> list[str]:
    """Empty for a page of Stethos 0.1, which has no such list."""
    listed = re.search(r'<script[^>]* id="report">(.*?)</script>', read_text(path, LARGEST_BYTES))
    try:
        return [row["patient"] for row in json.loads(listed[1])["rows"]] if listed else []
    except (ValueError, KeyError, TypeError) as error:
        raise StethosError(f"{path}: it is damaged; choose another name, or delete it") from error


@contextmanager
def _table(path: Path, patients: Sequence[Patient], console: Console) -> Iterator[Writer]:
    claim_file(path, spreadsheet.MARK)
    if path.exists():
        _header, *earlier = csv.reader(read_text(path, LARGEST_BYTES).splitlines() or [""])
        ids = [inert(patient.id) for patient in patients]
        _refuse_other_patients(path, [row[0] for row in earlier if row], ids)
    rows: list[spreadsheet.Row] = []
    yield lambda _, result: rows.extend(spreadsheet.patient_rows(result.as_dict(segments=False)))
    write_file(path, spreadsheet.rows_csv(rows))
    console.say(f"Wrote the table to {path}")


def _refuse_other_patients(path: Path, earlier: Sequence[str], now: Sequence[str]) -> None:
    """A file is replaced only if all of its patients are screened again, so that no result is lost."""
    if lost := sorted(set(map(printable, earlier)) - set(map(printable, now))):
        raise StethosError(
            f"{path}: it holds the results of other patients ({some_names(lost)}); "
            "choose another name, or delete it"
        )


def _annotations(folder: Path, patients: Sequence[Patient]) -> Writer:
    """A label file is named after its recording. People edit such files, so a different one is kept."""
    paths = [recording.path for patient in patients for recording in patient.recordings]
    names = {os.path.abspath(single.recordings[0].path): single.name for single in each_alone(paths)}
    if any((folder / f"{patient.name}.txt").exists() and _lists_sounds(patient) for patient in patients):
        raise StethosError(
            f"{folder}: label files here would be taken for patient files; choose another folder"
        )
    make_folder(folder)

    def write(patient: Patient, result: PatientResult) -> None:
        for recording, judged in zip(patient.recordings, result.recordings, strict=False):
            if not judged.error:
                name = names[os.path.abspath(recording.path)]
                write_unless_different(folder / f"{name}.txt", label_track(judged))

    return write


def _lists_sounds(patient: Patient) -> bool:
    """Only a Challenge patient file states its recordings' rate."""
    return any(recording.rate_hz for recording in patient.recordings)
