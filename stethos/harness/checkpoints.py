"""Where a training keeps its finished epochs, so that the same command can go on after an interruption."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import joblib

from stethos.errors import StethosError
from stethos.io import ranks
from stethos.io.files import make_folder
from stethos.version import __version__

OURS = re.compile(r"\.?[0-9a-f]{32}-\d+\.checkpoint(\.stethos-\d+)?")


class Checkpoints:
    def __init__(self, folder: Path):
        self.folder = folder

    def of(self, job: object, count: int) -> list[Path | None]:
        """A file for each of a job's networks. Any change to its data or settings gives other files."""
        if not ranks.leading():
            return [None] * count
        key = joblib.hash((job, __version__, ranks.count()), coerce_mmap=True)
        self.clear(but=key)
        make_folder(self.folder)
        return [self.folder / f"{key}-{number}.checkpoint" for number in range(count)]

    def clear(self, but: str | None = None) -> None:
        if ranks.leading() and self.folder.is_dir():
            for path in self.folder.iterdir():
                if OURS.fullmatch(path.name) and not (but and path.name.startswith(but)):
                    path.unlink()
            with suppress(OSError):
                self.folder.rmdir()


class Diverged(StethosError):
    """Training that cannot usefully go on."""


@contextmanager
def resumable(folder: Path, name: str = "") -> Iterator[Checkpoints]:
    """Checkpoints in a hidden folder within this one, which last until the results are written."""
    checkpoints = Checkpoints(folder / f".stethos-unfinished{name}")
    try:
        yield checkpoints
    except Diverged:
        checkpoints.clear()
        raise
    checkpoints.clear()
