"""`stethos serve`, through its HTTP interface."""

import asyncio
import csv
import http.client
import io
import json
import os
import queue
import re
import resource
import secrets
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.app_client import serving
from stethos import StethosError, audio, load
from stethos.datasets.folders import read_dataset
from stethos.inference.decisions import UNCLEAR, Decider
from stethos.inference.model import HeartModel
from stethos.web import campaign, exports, live, server
from stethos.web.guard import MAX_UPLOAD_BYTES
from stethos.web.store import SCHEMA_VERSION, Store, new_key
from tests.support import (
    RATE_HZ,
    ROOT,
    TINY,
    heart_sound,
    refusal,
    save,
    screened,
    status_of,
    stethos,
    with_target,
)

EXAMPLES = ROOT / "stethos/examples"
SITES = ("AV", "PV", "TV", "MV")
NO_TOKEN = {"Authorization": ""}
HOSTILE = "=1+1,\"<b>'; DROP TABLE patients; ../é"

# `stethos`, which is killed just before or after the second call of a function.
KILLED = """
import itertools, pkgutil, signal, sys
from stethos.cli.main import main

owner, name, when, *arguments = sys.argv[1:]
function, calls = getattr(pkgutil.resolve_name(owner), name), itertools.count(1)

def killing(*given):
    is_due = next(calls) == 2
    if is_due and when == "before":
        signal.raise_signal(signal.SIGKILL)
    answer = function(*given)
    if is_due:
        signal.raise_signal(signal.SIGKILL)
    return answer

setattr(pkgutil.resolve_name(owner), name, killing)
main(arguments)
"""


def wav(sound):
    return audio.encode(0.5 * sound / np.abs(sound).max(), RATE_HZ, "wav", "pcm_s16le", 0)


def healthy(site):
    return (EXAMPLES / f"49678_{site}.flac").read_bytes()


def murmur(site="TV"):
    return (EXAMPLES / f"9979_{site}.flac").read_bytes()


def noise(seconds=8):
    return wav(np.random.default_rng(0).normal(size=seconds * RATE_HZ))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("app")
    with serving(scratch / "patients", env=os.environ | {"TMPDIR": str(scratch)}) as running:
        yield running


def new_patient(app, *recordings, **details):
    """Each recording is (site, content)."""
    patient = app.call("POST", "patients", {"id": secrets.token_hex(4)} | details)
    for site, content in recordings:
        patient = app.upload(patient["key"], content, site=site, name=f"{site}.flac").json()
    return patient


def review(app, patient, **label):
    keys = [recording["key"] for recording in patient["recordings"]]
    body = {"reviewed": keys, "revision": patient["review"]["revision"]} | label
    return app.request("PUT", f"/api/patients/{patient['key']}/review", body)


def stored_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def exported(app, target):
    zipfile.ZipFile(io.BytesIO(app.request("GET", "/api/export/data.zip").content)).extractall(target)
    return target / "stethos-data"


# Screening for other programs


def test_screening_answers_as_the_command_does_and_stores_nothing(app, capsys):
    paths = [EXAMPLES / "9979_AV.flac", EXAMPLES / "9979_MV.flac"]
    before = stored_files(app.folder.parent)
    answer = app.screen([(path.name, path.read_bytes()) for path in paths], age=7, sex="female", weight=20)
    assert [answer.json()] == screened(capsys, *paths, "--age=7", "--sex=female", "--weight=20")
    assert app.screen([("long.wav", wav(np.tile(heart_sound(), 15)))]).status == 200
    assert stored_files(app.folder.parent) == before


def test_eight_clients_each_get_their_own_answer(app):
    with ThreadPoolExecutor(8) as clients:
        answers = clients.map(lambda content: app.screen([("a", content)]), [murmur(), healthy("AV")] * 4)
    assert [answer.json()["murmur"] for answer in answers] == ["Present", "Absent"] * 4


@pytest.mark.parametrize(
    ("files", "fields", "cause"),
    [
        ([], {"age": 3}, "files"),
        ([("notes.wav", b"not a sound")], {}, "notes.wav"),
        ([("empty.wav", b"")], {}, "empty"),
        ([("a.flac", murmur())], {"age": 300}, "age"),
        ([("2530_AV.flac", murmur()), ("9979_AV.flac", healthy("AV"))], {}, "different patients"),
        ([(str(EXAMPLES / "9979_AV.flac"), b"only the content counts")], {}, "9979_AV.flac"),
    ],
)
def test_bad_input_is_refused_with_its_cause(app, files, fields, cause):
    answer = app.screen(files, **fields)
    assert answer.status == 422
    assert cause in answer.json()["detail"]


