"""The app's pages in Chromium, against the real server, with real recordings as the microphone."""

import csv
import re
import resource
import shutil
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.app_client import CHROMIUM, as_microphone, launch_chromium, serving
from tests.browsers import FIREFOX_SETTINGS, firefox, printed_pages
from tests.support import ROOT, save, screened, stethos, with_target, write_target_patients

EXAMPLES = ROOT / "stethos/examples"
HOSTILE = '<img src=x onerror="document.title=1">'
# Lets a test see the microphone that the page has opened.
WATCH = """
if (navigator.mediaDevices) {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => {
        const stream = await open(wanted);
        window.track = stream.getAudioTracks()[0];
        return stream;
    };
}
"""
UNNAMED_CONTROLS = (
    r"^\s*- (button|textbox|combobox|radio|checkbox|link|searchbox|slider|progressbar)( \[|:|$)"
)


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    path = tmp_path_factory.mktemp("microphone") / "sound.wav"
    path.write_bytes(as_microphone(EXAMPLES / "9979_TV.flac"))
    return path


@pytest.fixture(scope="module")
def browser(microphone):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield launch_chromium(playwright, microphone)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("app"), "--add", EXAMPLES) as running:
        yield running


@pytest.fixture
def page(browser):
    context = browser.new_context(permissions=["microphone"], viewport={"width": 1366, "height": 700})
    context.add_init_script(WATCH)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield context.new_page()
    context.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_new_patient(page, app, id_):
    key = app.call("POST", "patients", {"id": id_})["key"]
    page.goto(f"{app.link}#/patients/{key}")
    expect(page.locator(".headline")).to_have_text("Ready to record")
    return key


def wait_until_recorded(page, seconds):
    at_least = "|".join(map(str, range(int(seconds), 61)))
    expect(page.locator("#length")).to_have_text(re.compile(f"^({at_least}) s"))


def assert_controls_have_names(page):
    assert re.findall(UNNAMED_CONTROLS, page.locator("body").aria_snapshot(), re.MULTILINE) == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "murmur"), [("9979_TV.flac", "Present"), ("49678_PV.flac", "Absent")])
