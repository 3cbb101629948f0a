"""Time `stethos serve` against what it promises: python -m benchmarks.app"""

import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

import stethos
from benchmarks.app_client import App, as_microphone, launch_chromium, serving
from stethos import audio
from stethos.io.markdown import format_table
from stethos.types import USUAL_SITES
from stethos.web.store import DATABASE

EXAMPLES = Path(stethos.__file__).parent / "examples"
RECORDING_S, RATE_HZ = 20, 4000
CLIENTS, REQUESTS = 8, 400
PATIENTS = 10_000

# Both stop the clock once the browser has laid out and painted the change. A result's plots may still follow.
STOP_AND_TIME = """async (count) => {
    const frame = () => new Promise(requestAnimationFrame);
    const started = performance.now();
    document.getElementById("record").click();
    while (document.querySelectorAll("#result .recording").length < count) await frame();
    await new Promise((painted) => setTimeout(painted));
    return (performance.now() - started) / 1000;
}"""
TIME_LIST = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector("#list tbody tr")) await frame();
    await new Promise((painted) => setTimeout(painted));
    return performance.now() / 1000;
}"""
WATCH_FEEDBACK = """() => {
    new MutationObserver(() => window.updates.push(performance.now() / 1000))
        .observe(document.getElementById("heart-rate"), { childList: true });
}"""


def time_recording(app: App, page: Page) -> tuple[list[float], list[float]]:
    """For each of four sites: the seconds from Stop to the result, and the longest wait for live feedback."""
    patient = app.call("POST", "patients", {"id": "timed"})
    page.goto(f"{app.link}#/patients/{patient['key']}")
    page.evaluate(WATCH_FEEDBACK)
    delays_s, gaps_s = [], []
    for count in range(1, len(USUAL_SITES) + 1):
        page.evaluate("window.updates = []")
        page.get_by_role("button", name="Record", exact=True).click()
        page.wait_for_timeout(1000 * (RECORDING_S + count / 2))  # the app refuses the same sound twice
        gaps_s.append(float(np.diff(page.evaluate("[...updates, performance.now() / 1000]")).max()))
        delays_s.append(page.evaluate(STOP_AND_TIME, count))
    return delays_s, gaps_s


def time_screening(app: App) -> tuple[float, float, int]:
    """Recordings a second, the server's processor seconds for each, and the number of errors."""
    sounds = [audio.read(path, RATE_HZ) for path in sorted(EXAMPLES.glob("*.flac"))]
    files = [
        audio.encode(np.resize(sound.samples, RECORDING_S * RATE_HZ), RATE_HZ, "wav", "pcm_s16le", 0)
        for sound in sounds
    ]

    def send(number: int) -> int:
        return app.screen([("heart.wav", files[number % len(files)])]).status

    server = psutil.Process(app.process.pid)
    started, processor_s = time.perf_counter(), sum(server.cpu_times()[:2])
    with ThreadPoolExecutor(CLIENTS) as clients:
        statuses = list(clients.map(send, range(REQUESTS)))
    rate = REQUESTS / (time.perf_counter() - started)
    return rate, (sum(server.cpu_times()[:2]) - processor_s) / REQUESTS, REQUESTS - statuses.count(200)


def multiply_patients(folder: Path, total: int) -> None:
    """Copy the stored patients with their results and reviews. The list does not read their sound."""
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        keys = [key for (key,) in database.execute("SELECT key FROM patients")]
        copies = [
            {"old": keys[number % len(keys)], "new": f"{number:032x}", "id": f"P{number:05}"}
            for number in range(total - len(keys))
        ]
        for statement in (
            "INSERT INTO patients SELECT :new, :id, :id, details, 1, created FROM patients WHERE key = :old",
            "INSERT INTO results SELECT :new, model, 1, created, row, result "
            "FROM results WHERE patient = :old",
            "INSERT INTO reviews SELECT :new, murmur, outcome, note, reviewed, murmur_in, 1, created "
            "FROM reviews WHERE patient = :old",
        ):
            database.executemany(statement, copies)


def time_list(app: App, page: Page) -> float:
    """The seconds from opening the link to a drawn list."""
    page.goto("about:blank")
    page.goto(app.link, wait_until="commit")
    seconds: float = page.evaluate(TIME_LIST)
    page.get_by_text(f"{PATIENTS:,} patients").wait_for()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        microphone = Path(scratch, "microphone.wav")
        microphone.write_bytes(as_microphone(EXAMPLES / "9979_TV.flac"))
        with serving(Path(scratch, "app"), "--add", EXAMPLES, "--verbosity=0") as app:
            rate, processor_s, errors = time_screening(app)
            browser = launch_chromium(playwright, microphone)
            page = browser.new_page(permissions=["microphone"])
            delays_s, gaps_s = time_recording(app, page)
            multiply_patients(app.folder, PATIENTS)
            lists_s = [time_list(app, page) for _ in range(5)]
    checks = [
        (
            "From Stop to the result, slowest of 4 sites",
            f"{max(delays_s):.2f} s",
            "0.3 s",
            max(delays_s) <= 0.3,
        ),
        ("Longest wait for live feedback", f"{max(gaps_s):.2f} s", "1 s", max(gaps_s) <= 1),
        (f"Recordings of {RECORDING_S} s a second, {CLIENTS} clients", f"{rate:.0f}", "40", rate >= 40),
        (f"Errors in {REQUESTS} requests", str(errors), "0", errors == 0),
        (
            f"The list of {PATIENTS:,} patients, slowest of 5",
            f"{max(lists_s):.2f} s",
            "1 s",
            max(lists_s) <= 1,
        ),
    ]
    rows = [(*texts, "yes" if kept else "NO") for *texts, kept in checks]
    print(format_table(["What", "Measured", "Promised", "Kept"], rows))
    print(f"Medians: {median(delays_s):.2f} s to the result, and {median(lists_s):.2f} s to the list.")
    print(f"The server took {1000 * processor_s:.0f} ms of processor time for each recording.")
    sys.exit(not all(kept for *_, kept in checks))


if __name__ == "__main__":
    main()
