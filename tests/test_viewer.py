"""The viewer, as a report on one patient shows it in a browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import stethos
from stethos.report.page import write_report
from tests.browsers import firefox, printed_pages
from tests.support import RATE_HZ, heart_sound

# Notes what reaches the loudspeaker.
LISTENER = """
window.started = [];
const { start, stop } = AudioBufferSourceNode.prototype;
const { connect } = AudioNode.prototype;
AudioNode.prototype.connect = function (next) { this.next = next; return connect.call(this, next); };
AudioBufferSourceNode.prototype.start = function (when, offset) {
  started.push(Object.assign(this, { offset, sounding: true }));
  start.call(this, when, offset);
};
AudioBufferSourceNode.prototype.stop = function () { this.sounding = false; stop.call(this); };
"""
PLAYED = """() => {
  const { buffer, offset, loop, next } = started.at(-1);
  const samples = buffer.getChannelData(0).filter((_, index) => index % 4 === 0).join(" ");
  const gain = next.gain.value;
  return { samples, rate_hz: buffer.sampleRate / 4, length_s: buffer.duration, offset, loop, gain };
}"""
SOUNDING = "started.filter(source => source.sounding).length"
POSITION = "Number(document.querySelector('.surface').getAttribute('aria-valuenow'))"
DARKNESS = """canvas => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const rows = Array.from({ length: height >> 1 }, (_, row) => row + (height >> 2));
  return Array.from({ length: width }, (_, x) =>
    rows.reduce((sum, y) => sum + 1 - data[4 * (y * width + x)] / 255, 0) / rows.length);
}"""
PER_MINUTE = 95


@pytest.fixture(scope="module")
def model():
    return stethos.load()


@pytest.fixture(scope="module")
def report(model, tmp_path_factory):
    sounds = [heart_sound(seconds=8, murmur_level=0.4), *(heart_sound(seed, 4) for seed in range(1, 4))]
    result = model.screen(
        [(sound, RATE_HZ) for sound in sounds], sites=["MV", "AV", "PV", "TV"], patient="Ana"
    )
    path = tmp_path_factory.mktemp("viewer") / "report.html"
    write_report(path, result, model)
    return path


@pytest.fixture
def page(blank, report):
    blank.add_init_script(LISTENER)
    blank.goto(report.as_uri())
    return blank


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def played(page):
    sound = page.evaluate(PLAYED)
    return sound | {"samples": np.array(sound["samples"].split(), dtype=float)}


def share_above_250_hz(sound):
    power = np.abs(np.fft.rfft(sound["samples"])) ** 2
    return power[np.fft.rfftfreq(len(sound["samples"]), 1 / sound["rate_hz"]) > 250].sum() / power.sum()


def envelope(samples, count):
    return np.array([part.std() for part in np.array_split(samples, count)])


def test_arrays_get_plots_with_beats_and_the_murmur(page):
    expect(page.locator(".headline")).to_have_text("Refer to a doctor")
    expect(page.locator(".strip")).to_have_count(4)
    loud, clear = page.locator(".recording").all()[:2]
    press(page, "Zoom out")
    press(page, "Zoom out")
    assert loud.locator(".strip text.S1").count() == pytest.approx(8 * PER_MINUTE / 60, abs=1.5)
    assert loud.locator(".strip rect.murmur").count() >= 10
    assert loud.get_by_role("img", name="Average of").count() == 1
    assert clear.locator("rect.murmur").count() == 0


def test_the_choice_of_sound_is_what_plays_also_after_back(page, tmp_path):
    press(page, "Play")
    assert share_above_250_hz(played(page)) > 0.95
    assert played(page)["samples"].std() > 0.05
    page.get_by_label("Sound", exact=True).nth(1).select_option("headphones")
    page.get_by_label("Volume").nth(2).fill("0.5")
    for _ in range(2):
        expect(page.get_by_label("Sound", exact=True).first).to_have_value("headphones")
        expect(page.get_by_label("Volume").first).to_have_value("0.5")
        assert share_above_250_hz(played(page)) < 0.5
        assert played(page)["gain"] == pytest.approx(0.25)
        (tmp_path / "other.html").write_text("elsewhere")
        page.goto((tmp_path / "other.html").as_uri())
        page.go_back()
        press(page, "Play")


def test_a_click_plays_from_there_and_only_one_recording_plays(page):
    page.locator(".surface").first.press("Home")
    press(page, "Zoom out")
    press(page, "Zoom out")
    page.locator(".surface").first.click()
    assert played(page)["offset"] == pytest.approx(4, abs=0.05)
    expect(page.locator(".surface").first).to_have_attribute("aria-valuenow", re.compile(r"^4\.[2-9]|^[5-7]"))
    page.locator(".surface").nth(1).click()
    assert page.evaluate(SOUNDING) == 1
    assert page.get_by_role("button", name="Pause").count() == 1
    page.evaluate("document.querySelector('#patient').replaceChildren()")
    assert page.evaluate(SOUNDING) == 0


def test_slow_sound_keeps_its_pitch_and_its_shape(page):
    page.get_by_label("Sound", exact=True).first.select_option("headphones")
    press(page, "Play")
    normal = played(page)
    page.get_by_label("Speed").first.select_option(label="Half speed")
    slow = played(page)
    assert (normal["length_s"], slow["length_s"]) == pytest.approx((8, 16), abs=0.05)
    normal_hz, slow_hz = (
        np.diff(sound["samples"]).std() / sound["samples"].std() * sound["rate_hz"] / (2 * np.pi)
        for sound in (normal, slow)
    )
    assert slow_hz == pytest.approx(normal_hz, rel=0.2)
    assert np.corrcoef(envelope(normal["samples"], 200), envelope(slow["samples"], 200))[0, 1] > 0.9


def test_the_keyboard_loops_one_beat_and_zooms(page):
    surface = page.get_by_role("slider", name="Position in Mitral area")
    for key in ("Home", "ArrowRight", "l"):
        surface.press(key)
    assert played(page)["loop"]
    assert played(page)["length_s"] == pytest.approx(60 / PER_MINUTE, rel=0.15)
    expect(page.locator(".strip").first).to_contain_text("systole")
    surface.press("Space")
    first_s = page.evaluate(POSITION)
    for key in ("ArrowRight", "ArrowRight", "+"):
        surface.press(key)
    assert page.evaluate(POSITION) - first_s > 60 / PER_MINUTE * 0.9
    assert page.evaluate(SOUNDING) == 0
    assert page.locator(".strip").first.locator("rect.S1").first.bounding_box()["width"] > 100


def test_every_control_has_a_name(page):
    expect(page.locator(".controls")).to_have_count(4)
    for role, count in (("button", 4), ("combobox", 2), ("slider", 3)):
        assert page.get_by_role(role).count() == 4 * count
        assert page.get_by_role(role, name=re.compile(r"\w\w")).count() == 4 * count


def test_a_faint_murmur_shows_in_spite_of_knocks(blank, model, tmp_path):
    faint = heart_sound(murmur_level=0.05)
    for second in (2, 7):
        faint[second * RATE_HZ :][:200] += (
            20 * np.abs(faint[:RATE_HZ]).max() * np.hanning(200) * np.sin(np.arange(200) / 4)
        )
    darkness = []
    for sound in (faint, heart_sound()):
        write_report(tmp_path / "report.html", model.screen([(sound, RATE_HZ)]), model)
        blank.goto((tmp_path / "report.html").as_uri())
        columns = blank.locator(".beat canvas").evaluate(DARKNESS)
        middles = (
            blank.locator(f".beat text.{state}").get_attribute("x") for state in ("systole", "diastole")
        )
        darkness.append([columns[int(float(x.rstrip("%")) / 100 * len(columns))] for x in middles])
        heights = blank.locator(".strip .trace").first.get_attribute("d").split()[1::2]
        assert np.sum(np.abs(np.array(heights, dtype=float)) > 0.4) > 10
    (systole, diastole), healthy = darkness
    assert systole > 0.4
    assert max(diastole, *healthy) < 0.1


def test_on_a_phone_the_next_step_stays_in_sight(page):
    page.set_viewport_size({"width": 390, "height": 700})
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    page.locator(".overview").nth(3).scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 1000
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_printed_page_names_the_patient_in_letters_of_7_points(blank, model, tmp_path, paper):
    write_report(
        tmp_path / "six.html", model.screen([(heart_sound(seconds=5), RATE_HZ)] * 6, patient="Ana"), model
    )
    blank.goto((tmp_path / "six.html").as_uri())
    pages, smallest_pt = printed_pages(blank.pdf(format=paper))
    assert len(pages) > 1
    assert all("Patient Ana Record more sites" in text for text in pages)
    assert " ".join(pages).count("Average of") == 6
    assert smallest_pt >= 7


@pytest.mark.slow
def test_firefox_plays_seeks_and_prints(report):
    with firefox() as browser:
        browser.send("Navigate", url=report.as_uri())
        browser.press(".surface", "\ue011--")  # Home, and zoom out to the whole
        browser.click(".play")
        assert 0.3 < browser.wait_for(f"{POSITION} > 0.3 && {POSITION}") < 3.5
        browser.click(".surface")
        assert browser.evaluate(POSITION) > 3.9
        browser.wait_for(f"{POSITION} > 4.3")
        browser.click("option[value=headphones]")
        browser.send("Navigate", url="about:blank")
        browser.send("Back")
        browser.find(".controls")
        assert browser.evaluate("document.querySelector('[aria-label=Sound]').value") == "headphones"
        assert browser.evaluate("document.querySelector('.play').textContent") == "Play"
        pages, smallest_pt = printed_pages(browser.pdf(height_cm=18))
    assert len(pages) > 1
    assert all("Patient Ana" in text for text in pages)
    assert " ".join(pages).count("Average of") == 4
    assert smallest_pt >= 7
