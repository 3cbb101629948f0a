"""`stethos screen`: from patients to printed results and files."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack

import stethos
from stethos.cli.saving import Destinations, open_writers
from stethos.datasets.dataset import once_each
from stethos.inference.results import PatientResult
from stethos.io.console import Console
from stethos.io.threads import map_ahead
from stethos.report import terminal, words
from stethos.types import Patient


def screen(
    patients: Sequence[Patient],
    model_folder: str,
    destinations: Destinations,
    console: Console,
    as_json: bool = False,
) -> bool:
    """Print each patient's result as it is reached. Returns whether everything could be read."""
    model = stethos.load(model_folder)
    for warning in model.warnings():
        console.warn(warning)
    notes = words.notes(model, adults=any(patient.person.adult for patient in patients))

    def screen_one(patient: Patient) -> tuple[PatientResult, str]:
        result = model.screen_patient(patient)
        return result, json.dumps(result.as_dict()) if as_json else terminal.patient_text(result)

    errors: list[str] = []
    seen: list[bool] = []
    in_sight = len(patients) == 1 or sys.stdout.isatty()  # then the results are progress enough
    with ExitStack() as stack:
        writers = open_writers(stack, destinations, patients, model, console)
        screened = stack.enter_context(map_ahead(screen_one, patients))
        shown = patients if in_sight else console.progress(patients, "Screening", "patient")
        for patient, (result, text) in zip(shown, screened, strict=True):
            print(text, flush=True)
            for write in writers:
                write(patient, result)
            errors += patient.errors or [
                recording.error for recording in result.recordings if recording.error
            ]
            seen += [recording.seen for recording in result.recordings]
        if as_json:
            console.say(" ".join(notes))
        else:
            print(terminal.paragraphs(notes), flush=True)
        if any(seen) or len(patients) > 1:
            console.tell_seen(sum(seen), len(seen))
        for error in once_each(errors):
            console.say(f"error: {error}", level=0)
    return not errors
