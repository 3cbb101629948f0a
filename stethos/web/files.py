"""Users' files on their way into the app. Their names are only shown, and never opened."""

import io
from pathlib import Path, PurePosixPath

from stethos import audio
from stethos.errors import StethosError, printable
from stethos.io.files import size_of
from stethos.io.wfdb_records import header_of
from stethos.types import RATES_HZ, Recording

UNNAMED = "recording"


class NamedBytes(io.BytesIO):
    """An upload as an open file."""

    def __init__(self, content: bytes, name: str):
        super().__init__(content)
        self.name = last_part(name)


def last_part(name: str) -> str:
    return printable(PurePosixPath(name.replace("\\", "/")).name) or UNNAMED


def file_contents(recording: Recording) -> list[tuple[str, bytes | None]]:
    """A name and the bytes to store, or None if the file is missing.

    A WFDB record is several files that refer to each other by name, so each of its sounds becomes a WAV.
    """
    path = recording.path
    try:
        size_of(path)
    except OSError, StethosError:
        return [(path.name, None)]
    if recording.rate_hz:
        _check_rate(path, recording.rate_hz)
    if not header_of(path):
        return [(path.name, path.read_bytes())]
    return [
        (f"{path.stem}.wav", audio.encode(audio.mono(track.samples), track.rate_hz, "wav", "pcm_f32le", 0))
        for track in audio.read_tracks(path, RATES_HZ[-1])
    ]


def _check_rate(path: Path, stated_hz: int) -> None:
    """The stated rate is not stored, so the copy would be judged as if nothing were wrong with it."""
    try:
        stored_hz = audio.read(path, RATES_HZ[0]).stored_hz
    except StethosError:
        return  # screening will name the cause
    if stored_hz != stated_hz:
        raise StethosError(f"{path.name} has a rate of {stored_hz} Hz, but the folder states {stated_hz} Hz")
