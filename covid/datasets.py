"""What a data folder says of its recordings: a labels.csv, a metadata.json, or a COUGHVID release."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from stethos import audio
from stethos.datasets.rows import LabelsTable, find_table, patient_id, patient_key
from stethos.errors import StethosError, naming
from stethos.io.files import read_text
from stethos.io.tables import (
    LABELS,
    LARGEST_BYTES,
    YES_OR_NO,
    Row,
    decimal,
    meaning,
    read_table,
)

STATUSES = {"COVID-19": True, "symptomatic": False, "healthy": False}
WORDS = {"positive": True, "negative": False, "covid": True, **STATUSES, **YES_OR_NO}
COUGHVID_METADATA = ("age", "gender", "respiratory_condition", "fever_muscle_pain", "latitude", "longitude")


@dataclass(frozen=True)
class Entry:
    name: str  # as the output table gives it
    path: Path
    positive: bool | None = None
    patient: str | None = None
    group: str | None = None  # the channel, or whatever else the label may follow
    cough_detected: float | None = None
    expert: bool | None = None  # the experts' diagnosis is COVID-19
    metadata: Mapping[str, str | float] = field(default_factory=dict)  # what is known without the sound


def read_entries(folder: Path) -> list[Entry]:
    if reader := find_reader(folder):
        return reader(True)
    with naming(folder):
        os.listdir(folder)
    raise StethosError(f"{folder}: it has no {LABELS}, metadata.json or metadata_compiled.csv")


def find_reader(folder: Path) -> Callable[[bool], list[Entry]] | None:
    """A function that gives the folder's entries, with their labels if it is passed True."""
    if table := find_table(folder):
        return lambda labelled: _read_labels(table, labelled)
    if (folder / "metadata.json").exists():
        return lambda labelled: _read_json(folder / "metadata.json", labelled)
    if tables := sorted(folder.glob("metadata*.csv")) or sorted(folder.glob("*/metadata_compiled.csv"))[:1]:
        return lambda labelled: _read_coughvid(tables, labelled)
    return None


def conflicting_copies(files: Iterable[tuple[Entry, str | None]]) -> set[str]:
    """The digests of byte-identical files that carry both labels. Neither label can be trusted."""
    pairs = {(digest, entry.positive) for entry, digest in files}
    return {digest for digest, positive in pairs if digest and positive and (digest, False) in pairs}


def _read_labels(table: Path, labelled: bool) -> list[Entry]:
    labels, entries = LabelsTable(table, *["label"] * labelled), []
    for row in labels.rows:
        with naming(row.place):
            path, group = labels.file(row), labels.group(row)
            positive = meaning("label", row["label"], WORDS) if labelled else None
            patient = patient_key(patient_id(row)) if row["patient"] else None
        metadata = {"group": group or ""}
        entries.append(Entry(row.id("file"), path, positive, patient, group, _detected(row), None, metadata))
    return entries


def _read_json(path: Path, labelled: bool) -> list[Entry]:
    """Its `verified` and `asymptomatic` are given for positives only, so they are labels and no metadata."""
    text, folder = read_text(path, LARGEST_BYTES), path.parent
    folder = folder / "raw" if (folder / "raw").is_dir() else folder
    entries = []
    with naming(path):
        try:
            for item in json.loads(text):
                name, label, source = item["filename"], item.get("covid19"), str(item.get("source") or "")
                positive = meaning("covid19", str(label), WORDS) if labelled and label is not None else None
                entries.append(
                    Entry(name, folder / name, positive, group=source or None, metadata={"group": source})
                )
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise StethosError(f"it is not a list of objects with a `filename` ({error!r})") from error
    return entries


def _read_coughvid(tables: list[Path], labelled: bool) -> list[Entry]:
    """Releases differ in their columns, and in which files they hold. A file may also have no row."""
    rows = {row["uuid"]: row for table in tables for row in read_table(table, "uuid", *["status"] * labelled)}
    paths = sorted(tables[0].parent.iterdir())
    sounds = {
        path.stem: path for path in paths if path.suffix.lower() in audio.SUFFIXES and path.name[0] != "."
    }
    if labelled:  # so that a half-unpacked release does not pass in silence
        sounds |= {
            uuid: tables[0].parent / uuid for uuid in rows if uuid not in sounds and rows[uuid]["status"]
        }
    entries = []
    for uuid, path in sounds.items():
        row = rows.get(uuid, Row(str(path), {}))
        with naming(row.place):
            positive = meaning("status", row["status"], STATUSES) if labelled else None
        metadata = {name: _number_or_word(row[name]) for name in COUGHVID_METADATA}
        metadata |= {"uploaded": _timestamp(row["datetime"]), "format": path.suffix.lower()}
        entries.append(Entry(path.name, path, positive, None, None, _detected(row), _experts(row), metadata))
    return entries


def _detected(row: Row) -> float | None:
    if row["cough_detected"] and not 0 <= decimal(row["cough_detected"]) <= 1:
        raise StethosError(f"{row.place}: cough_detected {row['cough_detected']!r} is not from 0 to 1")
    return decimal(row["cough_detected"]) if row["cough_detected"] else None


def _experts(row: Row) -> bool | None:
    """Where they disagree, the majority counts, and a tie is COVID-19."""
    votes = [
        row[name].casefold() == "covid-19"
        for name in row.cells
        if name.startswith("diagnosis_") and row[name]
    ]
    return 2 * sum(votes) >= len(votes) if votes else None


def _number_or_word(text: str) -> str | float:
    return decimal(text) if math.isfinite(decimal(text)) else text.casefold()


def _timestamp(text: str) -> str | float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        return ""
