"""`stethos screen`: from paths to printed results, output files and a report."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import stethos
from stethos.challenge.outputs import claim_outputs, write_output
from stethos.datasets.folders import read_dataset
from stethos.datasets.loose_files import sort_into_patients
from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.io.files import MARK, claim_file, size_of
from stethos.report import terminal, words
from stethos.types import NOBODY, Demographics, Patient


def find_patients(
    paths: Sequence[Path], person: Demographics, only: Sequence[str], console: Console
) -> Sequence[Patient]:
    if len(paths) == 1 and paths[0].is_dir():
        if person != NOBODY:
            raise StethosError(
                f"{paths[0]}: a data folder has its own demographics, so leave those flags out"
            )
        dataset = read_dataset(paths[0], labelled=False)
        for warning in dataset.warnings:
            console.warn(warning)
        patients = dataset.patients
    else:
        for path in paths:
            with naming(path):
                size_of(path)
        patients = sort_into_patients(paths, person)
        if len(patients) > 1:
            console.warn(
                f"the files' names show {len(patients)} patients, who are judged apart; "
                "if they are one's, rename them or list them in a labels.csv"
            )
    if unknown := set(only) - {patient.id for patient in patients}:
        raise StethosError(f"there is no patient {min(unknown)}")
    return [patient for patient in patients if not only or patient.id in only]


def screen(
    patients: Sequence[Patient],
    model_folder: str,
    console: Console,
    as_json: bool = False,
    report: Path | None = None,
    outputs: Path | None = None,
) -> bool:
    """Print each patient's result as it is reached. Returns whether everything could be read."""
    model = stethos.load(model_folder)
    for gap in model.decider.gaps():
        console.warn(gap)
    if report:
        claim_file(report, MARK)
    if outputs:
        claim_outputs(outputs, (patient.name for patient in patients))
    results, seen, all_read = [], [], True
    in_sight = len(patients) == 1 or sys.stdout.isatty()  # then the results are progress enough
    for patient in patients if in_sight else console.progress(patients, "Screening", "patient"):
        result = model.screen_patient(patient)
        print(json.dumps(result.as_dict()) if as_json else terminal.patient_text(result), flush=True)
        if result.error:
            console.say(f"error: {result.error}", level=0)
            all_read = False
        if outputs:
            write_output(outputs / f"{patient.name}.csv", patient.id, *result.verdict.as_output())
        seen += [recording.seen for recording in result.recordings]
        if report:
            results.append(result)
    notes = words.notes(model, adults=any(patient.person.adult for patient in patients))
    if as_json:
        console.say(" ".join(notes))
    else:
        print(terminal.paragraphs(notes))
    if any(seen) or len(patients) > 1:
        console.tell_seen(sum(seen), len(seen))
    if report:
        from stethos.report.page import write_report

        write_report(report, results, model, notes)
        console.say(f"Wrote the report to {report}")
    return all_read
