"""Locks that keep two runs apart. The system lifts a lock when its process ends, even if that was killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stethos.errors import StethosError
from stethos.io.files import make_folder

LOCK = ".stethos-lock"


@contextmanager
def locked(folder: Path, name: str = "", reentrant: bool = True) -> Iterator[None]:
    """Keep other runs from a folder, or only from one name in it. A second run is refused and does not wait.

    The lock is a hidden file inside the folder, because the folder may be a mount point.
    """
    from filelock import FileLock, Timeout  # slow to import, and loading a model has no use for it

    make_folder(folder)
    path = folder.resolve() / (f"{LOCK}-{name}" if name else LOCK)
    lock = FileLock(path, is_singleton=reentrant)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StethosError(
            f"{folder / name}: another run is writing there; wait until it ends, or choose another place"
        ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows refuses, and there filelock removes the file by itself
                path.unlink()
        lock.release()
