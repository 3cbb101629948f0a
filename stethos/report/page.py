"""One HTML file with a screening's results and their evidence."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import jinja2

from stethos.errors import printable
from stethos.harness.devices import parallel_map
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult
from stethos.io.files import MARK, write_file
from stethos.report import evidence, words
from stethos.types import USUAL_SITES, Murmur, Outcome
from stethos.version import __version__

MOST_RECORDINGS_SHOWN = 60  # at some 200 kB each


def urgency(patient: PatientResult) -> tuple[int, bool, float]:
    """Murmurs, then those who could not be judged, then other referrals; within each, the likeliest first."""
    murmur, present, abnormal = patient.verdict.murmur, *patient.verdict.probabilities[::2]
    chance = (
        present if patient.murmur in (Murmur.PRESENT, Murmur.UNKNOWN) or not patient.outcome else abnormal
    )
    return list(Murmur).index(murmur), patient.verdict.outcome is Outcome.NORMAL, -chance


def write_report(
    path: Path, results: Sequence[PatientResult], model: HeartModel, notes: Sequence[str]
) -> None:
    patients = sorted(results, key=urgency)
    shown, room = [], MOST_RECORDINGS_SHOWN
    for patient in patients:
        if room <= 0:
            break
        shown.append((patient, parallel_map(evidence.gather, patient.recordings)))
        room -= max(1, len(patient.recordings))
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["printable"] = printable
    pages.globals.update(words=words, sizes=evidence, sites=USUAL_SITES, mark=MARK.decode())
    page = pages.get_template("page.html").render(
        patients=patients,
        shown=shown,
        notes=notes,
        model=model.id,
        version=__version__,
        today=date.today(),
    )
    write_file(path, page.encode(errors="backslashreplace"))
