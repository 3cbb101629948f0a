"""The report's size, the time and memory to write it, and how soon it can be used in Chromium.

python -m benchmarks.report DATA [--patients 250 10000] [--hours 2]

The first 250 patients of DATA are screened once. A larger campaign is made of copies of their results.
"""

import argparse
import copy
import itertools
import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import stethos
from stethos.datasets.folders import read_dataset
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult
from stethos.io.files import MEGABYTE
from stethos.report.evidence import MOST_PATIENTS
from stethos.report.page import write_report

HEADER = (
    "Case",
    "MB",
    "With sound",
    "Shortened",
    "Write, CPU s",
    "Write, peak MB",
    "Open, s",
    "Search, s",
    "First plot, s",
)
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def campaign(results: Sequence[PatientResult], count: int) -> Iterator[PatientResult]:
    """Each has samples of its own, so that a report that held on to them would show it in its memory."""
    for number, result in zip(range(count), itertools.cycle(results)):
        recordings = [copy.copy(recording) for recording in result.recordings]
        for recording in recordings:
            vars(recording)["waveform"] = copy.deepcopy(recording.waveform)
        yield replace(result, patient=f"{result.patient}-{number}", recordings=recordings)


def long_recording(model: HeartModel, result: PatientResult, hours: float) -> PatientResult:
    waveform = result.recordings[0].waveform
    assert waveform is not None
    return model.screen(
        [(np.resize(waveform.samples, int(hours * 3600 * waveform.rate_hz)), waveform.rate_hz)]
    )


def measure_writing(
    path: Path, results: Callable[[], Iterable[PatientResult]], model: HeartModel
) -> list[str]:
    start_s = time.process_time()
    write_report(path, results(), model)
    cpu_s = time.process_time() - start_s
    tracemalloc.start()  # it slows the work, so the time is from a run of its own
    write_report(path, results(), model)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    page = path.read_bytes()
    counts = page.count(b'id="evidence-'), page.count(b'"excerpt":"')
    return [f"{len(page) / MEGABYTE:.1f}", *map(str, counts), f"{cpu_s:.2f}", f"{peak_bytes / MEGABYTE:.0f}"]


def measure_opening(path: Path, browser: Browser) -> list[str]:
    page = browser.new_page(offline=True)

    def timed(*actions: Callable[[], object]) -> str:
        start_s = time.perf_counter()
        for action in actions:
            action()
        page.evaluate(PAINTED)
        return f"{time.perf_counter() - start_s:.2f}"

    plotted = partial(page.wait_for_selector, ".strip")
    opening = timed(lambda: page.goto(path.as_uri()), lambda: page.wait_for_selector("tbody tr, .headline"))
    if page.locator("tbody").count():
        query = "included" if page.locator("td.further").count() else "5"
        search = timed(lambda: page.fill("[type=search]", query))
        row = page.locator("tbody tr").first.element_handle()
        plot = timed(lambda: row.dispatch_event("click"), plotted)
    else:
        search, plot = "-", timed(plotted)
    page.close()
    return [opening, search, plot]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--patients", type=int, nargs="*", default=[250, 10_000])
    parser.add_argument("--hours", type=float, nargs="*", default=[2])
    arguments = parser.parse_args()

    model = stethos.load()
    patients = read_dataset(arguments.data, labelled=False).patients[:MOST_PATIENTS]
    results = [model.screen_patient(patient) for patient in patients]
    cases = {f"{count:,} patients": (results, count) for count in arguments.patients}
    cases |= {
        f"{hours:g} hours": ([long_recording(model, results[0], hours)], 1) for hours in arguments.hours
    }
    for sources, _ in cases.values():
        for result in sources:
            result.as_dict()  # finds the beats, as printing a result does
    print("|", " | ".join(HEADER), "|\n|" + " --- |" * len(HEADER))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "report.html"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name, case in cases.items():
            writing = measure_writing(path, partial(campaign, *case), model)
            print("|", " | ".join([name, *writing, *measure_opening(path, browser)]), "|", flush=True)


if __name__ == "__main__":
    main()
