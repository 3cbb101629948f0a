"""The report, in headless Chromium."""

import base64
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from stethos import audio
from stethos.report import page as report_page
from tests.support import heart_sound, save, status_of, stethos

HOSTILE = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    paths = [
        save(folder / f"{HOSTILE}_AV.wav", heart_sound(seconds=14, murmur_level=0.4)),
        save(folder / "mv.wav", heart_sound(seconds=45)),
        save(folder / "silent.wav", np.zeros(20_000)),
        save(folder / "short.wav", heart_sound(seconds=0.3)),
    ]
    stethos("screen", *paths, "--report", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, report):
    context = browser.new_context(offline=True, viewport={"width": 390, "height": 800})
    page, complaints = context.new_page(), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", "file:")) or complaints.append(request.url),
    )
    page.goto(report.as_uri())
    yield page
    context.close()
    assert complaints == []


def test_it_shows_the_evidence_and_names_stay_text(page):
    assert page.title() == f"Heart sound screening: {HOSTILE}"
    assert page.locator("img").count() == 0
    assert page.locator(".headline").inner_text() == "Murmur: Present"
    loud, clear, _ = page.locator(".recording").all()
    assert loud.locator(".strip text.S1").count() == pytest.approx(22, abs=2)
    assert loud.locator("rect.murmur").count() >= 15
    assert loud.locator("figure polygon").count() == 2
    assert clear.locator("rect.murmur").count() == 0
    assert "seconds 0 to 30 are shown" in clear.inner_text()
    assert "silent.wav is poor: it is silent" in page.locator(".result").inner_text()


def test_it_fits_a_phone_and_a_sheet_of_paper(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    assert page.locator(".player").first.is_hidden()
    assert page.evaluate("[...document.querySelectorAll('.wide')].every(e => e.scrollWidth <= e.clientWidth)")


def test_a_click_plays_from_there_with_a_cursor(page):
    recording = page.locator(".recording").first
    second = recording.locator(".strip").nth(1)
    second.click(position={"x": 60, "y": 50})
    for choice in (0, 1):
        recording.locator("select").select_option(index=choice)
        player = recording.locator("audio").nth(choice)
        reached = player.evaluate(
            "a => new Promise(done => a.ontimeupdate = () => a.currentTime > 10.4 && done(a.duration))"
        )
        assert reached == pytest.approx(14, abs=0.1)
        assert second.locator(".cursor").get_attribute("visibility") == "visible"
        assert float(second.locator(".cursor").get_attribute("x")) > 20
    assert recording.locator("audio").first.evaluate("a => a.paused")


def test_a_small_speaker_can_play_it(report):
    for number, content in enumerate(re.findall(r"data:audio/mpeg;base64,([^\"]+)", report.read_text())[:4]):
        sound = audio.read(base64.b64decode(content), 48_000)
        power = np.abs(np.fft.rfft(sound.samples[:, 0])) ** 2
        above = power[np.fft.rfftfreq(len(sound.samples), 1 / sound.rate_hz) > 250].sum() / power.sum()
        assert sound.samples.std() > 0.05
        assert above > 0.95 if number % 2 == 0 else above < 0.5


def test_many_patients_are_listed_by_urgency_with_evidence_for_the_first(few, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_RECORDINGS_SHOWN", 4)
    (few / "broken.txt").write_text("nonsense")
    assert status_of("screen", few, "--report", tmp_path / "many.html") == 3
    text = (tmp_path / "many.html").read_text()
    listed = re.findall(r'<td><span class="label (\w+)"', text.split("<article")[0])
    assert len(listed) == 13
    assert listed == sorted(listed, key={"Present": 0, "Unknown": 1, "Untold": 1, "Absent": 2}.get)
    assert 1 <= text.count("<article") <= 2
