"""The app's folder: an SQLite database, and each recording as it came."""

import errno
import json
import os
import re
import secrets
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from stethos.errors import StethosError, naming
from stethos.io.files import MEGABYTE, write_file

DATABASE = "stethos.sqlite"
SCHEMA_VERSION = 2
UPGRADES = {2: "ALTER TABLE recordings ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0"}  # to each version
APPLICATION_ID = 0x53544554  # "STET"
RESERVE_BYTES = 5 * MEGABYTE  # left free, since even deleting a patient needs room for SQLite's journal
WAIT_FOR_WRITER_S = 120
DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_WRITE")  # SQLite reports a used-up quota as a failed write
OWNER_ONLY_FOLDER, OWNER_ONLY_FILE = 0o700, 0o600
KEY = "[0-9a-f]{32}"

type Json = dict[str, Any]


class NotFound(StethosError):
    """There is no such patient or recording."""


class Conflict(StethosError):
    """A change would overwrite or repeat another."""


class StorageError(StethosError):
    """The folder could not be read or written. Trying again later may work."""


def new_key() -> str:
    return secrets.token_hex(16)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class StoredPatient:
    key: str
    id: str
    details: dict[str, str]
    revision: int = 1
    created: str = field(default_factory=now)


@dataclass(frozen=True)
class StoredRecording:
    key: str
    patient: str
    name: str
    suffix: str
    site: str | None
    sha256: str
    created: str = field(default_factory=now)
    confirmed: bool = False

    @property
    def file(self) -> str:
        return f"{self.patient}/{self.key}{self.suffix}"


@dataclass(frozen=True)
class Review:
    murmur: str | None = None
    outcome: str | None = None
    note: str = ""
    reviewed: list[str] = field(default_factory=list)
    murmur_in: list[str] = field(default_factory=list)
    revision: int = 0
    created: str | None = None


@dataclass(frozen=True)
class StoredResult:
    model: str
    created: str
    row: Json
    result: Json


class Store:
    """Any number of threads and processes may share a folder. Writers take turns."""

    def __init__(self, folder: Path):
        self.folder, self.audio, self.access = folder, folder / "audio", folder / "access"
        self._unfinished = folder / "unfinished"  # an empty marker for each recording that is being added
        with naming(folder):
            folder.mkdir(OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
            (folder / DATABASE).touch(OWNER_ONLY_FILE)
            with self.writing() as tables:
                tables.create_or_upgrade()
                for part in (self.audio, self.access, self._unfinished):
                    part.mkdir(OWNER_ONLY_FOLDER, exist_ok=True)
                self.secret = self._secret()
            self.tidy()  # in case the last run was killed halfway through a change

    def _secret(self) -> str:
        path = self.access / "secret"
        if not path.exists():
            write_private(path, secrets.token_hex(32).encode())
        return path.read_text()

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with self._transaction("BEGIN") as tables:
            yield tables

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """All of the changes are on the disk when the block ends, or none of them."""
        with self._transaction("BEGIN IMMEDIATE") as tables:
            yield tables

    @contextmanager
    def adding(self, recordings: Sequence[StoredRecording]) -> Iterator[Tables]:
        """As `writing`, for a block that writes the audio of these recordings."""
        try:
            with self.writing() as tables:
                yield tables
        except BaseException:  # Ctrl-C too. It may come just after the commit, so the database decides.
            with suppress(StorageError):
                self.tidy()
            raise
        for recording in recordings:
            with suppress(OSError):
                self._marker(recording).unlink()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Tables]:
        try:
            with closing(sqlite3.connect(self.folder / DATABASE, timeout=WAIT_FOR_WRITER_S)) as connection:
                connection.row_factory = sqlite3.Row
                # Deleted rows are overwritten. A write-ahead log would keep copies of them, so there is none.
                for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = EXTRA"):
                    connection.execute(f"PRAGMA {setting}")
                connection.execute(begin)
                yield Tables(connection)
                connection.commit()  # otherwise, closing rolls back
        except sqlite3.DatabaseError as error:
            full = isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname in DISK_FULL
            raise (_disk_full() if full else StorageError(f"{DATABASE} cannot be used: {error}")) from error

    def path(self, recording: StoredRecording) -> Path:
        return self.audio / recording.file

    def _marker(self, recording: StoredRecording) -> Path:
        return self._unfinished / f"{recording.patient}-{recording.key}"

    def write_audio(self, recording: StoredRecording, content: bytes) -> None:
        """Only within `adding`. The marker goes first, so that `tidy` finds whatever a kill leaves."""
        path = self.path(recording)
        if shutil.disk_usage(self.folder).free < len(content) + RESERVE_BYTES:
            raise _disk_full()
        try:
            with naming(self.folder):
                self._marker(recording).touch(OWNER_ONLY_FILE)
                _sync_folder(self._unfinished)
                path.parent.mkdir(OWNER_ONLY_FOLDER, exist_ok=True)
            write_private(path, content)
        except StethosError as error:
            cause = error.__cause__
            if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise _disk_full() from error
            raise StorageError(str(error)) from error
        _sync_folder(path.parent)
        _sync_folder(self.audio)

    def tidy(self) -> None:
        """Remove the audio of what was deleted, and of what was never added to the end.

        Other audio stays even if it has no row: beside a database from an older backup, it is the only copy.
        """
        with self.writing() as tables:  # so nobody is adding anything now
            for key, name in tables.audio_to_remove():
                _remove(self.audio / name)
                tables.audio_is_removed(key)
            for marker in self._unfinished.glob("*"):
                if not re.fullmatch(f"{KEY}-{KEY}", marker.name):
                    continue
                patient, key = marker.name.split("-")
                if not tables.knows_recording(key):
                    for path in (self.audio / patient).glob(f"*{key}*"):  # a half-written file too
                        _remove(path)
                    with suppress(OSError):  # unless the patient has other recordings
                        (self.audio / patient).rmdir()
                _remove(marker)

    def unlisted_audio(self) -> list[Path]:
        """The recordings on the disk that the database does not know."""
        with self.writing() as tables:
            keys = tables.recording_keys()
            paths = self.audio.glob("*/*")
            return sorted(path for path in paths if re.fullmatch(KEY, path.stem) and path.stem not in keys)


