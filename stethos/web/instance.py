"""One running app to a folder. A second start, such as another click on the shortcut, finds the first."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

import filelock

from stethos.errors import StethosError
from stethos.web.store import OWNER_ONLY_FILE, write_private

LOCK, RUNNING = "access/running.lock", "access/running.json"
WAIT_FOR_START_S = 10


@dataclass(frozen=True)
class Settings:
    model: str
    host: str
    port: int | None


@contextmanager
def claim(folder: Path) -> Iterator[bool]:
    """Whether this process is the first. The system frees the lock however the process ends."""
    lock = filelock.FileLock(folder / LOCK, mode=OWNER_ONLY_FILE)
    with suppress(filelock.Timeout):
        lock.acquire(blocking=False)
    if not lock.is_locked:
        yield False
        return
    try:
        (folder / RUNNING).unlink(missing_ok=True)
        yield True
    finally:
        (folder / RUNNING).unlink(missing_ok=True)
        lock.release()


def publish(folder: Path, link: str, settings: Settings) -> None:
    with suppress(
        StethosError
    ):  # on a full disk the app still has to start, so that patients can be exported
        write_private(folder / RUNNING, json.dumps({"link": link, **asdict(settings)}).encode())


def link_of_running(folder: Path, wanted: Settings) -> str:
    deadline = time.monotonic() + WAIT_FOR_START_S
    while not (folder / RUNNING).exists():
        if time.monotonic() > deadline:
            raise StethosError(f"{folder}: Stethos is already running on this folder")
        time.sleep(0.1)
    running = json.loads((folder / RUNNING).read_text())
    link: str = running["link"]
    same_port = not wanted.port or wanted.port == urlsplit(link).port
    if (running["model"], running["host"]) != (wanted.model, wanted.host) or not same_port:
        raise StethosError(
            f"{folder}: Stethos is already running there, with another model, host or port; quit it first"
        )
    return link
