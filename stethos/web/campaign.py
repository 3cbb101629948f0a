"""What people do to a campaign's patients. Each change is stored together with the result that follows."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from stethos import audio
from stethos.datasets.rows import patient_id, patient_key
from stethos.datasets.sites import usual_spelling
from stethos.datasets.table import LONGEST_ID
from stethos.errors import StethosError
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult
from stethos.io.demographics import require_demographics
from stethos.io.tables import Row
from stethos.preprocessing import Source
from stethos.report import words
from stethos.report.view import patient_row, patient_view
from stethos.types import Demographics, Murmur, Patient, Recording
from stethos.web.files import file_contents, last_part
from stethos.web.mix_ups import mix_up_warning
from stethos.web.store import (
    Conflict,
    Json,
    NotFound,
    Review,
    Store,
    StoredPatient,
    StoredRecording,
    StoredResult,
    Tables,
    new_key,
    now,
)

DETAILS = ("age", "sex", "height", "weight", "pregnant")
MOST_RECORDINGS = 40  # each new one has them all screened again, while other writers wait
CHANGED_ELSEWHERE = "someone changed this in another tab or window, so your change was not saved"


class Campaign:
    def __init__(self, store: Store, model: HeartModel):
        self.store, self.model = store, model

    def patient(self, key: str) -> Json:
        """Everything that is stored of a patient. Reading never screens anyone again."""
        with self.store.reading() as tables:
            patient, recordings = tables.patient(key), tables.recordings(key)
            results, view, review = tables.results(key), tables.view(key), tables.review(key)
        named = {"patient": patient.id}  # which may have been corrected since
        return asdict(patient) | {
            "recordings": [
                {name: getattr(recording, name) for name in ("key", "name", "site", "created")}
                for recording in recordings
            ],
            "warning": mix_up_warning(recordings),
            "review": asdict(review),
            "result": results[0].result | named if results else None,
            "screened": results[0].created if results else None,
            "view": view and view | named,
            "earlier_results": [
                {"screened": earlier.created, "result": earlier.result | named} for earlier in results[1:]
            ],
        }

    def add_patient(self, id_: str, details: Mapping[str, str]) -> str:
        patient = StoredPatient(new_key(), _checked_id(id_), _checked_details(details))
        with self.store.writing() as tables:
            self._put_patient(tables, patient)
        return patient.key

    def correct_patient(self, key: str, id_: str, details: Mapping[str, str], revision: int) -> None:
        with self.store.writing() as tables:
            old = tables.patient(key)
            if revision != old.revision:
                raise Conflict(CHANGED_ELSEWHERE)
            new = replace(old, id=_checked_id(id_), details=_checked_details(details), revision=revision + 1)
            self._put_patient(tables, new)
            if _person(new) != _person(old):
                self._screen(tables, key)

    def delete_patient(self, key: str) -> None:
        with self.store.writing() as tables:
            tables.delete_patient(tables.patient(key).key)
        self.store.tidy()

    def add_recording(self, patient: str, key: str, name: str, site: str | None, content: bytes) -> None:
        """The caller chooses the key, so that sending a recording again changes nothing."""
        recording = _new_recording(patient, key, name, site, content)
        with self.store.adding([recording]) as tables:
            tables.patient(patient)
            if tables.knows_recording(key):
                return
            stored = tables.recordings(patient)
            for twin in stored:
                if twin.sha256 == recording.sha256 and recording.site in (None, twin.site):
                    return
                if twin.sha256 == recording.sha256:  # one sound must not count for two sites
                    raise Conflict(f"this patient already has this same recording, as {twin.name}")
            if len(stored) >= MOST_RECORDINGS:
                raise StethosError(f"a patient can have at most {MOST_RECORDINGS} recordings")
            self._put_recording(tables, recording, content)
            judged = self._screen(tables, patient).recordings[-1]
            if judged.error:
                raise StethosError(f"{recording.name}: {judged.reason}")

    def move_recording(self, patient: str, key: str, site: str | None) -> None:
        with self.store.writing() as tables:
            tables.put_recording(replace(_find(tables, patient, key), site=usual_spelling(site)))
            self._screen(tables, patient)

    def confirm_recordings(self, patient: str, keys: Sequence[str]) -> None:
        with self.store.writing() as tables:
            for key in keys:
                tables.put_recording(replace(_find(tables, patient, key), confirmed=True))

    def delete_recording(self, patient: str, key: str) -> None:
        with self.store.writing() as tables:
            tables.delete_recording(_find(tables, patient, key))
            tables.delete_results(patient)  # other models' too, which name the recording and rest on it
            self._screen(tables, patient)
        self.store.tidy()

    def recording_path(self, patient: str, key: str) -> Path:
        with self.store.reading() as tables:
            path = self.store.path(_find(tables, patient, key))
        if not path.exists():
            raise NotFound("this recording's file is no longer in the folder")
        return path

    def screen_again(self, key: str) -> None:
        with self.store.writing() as tables:
            self._screen(tables, key)

    def review(self, key: str, review: Review) -> None:
        with self.store.writing() as tables:
            tables.patient(key)
            if review.revision != tables.review(key).revision:
                raise Conflict(CHANGED_ELSEWHERE)
            murmur_in = review.murmur_in if review.murmur == Murmur.PRESENT else []
            tables.put_review(
                key, replace(review, murmur_in=murmur_in, revision=review.revision + 1, created=now())
            )

    def import_patient(self, source: Patient, origin: str) -> PatientResult | None:
        """Copy in a data folder's patient, with any labels. Returns None if they are here already.

        A file that cannot be read stays listed, as in `stethos screen`, so that it clears nobody.
        """
        if source.errors:
            raise StethosError(source.errors[0])
        patient = StoredPatient(new_key(), _checked_id(source.id), _details_of(source.person))
        copies = [
            (_new_recording(patient.key, new_key(), name, listed.site, content), content, listed.murmur)
            for listed in source.recordings
            for name, content in file_contents(listed)
        ]
        recordings = [recording for recording, _, _ in copies]
        with self.store.reading() as tables:
            if namesake := tables.key_of(patient_key(patient.id)):
                stored = {recording.sha256 for recording in tables.recordings(namesake)}
                if all(recording.sha256 in stored for recording in recordings):
                    return None
                raise Conflict("this id is already in use, with other recordings")
        # Before taking a turn to write, or a nurse's recording would wait behind patient after patient.
        sources = [
            self.store.path(recording) if content is None else content for recording, content, _ in copies
        ]
        result, view = self._judge(patient, recordings, sources)
        with self.store.adding(recordings) as tables:
            self._put_patient(tables, patient)
            for recording, content, _ in copies:
                self._put_recording(tables, replace(recording, confirmed=True), content)
            if source.labels.murmur or source.labels.outcome:
                review = Review(
                    source.labels.murmur,
                    source.labels.outcome,
                    note=f"Label from the data folder {origin}",
                    reviewed=[recording.key for recording in recordings],
                    murmur_in=[recording.key for recording, _, murmur in copies if murmur is Murmur.PRESENT],
                    revision=1,
                    created=now(),
                )
                tables.put_review(patient.key, review)
            _put_result(tables, patient.key, result, view)
        return result

    def _put_patient(self, tables: Tables, patient: StoredPatient) -> None:
        namesake = tables.key_of(patient_key(patient.id))
        if namesake not in (None, patient.key):
            raise Conflict(
                f"there is already a patient {tables.patient(namesake).id}; "
                "open them from the list of patients, or choose another id"
            )
        tables.put_patient(patient, patient_key(patient.id))

    def _put_recording(self, tables: Tables, recording: StoredRecording, content: bytes | None) -> None:
        """The file goes first, so that the database never lists one that is only half on the disk."""
        if content is not None:
            self.store.write_audio(recording, content)
        tables.put_recording(recording)

    def _screen(self, tables: Tables, key: str) -> PatientResult:
        """One model judges all of a patient's recordings, since a result must not mix two."""
        result, view = self._judge(tables.patient(key), tables.recordings(key))
        _put_result(tables, key, result, view)
        return result

    def _judge(
        self,
        patient: StoredPatient,
        recordings: Sequence[StoredRecording],
        sources: Sequence[Source] | None = None,
    ) -> tuple[PatientResult, Json]:
        """The result and its view. `sources` stand in for files that are not stored yet."""
        files = [Recording(self.store.path(recording), recording.site) for recording in recordings]
        result = self.model.screen_patient(Patient(patient.id, patient.key, files, _person(patient)), sources)
        result = _with_names(result, [recording.name for recording in recordings])
        return result, patient_view(result) | {"model_notes": words.notes(self.model, result.person.adult)}