def test_live_feedback_has_no_verdict_and_does_not_blame_a_short_window(app):
    good = app.call("POST", "live", wav(heart_sound(per_minute=95, murmur_level=0.4)))
    assert good == {"quality": "good", "reason": None, "heart_rate": pytest.approx(95, abs=3)}
    assert app.call("POST", "live", wav(heart_sound(seconds=1)))["quality"] == "listening"
    poor = app.call("POST", "live", noise())
    assert poor["quality"] == "poor"
    assert "heart" in poor["reason"]


def test_live_feedback_waits_for_an_input_that_starts_with_silence(app):
    sound = np.concatenate([np.zeros(9 * RATE_HZ), heart_sound(seconds=1)])
    assert app.call("POST", "live", wav(sound))["quality"] == "listening"


@pytest.mark.parametrize(
    ("reason", "seconds", "shown"),
    [("there is hum", 4, False), ("there is hum", 6, True), (UNCLEAR, 6, False), (UNCLEAR, 9, True)],
)
def test_live_feedback_names_a_cause_sooner_than_mere_doubt(monkeypatch, reason, seconds, shown):
    decide = Decider.decide
    monkeypatch.setattr(Decider, "decide", lambda *given: replace(decide(*given), reason=reason))
    assert live.feedback(load(), wav(heart_sound(seconds=seconds))).reason == (reason if shown else None)


def test_the_docs_describe_every_call_with_nothing_from_the_network(app):
    page = app.request("GET", "/docs").content.decode()
    paths = app.request("GET", "/openapi.json").json()["paths"]
    assert "/api/screen" in paths
    assert all(f"{method.upper()} {path}<" in page for path in paths for method in paths[path])
    links = re.findall(r'(?:src|href)="(.*?)"', page)
    assert {app.request("GET", link).status for link in links} == {200}


# Safety


def test_every_address_needs_the_token(app):
    paths = app.request("GET", "/openapi.json").json()["paths"]
    calls = [(method.upper(), re.sub("{.*?}", "0" * 32, path)) for path in paths for method in paths[path]]
    calls += [
        ("GET", path) for path in ("/", "/docs", "/openapi.json", "/static/app.js", "/viewer/list.js", "/x")
    ]
    for headers in (NO_TOKEN, {"Authorization": "Bearer é"}):
        assert {app.request(*call, headers=headers).status for call in calls} == {401}
    assert app.request("GET", "/?token=&ticket=.", headers=NO_TOKEN).status == 401


def test_the_cookie_opens_pages_but_no_data(app):
    """A browser sends it to every other server on this computer too."""
    page = app.request("GET", f"/?token={app.token}", headers=NO_TOKEN)
    assert "HttpOnly" in page.headers["Set-Cookie"]
    cookie = NO_TOKEN | {"Cookie": page.headers["Set-Cookie"].split(";")[0]}
    assert app.request("GET", "/static/app.js", headers=cookie).status == 200
    assert b'name="data-key" content=""' in app.request("GET", "/", headers=cookie).content
    assert app.request("GET", "/api/patients", headers=cookie).status == 401


def test_a_ticket_works_once(app):
    path = f"/api/patients?ticket={app.call('POST', 'tickets')['ticket']}"
    assert [app.request("GET", path, headers=NO_TOKEN).status for _ in range(2)] == [200, 401]


