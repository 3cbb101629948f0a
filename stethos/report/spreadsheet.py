"""Results as one CSV table for R and Excel: a row for each recording, with its patient's result."""

import codecs
from collections.abc import Mapping
from typing import Any

from stethos.io.tables import as_csv

PATIENT_COLUMNS = ("patient", "next_step", "patient_murmur")
MARK = ",".join(PATIENT_COLUMNS).encode()  # a table of ours starts with it
RECORDING_KEYS = (
    "quality",
    "reason",
    "replaced",
    "duration_s",
    "channel",
    "heart_rate",
    "rhythm",
    "timing",
    "grade",
    "seen",
)

type Row = dict[str, object]


def patient_rows(patient: Mapping[str, Any]) -> list[Row]:
    """From `PatientResult.as_dict`. A patient with no recording still gets a row, so nobody drops out."""
    start = {"patient": patient["patient"], "next_step": patient["next_step"]}
    start |= {f"patient_{column}": value for column, value in _predictions(patient).items()}
    start["sites_not_heard"] = " ".join(patient["sites_not_heard"])
    end = {"model": patient["model"], "error": patient["error"]}
    return [
        start
        | {"file": recording.get("file"), "site": recording.get("site")}
        | _predictions(recording)
        | {key: recording.get(key) for key in RECORDING_KEYS}
        | end
        for recording in patient["recordings"] or [{}]
    ]


def _predictions(result: Mapping[str, Any]) -> Row:
    probabilities = result.get("probabilities", {})
    # Where nothing could be judged, the JSON's probabilities are a convention that would spoil an average.
    judged = probabilities.get("Unknown") != 1
    columns = {
        "murmur": result.get("murmur"),
        "murmur_probability": probabilities.get("Present") if judged else None,
        "outcome": result.get("outcome"),
        "abnormal_probability": probabilities.get("Abnormal") if judged else None,
    }
    for name, target in (result.get("targets") or {}).items():
        columns[f"target_{name}"] = target["label"]
        columns[f"target_{name}_probability"] = target["probability"]
    return columns


def rows_csv(rows: list[Row]) -> bytes:
    header = list(dict.fromkeys([*PATIENT_COLUMNS, *(column for row in rows for column in row)]))
    table = as_csv(header, ([_cell(row.get(column)) for column in header] for row in rows))
    # Excel reads accents rightly only after a byte order mark. Old versions of R stumble on it.
    return table if table.isascii() else codecs.BOM_UTF8 + table


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"  # as both R and Excel spell them
    return float(f"{value:.6g}") if isinstance(value, float) else value
