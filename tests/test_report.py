"""The report as a file, and its list of patients in a browser."""

import json
import re
import shutil
import weakref
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import stethos
from stethos.report import evidence
from stethos.report.page import write_report
from stethos.report.view import patient_view
from tests.browsers import printed_pages
from tests.support import RATE_HZ, ROOT, heart_sound, save, status_of, with_target, write_target_patients

MARKUP = '</script><img src=x onerror="document.title=1"> & José'
SITES = ["AV", "PV", "TV", "MV"]


@pytest.fixture(scope="module")
def model():
    return stethos.load()


@pytest.fixture(scope="module")
def results(model):
    """One for each next step."""
    healthy, murmur = ((heart_sound(murmur_level=level), RATE_HZ) for level in (0, 0.4))
    noise = (np.random.default_rng(0).normal(size=4 * RATE_HZ), RATE_HZ)
    return {
        "none": model.screen([healthy] * 4, sites=SITES, patient="clear"),
        "more": model.screen([healthy], sites=["AV"], patient="partial"),
        "again": model.screen([noise], sites=["AV"], patient="noisy"),
        "refer": model.screen([murmur], sites=[MARKUP], patient=MARKUP),
    }


def copies(result, count):
    return [replace(result, patient=f"{result.patient}-{number}") for number in range(count)]


def evidence_in(path):
    """The recordings that a page holds, by their patient."""
    blocks = re.findall(r'json" id="(.*?)">(.*?)</script>', path.read_text(encoding="utf-8"))
    data = {name: json.loads(text) for name, text in blocks}
    rows = data["report"]["rows"]
    return {row["patient"]: data[name] for row in rows if (name := f"evidence-{row['number']}") in data}


def listed(page):
    return page.locator("tbody th").all_inner_texts()