def test_other_hosts_and_origins_are_refused_even_with_the_token(app):
    port = app.host.split(":")[1]

    def status(**headers):
        return app.request("GET", "/api/about", headers=headers).status

    assert status(Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200
    hosts = (f"clinic.example:{port}", "127.0.0.1.example", "[", "")
    assert {status(Host=host) for host in hosts} == {403}
    assert {status(Origin=origin) for origin in ("http://clinic.example", "http://127.0.0.1:1", "null")} == {
        403
    }


@pytest.mark.parametrize("states_length", [True, False])
def test_a_large_upload_is_refused_before_it_ends(app, states_length):
    with closing(http.client.HTTPConnection(app.host, timeout=30)) as connection:
        connection.putrequest("POST", "/api/screen")
        connection.putheader("Authorization", f"Bearer {app.token}")
        connection.putheader("Content-Type", "multipart/form-data; boundary=b")
        if states_length:
            connection.putheader("Content-Length", str(MAX_UPLOAD_BYTES + 1))
            connection.endheaders()
        else:
            connection.putheader("Transfer-Encoding", "chunked")
            connection.endheaders(b"%x\r\n" % (2 * MAX_UPLOAD_BYTES))
            connection.send(b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n')
            connection.send(bytes(MAX_UPLOAD_BYTES))
        answer = connection.getresponse()
        assert (answer.status, "100 MB" in json.load(answer)["detail"]) == (413, True)


def test_ids_names_and_notes_stay_text(app):
    patient = new_patient(app, id=HOSTILE)
    patient = app.upload(patient["key"], murmur(), name="../../outside.py", site="../x").json()
    assert review(app, patient, murmur="Present", note=HOSTILE).json()["review"]["note"] == HOSTILE
    assert (patient["id"], patient["recordings"][0]["name"]) == (HOSTILE, "outside.py")
    names = [path.name for path in (app.folder / "audio").rglob("*")]
    assert all(re.fullmatch(r"[0-9a-f]{32}(\.flac|\.wav|\.audio)?", name) for name in names)
    assert not list(app.folder.parent.glob("outside*"))
    table = app.request("GET", "/api/export/results.csv").content
    rows = csv.DictReader(io.StringIO(table.decode("utf-8-sig")))
    assert (f"'{HOSTILE}", f"'{HOSTILE}") in [(row["patient"], row["note"]) for row in rows]


def test_the_table_of_results_has_everyone_with_both_opinions(app):
    waiting, flagged = new_patient(app), new_patient(app, ("TV", murmur()), age="7")
    review(app, flagged, murmur="Absent")
    table = app.request("GET", "/api/export/results.csv").content.decode("utf-8-sig")
    rows = {row["patient"]: row for row in csv.DictReader(io.StringIO(table))}
    columns = ("next_step", "patient_murmur", "clinician_murmur", "file", "age", "model")
    assert [*map(rows[flagged["id"]].get, columns)] == [
        "refer",
        "Present",
        "Absent",
        "TV.flac",
        "7",
        load().id,
    ]
    assert [*map(rows[waiting["id"]].get, columns)] == [""] * 6


def test_only_this_user_can_read_the_folder(app):
    new_patient(app, ("AV", murmur()))
    assert [path for path in (app.folder, *app.folder.rglob("*")) if path.stat().st_mode & 0o077] == []


# Patients


def test_a_patient_goes_from_site_to_site_to_a_result(app, capsys):
    patient = new_patient(app, age="8")
    steps = [app.upload(patient["key"], healthy(site), name=f"49678_{site}.flac").json() for site in SITES]
    assert [step["result"]["next_step"] for step in steps] == ["record more sites"] * 3 + ["none"]
    paths = [EXAMPLES / f"49678_{site}.flac" for site in SITES]
    assert [steps[-1]["result"]] == screened(capsys, *paths, "--age=8", "--patient", patient["id"])
    row = app.call("GET", "patients")[0]
    assert (row["patient"], row["step"], row["model"]) == (patient["id"], "none", load().id)
    path = f"/api/patients/{patient['key']}/recordings/{steps[0]['recordings'][0]['key']}"
    assert app.request("GET", path).content == healthy("AV")


def test_a_good_recording_replaces_a_poor_one_but_never_a_murmur(app):
    patient = new_patient(app, ("AV", noise()))
    assert patient["result"]["next_step"] == "record again"
    assert app.upload(patient["key"], healthy("AV"), site="AV").json()["result"]["murmur"] == "Absent"
    patient = new_patient(app, ("TV", murmur()), ("TV", healthy("TV")))
    assert patient["result"]["next_step"] == "refer"


def test_sending_again_makes_no_duplicate_and_undoes_no_deletion(app):
    patient, key = new_patient(app)["key"], secrets.token_hex(16)
    with ThreadPoolExecutor(3) as tabs:
        answers = tabs.map(lambda key: app.upload(patient, murmur(), key, site="TV"), [key] * 3)
    assert [len(answer.json()["recordings"]) for answer in answers] == [1, 1, 1]
    assert len(app.upload(patient, murmur(), site="TV").json()["recordings"]) == 1
    assert app.upload(patient, murmur(), site="MV").status == 409
    assert app.call("DELETE", f"patients/{patient}/recordings/{key}")["result"] is None
    assert app.upload(patient, murmur(), key, site="TV").json()["recordings"] == []


def test_a_file_that_is_no_sound_changes_nothing(app):
    patient = new_patient(app, ("AV", healthy("AV")))
    answer = app.upload(patient["key"], b"a letter", name="letter.wav")
    assert (answer.status, answer.json()["detail"].split(":")[0]) == (422, "letter.wav")
    assert app.call("GET", f"patients/{patient['key']}") == patient
    assert len(list((app.folder / "audio" / patient["key"]).iterdir())) == 1


def test_a_patient_takes_only_so_many_recordings(tmp_path, monkeypatch):
    monkeypatch.setattr(campaign, "MOST_RECORDINGS", 1)
    patients = campaign.Campaign(Store(tmp_path), load())
    key = patients.add_patient("full", {})
    for _ in range(2):  # sending one again is still no fault
        patients.add_recording(key, new_key(), "", "AV", healthy("AV"))
    with pytest.raises(StethosError, match="at most 1 recordings"):
        patients.add_recording(key, new_key(), "", "PV", healthy("PV"))


def test_a_models_own_targets_reach_the_page_the_list_and_the_table(tmp_path, monkeypatch):
    patients = campaign.Campaign(Store(tmp_path), with_target(monkeypatch, "AS"))
    key = patients.add_patient("stenosis", {})
    patients.add_recording(key, new_key(), "", "AV", wav(heart_sound(seconds=18.2)))
    view = patients.patient(key)["view"]
    assert "AS: flagged. Probability: 91%." in view["lines"]
    assert ["AS", "91%, flagged"] in view["recordings"][0]["facts"]
    with patients.store.reading() as tables:
        assert json.loads(tables.list_as_json())[0]["flagged"] == ["AS"]
    (row,) = csv.DictReader(exports.results_csv(patients.store).decode().splitlines())
    assert (row["patient_target_AS"], row["target_AS_probability"]) == ("TRUE", "0.91")


def test_a_lost_file_clears_nobody_and_is_named_as_the_user_knows_it(app):
    patient = new_patient(app, ("AV", healthy("AV")))
    shutil.rmtree(app.folder / "audio" / patient["key"])
    result = app.call("POST", f"patients/{patient['key']}/screen")["result"]
    assert (result["murmur"], result["error"]) == ("Unknown", "AV.flac: No such file or directory")
    assert str(app.folder).encode() not in app.request("GET", "/api/export/results.csv").content


def test_a_deleted_recording_stays_in_no_other_models_result(tmp_path):
    first, second = (campaign.Campaign(Store(tmp_path), replace(load(), first_id=id_)) for id_ in "ab")
    key, mistake = first.add_patient("Ana", {}), new_key()
    first.add_recording(key, mistake, "Quintela.flac", "TV", murmur())
    second.add_recording(key, new_key(), "Ana.flac", "AV", healthy("AV"))
    second.delete_recording(key, mistake)
    patient = second.patient(key)
    assert (patient["result"]["murmur"], patient["earlier_results"]) == ("Absent", [])
    assert b"Quintela" not in b"".join(stored_files(tmp_path).values())


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        ("49678_AV.flac", "9979_AV.flac", "show different patients, 49678 and 9979"),
        ("mitral_ana.flac", "mitral_ben.flac", "may mean different patients"),
        ("1001_AV.flac", "1002_MV.flac", "may mean different patients"),
        ("ana.flac", "ben.flac", "do not show"),
        ("ana_AV.flac", "ana_MV.flac", None),
        ("AV 10-15-00.wav", "AV 10-16-30 (with noise suppression).wav", None),
        ("AV 10-15-00.wav", "rec001.flac", None),
        ("", "", None),
    ],
)
def test_files_that_may_be_two_peoples_get_a_warning(app, first, second, warning):
    key = new_patient(app)["key"]
    assert app.upload(key, healthy("AV"), name=first).json()["warning"] is None
    shown = app.upload(key, murmur(), name=second).json()["warning"]
    assert warning in shown if warning else shown is None


