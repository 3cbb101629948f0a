"""`stethos screen`: the files that it writes. Each place is checked before the work starts."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    first_bytes,
    make_folder,
    read_text,
    write_file,
    write_unless_different,
)
from stethos.io.tables import inert
from stethos.report import spreadsheet
from stethos.report.annotations import label_track
from stethos.report.earlier import Earlier
from stethos.types import Patient

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel

type Writer = Callable[[Patient, PatientResult], None]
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
    model: HeartModel,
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
                _refuse_other_recordings(path, _from_json(earlier[patient.name]), result)
            run.write(patient.name, patient.id, *result.as_output())
            silent = [replace(recording, waveform=None) for recording in result.recordings]  # to save memory
            results[patient.name] = replace(result, recordings=silent)

        yield write
        start_results(folder, results)
        for name, result in results.items():
            append_result(folder, name, result)


def _from_json(result: dict[str, Any]) -> Earlier:
    heard = [recording for recording in result["recordings"] if recording["duration_s"]]
    marks = [(recording["duration_s"], recording["probabilities"]["Present"] or 0) for recording in heard]
    return Earlier(result.get("model"), marks)


def _refuse_other_recordings(path: Path, earlier: Earlier | None, result: PatientResult) -> None:
    if earlier and earlier.is_of_other_recordings(result):
        raise StethosError(
            f"{path}: its result for {result.patient} is from other recordings, so it may be another "
            "patient's. Save the new results somewhere else, or delete that file"
        )


@contextmanager
def _report(path: Path, patients: Sequence[Patient], model: HeartModel, console: Console) -> Iterator[Writer]:
    from stethos.report.page import Report

    report = Report(path, model)
    earlier = _read_earlier(path, _patients_on_page)
    _refuse_other_patients(path, earlier, [printable(patient.id) for patient in patients])

    def add(patient: Patient, result: PatientResult) -> None:
        _refuse_other_recordings(path, earlier.get(printable(patient.id)), result)
        report.add(result)

    yield add
    report.write()
    console.say(f"Wrote the report to {path}")


@contextmanager
def _table(path: Path, patients: Sequence[Patient], console: Console) -> Iterator[Writer]:
    claim_file(path, spreadsheet.MARK)
    earlier = _read_earlier(path, _patients_in_table)
    _refuse_other_patients(path, earlier, [printable(inert(patient.id)) for patient in patients])
    rows: list[spreadsheet.Row] = []

    def add(patient: Patient, result: PatientResult) -> None:
        _refuse_other_recordings(path, earlier.get(printable(inert(patient.id))), result)
        rows.extend(spreadsheet.patient_rows(result.as_dict(segments=False)))

    yield add
    write_file(path, spreadsheet.rows_csv(rows))
    console.say(f"Wrote the table to {path}")


def _read_earlier(path: Path, parse: Callable[[str], dict[str, Earlier]]) -> dict[str, Earlier]:
    """The results that a report or a table already holds, by the printable form of each id."""
    if not first_bytes(path):
        return {}
    text = read_text(path, LARGEST_BYTES)
    try:
        return parse(text)
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise StethosError(
            f"{path}: it is damaged or from an older Stethos, so it may hold other patients; "
            "choose another name, or delete it"
        ) from error


def _patients_on_page(text: str) -> dict[str, Earlier]:
    page = json.loads(re.findall(r'<script[^>]* id="report">(.*?)</script>', text)[0])
    return {row["patient"]: Earlier(page["model"], row["marks"]) for row in page["rows"]}


def _patients_in_table(text: str) -> dict[str, Earlier]:
    patients: dict[str, Earlier] = {}
    for row in csv.DictReader(io.StringIO(text)):
        patient = patients.setdefault(printable(row["patient"]), Earlier(row["model"]))
        if row["duration_s"]:
            patient.marks.append((float(row["duration_s"]), float(row["murmur_probability"] or 0)))
    return patients


def _refuse_other_patients(path: Path, earlier: Iterable[str], now: Iterable[str]) -> None:
    """A file is replaced only if all of its patients are screened again, so that no result is lost."""
    if lost := sorted(set(earlier) - set(now)):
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
