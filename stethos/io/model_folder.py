"""Model folders: files named by their content, and one manifest that is replaced last.

A reader sees the old model or the new one, whole. The folder itself may be a mount point, so it is
only ever written into.
"""

import hashlib
import json
import math
import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stethos.errors import StethosError, naming
from stethos.io.files import exists, make_folder, size_of, write_file
from stethos.io.locks import locked
from stethos.io.tables import as_csv
from stethos.version import __version__

FORMAT = 2  # the one that is written; every earlier one is read too
MANIFEST = "manifest.json"
LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "xgboost", "av", "safetensors", "onnxruntime")
STORED_NAME = re.compile(r"[\w-]+\.[0-9a-f]{12}\.\w+")


@dataclass(frozen=True)
class Stored:
    manifest: dict[str, Any]
    files: dict[str, bytes]

    @property
    def format(self) -> int:
        """Each kind of model migrates from an earlier format by itself, in memory."""
        return int(self.manifest["stethos_format"])


def claim(folder: Path, kind: str) -> None:
    """Make sure, before the work starts, that a model can be saved here without harming anything."""
    make_folder(folder)
    if (folder / MANIFEST).exists():
        try:
            _require_kind(folder, _read_manifest(folder), kind)
        except StethosError as error:
            raise StethosError(f"{error}; it will not be overwritten, so choose another folder") from error


def save(folder: Path, kind: str, files: Mapping[str, bytes], **details: Any) -> None:
    """Store a model with `details` in its manifest, and then remove the files of the one it replaces."""
    names = {role: _stored_name(role, content) for role, content in files.items()}
    manifest = {
        "stethos_format": FORMAT,
        "kind": kind,
        **details,
        "versions": _installed_versions(),
        "files": names,
    }
    with locked(folder):
        claim(folder, kind)
        previous = _read_manifest(folder)["files"].values() if (folder / MANIFEST).exists() else ()
        for role, name in names.items():
            write_file(folder / name, files[role])
        write_file(folder / MANIFEST, (json.dumps(manifest, indent=1, allow_nan=False) + "\n").encode())
        for name in set(previous) - set(names.values()):
            (folder / name).unlink(missing_ok=True)


@contextmanager
def opened(folder: Path, kind: str) -> Iterator[Stored]:
    """A stored model's checked contents. What goes wrong in making sense of them is reported as damage."""
    manifest = _read_manifest(folder)
    _require_kind(folder, manifest, kind)
    files = {role: _read_checked(folder / name, role) for role, name in manifest["files"].items()}
    try:
        yield Stored(manifest, files)
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError, StethosError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise StethosError(f"{folder / MANIFEST}: it does not describe a whole model ({cause})") from error


def log_table(rows: Sequence[Mapping[str, float]]) -> bytes:
    """The training log as CSV. A loss that was not measured leaves its cell empty."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return as_csv(columns, ([_log_cell(row.get(column, math.nan)) for column in columns] for row in rows))


def _log_cell(value: float) -> float | None:
    if isinstance(value, int):
        return value
    return None if math.isnan(value) else float(f"{value:.5g}")


def _require_kind(folder: Path, manifest: Mapping[str, Any], kind: str) -> None:
    if manifest.get("kind") != kind:
        raise StethosError(f"{folder}: it holds a {manifest.get('kind')} model, not a {kind} model")


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    with naming(folder):
        if not exists(path):
            cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise StethosError(f"not a model folder: {cause}")
    with naming(path):
        try:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
            if manifest["stethos_format"] > FORMAT:
                raise StethosError(f"its format, {manifest['stethos_format']}, needs a newer Stethos")
            if not all(map(STORED_NAME.fullmatch, manifest["files"].values())):
                raise ValueError
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise StethosError("it is damaged, or not a Stethos manifest") from error
    return manifest


def _read_checked(path: Path, role: str) -> bytes:
    with naming(path):
        size_of(path)
        content = path.read_bytes()
        if _stored_name(role, content) != path.name:
            content = content.replace(b"\r\n", b"\n")  # Git for Windows checks text files out with CRLF
            if _stored_name(role, content) != path.name:
                raise StethosError("it is damaged: its content does not match the hash in its name")
    return content


def _installed_versions() -> dict[str, str]:
    from importlib import metadata  # slow to import, and loading a model has no use for it

    versions = {"stethos": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def _stored_name(role: str, content: bytes) -> str:
    stem, suffix = os.path.splitext(role)
    return f"{stem}.{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
