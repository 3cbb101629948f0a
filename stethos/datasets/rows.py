"""The rows of a labels table, for hearts and coughs alike: which file each one lists, and whose it is."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from stethos import audio
from stethos.errors import StethosError
from stethos.io.files import Finder, folded
from stethos.io.tables import LABELS, MISSING, WORKBOOKS, Row, first_spellings, is_table, read_table

FILE = "file|filename|file name|file_name|path"
PATIENT = "patient|patient id|patient_id|patientid|subject|subject id|subject_id"
NO_IDS = MISSING | {"none", "unknown", "?", "--", "#ref!", "#value!", "#name?", '"', "ditto"}
ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
UNSAFE_IN_NAME = re.compile(  # Windows keeps names such as CON for devices
    r'[\x00-\x1f/\\:*?"<>|%]|^\.|^(?=(?:CON|PRN|AUX|NUL|COM\d|LPT\d) *(?:\.|$)).', re.IGNORECASE
)
MOST_FOLDERS = 10_000  # to look through, since a table may lie at the top of a whole disk


def find_tables(folder: Path) -> list[Path]:
    """A folder's labels tables, the CSV first. A table's own path stands for itself."""
    if is_table(folder) and not folder.is_dir():
        return [folder]
    find = Finder()
    paths = (find((folder / LABELS).with_suffix(suffix)) for suffix in (".csv", ".tsv", *WORKBOOKS))
    return [path for path in paths if os.path.exists(path)]


def find_table(folder: Path) -> Path | None:
    return next(iter(find_tables(folder)), None)


class LabelsTable:
    """A table with a row for each recording."""

    def __init__(self, path: Path, *columns: str, optional: Sequence[str] = ()) -> None:
        self.path = path
        self.rows = read_table(path, FILE, *columns, optional=(PATIENT, *optional))
        self.listed: set[Path] = set()
        self._groups = first_spellings(self.rows, "group")
        self._find = Finder()
        self._folder = cache(self._find_folder)
        self._by_stem = cache(_sounds_by_stem)

    def group(self, row: Row) -> str | None:
        return self._groups[row["group"]] or None

    def file(self, row: Row) -> Path:
        """The file that a row lists, whether it exists or not. Ask once for each row."""
        if not row["file"]:
            raise StethosError("its file is empty")
        named = self.path.parent / row.id("file").replace("\\", "/")
        path = self._find(self._folder(named.parent) / named.name)
        if not os.path.isfile(path):
            path = self._with_extension(path)
        if (absolute := Path(os.path.abspath(path))) in self.listed:
            raise StethosError(f"{row['file']} is listed twice")
        self.listed.add(absolute)
        return path

    def _find_folder(self, folder: Path) -> Path:
        if os.path.exists(folder) or folder == folder.parent:
            return folder
        return self._find(self._folder(folder.parent) / folder.name)

    def _with_extension(self, path: Path) -> Path:
        found = self._by_stem(path.parent).get(folded(path.name), [path])
        if len(found) > 1:
            raise StethosError(f"its file may be {found[0].name} or {found[1].name}; add the extension")
        return found[0]

    def unlisted(self) -> list[Path]:
        """The recordings in and under the table's folder that no row has listed, in any format."""
        listed = {folded(os.path.splitext(path)[0]) for path in self.listed}
        sounds = sounds_among(files_under(self.path.parent))
        return [path for path in sounds if folded(os.path.abspath(path.with_suffix(""))) not in listed]


def _sounds_by_stem(folder: Path) -> dict[str, list[Path]]:
    sounds: dict[str, list[Path]] = {}
    for path in sounds_among(sorted(folder.iterdir()) if os.path.isdir(folder) else ()):
        sounds.setdefault(folded(path.stem), []).append(path)
    return sounds


def sounds_among(paths: Iterable[Path]) -> list[Path]:
    """The recordings, by their names. A WFDB header is one only if no audio file shares its name."""
    visible = [path for path in paths if not path.name.startswith(".")]
    stems = {path.with_suffix("") for path in visible if path.suffix.lower() in audio.SUFFIXES}
    return [
        path
        for path in visible
        if path.suffix.lower() in audio.SUFFIXES
        or (path.suffix == ".hea" and path.with_suffix("") not in stems)
    ]


def files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in islice(os.walk(folder), MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names))


def patient_id(row: Row) -> str:
    """A row's patient, unless the cell could stand for several people."""
    text = row.id("patient")
    if not text:
        raise StethosError("its patient needs an id; write the id in every row, and do not merge cells")
    if text.casefold() in NO_IDS:
        raise StethosError(f"its patient is {text!r}, which means a missing value; give each patient an id")
    if ROUNDED_NUMBER.fullmatch(text):
        raise StethosError(
            "its patient is a long number that a spreadsheet has rounded (to a form like 2.02701E+11), "
            "so different people may share it; format the column as text, and enter the ids again"
        )
    return text


def patient_key(patient: str) -> str:
    """What ids share if they are likely to be one id, typed in two ways: `p 1` and `P1`, or `007` and `7`."""
    key = unicodedata.normalize("NFKC", patient).casefold().replace(" ", "")
    key = re.sub("[\u2010-\u2015\u2212]", "-", key)
    return key.lstrip("0") or "0" if key.isdecimal() else key


def file_name(patient: str) -> str:
    """An id as a name that stays inside its folder on every system."""
    return UNSAFE_IN_NAME.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", patient)