def test_the_table_of_results_warns_of_files_until_someone_has_checked_them(app):
    def warnings():
        table = app.request("GET", "/api/export/results.csv").content.decode("utf-8-sig")
        return [
            row["warning"] for row in csv.DictReader(io.StringIO(table)) if row["patient"] == patient["id"]
        ]

    key = new_patient(app)["key"]
    app.upload(key, healthy("MV"), name="mitral_ana.flac")
    patient = app.upload(key, murmur("MV"), name="mitral_ben.flac").json()
    assert warnings() == ["Check the files: their names may mean different patients."] * 2
    app.call(
        "POST", f"patients/{key}/confirm", {"recordings": [file["key"] for file in patient["recordings"]]}
    )
    assert warnings() == ["", ""]


def test_a_data_folder_says_whose_its_files_are(app, tmp_path):
    for name, site in (("first.flac", "AV"), ("second.flac", "MV")):
        (tmp_path / name).write_bytes(healthy(site))
    (tmp_path / "labels.csv").write_text("file,patient\nfirst.flac,listed\nsecond.flac,listed\n")
    stethos("serve", app.folder, "--add", tmp_path, "--no-browser")
    key = app.call("GET", "patients")[0]["key"]
    assert app.call("POST", f"patients/{key}/screen")["warning"] is None
    assert "different patients" in app.upload(key, murmur(), name="ben.flac").json()["warning"]