def test_a_recording_by_keyboard_gets_its_files_verdict(page, app, microphone, capsys, name, murmur):
    (expected,) = screened(capsys, EXAMPLES / name)
    (of_file,) = expected["recordings"]
    microphone.write_bytes(as_microphone(EXAMPLES / name))
    page.goto(f"{app.link}#/new")
    expect(page.get_by_role("textbox", name="Patient id")).to_be_focused()
    page.keyboard.type(f"by microphone {name}\n")
    expect(button(page, "Record")).to_be_focused()
    page.keyboard.press("Space")

    wait_until_recorded(page, 8)
    expect(page.locator("#quality")).to_contain_text("Good sound")
    live_rate = int(page.locator("#heart-rate").inner_text().removesuffix("/min"))
    assert live_rate == pytest.approx(of_file["heart_rate"], rel=0.1)
    assert "murmur" not in page.locator("main").inner_text().lower()
    settings = page.evaluate("track.getSettings()")
    assert not any(settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl"))
    assert_controls_have_names(page)
    wait_until_recorded(page, of_file["duration_s"])
    page.keyboard.press("Space")

    expect(page.locator("#result .patient")).to_have_attribute("data-step", expected["next_step"])
    expect(page.get_by_role("radio", name="pulmonary")).to_be_checked()
    result = app.call("GET", f"patients/{page.url.split('/')[-1]}")["result"]
    assert result["murmur"] == expected["murmur"] == murmur
    assert result["probabilities"]["Present"] == pytest.approx(expected["probabilities"]["Present"], abs=0.1)
    assert page.evaluate("track.readyState") == "ended"


@pytest.mark.slow
def test_the_live_rate_outlasts_one_unsure_window_but_not_many(page, app, microphone):
    microphone.write_bytes(as_microphone(EXAMPLES / "49678_PV.flac"))
    open_new_patient(page, app, "unsure rate")
    rates, shown = iter([88]), []

    def answer(route):
        shown.append(page.locator("#heart-rate").inner_text())
        route.fulfill(json={"quality": "good", "heart_rate": next(rates, None)})

    page.route("**/api/live", answer)
    button(page, "Record").click()
    expect(page.locator("#heart-rate")).to_have_text("88/min")
    expect(page.locator("#heart-rate")).to_have_text("-")
    assert shown[:3] == ["-", "88/min", "88/min"]
    button(page, "Stop").click()


@pytest.mark.slow
def test_poor_sound_is_explained_while_recording_and_its_site_stays_chosen(page, app, microphone, tmp_path):
    microphone.write_bytes(
        as_microphone(save(tmp_path / "hiss.wav", np.random.default_rng(0).normal(size=40_000)))
    )
    open_new_patient(page, app, "noisy")
    button(page, "Record").click()
    expect(page.locator("#quality")).to_contain_text(re.compile("Poor sound .*[Hh]eart"))
    button(page, "Stop").click()
    expect(page.locator(".headline")).to_contain_text("Record again")
    expect(page.get_by_role("radio", name="aortic area (AV): poor sound")).to_be_checked()


def test_from_files_to_a_review_and_exports(page, app):
    page.goto(f"{app.link}#/new")
    page.get_by_role("textbox", name="Patient id").fill(HOSTILE)
    assert app.token not in page.url
    assert_controls_have_names(page)
    button(page, "Start screening").click()
    expect(button(page, "Record")).to_be_visible()
    page.locator("#files").set_input_files(
        [EXAMPLES / "9979_AV.flac", EXAMPLES / "9979_TV.flac", EXAMPLES / "CREDIT.md"]
    )
    expect(page.locator("#recorder-problem")).to_contain_text("Not added: CREDIT.md")
    expect(page.locator(".headline")).to_contain_text("Refer")
    expect(page.locator(".headline")).to_be_in_viewport()

    page.get_by_text("not reviewed yet").click()
    page.get_by_role("radio", name="Murmur present").check()
    page.get_by_role("checkbox", name="TV").check()
    page.get_by_role("textbox", name="Note").fill(HOSTILE)
    assert_controls_have_names(page)
    button(page, "Save review").click()
    expect(page.locator("#review-state")).to_contain_text("murmur present")
    printed_review = page.get_by_text("Clinician's review: Murmur present. Note")
    expect(printed_review).to_be_hidden()
    page.emulate_media(media="print")
    expect(printed_review).to_be_visible()
    expect(page.locator("#recorder")).to_be_hidden()
    page.emulate_media(media="screen")

    page.get_by_role("link", name="Patients").click()
    page.get_by_role("searchbox").fill("onerror")
    expect(page.locator("#list tbody th")).to_have_text([HOSTILE])
    assert page.title() == "Patients - Stethos"
    with page.expect_download() as table:
        button(page, "Export results (CSV)").click()
    rows = csv.DictReader(table.value.path().read_text().splitlines())
    assert [row["clinician_murmur"] for row in rows if row["patient"] == HOSTILE] == ["Present"] * 2
    with page.expect_download() as archive:
        button(page, "Export labelled recordings").click()
    assert "stethos-data/labels.csv" in zipfile.ZipFile(archive.value.path()).namelist()


@pytest.mark.slow
def test_a_dropped_file_goes_to_the_marked_site_and_a_patient_can_be_corrected_and_deleted(page, app):
    key = open_new_patient(page, app, "mistyped")
    page.get_by_role("radio", name="mitral").check()
    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "rec001.flac"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    page.evaluate(drop, list((EXAMPLES / "49678_MV.flac").read_bytes()))
    expect(page.locator("#saved")).to_have_text("Saved rec001.flac, as the mitral area (MV).")
    button(page, "Correct").click()
    page.get_by_role("textbox", name="Patient id").fill("corrected")
    page.get_by_role("textbox", name="Weight").fill("900")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Weight '900'")
    page.get_by_role("textbox", name="Weight").fill("29")
    button(page, "Save").click()
    expect(page.locator(".banner")).to_contain_text("Patient corrected 29 kg")
    button(page, "Delete").click()
    button(page, "Delete patient").click()
    expect(page.get_by_role("heading", name="Patients")).to_be_visible()
    assert not (app.folder / "audio" / key).exists()


@pytest.mark.slow
def test_files_with_unclear_names_get_a_warning_until_someone_has_checked_them(page, app):
    def add(name, example):
        file = {"name": name, "mimeType": "audio/flac", "buffer": (EXAMPLES / example).read_bytes()}
        page.locator("#files").set_input_files(file)
        expect(page.locator("#saved")).to_contain_text(name)

    open_new_patient(page, app, "mixed up")
    warning = page.locator("#result").get_by_text("may mean different patients")
    add("mitral_ana.flac", "49678_MV.flac")
    add("mitral_ben.flac", "9979_MV.flac")
    expect(warning).to_be_in_viewport()
    page.emulate_media(media="print")
    expect(warning).to_be_visible()
    page.emulate_media(media="screen")
    button(page, "They are all this patient's").click()
    expect(warning).to_be_hidden()
    add("mitral_eva.flac", "49719_MV.flac")
    expect(warning).to_be_visible()


@pytest.mark.slow
def test_a_recording_outlasts_a_killed_server_and_a_closed_tab(page, microphone, tmp_path):
    microphone.write_bytes(as_microphone(EXAMPLES / "9979_TV.flac"))
    with serving(tmp_path) as first:
        key = open_new_patient(page, first, "unlucky")
    button(page, "Record").click()
    wait_until_recorded(page, 3)
    button(page, "Stop").click()
    expect(page.locator("#outbox")).to_contain_text("The recording is kept in this browser")
    expect(page.locator(".headline")).to_have_text("No result yet")
    tabs = [page.context.new_page() for _ in range(2)]
    page.close()
    with serving(tmp_path, port=first.host.split(":")[1]) as second:
        for tab in tabs:  # a reload has no token in its address
            tab.goto(f"http://{second.host}/#/patients/{key}", wait_until="commit")
        for tab in tabs:
            expect(tab.locator("#result .recording")).to_have_count(1)
        assert len(second.call("GET", f"patients/{key}")["recordings"]) == 1


@pytest.mark.slow
def test_a_full_disk_is_shown_and_the_recording_is_saved_once_there_is_room(page, app):
    open_new_patient(page, app, "no room")
    limits = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        page.locator("#files").set_input_files(EXAMPLES / "9979_TV.flac")
        expect(page.locator("#outbox")).to_contain_text("The disk is full")
    finally:
        resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, limits)
    expect(page.locator(".headline")).to_contain_text("Refer")
    expect(page.locator("#outbox")).to_be_empty()


