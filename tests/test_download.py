"""`stethos download`, against a server of our own on loopback."""

import hashlib
import io
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit
from zipfile import ZipFile

import pytest

from stethos.datasets.downloads import URLS
from tests.support import contents, refusal, stethos


def archive(files):
    with ZipFile(file := io.BytesIO(), "w") as members:
        for name, content in files.items():
            members.writestr(name, content)
    return file.getvalue()


def release(files, listed=None):
    sums = "".join(
        f"{hashlib.sha256(content).hexdigest()} {name}\n" for name, content in (listed or files).items()
    )
    return archive(
        {f"data-1.0/{name}": content for name, content in (files | {"SHA256SUMS.txt": sums}).items()}
    )


GOOD = {"training_data/1.txt": b"1 0 4000\n", "training.zip": archive({"training-a/REFERENCE.csv": b"a,1"})}
SERVED = {
    "/good": release(GOOD),
    "/cut": release(GOOD),
    "/changed": release(GOOD | {"training_data/1.txt": b"2"}, GOOD),
    "/incomplete": release({}, GOOD),
    "/escaping": archive({"../../escaped.txt": b""}),
    "/drive": archive({"C:\\escaped.txt": b""}),
    "/empty": archive({}),
    "/page": b"<html>Sign in</html>",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if "/get-zip/" in self.path:  # as PhysioNet answers
            self.send_response(302)
            self.send_header("Location", "/good")
            return self.end_headers()
        content = SERVED.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content[:100] if self.path == "/cut" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_it_unpacks_a_release_and_never_over_anything(server, tmp_path):
    stethos("download", "circor", tmp_path / "data", "--url", f"{server}/good")
    assert contents(tmp_path / "data/training_data") == {"1.txt": b"1 0 4000\n"}
    assert (tmp_path / "data/training/training-a/REFERENCE.csv").read_text() == "a,1"
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert "not empty" in refusal("download", "circor", tmp_path / "data", "--url", f"{server}/good")


@pytest.mark.parametrize("name", URLS)
def test_it_follows_physionets_address_to_the_archive(server, tmp_path, name):
    path = urlsplit(URLS[name]).path
    assert re.fullmatch(r"/content/[\w-]+/get-zip/[\d.]+/", path)
    stethos("download", name, tmp_path, "--url", server + path)
    assert (tmp_path / "training_data/1.txt").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut", "broke off after 100"),
        ("changed", "1.txt does not match its checksum"),
        ("incomplete", "lacks training_data/1.txt"),
        ("escaping", "leads out of the folder"),
        ("drive", "leads out of the folder"),
        ("empty", "is empty"),
        ("page", "no whole zip archive"),
        ("missing", "404"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, name, cause):
    assert cause in refusal("download", "cinc2016", tmp_path / "data", "--url", f"{server}/{name}")
    assert list(tmp_path.rglob("*")) == [tmp_path / "data"]