def test_an_id_is_one_persons_however_it_is_typed(app):
    new_patient(app, id="José 7")
    assert app.request("POST", "/api/patients", {"id": " JOSE\u0301  7"}).status == 409
    unusable = ("", "NA", "2.02701E+11", "x" * 61, "a\0b", "\ud800")
    assert {app.request("POST", "/api/patients", {"id": id_}).status for id_ in unusable} == {422}


def test_two_tabs_do_not_overwrite_each_other(app):
    patient = new_patient(app, ("AV", healthy("AV")))
    path = f"/api/patients/{patient['key']}"
    correction = {"id": "first tab", "age": 9, "revision": patient["revision"]}
    assert app.request("PUT", path, correction).status == 200
    assert app.request("PUT", path, correction | {"id": "second tab"}).status == 409
    assert review(app, patient, murmur="Present", note="first").status == 200
    assert review(app, patient, murmur="Absent", note="second").status == 409
    with ThreadPoolExecutor(2) as tabs:
        list(tabs.map(lambda site: app.upload(patient["key"], healthy(site), site=site), ["PV", "TV"]))
    stored = app.request("GET", path).json()
    assert (stored["result"]["patient"], stored["review"]["note"]) == ("first tab", "first")
    assert (stored["result"]["murmur"], stored["result"]["sites_not_heard"]) == ("Absent", ["MV"])


def test_correcting_a_site_changes_the_result(app):
    patient = new_patient(app, ("AV", healthy("MV")))
    path = f"patients/{patient['key']}/recordings/{patient['recordings'][0]['key']}"
    assert app.call("PATCH", path, {"site": "mitral"})["result"]["sites_not_heard"] == ["AV", "PV", "TV"]


def test_deleting_leaves_no_trace_in_the_folder(app):
    sound = wav(heart_sound(seed=77))
    patient = new_patient(app, ("AV", sound), id="Zacarias Quintela")
    review(app, patient, note="lives by the lighthouse")
    packed = json.dumps(patient["view"]["recordings"][0]["sound"]["samples"])
    traces = [b"Quintela", b"quintela", b"lighthouse", sound[5000:5040], packed[9000:9020].encode()]

    def found():
        everything = b"".join(stored_files(app.folder).values())
        return [trace in everything for trace in traces]

    assert all(found())
    app.call("DELETE", f"patients/{patient['key']}")
    assert not any(found())
    assert app.upload(patient["key"], sound).status == 404


