"""The report: one HTML file with a screening's results and their evidence, which works offline."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterable
from datetime import date
from os import PathLike
from pathlib import Path

import jinja2

from stethos.errors import StethosError
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult
from stethos.io.files import MARK, claim_file, write_file
from stethos.report import words
from stethos.report.earlier import marks_of
from stethos.report.evidence import Evidence
from stethos.report.status import Status, status
from stethos.report.view import View, as_json, has_sound, patient_summary, recording_words
from stethos.types import Murmur, NextStep
from stethos.version import __version__

FOLDER = Path(__file__).parent
IMPORT = re.compile(r'^import [^;]* from "\./(.+)";\n', re.MULTILINE)
PLAIN_ROW_BYTES = 100  # about what a patient takes in the list that needs no script
STEP_ORDER = (
    *(NextStep.REFER, Status.FLAGGED, Status.ABNORMAL),
    *(NextStep.RECORD_AGAIN, Status.NOT_CLEAR, None, NextStep.RECORD_MORE_SITES),
    *(NextStep.NONE, Status.NOT_FLAGGED, Status.NORMAL),
)


def write_report(
    path: str | PathLike[str], results: PatientResult | Iterable[PatientResult], model: HeartModel
) -> None:
    """Write the report on one patient or many, whom `model` screened.

    `results` may be a generator; memory then stays bounded however many there are. An earlier report at
    `path` is replaced. Any other file there raises StethosError.
    """
    report = Report(path, model)
    for result in [results] if isinstance(results, PatientResult) else results:
        report.add(result)
    report.write()


class Report:
    """Takes results one by one, and keeps of each only what the page will show."""

    def __init__(self, path: str | PathLike[str], model: HeartModel) -> None:
        self._path, self._model = Path(path), model
        claim_file(self._path, MARK)
        self._rows: list[tuple[tuple[float, ...], View]] = []
        self._evidence = Evidence()
        self._list_bytes = 0
        self._adults = False

    def add(self, result: PatientResult) -> None:
        if result.model != self._model.id:
            raise StethosError(f"a result is from model {result.model}, and the report on {self._model.id}")
        number, audible = len(self._rows), any(map(has_sound, result.recordings))
        if audible:
            self._evidence.offer(number, result)
        recordings = [] if audible else recording_words(result)
        row = patient_summary(result) | {"number": number, "has_sound": audible, "recordings": recordings}
        row["marks"] = marks_of(result)
        self._rows.append((_urgency(result), row))
        self._list_bytes += len(as_json(row)) + PLAIN_ROW_BYTES
        self._evidence.fit_beside(self._list_bytes)
        self._adults |= result.person.adult

    def write(self) -> None:
        rows = [row for _, row in sorted(self._rows, key=lambda pair: pair[0])]
        evidence = self._evidence.recordings()
        left_out = sum(row["has_sound"] for row in rows) - len(evidence)
        notes = words.notes(self._model, self._adults)
        script = _joined_modules("report.js", set())
        style = (FOLDER / "static" / "style.css").read_text(encoding="utf-8")
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(FOLDER / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters.update(script_json=as_json, policy_hash=_policy_hash)
        parts = templates.get_template("page.html").generate(
            rows=rows,
            evidence=evidence,
            left_out=left_out,
            notes=notes,
            script=script,
            style=style,
            mark=MARK.decode(),
            model=self._model.id,
            version=__version__,
            today=date.today(),
        )
        write_file(self._path, b"".join(part.encode(errors="backslashreplace") for part in parts))


def _urgency(result: PatientResult) -> tuple[float, ...]:
    """By next step. Within each, flagged targets come first, and then the likeliest murmur or target."""
    targets = [target.probability or 0 for target in result.verdict.targets.values()]
    return (
        STEP_ORDER.index(result.next_step or status(result)),
        -result.verdict.flagged_targets,
        -(result.probabilities[Murmur.PRESENT] or 0),
        -max(targets, default=0),
    )


def _joined_modules(name: str, included: set[str]) -> str:
    """A module, with what it imports in place of each import: a page on a disk cannot load modules."""
    if name in included:
        return ""
    included.add(name)
    source = (FOLDER / "static" / name).read_text(encoding="utf-8")
    source = re.sub(r"^export ", "", source, flags=re.MULTILINE)
    return IMPORT.sub(lambda match: _joined_modules(match[1], included), source)


def _policy_hash(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
