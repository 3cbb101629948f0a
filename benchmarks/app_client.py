"""The real `stethos serve` in a process of its own, and the ways to reach it: HTTP, and Chromium."""

import http.client
import json
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import Browser, Playwright

from stethos import audio

MICROPHONE_HZ = 48_000
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    def json(self) -> Any:
        return json.loads(self.content)


@dataclass(frozen=True)
class App:
    process: subprocess.Popen[str]
    folder: Path
    link: str

    @property
    def host(self) -> str:
        return urlsplit(self.link).netloc

    @property
    def token(self) -> str:
        return self.link.partition("token=")[2]

    def request(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] = {}) -> Answer:
        """With the token, unless the headers say otherwise. A dict is sent as JSON."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        with closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """The JSON of a call that has to succeed."""
        answer = self.request(method, f"/api/{path}", body)
        assert answer.status < 300, answer.content
        return answer.json() if answer.content else None

    def screen(self, files: Sequence[tuple[str, bytes]], **fields: object) -> Answer:
        boundary = secrets.token_hex(16)
        parts = [(f'name="files"; filename="{name}"', content) for name, content in files]
        parts += [(f'name="{name}"', str(value).encode()) for name, value in fields.items()]
        body = b"".join(
            f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + content + b"\r\n"
            for names, content in parts
        )
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return self.request("POST", "/api/screen", body + f"--{boundary}--\r\n".encode(), headers)

    def upload(self, patient: str, content: bytes, key: str | None = None, **query: str) -> Answer:
        path = f"/api/patients/{patient}/recordings/{key or secrets.token_hex(16)}?{urlencode(query)}"
        return self.request("PUT", path, content)


@contextmanager
def serving(folder: Path, *arguments: object, port: int | str = 0, **options: Any) -> Iterator[App]:
    """The server is killed at the end, as by `kill -9`."""
    command = [sys.executable, "-m", "stethos", "serve", folder, "--port", port, "--no-browser", *arguments]
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout
            yield App(process, folder, process.stdout.readline().split()[-1])
        finally:
            process.kill()


def as_microphone(recording: Path) -> bytes:
    """A WAV at a sound card's rate."""
    sound = audio.read(recording, MICROPHONE_HZ)
    samples = audio.resample(0.5 * audio.mono(sound.samples), sound.rate_hz, MICROPHONE_HZ)
    return audio.encode(samples, MICROPHONE_HZ, "wav", "pcm_s16le", 0)


def launch_chromium(playwright: Playwright, microphone: Path) -> Browser:
    """Its microphone plays this WAV in a loop, and reads it again for each recording."""
    flags = [
        "--disable-background-networking",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ]
    return playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