def test_the_exported_folder_has_the_clinicians_labels_and_never_the_models(app, tmp_path):
    unreviewed = new_patient(app, ("TV", murmur()))
    only_note = new_patient(app, ("TV", murmur()))
    review(app, only_note, note="call the mother")
    cleared = new_patient(app, ("TV", noise()), ("TV", murmur()), age="0,5", sex="male")
    review(app, cleared, murmur="Absent", outcome="Normal")
    app.upload(cleared["key"], healthy("MV"), site="MV")  # which the clinician has not heard
    located = new_patient(app, ("AV", healthy("AV")), ("PV", healthy("PV")))
    review(app, located, murmur="Present", murmur_in=[located["recordings"][1]["key"]])

    dataset = read_dataset(exported(app, tmp_path))
    patients = {patient.id: patient for patient in dataset.whole()}
    assert not dataset.warnings
    assert not {unreviewed["id"], only_note["id"]} & patients.keys()
    first, second = patients[cleared["id"]], patients[located["id"]]
    assert (first.labels.murmur, first.labels.outcome, first.person.age) == ("Absent", "Normal", "Infant")
    assert [recording.path.read_bytes() for recording in first.recordings] == [murmur()]
    assert [(recording.site, recording.murmur) for recording in second.recordings] == [
        ("AV", "Absent"),
        ("PV", "Present"),
    ]


def test_a_patient_who_is_deleted_during_an_export_is_left_out_of_it(app):
    patients = [new_patient(app, ("TV", murmur())) for _ in range(2)]
    for patient in patients:
        review(app, patient, murmur="Present")
    parts = exports.zipped_data_folder(exports.labelled_files(Store(app.folder)))
    app.call("DELETE", f"patients/{patients[0]['key']}")
    labels = zipfile.ZipFile(io.BytesIO(b"".join(parts))).read("stethos-data/labels.csv").decode()
    assert [patient["id"] in labels for patient in patients] == [False, True]


# Starting, stopping and the folder


def test_a_file_with_another_rate_than_its_folder_states_is_not_brought_in(app, tmp_path, capsys):
    for id_, stated_hz in (("71", RATE_HZ), ("72", 2 * RATE_HZ)):
        save(tmp_path / f"{id_}_AV.wav")
        (tmp_path / f"{id_}.txt").write_text(f"{id_} 1 {stated_hz}\nAV {id_}_AV.hea {id_}_AV.wav\n")
    stethos("serve", app.folder, "--add", tmp_path, "--no-browser")
    assert "72 was not added: 72_AV.wav has a rate of 4000 Hz" in capsys.readouterr().err
    assert app.call("GET", "patients")[0]["patient"] == "71"


@pytest.mark.slow
def test_a_second_start_leads_to_the_first_and_can_add_a_data_folder(app, tmp_path, capsys):
    data = shutil.copytree(EXAMPLES, tmp_path / "visit")
    (data / "49678_MV.flac").unlink()
    for _ in range(2):
        stethos("serve", app.folder, "--add", data, "--no-browser")
    printed = capsys.readouterr()
    assert printed.out.splitlines()[0].endswith(app.link)
    assert printed.err.count("49678_MV.flac cannot be read") == 1
    rows = {row["patient"]: row for row in app.call("GET", "patients")}
    assert (rows["9979"]["step"], rows["9979"]["clinician_murmur"]) == ("refer", "Present")
    assert (len(rows["9979"]["sites"]), rows["49678"]["murmur"]) == (4, "Unknown")

    shutil.copy(data / "49719_AV.flac", data / "9979_AV.flac")
    stethos("serve", app.folder, "--add", data, "--no-browser")
    assert "9979 was not added: this id is already in use" in capsys.readouterr().err
    assert "already running" in refusal("serve", app.folder, "--no-browser", "--host=localhost")


def test_the_app_saves_while_a_data_folders_patient_is_screened(tmp_path, monkeypatch, capsys):
    expected = {result["patient"]: result for result in screened(capsys, EXAMPLES)}
    screen, saved = HeartModel.screen_patient, []
    with serving(tmp_path) as app:
        monkeypatch.setattr(
            HeartModel, "screen_patient", lambda *given: saved.append(new_patient(app)) or screen(*given)
        )
        stethos("serve", tmp_path, "--add", EXAMPLES, "--no-browser")
        rows = [row for row in app.call("GET", "patients") if row["patient"] in expected]
        assert {
            row["patient"]: app.call("GET", f"patients/{row['key']}")["result"] for row in rows
        } == expected
    assert len(saved) == len(expected)


def test_a_wfdb_record_is_brought_in_as_sound_of_its_own(app, tmp_path):
    wfdb = pytest.importorskip("wfdb")
    sound = heart_sound(murmur_level=0.4)[:, None].astype(float)
    wfdb.wrsamp("record", RATE_HZ, ["mV"], ["PCG"], sound, fmt=["16"], write_dir=str(tmp_path))
    (tmp_path / "labels.csv").write_text("file,patient\nrecord.hea,from PhysioNet\n")
    stethos("serve", app.folder, "--add", tmp_path, "--no-browser")
    row = app.call("GET", "patients")[0]
    assert (row["patient"], row["step"], row.get("clinician_murmur")) == ("from PhysioNet", "refer", None)


