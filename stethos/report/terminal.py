"""Results laid out for a terminal."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

from stethos.errors import printable
from stethos.report import words

if TYPE_CHECKING:
    from stethos.inference.results import PatientResult

NAMING_A_SITE = "Put AV, PV, TV or MV in the name of its file."  # in the app, people choose it from a list


def patient_text(patient: PatientResult) -> str:
    """A table of the recordings, and under it what they mean, where the eye comes to rest."""
    summary = words.summary(patient)
    rows = [list(words.COLUMNS), *summary["cells"]] if summary["cells"] else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    headline = summary["headline"]
    if summary["next_step"]:
        step = "none" if summary["next_step"] == "none" else headline.lower()
        lines += [f"Murmur: {summary['murmur']}. Next step: {step}."]
    else:
        lines += [f"{headline}."]
    lines += [f"{line} {NAMING_A_SITE}" if line == words.NO_SITE else line for line in summary["lines"]]
    return "\n  ".join([f"Patient {printable(patient.patient)}", *lines]) + "\n"


def paragraphs(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(line, 100) for line in lines)
