"""Where a training keeps its finished epochs, so that the same command can go on after an interruption."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import joblib

from stethos.errors import StethosError
from stethos.io import ranks
from stethos.io.files import make_folder
from stethos.io.locks import locked
from stethos.version import __version__

UNFINISHED = ".stethos-unfinished"
CHECKPOINT_NAME = re.compile(r"\.?[0-9a-f]{32}-\d+\.checkpoint(\.stethos-\d+)?")


class Checkpoints:
    def __init__(self, folder: Path):
        self.folder = folder.absolute()  # a worker may have been started in another working folder

    def paths(self, job: object, count: int) -> list[Path | None]:
        """A file for each of a job's networks. Any change to its data or settings gives other files."""
        if not ranks.leading():
            return [None] * count
        key = joblib.hash((job, __version__, ranks.count()), coerce_mmap=True)
        self.clear(keep=key)
        make_folder(self.folder)
        return [self.folder / f"{key}-{number}.checkpoint" for number in range(count)]

    def clear(self, keep: str | None = None) -> None:
        if ranks.leading() and self.folder.is_dir():
            for path in self.folder.iterdir():
                if CHECKPOINT_NAME.fullmatch(path.name) and not (keep and path.name.startswith(keep)):
                    path.unlink()
            with suppress(OSError):
                self.folder.rmdir()


class Diverged(StethosError):
    """Training that cannot usefully go on."""


@contextmanager
def resumable(folder: Path, name: str = "") -> Iterator[Checkpoints]:
    """Lock a folder, or only the file `name` in it, and keep checkpoints there until the results are written.

    Enter this before reading the data, so that a second training into the same place is refused at once.
    """
    checkpoints = Checkpoints(folder / (f"{UNFINISHED}-{name}" if name else UNFINISHED))
    if not ranks.leading():  # only the first rank writes
        yield checkpoints
        return
    existed = folder.exists()
    try:
        with locked(folder, name):
            try:
                yield checkpoints
            except Diverged:
                checkpoints.clear()
                raise
            checkpoints.clear()
    except StethosError:
        if not existed:  # a refused run leaves no empty folder behind
            with suppress(OSError):
                folder.rmdir()
        raise