def _put_result(tables: Tables, key: str, result: PatientResult, view: Json) -> None:
    if not result.recordings:
        return
    as_json = result.as_dict()
    for entry, judged in zip(as_json["recordings"], result.recordings, strict=True):
        entry["file"] = judged.name
    tables.put_result(key, StoredResult(result.model, now(), patient_row(result), as_json), view)


def _with_names(result: PatientResult, names: Sequence[str]) -> PatientResult:
    """The user's names for the files, in place of the paths at which they are stored."""
    recordings = [replace(judged, name=name) for judged, name in zip(result.recordings, names, strict=True)]
    errors = [f"{judged.name}: {judged.reason}" for judged in recordings if judged.error]
    return replace(result, recordings=recordings, error="; ".join(errors) or None)


def _checked_id(text: str) -> str:
    """By the rules of a labels table, so that an exported data folder has the same patients."""
    row = Row("", {"patient": text})
    id_ = row.id("patient")
    if not 0 < len(id_) <= LONGEST_ID or not id_.isprintable():
        raise StethosError(f"a patient needs an id of 1 to {LONGEST_ID} letters, digits or signs")
    try:
        return patient_id(row)
    except StethosError as error:
        raise StethosError(f"in a table, the id {id_} could stand for anyone; choose another") from error


def _checked_details(details: Mapping[str, str]) -> dict[str, str]:
    texts = {name: details.get(name, "").strip() for name in DETAILS}
    require_demographics(*texts.values())
    return texts


def _person(patient: StoredPatient) -> Demographics:
    return require_demographics(*(patient.details[name] for name in DETAILS))


def _details_of(person: Demographics) -> dict[str, str]:
    return {
        "age": person.age or "",
        "sex": (person.sex or "").lower(),
        "height": f"{person.height_cm:g}" if person.height_cm else "",
        "weight": f"{person.weight_kg:g}" if person.weight_kg else "",
        "pregnant": {True: "yes", False: "no", None: ""}[person.pregnant],
    }


def _new_recording(
    patient: str, key: str, name: str, site: str | None, content: bytes | None
) -> StoredRecording:
    name = last_part(name)
    suffix = Path(name).suffix.lower()
    suffix = suffix if suffix in audio.SUFFIXES else ".audio"
    sha256 = hashlib.sha256(content or b"").hexdigest()
    return StoredRecording(key, patient, name, suffix, usual_spelling(site), sha256)


def _find(tables: Tables, patient: str, key: str) -> StoredRecording:
    for recording in tables.recordings(patient):
        if recording.key == key:
            return recording
    raise NotFound("there is no such recording; someone may have deleted it")
