"""The steps that need more than a command. wheel-check runs this in its folder, in the plain install."""

import json
import re
import subprocess
import sys
import wave
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from stethos.preprocessing import read_channels

DOCS = Path(__file__).parent.parent / "docs"
MURMUR = Path("demo/examples/9979_TV.flac")


def run_the_embedding_example() -> None:
    with wave.open("sound.wav", "wb") as file:
        file.setparams((1, 2, 2000, 0, "NONE", ""))
        file.writeframes(read_channels(MURMUR, 2000)[0].waveform.samples.tobytes())
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "embedding.md").read_text("utf-8"), re.DOTALL)
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "Present\n"


def screen_through_the_app() -> None:
    command = ["stethos", "serve", "patients", "--port=0", "--no-browser"]
    fetch = build_opener(ProxyHandler({})).open
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, token = re.search(
                r"(http://127.0.0.1:\d+)/\?token=(\S+)", server.stdout.readline()
            ).groups()
            headers = {"Authorization": f"Bearer {token}"}
            page = fetch(Request(f"{address}/", headers=headers), timeout=120).read().decode()
            files = re.findall(r'"/?((?:static|viewer)/[\w.-]+)"', page)
            assert files
            for name in files:  # a file that the wheel lacks raises
                fetch(Request(f"{address}/{name}", headers=headers), timeout=120).read()

            field = f'Content-Disposition: form-data; name="files"; filename="{MURMUR.name}"'
            form = f"--cut-here\r\n{field}\r\n\r\n".encode() + MURMUR.read_bytes() + b"\r\n--cut-here--\r\n"
            headers["Content-Type"] = "multipart/form-data; boundary=cut-here"
            answer = json.load(fetch(Request(f"{address}/api/screen", form, headers), timeout=120))
            assert answer["next_step"] == "refer"
        finally:
            server.terminate()


if __name__ == "__main__":
    run_the_embedding_example()
    screen_through_the_app()