def _remove(path: Path) -> None:
    try:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"{path} could not be deleted: {error.strerror}") from error


def write_private(path: Path, content: bytes) -> None:
    write_file(path, content)
    with suppress(PermissionError):  # some drives, such as memory sticks, have no permissions
        path.chmod(OWNER_ONLY_FILE)


def _disk_full() -> StorageError:
    return StorageError("the disk is full, so nothing was saved; free some space on it")


def _sync_folder(folder: Path) -> None:
    """Make a new file's name survive a power cut. Windows cannot open a folder, and does not need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Tables:
    """The database within one transaction. schema.sql describes the columns."""

    def __init__(self, connection: sqlite3.Connection):
        self._execute = connection.execute

    def create_or_upgrade(self) -> None:
        if not self._execute("SELECT 1 FROM sqlite_master").fetchone():
            statement = ""
            for line in Path(__file__).with_name("schema.sql").read_text().splitlines(keepends=True):
                statement += line  # one by one, since `executescript` would end the transaction
                if sqlite3.complete_statement(statement):
                    self._execute(statement)
                    statement = ""
            self._execute(f"PRAGMA application_id = {APPLICATION_ID}")
            self._execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        if self._execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise StethosError(f"its {DATABASE} is not a database of Stethos")
        (version,) = self._execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise StethosError("a newer Stethos wrote this folder; upgrade Stethos to open it")
        for newer, statement in UPGRADES.items():
            if newer > version:
                self._execute(statement)
                self._execute(f"PRAGMA user_version = {newer}")

    def patient(self, key: str) -> StoredPatient:
        query = "SELECT key, id, details, revision, created FROM patients WHERE key = ?"
        if not (row := self._execute(query, [key]).fetchone()):
            raise NotFound("there is no such patient; someone may have deleted them")
        return StoredPatient(**_decoded(row, "details"))

    def patient_keys(self) -> list[str]:
        return [row["key"] for row in self._execute("SELECT key FROM patients ORDER BY rowid")]

    def key_of(self, folded_id: str) -> str | None:
        row = self._execute("SELECT key FROM patients WHERE folded_id = ?", [folded_id]).fetchone()
        return str(row["key"]) if row else None

    def put_patient(self, patient: StoredPatient, folded_id: str) -> None:
        self._put("patients", "key", asdict(patient) | {"folded_id": folded_id})

    def delete_patient(self, key: str) -> None:
        self._execute("DELETE FROM patients WHERE key = ?", [key])
        self._execute("INSERT OR REPLACE INTO deleted VALUES (?, ?)", [key, key])

    def recordings(self, patient: str) -> list[StoredRecording]:
        rows = self._execute("SELECT * FROM recordings WHERE patient = ? ORDER BY rowid", [patient])
        return [StoredRecording(**row) for row in rows]

    def recording_keys(self) -> set[str]:
        return {row["key"] for row in self._execute("SELECT key FROM recordings")}

    def knows_recording(self, key: str) -> bool:
        query = "SELECT 1 FROM recordings WHERE key = :key UNION SELECT 1 FROM deleted WHERE key = :key"
        return bool(self._execute(query, {"key": key}).fetchone())

    def put_recording(self, recording: StoredRecording) -> None:
        self._put("recordings", "key", asdict(recording))

    def delete_recording(self, recording: StoredRecording) -> None:
        self._execute("DELETE FROM recordings WHERE key = ?", [recording.key])
        self._execute("INSERT OR REPLACE INTO deleted VALUES (?, ?)", [recording.key, recording.file])

    def audio_to_remove(self) -> list[tuple[str, str]]:
        return [tuple(row) for row in self._execute("SELECT key, audio FROM deleted WHERE audio IS NOT NULL")]

    def audio_is_removed(self, key: str) -> None:
        self._execute("UPDATE deleted SET audio = NULL WHERE key = ?", [key])

    def review(self, patient: str) -> Review:
        query = """SELECT murmur, outcome, note, reviewed, murmur_in, revision, created
            FROM reviews WHERE patient = ?"""
        row = self._execute(query, [patient]).fetchone()
        return Review(**_decoded(row, "reviewed", "murmur_in")) if row else Review()

    def put_review(self, patient: str, review: Review) -> None:
        self._put("reviews", "patient", asdict(review) | {"patient": patient})

    def results(self, patient: str) -> list[StoredResult]:
        """The current one first, then those of other models from new to old."""
        query = """SELECT model, created, row, result FROM results WHERE patient = ?
            ORDER BY current DESC, created DESC"""
        return [StoredResult(**_decoded(row, "row", "result")) for row in self._execute(query, [patient])]

    def view(self, patient: str) -> Json | None:
        row = self._execute("SELECT view FROM views WHERE patient = ?", [patient]).fetchone()
        return json.loads(row["view"]) if row else None

    def put_result(self, patient: str, result: StoredResult, view: Json) -> None:
        self._execute("UPDATE results SET current = 0 WHERE patient = ?", [patient])
        self._put("results", "patient, model", vars(result) | {"patient": patient, "current": 1})
        self._put("views", "patient", {"patient": patient, "view": view})

    def delete_results(self, patient: str) -> None:
        self._execute("DELETE FROM results WHERE patient = ?", [patient])
        self._execute("DELETE FROM views WHERE patient = ?", [patient])

    def list_as_json(self) -> str:
        """Every patient's row, the newest first. SQLite writes the JSON several times as fast as Python."""
        query = """
            SELECT json_patch(coalesce(row, '{}'), json_object(
                'key', key, 'patient', id, 'created', patients.created, 'model', model,
                'clinician_murmur', reviews.murmur, 'clinician_outcome', reviews.outcome, 'note', note))
            FROM patients
            LEFT JOIN results INDEXED BY rows_of_the_list ON results.patient = key AND current
            LEFT JOIN reviews ON reviews.patient = key
            ORDER BY patients.rowid DESC"""
        return f"[{','.join(row[0] for row in self._execute(query))}]"

    def _put(self, table: str, key: str, values: Json) -> None:
        """Add a row, or change the one that has this key."""
        changes = ", ".join(f"{column} = excluded.{column}" for column in values)
        self._execute(
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) "
            f"ON CONFLICT ({key}) DO UPDATE SET {changes}",
            [json.dumps(value) if isinstance(value, dict | list) else value for value in values.values()],
        )


def _decoded(row: sqlite3.Row, *json_columns: str) -> Json:
    return dict(row) | {column: json.loads(row[column]) for column in json_columns}