@pytest.mark.slow
def test_a_review_from_another_tab_is_not_overwritten_unseen(page, app):
    key = open_new_patient(page, app, "reviewed twice")
    app.upload(key, (EXAMPLES / "9979_TV.flac").read_bytes())
    tabs = {"first opinion": page.context.new_page(), "second opinion": page.context.new_page()}
    for note, tab in tabs.items():
        tab.goto(page.url)
        tab.get_by_text("not reviewed yet").click()
        tab.get_by_role("textbox", name="Note").fill(note)
    first, second = tabs.values()
    button(first, "Save review").click()
    expect(second.locator("#review-state")).to_contain_text("no murmur label")
    button(second, "Save review").click()
    expect(second.locator("#review .problem")).to_contain_text("first opinion")
    expect(second.get_by_role("textbox", name="Note")).to_have_value("second opinion")
    assert app.call("GET", f"patients/{key}")["review"]["note"] == "first opinion"
    button(second, "Save review").click()
    expect(first.get_by_role("textbox", name="Note")).to_have_value("second opinion")


@pytest.mark.slow
def test_a_recording_that_is_saved_while_its_patient_loads_is_in_the_result(page, app):
    key = open_new_patient(page, app, "slow page")
    uploads, reads = [], []
    page.route("**/recordings/*", lambda route: uploads.append(route))
    with page.expect_request("**/recordings/*"):
        page.locator("#files").set_input_files(EXAMPLES / "9979_TV.flac")
    page.get_by_role("link", name="Patients").click()
    outdated = app.call("GET", f"patients/{key}")
    page.route(f"**/api/patients/{key}", lambda route: reads.append(route), times=1)
    with page.expect_request(f"**/api/patients/{key}"):
        button(page, "slow page").click()
    uploads[0].continue_()
    page.evaluate("""async () => {
        const { events, waiting } = await import("/static/outbox.js");
        if (waiting.size) await new Promise((saved) => events.addEventListener("saved", saved));
    }""")
    reads[0].fulfill(json=outdated)
    expect(page.locator(".headline")).to_contain_text("Refer")


@pytest.mark.slow
def test_the_next_patient_is_not_offered_while_a_recording_has_to_be_made_again(page, app, tmp_path):
    open_new_patient(page, app, "nearly done")
    page.locator("#files").set_input_files(sorted(EXAMPLES.glob("49678_*")))
    expect(page.get_by_role("link", name="Next patient")).to_be_visible()
    page.locator("#files").set_input_files(save(tmp_path / "neck_Phc.wav", np.zeros(20_000)))
    expect(page.locator(".headline")).to_have_text("Record again")
    expect(page.get_by_role("link", name="Next patient")).to_be_hidden()


@pytest.mark.slow
def test_a_model_of_targets_alone_lists_what_it_flagged(page, monkeypatch, tmp_path):
    with_target(monkeypatch, "AS", tasks=("beats",)).save(tmp_path / "model")
    data, model = write_target_patients(tmp_path / "data"), f"--model={tmp_path / 'model'}"
    with serving(tmp_path / "app", model) as app:
        stethos("serve", app.folder, model, "--add", data, "--no-browser")
        app.call("POST", "patients", {"id": "waiting"})
        page.goto(app.link)
        expect(page.locator("tbody .step")).to_have_text(["No result", "Flagged", "Not clear", "Not flagged"])
        button(page, "1 Not flagged").click()
        page.locator("tbody tr").click()
        expect(page.locator(".headline")).to_have_text("AS not flagged")


