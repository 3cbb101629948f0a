"""Reading users' files within limits, and writing ours without harming theirs."""

import os
import re
import stat
import tempfile
import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path

from stethos.errors import StethosError, naming

MEGABYTE = 1_000_000
MARK = b"Made by Stethos"  # near the start of each page and plot, so that only those are ever overwritten
PARTIAL = ".stethos-"  # in the name of a file that is still being written


def size_of(path: Path) -> int:
    """The bytes in an ordinary file. A pipe or a device could be read for ever."""
    try:
        status = os.stat(path)
    except ValueError as error:
        raise StethosError("no file can have this name") from error
    if not stat.S_ISREG(status.st_mode):
        raise StethosError("it is not a file")
    return status.st_size


def exists(path: Path) -> bool:
    """Raises where it cannot tell, as in a folder that may not be entered. There `Path.exists` says no."""
    try:
        os.stat(path)
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    return True


def read_text(path: Path, most_bytes: int = MEGABYTE) -> str:
    with naming(path):
        if size_of(path) > most_bytes:
            raise StethosError(f"it is larger than the limit of {most_bytes // MEGABYTE} MB")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeError as error:
            raise StethosError("it is not UTF-8 text; save it again in that encoding") from error


class Finder:
    """Finds a listed file as Windows or macOS would, where letter case and the form of accents are free."""

    def __init__(self) -> None:
        self._names = cache(self._list)

    def __call__(self, path: Path) -> Path:
        if os.path.exists(path):
            return path
        alike = self._names(path.parent).get(folded(path.name), [])
        return path.with_name(alike[0]) if len(alike) == 1 else path

    @staticmethod
    def _list(folder: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            names.setdefault(folded(name), []).append(name)
        return names


def folded(name: str) -> str:
    """The same for names that Windows or macOS take for one."""
    return unicodedata.normalize("NFC", name).casefold()


def make_folder(folder: Path) -> None:
    """Make sure, before the work starts, that its results can be written here."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def claim_file(path: Path, mark: bytes) -> None:
    """Make sure, before the work starts, that writing this file would replace only an earlier result."""
    refuse_foreign(path, mark)
    make_folder(path.parent)


def refuse_foreign(path: Path, mark: bytes) -> None:
    """Refuse a file whose start does not match the pattern `mark`."""
    if (start := first_bytes(path)) and not re.search(mark, start):
        raise StethosError(f"{path}: it holds something that Stethos did not write; choose another name")


def first_bytes(path: Path, count: int = 1024) -> bytes:
    """Empty if there is no such file."""
    with naming(path):
        if not exists(path) or not size_of(path):
            return b""
        with path.open("rb") as file:
            return file.read(count)


def write_file(path: Path, content: bytes, sync: bool = True) -> None:
    """The file appears under its name only once it is whole.

    `sync` waits for the disk, so that this holds through a power cut too. That is slow for many small files.
    """
    partial = path.with_name(f".{path.name}{PARTIAL}{os.getpid()}")
    try:
        with naming(path):
            with partial.open("wb") as file:
                file.write(content)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_unless_different(path: Path, content: bytes) -> None:
    """For a file that people may edit, and that has no place for our mark."""
    if first_bytes(path, len(content) + 1) not in (b"", content):
        raise StethosError(f"{path}: it holds something else; choose another folder, or delete it")
    write_file(path, content, sync=False)
