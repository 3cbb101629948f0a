"""The desktop shortcut. Linux's is launched as a desktop would, and the others as far as Linux can."""

import json
import plistlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, url2pathname, urlopen

import pytest

from stethos.cli.desktop import serve_without_terminal
from stethos.web.shortcuts import make_shortcut
from tests.support import stethos

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it moves the desktop by Linux's variables")
AWKWARD = 'Zoë\'s "clinic" $HOME `id` 100%f \\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_DESKTOP_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def launch(entry):
    if not shutil.which("gio"):
        pytest.skip("gio, which launches desktop entries, is not installed")
    subprocess.run(["gio", "launch", entry], check=True)


def awaited(path):
    for _ in range(600):
        if path.exists() and (text := path.read_text()):
            return text
        time.sleep(0.05)
    raise AssertionError(f"{path} did not appear")


def echo(target):
    return [
        "-c",
        "import sys, pathlib; pathlib.Path(sys.argv[1]).write_text(sys.argv[2])",
        str(target),
        AWKWARD,
    ]


def test_linux_passes_any_path_on_unchanged(home):
    launch(make_shortcut("Stethos", echo(home / "said"), "linux"))
    assert awaited(home / "said") == AWKWARD
    assert "Terminal=false" in (home / ".local/share/applications/Stethos.desktop").read_text()


def test_the_macos_bundle_runs_its_command(home):
    contents = make_shortcut("Stethos", echo(home / "said"), "darwin") / "Contents"
    program = plistlib.loads((contents / "Info.plist").read_bytes())["CFBundleExecutable"]
    subprocess.run([contents / "MacOS" / program], check=True)
    assert awaited(home / "said") == AWKWARD


def test_windows_is_asked_for_a_link_to_python_without_a_console(home, monkeypatch):
    asked = {}

    def powershell(command, env, **options):
        asked.update(env)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", powershell)
    link = make_shortcut("Stethos", ["-m", "stethos.cli.desktop", r"C:\My clinic"], "win32")
    assert asked["STETHOS_LINK"] == str(link) == str(home / "Desktop/Stethos.lnk")
    assert Path(asked["STETHOS_TARGET"]).name == "pythonw.exe"
    assert asked["STETHOS_ARGUMENTS"] == r'-m stethos.cli.desktop "C:\My clinic"'


def test_with_no_terminal_an_error_is_shown_in_the_browser(home, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("tempfile.tempdir", str(home))
    with pytest.raises(SystemExit):
        serve_without_terminal([f"--model={home}/<gone>"])
    assert "&lt;gone&gt;" in Path(url2pathname(urlsplit(opened[0]).path)).read_text()


@pytest.mark.slow
def test_the_shortcut_starts_the_app_on_the_users_data_folder(home, monkeypatch):
    browser = home / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {home}/opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    stethos("serve", "--shortcut", "--port=0")
    launch(home / "Desktop/Stethos.desktop")
    address, token = json.loads(awaited(home / ".local/share/stethos/access/running.json"))["link"].split("?")
    try:
        with urlopen(awaited(home / "opened").strip()) as page:
            assert b"New patient" in page.read()
    finally:
        urlopen(Request(f"{address}api/quit?{token}", method="POST")).close()
