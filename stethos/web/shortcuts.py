"""A desktop shortcut that runs a command with no terminal, on each system."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from stethos.errors import StethosError, naming
from stethos.io.files import MARK, claim_file, write_file

ICON = Path(__file__).parent / "static" / "icon.svg"
DESCRIPTION = "Record and screen heart sounds"
# The values come in as environment variables, so that no path can be taken for PowerShell's code.
MAKE_WINDOWS_LINK = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:STETHOS_LINK); "
    "$link.TargetPath = $env:STETHOS_TARGET; $link.Arguments = $env:STETHOS_ARGUMENTS; "
    "$link.Description = $env:STETHOS_DESCRIPTION; $link.Save()"
)


def make_shortcut(name: str, python_arguments: Sequence[str], system: str = sys.platform) -> Path:
    """Put a shortcut on the desktop that runs this Python with these arguments."""
    desktop = platformdirs.user_desktop_path()
    make = {"win32": _windows_link, "darwin": _macos_app}.get(system, _desktop_entry)
    with naming(desktop):
        desktop.mkdir(parents=True, exist_ok=True)
        return make(desktop, name, python_arguments)


def _windows_link(desktop: Path, name: str, arguments: Sequence[str]) -> Path:
    link = desktop / f"{name}.lnk"
    values = {
        "STETHOS_LINK": str(link),
        "STETHOS_TARGET": str(Path(sys.executable).with_name("pythonw.exe")),  # which opens no console
        "STETHOS_ARGUMENTS": subprocess.list2cmdline(arguments),
        "STETHOS_DESCRIPTION": DESCRIPTION,
    }
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", MAKE_WINDOWS_LINK]
    done = subprocess.run(command, env=os.environ | values, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise StethosError(f"Windows did not make the shortcut: {done.stderr.strip()}")
    return link


def _macos_app(desktop: Path, name: str, arguments: Sequence[str]) -> Path:
    app = desktop / f"{name}.app"
    script = app / "Contents" / "MacOS" / "stethos"
    script.parent.mkdir(parents=True, exist_ok=True)
    # The script ends at once. While it ran, macOS would ignore another double-click.
    command = shlex.join([sys.executable, *arguments])
    _write_program(script, f"#!/bin/sh\n# {MARK.decode()}\nnohup {command} >/dev/null 2>&1 &\n")
    properties = {
        "CFBundleName": name,
        "CFBundleExecutable": script.name,
        "CFBundlePackageType": "APPL",
        "LSUIElement": True,
    }
    write_file(app / "Contents" / "Info.plist", plistlib.dumps(properties))
    return app


def _desktop_entry(desktop: Path, name: str, arguments: Sequence[str]) -> Path:
    """Some Linux desktops show no icons, so the entry goes into the menu of applications too."""
    values = {
        "Type": "Application",
        "Name": name,
        "Comment": DESCRIPTION,
        "Exec": " ".join(map(_quoted, [sys.executable, *arguments])),
        "Icon": str(ICON),
        "Terminal": "false",
        "Categories": "Science;MedicalSoftware;",
    }
    lines = [f"{key}={value}".replace("\\", "\\\\").replace("\n", "\\n") for key, value in values.items()]
    menu = platformdirs.user_data_path() / "applications"
    menu.mkdir(parents=True, exist_ok=True)
    entry = desktop / f"{name}.desktop"
    for path in (menu / entry.name, entry):
        _write_program(path, "\n".join([f"# {MARK.decode()}", "[Desktop Entry]", *lines, ""]))
    if gio := shutil.which("gio"):  # or GNOME asks whether the entry may be launched
        subprocess.run([gio, "set", entry, "metadata::trusted", "true"], capture_output=True)
    return entry


def _quoted(argument: str) -> str:
    """As the Desktop Entry Specification wants it, which is not as a shell does."""
    escaped = re.sub(r'(["`$\\])', r"\\\1", argument).replace("%", "%%")
    return f'"{escaped}"'


def _write_program(path: Path, text: str) -> None:
    claim_file(path, MARK)
    write_file(path, os.fsencode(text))
    path.chmod(0o755)