def unpacked(samples):
    """The format, read bit by bit."""
    bits = iter(
        np.unpackbits(np.frombuffer(b64decode(samples["bits"]), np.uint8), bitorder="little").tolist()
    )
    widths = np.repeat(list(b64decode(samples["widths"])), 20)[: samples["count"]]
    unsigned = np.array([sum(next(bits) << place for place in range(width)) for width in widths])
    return samples["step"] * np.cumsum(np.where(unsigned % 2, -(unsigned + 1) // 2, unsigned // 2))


def test_the_list_counts_filters_searches_and_opens(blank, model, results, tmp_path):
    write_report(tmp_path / "report.html", [*results.values(), *copies(results["more"], 2)], model)
    blank.set_viewport_size({"width": 390, "height": 900})
    blank.goto((tmp_path / "report.html").as_uri())
    assert listed(blank) == [MARKUP, "noisy", "partial", "partial-0", "partial-1", "clear"]
    for step in blank.locator("tbody .step").all():
        expect(step).to_be_in_viewport(ratio=1)
    assert blank.evaluate("document.documentElement.scrollWidth") <= 390
    blank.get_by_role("button", name="3 Record more sites").click()
    blank.get_by_role("searchbox").fill("L-1")
    assert listed(blank) == ["partial-1"]
    blank.get_by_role("button", name="partial-1").press("Enter")
    expect(blank.get_by_role("heading", name="Patient partial-1")).to_be_focused()
    blank.go_back()
    expect(blank.get_by_role("button", name="partial-1")).to_be_focused()
    expect(blank.get_by_role("status")).to_have_text("1 of 6 patients.")

    blank.get_by_role("button", name="6 All").click()
    blank.get_by_role("searchbox").fill("jose")
    blank.locator("tbody tr").click()
    blank.reload()
    expect(blank.locator("h2")).to_contain_text(MARKUP)
    expect(blank.locator("h3")).to_contain_text(MARKUP)
    assert blank.locator("img").count() == 0


def test_a_models_own_targets_show_in_the_list_and_for_each_recording(blank, monkeypatch, tmp_path):
    model = with_target(monkeypatch, MARKUP)
    lengths_s = {"clear": 8, "partial": 18.2}
    results = [
        model.screen([(heart_sound(seconds=seconds), RATE_HZ)], patient=id_)
        for id_, seconds in lengths_s.items()
    ]
    write_report(tmp_path / "report.html", results, model)
    blank.goto((tmp_path / "report.html").as_uri())
    blank.get_by_role("searchbox").fill("flagged")
    assert listed(blank) == ["partial"]
    blank.get_by_text(f"{MARKUP} flagged").click()
    expect(blank.locator(".findings")).to_contain_text(f"{MARKUP}: flagged. Probability: 91%.")
    expect(blank.locator(".recording dl")).to_contain_text(f"{MARKUP}91%, flagged")


def test_a_model_of_targets_alone_lists_what_it_flagged(blank, monkeypatch, tmp_path):
    with_target(monkeypatch, "AS", tasks=("beats",)).save(tmp_path / "model")
    data, report = write_target_patients(tmp_path / "data"), tmp_path / "report.html"
    assert status_of("screen", data, "--model", tmp_path / "model", "--report", report) == 0
    blank.goto(report.as_uri())
    assert listed(blank) == ["yes", "silent", "no"]
    expect(blank.locator("tbody .step")).to_have_text(["Flagged", "Not clear", "Not flagged"])
    expect(blank.locator(".number")).to_have_text(["Probability", "AS 90%", "-", "AS 40%"])
    blank.get_by_role("button", name="1 Flagged").click()
    blank.locator("tbody tr").click()
    expect(blank.locator(".headline")).to_have_text("AS flagged")
    expect(blank.locator(".findings")).to_contain_text("does not judge murmurs")


def test_a_model_of_the_outcome_alone_does_not_call_poor_sound_abnormal(model):
    outcome_only = replace(model, decider=replace(model.decider, tasks=("outcome",)))
    sounds = (heart_sound(murmur_level=0.4), np.zeros(20_000))
    views = [patient_view(outcome_only.screen([(sound, RATE_HZ)])) for sound in sounds]
    assert [view["step_title"] for view in views] == ["Predicted abnormal", "Not clear"]


@pytest.mark.parametrize("tasks", [("murmur", "outcome", "beats"), ("beats",)])
def test_a_doubtful_target_keeps_a_patients_sound(monkeypatch, tmp_path, tasks):
    model = with_target(monkeypatch, "AS", tasks=tasks)
    near, far = ((heart_sound(seconds=seconds), RATE_HZ) for seconds in (10.1, 18))
    noise = (np.random.default_rng(0).normal(size=4 * RATE_HZ), RATE_HZ)
    # "sure" has the other's recording too, so by the murmur alone they are at least as doubtful.
    patients = {"sure": [near, far], "doubtful": [near], "noisy": [noise]}
    sure, *others = (model.screen(sounds, patient=id_) for id_, sounds in patients.items())
    monkeypatch.setattr(evidence, "MOST_PATIENTS", 3)
    write_report(tmp_path / "report.html", [*copies(sure, 3), *others], model)
    assert evidence_in(tmp_path / "report.html").keys() == {"sure-0", "doubtful", "noisy"}


def test_the_list_gives_no_probability_for_a_patient_who_is_unknown(model):
    result = model.screen([(heart_sound(), RATE_HZ), (np.zeros(RATE_HZ), RATE_HZ)], sites=["AV", "MV"])
    view = patient_view(result)
    assert (view["murmur"], view["probability"]) == ("Unknown", "-")


def test_each_patient_of_the_list_prints_on_a_sheet_of_their_own(blank, model, results, tmp_path):
    write_report(tmp_path / "report.html", copies(results["more"], 2), model)
    blank.goto((tmp_path / "report.html").as_uri())
    blank.evaluate("() => { window.print = () => {}; }")
    blank.get_by_role("button", name="Print each result").click()
    pages, _ = printed_pages(blank.pdf(format="A4"))
    assert [re.findall(r"partial-\d|Average of", text) for text in pages] == [
        ["partial-0", "Average of"],
        ["partial-1", "Average of"],
    ]


@pytest.mark.slow
def test_beyond_250_patients_the_doubtful_keep_their_sound_and_the_page_says_so(
    blank, model, results, tmp_path
):
    write_report(tmp_path / "report.html", [*copies(results["refer"], 259), results["again"]], model)
    kept = evidence_in(tmp_path / "report.html")
    assert len(kept) == 250
    assert kept["noisy"][0]["sound"]
    blank.goto((tmp_path / "report.html").as_uri())
    expect(blank.locator(".note")).to_contain_text("The recordings of 10 patients are left out")
    blank.get_by_role("button", name="Show more").click()
    assert len(listed(blank)) == 260
    blank.get_by_role("searchbox").fill("left out")
    assert len(listed(blank)) == 10
    blank.locator("tbody tr").first.click()
    expect(blank.locator(".headline")).to_have_text("Refer to a doctor")
    expect(blank.locator("#patient .note")).to_contain_text("recordings are left out")


@pytest.mark.parametrize(("most_bytes", "everyone"), [(300_000, True), (100_000, False)])
def test_recordings_are_shortened_before_anyone_is_left_out(
    model, results, tmp_path, monkeypatch, most_bytes, everyone
):
    monkeypatch.setattr(evidence, "MOST_BYTES", most_bytes)
    write_report(tmp_path / "report.html", copies(results["none"], 8), model)
    kept = evidence_in(tmp_path / "report.html")
    assert (len(kept) == 8) == everyone
    assert 0.7 * most_bytes < len(json.dumps(kept, separators=(",", ":"))) < 1.02 * most_bytes
    assert all(
        "are shown" in recording["sound"]["excerpt"]
        for recordings in kept.values()
        for recording in recordings
    )


def test_of_a_long_recording_only_the_stretch_with_the_murmur_is_kept(model, tmp_path):
    murmur, healthy = heart_sound(murmur_level=0.4), heart_sound()
    sound = np.concatenate([np.zeros(5 * RATE_HZ), np.tile(healthy, 13), np.tile(murmur, 10)])
    waveforms = []

    def screened():
        for _ in range(2):
            result = model.screen([(sound, RATE_HZ)], patient="long")
            waveforms.append(weakref.ref(result.recordings[0].waveform.samples))
            yield result
        yield model.screen([(healthy, RATE_HZ)])
        assert [waveform() for waveform in waveforms[:1]] == [None]

    write_report(tmp_path / "report.html", screened(), model)
    shown = evidence_in(tmp_path / "report.html")["long"][0]["sound"]
    assert shown["excerpt"].startswith("Seconds 115 to 235 are shown")
    assert shown["segments"][0][0] == pytest.approx(115, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_sound_is_rounded_to_less_than_its_own_noise(model, seed):
    rng = np.random.default_rng(seed)
    sound = heart_sound(seed, seconds=3, murmur_level=0.1)
    result = model.screen([(sound + 10.0 ** -(seed + 1) * rng.normal(size=len(sound)), RATE_HZ)])
    original = result.recordings[0].waveform.samples
    error = unpacked(patient_view(result)["recordings"][0]["sound"]["samples"]) - original
    original_power, error_power = (
        (np.abs(np.fft.rfft(samples[:5120].reshape(-1, 128) * np.hanning(128))) ** 2).mean(axis=0)[2:48]
        for samples in (original, error)
    )
    assert (error_power < original_power / 5).all()


def test_files_with_nothing_to_hear_get_their_reason(blank, few, tmp_path):
    (few / "broken.txt").write_text("nonsense")
    silent = min(few.glob("*.wav"))
    save(silent, np.zeros(20_000))
    assert status_of("screen", few, "--report", tmp_path / "report.html") == 3
    blank.goto((tmp_path / "report.html").as_uri())
    assert len(listed(blank)) == 13
    blank.get_by_role("button", name="broken").click()
    expect(blank.locator(".headline")).to_have_text("Could not be screened")
    blank.go_back()
    blank.get_by_role("button", name=silent.stem.split("_")[0], exact=True).click()
    expect(blank.locator(".recording", has_text=silent.name)).to_contain_text("silent")


def test_the_next_step_shows_without_scripts(browser, model, results, tmp_path):
    write_report(tmp_path / "report.html", results["refer"], model)
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    assert f"Refer to a doctor {MARKUP}" in page.inner_text("main")
    page.close()


def test_it_refuses_another_file_and_another_models_results(model, results, tmp_path):
    (tmp_path / "mine.html").write_text("my own page")
    with pytest.raises(stethos.StethosError, match="did not write"):
        write_report(tmp_path / "mine.html", results["none"], model)
    with pytest.raises(stethos.StethosError, match="from model 123456"):
        write_report(tmp_path / "report.html", replace(results["none"], model="123456"), model)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my own page"]


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "stethos/examples", "demo/examples")
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/report.md").read_text(), re.DOTALL):
        exec(example, {})
    assert list(evidence_in(tmp_path / "9979.html")) == ["9979"]
    assert evidence_in(tmp_path / "campaign.html").keys() == {"9979", "49678", "49719", "50123"}
