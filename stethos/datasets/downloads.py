"""Fetching a public data set. Its files appear only once all of them have been checked."""

import hashlib
import posixpath
import shutil
import zlib
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.io.files import MEGABYTE, make_folder, read_text

URLS = {
    "circor": "https://physionet.org/content/circor-heart-sound/get-zip/1.0.3/",
    "cinc2016": "https://physionet.org/content/challenge-2016/get-zip/1.0.0/",
}
UNFINISHED = ".stethos-download-"
SUMS = "SHA256SUMS.txt"
INNER_ARCHIVES = {"training.zip": "training-a", "annotations.zip": "annotations"}  # and what each holds
LARGEST_BYTES = 10_000 * MEGABYTE
PATIENCE_S = 60


def download(url: str, folder: Path, console: Console) -> None:
    make_folder(folder)  # it may be a mount point, so it is only written into
    if any(not path.name.startswith(UNFINISHED) for path in folder.iterdir()):
        raise StethosError(f"{folder}: it is not empty; choose a new folder")
    with TemporaryDirectory(prefix=UNFINISHED, dir=folder) as scratch, naming(url):
        archive, unpacked = Path(scratch, "archive.zip"), Path(scratch, "unpacked")
        _fetch(url, archive, console)
        _unpack(archive, unpacked, console, without_top=True)
        _verify(unpacked, console)
        for name, content in INNER_ARCHIVES.items():
            if (unpacked / name).is_file() and not (unpacked / content).exists():
                _unpack(unpacked / name, unpacked / Path(name).stem, console)
        for path in list(unpacked.iterdir()):
            path.rename(folder / path.name)
    console.say(f"The data is in {folder}")


def _fetch(url: str, archive: Path, console: Console) -> None:
    if not url.startswith(("https://", "http://")):
        raise StethosError("it is no http or https address")
    try:
        with urlopen(url, timeout=PATIENCE_S) as response, archive.open("wb") as file:
            promised = response.length
            with console.progress(range(0), "Downloading", "B", total=promised, unit_scale=True) as bar:
                while block := response.read(MEGABYTE):
                    bar.update(file.write(block))
                    if file.tell() > LARGEST_BYTES:
                        raise StethosError("it is far larger than the data set")
            if promised not in (None, file.tell()):
                raise StethosError(f"the download broke off after {file.tell():,} of {promised:,} bytes")
    except HTTPError as error:
        error.close()  # it holds the connection
        raise
    except (HTTPException, ValueError) as error:
        raise StethosError(f"the download failed ({error!r})") from error


def _unpack(archive: Path, folder: Path, console: Console, without_top: bool = False) -> None:
    """`extract` writes no links, and nothing outside the folder. An archive that asks for that is refused."""
    try:
        with ZipFile(archive) as members:
            for name in members.namelist():
                path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
                if path.anchor or ".." in path.parts:
                    raise StethosError(f"its archive has a path that leads out of the folder: {name}")
            size = sum(member.file_size for member in members.infolist())
            if size > min(LARGEST_BYTES, shutil.disk_usage(folder.parent).free):
                raise StethosError(f"its archive unpacks to {size // MEGABYTE:,} MB, which is too much")
            files = [member for member in members.infolist() if not member.is_dir()]
            if not files:
                raise StethosError("its archive is empty")
            # A release lies in one folder, whose long name would take paths past the limit of Windows.
            top = posixpath.commonpath([posixpath.dirname(file.filename) for file in files])
            for member in console.progress(files, "Unpacking", "file"):
                if without_top:
                    member.filename = member.filename.removeprefix(f"{top}/")
                members.extract(member, folder)
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise StethosError(f"it is no whole zip archive ({error})") from error


def _verify(folder: Path, console: Console) -> None:
    if not (folder / SUMS).exists():
        console.warn(f"the archive has no {SUMS}, so only its own CRCs were checked")
        return
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    lines = list(filter(str.strip, read_text(folder / SUMS, 100 * MEGABYTE).splitlines()))
    for line in console.progress(lines, "Checking", "file"):
        expected, _, name = line.strip().partition(" ")
        if (path := files.get(name.lstrip(" *").removeprefix("./"))) is None:
            raise StethosError(f"its archive lacks {name.strip()}, which {SUMS} lists")
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected.lower():
                raise StethosError(f"{name.strip()} does not match its checksum")
