"""A campaign as a table of results, and as a data folder for training."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stethos.errors import StethosError
from stethos.io.tables import LABELS, as_csv
from stethos.report import spreadsheet
from stethos.types import USUAL_SITES, Murmur
from stethos.web.campaign import DETAILS
from stethos.web.mix_ups import mix_up_warning
from stethos.web.store import Review, Store, StoredRecording, Tables

DATA_FOLDER = "stethos-data"
NO_RESULT = dict.fromkeys(("next_step", "murmur", "outcome", "model", "error")) | {
    "sites_not_heard": list(USUAL_SITES),
    "recordings": [],
}
LABEL_COLUMNS = ("file", "patient", "site", "murmur", "outcome", *DETAILS)

type LabelledFile = tuple[Path, dict[str, str | None]]  # a stored file, and its row of labels.csv


def results_csv(store: Store) -> bytes:
    """The table of `stethos screen --csv`, and after it what the app knows besides."""
    rows = []
    with store.reading() as tables:
        for key in tables.patient_keys():
            patient, review, results = tables.patient(key), tables.review(key), tables.results(key)
            result = (results[0].result if results else NO_RESULT) | {"patient": patient.id}
            more = {
                "screened": results[0].created if results else None,
                "clinician_murmur": review.murmur,
                "clinician_outcome": review.outcome,
                "note": review.note,
                "warning": mix_up_warning(tables.recordings(key)),
            }
            rows += [row | more | patient.details for row in spreadsheet.patient_rows(result)]
    return spreadsheet.rows_csv(rows)


def labelled_files(store: Store) -> list[LabelledFile]:
    """The recordings that a clinician has labelled. A model's labels would only teach it its own mistakes."""
    files = []
    with store.reading() as tables:
        for key in tables.patient_keys():
            patient, review = tables.patient(key), tables.review(key)
            for recording in _recordings_to_learn_from(tables, key, review):
                elsewhere = review.murmur_in and recording.key not in review.murmur_in
                row = {
                    "file": f"{recording.key}{recording.suffix}",
                    "patient": patient.id,
                    "site": recording.site,
                    "murmur": Murmur.ABSENT if elsewhere else review.murmur,
                    "outcome": review.outcome,
                }
                files.append((store.path(recording), row | patient.details))
    files = [(path, row) for path, row in files if path.exists()]
    if not files:
        raise StethosError("no recording has a clinician's label yet; open a patient, and give one")
    return files


def _recordings_to_learn_from(tables: Tables, key: str, review: Review) -> list[StoredRecording]:
    """The label is not about recordings that came after it, nor about poor ones that were made again."""
    if not (review.murmur or review.outcome) or not (results := tables.results(key)):
        return []
    recordings = [
        recording
        for recording, judged in zip(tables.recordings(key), results[0].result["recordings"], strict=True)
        if recording.key in review.reviewed
        and judged["duration_s"] is not None
        and (recording.key in review.murmur_in or not judged["replaced"])
    ]
    murmur_was_deleted = review.murmur_in and not {recording.key for recording in recordings} & {
        *review.murmur_in
    }
    return [] if murmur_was_deleted else recordings


class _Pipe(io.RawIOBase):
    """Takes what zipfile writes, so that an archive of any size is sent without being stored."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, part: bytes) -> int:  # type: ignore[override]
        self._parts.append(bytes(part))
        return len(part)

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def zipped_data_folder(files: list[LabelledFile]) -> Iterator[bytes]:
    pipe, rows = _Pipe(), []
    with zipfile.ZipFile(
        pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path, row in files:
            with suppress(FileNotFoundError):  # someone has deleted it during the download
                archive.write(path, f"{DATA_FOLDER}/{row['file']}")
                rows.append(map(row.get, LABEL_COLUMNS))
            yield pipe.drain()
        archive.writestr(f"{DATA_FOLDER}/{LABELS}", as_csv(LABEL_COLUMNS, rows))
    yield pipe.drain()