def test_adding_stops_while_there_is_still_room_to_delete(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1_000_000))
    assert "disk is full" in refusal("serve", tmp_path, "--add", EXAMPLES, "--no-browser", "--port=0")
    assert not list((tmp_path / "audio").iterdir())


def test_a_data_folder_is_not_taken_for_the_apps_own(tmp_path):
    (tmp_path / "labels.csv").touch()
    assert "--add" in refusal("serve", tmp_path, "--no-browser", "--port=0")
    assert len(list(tmp_path.iterdir())) == 1


def test_another_host_gets_a_warning_and_still_refuses_strange_names(tmp_path, monkeypatch, capsys):
    """The server is never run, so that the test exposes nothing."""
    apps = []
    monkeypatch.setattr(server, "listen", lambda host, port: socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setattr(server, "run", lambda app, listener: apps.append(app))
    stethos("serve", tmp_path, "--host=0.0.0.0", "--no-browser")
    assert "no encryption" in capsys.readouterr().err

    def status(host):
        scope = {"type": "http", "method": "GET", "path": "/api/about", "query_string": b""}
        answer = asyncio.Queue()
        asyncio.run(apps[0](scope | {"headers": [(b"host", host.encode())]}, None, answer.put))
        return answer.get_nowait()["status"]

    assert [*map(status, ("192.0.2.7:7838", socket.gethostname(), "clinic.example"))] == [401, 401, 403]


def test_a_taken_port_is_named(app, tmp_path):
    port = app.host.split(":")[1]
    assert f"port {port}" in refusal("serve", tmp_path, "--no-browser", "--port", port)


def test_the_browser_is_opened_with_a_ticket_and_not_the_token(app, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    stethos("serve", app.folder)
    address = opened.get(timeout=10)
    assert app.token not in address
    assert app.request("GET", address.removeprefix(f"http://{app.host}"), headers=NO_TOKEN).status == 200


def test_a_newer_or_damaged_database_is_refused_and_left_alone(tmp_path):
    database = shutil.copy(ROOT / "tests/app-1/stethos.sqlite", tmp_path)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer Stethos" in refusal("serve", tmp_path, "--no-browser", "--port=0")
    (tmp_path / "stethos.sqlite").write_bytes(b"something else" * 100)
    assert "not a database" in refusal("serve", tmp_path, "--no-browser", "--port=0")
    assert (tmp_path / "stethos.sqlite").read_bytes() == b"something else" * 100


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_a_folder_of_each_version_opens_with_its_results_as_they_were(tmp_path, version):
    """Their synthetic patients were screened by an earlier model. Never make these fixtures again."""
    with serving(shutil.copytree(ROOT / f"tests/app-{version}", tmp_path / "old")) as app:
        rows = {row["patient"]: row for row in app.call("GET", "patients")}
        steps = {id_: row.get("step") for id_, row in rows.items()}
        assert steps == {"S1": "refer", "S2": "record more sites", "S3": "record again", "Zoë 4": None}
        path = f"patients/{rows['S1']['key']}"
        old = app.call("GET", path)
        assert (old["result"]["model"], old["review"]["note"]) == ("000001", "Loud, at the apex")
        renamed = app.call("PUT", path, {"id": "S01", **old["details"], "revision": old["revision"]})
        assert renamed["result"] == old["result"] | {"patient": "S01"}
        new = app.call("POST", f"{path}/screen")
        assert (new["result"]["model"], new["result"]["murmur"]) == (load().id, "Present")
        assert [earlier["result"] for earlier in new["earlier_results"]] == [renamed["result"]]
        assert new["review"] == old["review"]
        assert len(app.upload(old["key"], healthy("AV"), site="AV").json()["recordings"]) == 2
        stethos("serve", app.folder, "--no-browser")  # a second start upgrades nothing twice


@pytest.mark.slow
def test_what_was_saved_survives_a_kill_and_no_log_has_the_token(tmp_path):
    with serving(tmp_path, "--verbosity=2", stderr=subprocess.PIPE) as first:
        first.request("GET", f"/?token={first.token}")
        patient = new_patient(first, ("TV", murmur()))
        first.process.kill()
        assert first.token not in first.process.stdout.read() + first.process.stderr.read()
    with serving(tmp_path) as second:
        assert second.call("GET", f"patients/{patient['key']}") == patient
        assert second.request("GET", f"/?token={first.token}", headers=NO_TOKEN).status == 401
        second.call("POST", "quit")
        assert second.process.wait(10) == 0
    assert not any(second.token.encode() in content for content in stored_files(tmp_path).values())


def listed_audio(app):
    """What the app can show and delete."""
    patients = [app.call("GET", f"patients/{row['key']}") for row in app.call("GET", "patients")]
    return sorted(
        app.request("GET", f"/api/patients/{patient['key']}/recordings/{recording['key']}").content
        for patient in patients
        for recording in patient["recordings"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "function", "when", "patients"),
    [
        ("stethos.web.store:Store", "write_audio", "after", 0),
        ("pathlib:Path", "replace", "before", 0),  # a half-written file
        ("stethos.web.store:Tables", "put_result", "after", 1),
    ],
)
def test_a_kill_while_adding_leaves_only_audio_that_the_app_lists(tmp_path, owner, function, when, patients):
    command = ["serve", tmp_path, "--add", EXAMPLES, "--no-browser", "--port=0"]
    killed = subprocess.run([sys.executable, "-c", KILLED, owner, function, when, *command], timeout=120)
    assert killed.returncode == -signal.SIGKILL
    left = len(stored_files(tmp_path / "audio"))
    with serving(tmp_path) as app:
        assert len(app.call("GET", "patients")) == len(list((tmp_path / "audio").iterdir())) == patients
        assert sorted(stored_files(tmp_path / "audio").values()) == listed_audio(app)
        assert len(listed_audio(app)) < left
        stethos(*command)
        assert listed_audio(app) == sorted(path.read_bytes() for path in EXAMPLES.glob("*.flac"))


def test_ctrl_c_just_after_a_patient_is_added_keeps_their_audio(tmp_path, monkeypatch):
    class Interrupted(sqlite3.Connection):
        def commit(self):
            super().commit()
            if self.total_changes:
                raise KeyboardInterrupt

    with serving(tmp_path) as app:
        monkeypatch.setattr(sqlite3, "connect", Interrupted)
        assert status_of("serve", tmp_path, "--add", EXAMPLES, "--no-browser") != 0
        assert len(app.call("GET", "patients")) == 1
        assert sorted(stored_files(tmp_path / "audio").values()) == listed_audio(app) != []


def test_audio_outlasts_a_database_from_an_older_backup(tmp_path, capsys):
    with serving(tmp_path) as app:
        backup = (tmp_path / "stethos.sqlite").read_bytes()
        new_patient(app, ("TV", murmur()))
        (tmp_path / "stethos.sqlite").write_bytes(backup)
        stethos("serve", tmp_path, "--no-browser")
    assert "does not list 1 of the audio files" in capsys.readouterr().err
    assert [*stored_files(tmp_path / "audio").values()] == [murmur()]


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of another process's files")
@pytest.mark.parametrize("full_at", ["the audio", "the database"])
def test_a_full_disk_gives_a_message_and_loses_nothing(app, full_at):
    patient, sound = new_patient(app, ("AV", healthy("AV"))), murmur()
    limits = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE)
    room = len(sound) // 2 if full_at == "the audio" else len(sound)
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (room, limits[1]))
    answer = app.upload(patient["key"], sound, site="TV")
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, limits)
    assert (answer.status, "disk is full" in answer.json()["detail"]) == (507, True)
    assert app.call("GET", f"patients/{patient['key']}") == patient
    assert len(list((app.folder / "audio" / patient["key"]).iterdir())) == 1
    assert app.upload(patient["key"], sound, site="TV").json()["result"]["next_step"] == "refer"


@pytest.mark.slow
def test_the_exported_folder_fine_tunes_the_shipped_model(few, tmp_path):
    with serving(tmp_path / "app", "--add", few) as app:
        data = exported(app, tmp_path)
    stethos("train", data, tmp_path / "ours", "--from", "shipped", settings=TINY[:4])
    assert load(tmp_path / "ours").history["trained_on"]["patients"] == 12
