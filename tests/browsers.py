"""Headless browsers that reach no network, and a look inside the PDFs that they print."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

FIREFOX_SETTINGS = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def blank(browser):
    """An offline page. An error, or anything that its security policy blocks, fails the test."""
    page, complaints = browser.new_page(offline=True, viewport={"width": 1100, "height": 800}), []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    yield page
    page.close()
    assert complaints == []


class Firefox:
    """WebDriver commands over Marionette, which is built into Firefox. Playwright needs a patched one."""

    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.receive()
        self.send("NewSession", timeouts={"implicit": 20_000})

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, answer = self.receive()
        assert error is None, error
        return answer.get("value")

    def find(self, selector):
        (element,) = self.send("FindElement", using="css selector", value=selector).values()
        return element

    def click(self, selector):
        self.send("ElementClick", id=self.find(selector))

    def press(self, selector, keys):
        self.send("ElementSendKeys", id=self.find(selector), text=keys)

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def wait_for(self, expression):
        return self.evaluate(
            f"new Promise(done => setInterval(() => ({expression}) && done({expression}), 20))"
        )

    def pdf(self, height_cm):
        return base64.b64decode(self.send("Print", page={"width": 21, "height": height_cm}))


@contextmanager
def running(command, ready, **environment):
    """A program, from the moment that `ready()` is true."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment, **quiet) as process:
        try:
            deadline = time.monotonic() + 120
            while not ready():
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


@contextmanager
def firefox():
    """Firefox plays only if it has a loudspeaker, so it gets a silent one of its own."""
    speaker = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--load=module-null-sink"]
    command = [program("firefox-esr", "firefox"), "--headless", "--offline", "--marionette", "--profile"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a socket's path has to be short
        sound, port = Path(folder, "sound"), Path(folder, "MarionetteActivePort")
        speaker.append(f"--load=module-native-protocol-unix auth-anonymous=1 socket={sound}")
        lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in FIREFOX_SETTINGS.items())
        Path(folder, "user.js").write_text("\n".join(lines))
        own = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "PULSE_SERVER": f"unix:{sound}"}
        with (
            running(speaker, sound.exists, **own),
            running([*command, folder], lambda: port.exists() and port.read_text(), **own),
            socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120) as connection,
        ):
            yield Firefox(connection)


def printed_pages(pdf):
    """Each page's text, and the size in points of the smallest letters in the whole file."""
    command = [program("pdftohtml"), "-xml", "-i", "-stdout", "-zoom", "3", "-", "unused"]
    document = ElementTree.fromstring(
        subprocess.run(command, input=pdf, capture_output=True, check=True).stdout
    )
    texts = [" ".join(" ".join(page.itertext()).split()) for page in document.iter("page")]
    return texts, min(int(font.get("size")) for font in document.iter("fontspec")) / 3
