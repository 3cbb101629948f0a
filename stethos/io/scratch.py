"""Temporary folders for patients' audio. What a killed run left behind is removed by the next run."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stethos.errors import StethosError
from stethos.io.locks import locked

PREFIX = "stethos-scratch-"


@contextmanager
def scratch_folder(name: uuid.UUID | None = None) -> Iterator[Path]:
    """A private folder, removed at the end. Unmap its files before that: Windows removes no mapped file."""
    remove_abandoned()
    folder = Path(tempfile.gettempdir(), PREFIX + (name or uuid.uuid4()).hex)
    with locked(folder.parent, folder.name, reentrant=False):  # first, so that it never looks abandoned
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # the next run tries again, and this one's work is safe


def remove_abandoned() -> None:
    """Remove each scratch folder whose lock is free. Those of live runs and of other users stay."""
    for folder in Path(tempfile.gettempdir()).glob(PREFIX + 32 * "[0-9a-f]"):
        with suppress(StethosError, OSError), locked(folder.parent, folder.name, reentrant=False):
            shutil.rmtree(folder)