@pytest.mark.slow
def test_a_patient_who_waits_is_found_and_opens_at_the_poor_site(page, app, tmp_path):
    key = app.call("POST", "patients", {"id": "waits"})["key"]
    app.upload(key, save(tmp_path / "silent.wav", np.zeros(20_000)).read_bytes(), site="TV")
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(app.link)
    page.get_by_role("searchbox").fill("not reviewed")
    expect(button(page, "9979")).to_be_hidden()
    button(page, "waits").click()
    expect(page.get_by_role("radio", name="tricuspid area (TV): poor sound")).to_be_checked()
    expect(button(page, "Record")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_the_printed_list_breaks_no_id_or_label(page, app):
    page.goto(app.link)
    expect(button(page, "49678")).to_be_visible()
    pages, smallest_pt = printed_pages(page.pdf(format="A4"))
    assert {"49678", "49719", "50123", app.call("GET", "about")["model"]} <= set(" ".join(pages).split())
    assert smallest_pt >= 7


def test_a_denied_or_missing_microphone_gets_advice(page, app):
    page.context.clear_permissions()
    open_new_patient(page, app, "no microphone")
    button(page, "Record").click()
    expect(page.locator("#recorder-problem")).to_contain_text("allow the microphone")
    page.evaluate(
        """() => {
        navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("", "NotFoundError"));
    }"""
    )
    button(page, "Record").click()
    expect(page.locator("#recorder-problem")).to_contain_text("Plug it in")


@pytest.mark.slow
def test_the_chosen_input_is_used_and_processing_that_stays_on_is_named(page, app):
    open_new_patient(page, app, "stubborn browser")
    page.get_by_label("Input").select_option(label="Fake Audio Input 2")
    page.reload()
    expect(page.get_by_label("Input").locator("option:checked")).to_have_text("Fake Audio Input 2")
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia;
        navigator.mediaDevices.getUserMedia = ({ audio }) =>
            open({ audio: { ...audio, noiseSuppression: true } });
    }""")
    button(page, "Record").click()
    expect(page.locator("#recorder-problem")).to_contain_text("will not turn off its noise suppression.")
    assert page.evaluate("track.label") == "Fake Audio Input 2"
    wait_until_recorded(page, 1)
    page.evaluate("track.dispatchEvent(new Event('ended'))")  # as when it is unplugged
    expect(page.locator("#recorder-problem")).to_contain_text("disconnected")
    expect(page.locator("#recordings")).to_contain_text("(with noise suppression).wav")


@pytest.mark.slow
def test_a_folder_of_version_1_shows_its_own_models_result_until_asked(page, tmp_path):
    with serving(shutil.copytree(ROOT / "tests/app-1", tmp_path / "old")) as app:
        page.goto(app.link)
        button(page, "S1").click()
        expect(page.get_by_text("This result is from model 000001")).to_be_visible()
        button(page.locator(".recording").first, "Play").click()
        expect(page.get_by_role("button", name="Pause")).to_be_visible()
        button(page, "Screen again").click()
        expect(page.get_by_text("model 000001 said: murmur present")).to_be_visible()
        page.locator("#recordings button").click()
        expect(page.get_by_role("dialog")).to_contain_text(re.compile("flagged this .* earlier models"))
        button(page, "Cancel").click()
        button(page, "Quit").click()
        button(page, "Quit Stethos").click()
        expect(page.get_by_text("Stethos has stopped")).to_be_visible()
        assert app.process.wait(10) == 0


@pytest.mark.slow
def test_on_a_phone_the_next_step_is_in_sight_and_the_docs_can_screen_a_file(page, app):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(app.link)
    button(page, "9979").click()
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    page.locator(".recording").last.scroll_into_view_if_needed()
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("link", name="HTTP interface").click()
    page.get_by_label("Try it").set_input_files(EXAMPLES / "9979_TV.flac")
    button(page, "Send").click()
    expect(page.get_by_role("status")).to_contain_text('"next_step": "refer"')


@pytest.mark.slow
def test_firefox_records_too(app, monkeypatch):
    """Its fake microphone plays a steady tone, which is no heart."""
    for setting in ("media.navigator.streams.fake", "media.navigator.permission.disabled"):
        monkeypatch.setitem(FIREFOX_SETTINGS, setting, True)
    key = app.call("POST", "patients", {"id": "in Firefox"})["key"]
    with firefox() as browser:
        browser.send("Navigate", url=f"{app.link}#/patients/{key}")
        browser.find(".headline")
        browser.click("#record")
        browser.wait_for("document.getElementById('quality').dataset.quality === 'poor'")
        browser.click("#record")
        browser.find("#result [data-step='record again']")
    (recording,) = app.call("GET", f"patients/{key}")["result"]["recordings"]
    assert recording["duration_s"] >= 5
