"""`python -m covid`, on synthetic coughs whose label is their pitch, and on the real samples."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.formats import SAME_SAMPLES
from covid import detector, detector_training
from covid.clips import read_sound
from covid.config import PRESETS, RATE_HZ, Config
from covid.corpus import read_corpus
from covid.datasets import read_entries
from covid.network import CoughNetwork
from covid.task import CoughTask, focal_loss
from stethos import WEIGHTS, audio, metrics
from stethos.io.console import Console
from tests.support import cough_sound, covid, refusal, save, table_rows

LENIENT = "least_cough=0.01"
CONFIG = Config(least_cough=0.01)
TINY = [
    LENIENT,
    "folds=2",
    "epochs=1",
    "min_steps=2",
    "batch_size=4",
    "width=8",
    "tcn_blocks=1",
    "clip_s=0.5",
]


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 100)


@pytest.fixture(scope="module")
def model(coughs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cough-model")
    covid("train", coughs, folder, "--preset=quick", settings=[LENIENT, "min_steps=30"])
    return folder


@pytest.fixture
def data(coughs, tmp_path):
    return shutil.copytree(coughs, tmp_path / "data")


def rows_of(path):
    return {row["file"]: row for row in csv.DictReader(path.read_text().splitlines())}


def add_rows(data, *rows):
    with (data / "labels.csv").open("a") as table:
        table.writelines(f"{row}\n" for row in rows)


def test_every_file_gets_a_row(model, tmp_path):
    for name, positive in (("high.wav", True), ("deeper/=low.WAV", False), ("=low.wav", False)):
        save(tmp_path / "new" / name, cough_sound(99, positive), RATE_HZ)
    narrow = np.rint(20_000 * audio.resample(cough_sound(98, False), RATE_HZ, 4000)) / np.float32(32768)
    for number, way in enumerate(SAME_SAMPLES.values()):
        (tmp_path / f"new/same-{number}.wav").write_bytes(way(narrow))
    save(tmp_path / "new/late", np.pad(cough_sound(99, True), 7 * RATE_HZ), RATE_HZ)
    save(tmp_path / "new/hum.wav", np.sin(np.arange(32_000) / 20), RATE_HZ)
    (tmp_path / "new/broken.mp3").write_text("no sound")
    covid("run", model, tmp_path / "new", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().startswith("file,probability,label,")
    rows = rows_of(tmp_path / "out.csv")
    assert [rows[name]["label"] for name in ("high.wav", "deeper/=low.WAV", "'=low.wav")] == ["1", "0", "0"]
    assert np.ptp([float(row["probability"]) for name, row in rows.items() if name.startswith("same")]) < 1e-3
    assert rows["late"]["probability"] == rows["high.wav"]["probability"]
    for name, reason in (("hum.wav", "no cough"), ("broken.mp3", "not audio")):
        assert (rows[name]["probability"], rows[name]["label"]) == ("", "")
        assert reason in rows[name]["reason"]


def test_scores_on_training_files_come_with_a_warning(model, coughs, tmp_path, capsys):
    covid("run", model, coughs, tmp_path / "out.csv")
    covid("evaluate", coughs, tmp_path / "out.csv")
    assert capsys.readouterr().err.count("has seen 40 of these 40") == 2


def test_answers_that_are_the_wrong_way_round_add_nothing(coughs, tmp_path, capsys):
    rows = [f"{its.name},{0.1 if its.positive else 0.9},0\n" for its in read_entries(coughs)]
    (tmp_path / "out.csv").write_text("file,probability,label\n" + "".join(rows))
    covid("evaluate", coughs, tmp_path / "out.csv")
    assert "The audio adds nothing" in capsys.readouterr().out


def test_it_overwrites_only_what_is_its_own(model, data, tmp_path):
    heart = shutil.copytree(WEIGHTS / "heart", tmp_path / "heart")
    assert "will not be overwritten" in refusal("train", data, heart, settings=TINY, command=covid)
    assert "did not write" in refusal("run", model, data, data / "labels.csv", command=covid)


def test_cross_validation_finds_what_the_audio_adds(coughs, tmp_path, capsys):
    covid(
        "cross-validate",
        coughs,
        tmp_path / "out.csv",
        "--preset=quick",
        "--plots",
        tmp_path,
        settings=[LENIENT, "min_steps=30"],
    )
    text = capsys.readouterr().out
    rows = table_rows(text)
    assert [rows[name][0] for name in ("All", "Group app", "Group phone")] == ["40", "20", "20"]
    assert min(float(rows[name][2].split()[0]) for name in ("All", "Group app", "Group phone")) > 0.9
    assert "The audio adds +0." in text
    assert (tmp_path / "roc.png").exists()


def test_a_model_that_hears_only_the_channel_is_told_so(coughs, tmp_path, capsys):
    rows = [
        f"{its.name},{0.9 if its.group == 'phone' else 0.1},{its.group == 'phone'}\n"
        for its in read_entries(coughs)
    ]
    (tmp_path / "out.csv").write_text("file,probability,label\n" + "".join(rows))
    covid("evaluate", coughs, tmp_path / "out.csv")
    text = capsys.readouterr().out
    assert [table_rows(text)[name][2].split()[0] for name in ("All", "Group app")] == ["0.750", "0.500"]
    assert "The audio adds nothing" in text


def test_copies_people_and_broken_files(data, capsys):
    for source, copy in (("0.wav", "same.wav"), ("39.wav", "contradicted.wav")):
        shutil.copy(data / source, data / copy)
    (data / "stub.wav").write_bytes(b"RIFF")
    add_rows(
        data,
        "same.wav,1,p7,PHONE",
        "contradicted.wav,1,,app",
        "stub.wav,1,,app",
        "gone.wav,0,,app",
        "x.wav,,,",
    )
    with read_corpus(data, CONFIG, Console(0)) as corpus:
        fold = {entry.name: fold for entry, fold in zip(corpus.entries, corpus.folds, strict=True)}
        task = CoughTask.on(corpus, corpus.folds != 0, CONFIG)
    assert len({fold[name] for name in ("0.wav", "1.wav", "same.wav", "14.wav", "15.wav")}) == 1
    assert not {"39.wav", "contradicted.wav", "stub.wav"} & set(fold)
    assert "5 of 45 files are left out: 2 because it is byte-identical" in capsys.readouterr().err
    assert not task.odds[corpus.folds == 0].any()
    for group in ("app", "phone"):  # so the channel tells nothing in training
        odds = task.odds * (corpus.groups == group)
        assert odds[corpus.positive].sum() == pytest.approx(odds[~corpus.positive].sum())


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,label\n0.wav,maybe\n", "row 2: label 'maybe' is none of"),
        ("file,status\n0.wav,1\n", "no column 'label'"),
        ("file,label\n0.wav,1\n1.wav,yes\n", "only one class"),
        ("file,label\na.wav,1\nb.wav,0\n", "no usable, labelled audio (left out: 2 because No such file"),
        ("file,label,group\n0.wav,1,a\n1.wav,1,a\n2.wav,0,b\n3.wav,0,b\n", "could only learn the group"),
    ],
)
def test_bad_data_gets_one_line(data, tmp_path, table, cause):
    (data / "labels.csv").write_text(table)
    assert cause in refusal("train", data, tmp_path / "model", settings=TINY, command=covid)


def test_the_papers_network_and_loss():
    network = CoughNetwork(PRESETS["paper"]).to("meta")
    convolutions = [layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert [layer.dilation[1] for layer in convolutions] == [1, 2, 4, 8, 16, 32] * 4
    assert {(layer.in_channels, layer.out_channels) for layer in convolutions} == {(32, 64)}
    assert network.front(torch.zeros(2, 96_000, device="meta")).shape == (2, 1919, 32)
    chance = torch.tensor([0.9, 0.3])
    expected = -(0.1**2 * np.log(0.9) + 0.3**2 * np.log(0.7)) / 2
    assert focal_loss(chance.logit(), torch.tensor([True, False]), 2) == pytest.approx(expected, rel=1e-4)


def test_the_papers_balance(coughs):
    config = replace(PRESETS["paper"], least_cough=0.01, negatives_per_positive=0.5, folds=2)
    with read_corpus(coughs, config, Console(0)) as corpus:
        task = CoughTask.on(corpus, np.ones(40, bool), config)
        batch = task.batch(8, torch.device("cpu"))
    assert np.count_nonzero(task.odds[~corpus.positive]) == 10
    assert task.odds[corpus.positive].sum() == pytest.approx(task.odds[~corpus.positive].sum())
    assert batch["waves"].shape == (8, 96_000)


def test_one_command_makes_the_papers_tables(coughs, tmp_path, capsys):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "conv_dim": [4] * 7}
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes)).save_pretrained(tmp_path)
    covid(
        "tables",
        coughs,
        settings=[*TINY, "folds=3", "min_steps=1", "accumulation=1", "blocks=1", f"wav2vec={tmp_path}"],
    )
    rows = table_rows(capsys.readouterr().out)
    for name in ("raw", "wav2vec", "mfcc", "tcn", "resnet50", "flatten", "class-token", "average", "Here"):
        assert 0 <= float(rows[name][0].split()[0]) <= 1
    assert rows["tcn"] == rows["average"]


def test_coughs_are_cut_out_with_some_padding():
    sound = np.pad(cough_sound(0, True, bursts=1), 2 * RATE_HZ)
    cut = detector.cut_out(sound, detector.find_bursts(sound).spans)
    assert 0.5 < len(cut) / RATE_HZ < 1
    assert np.square(cut).sum() > 0.99 * np.square(sound).sum()


def test_a_retrained_detector_can_be_used(coughs, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(detector_training, "KNOCK_FILES", 3)
    monkeypatch.setattr(detector_training, "QUIET_FILES", 3)
    monkeypatch.setattr(detector_training, "ROUNDS", 20)
    t = np.arange(RATE_HZ) / RATE_HZ
    for kind in range(6):
        save(
            tmp_path / f"others/beeps {kind}/a.wav", np.sin(2000 * (kind + 1) * t) * (t % 0.3 < 0.1), RATE_HZ
        )
    covid("train-detector", coughs, tmp_path / "others", tmp_path / "detector.json")
    assert float(table_rows(capsys.readouterr().out)["All other sounds"][1]) > 0.9
    covid("train", coughs, tmp_path / "model", settings=[*TINY, f"detector={tmp_path / 'detector.json'}"])
    assert (
        next((tmp_path / "model").glob("detector*")).read_bytes() == (tmp_path / "detector.json").read_bytes()
    )


def test_the_real_coughs_are_sorted_out_unaided(real_data):
    with read_corpus(real_data / "coughs", Config(), Console(0)) as corpus:
        found = {entry.name for entry, first in zip(corpus.entries, corpus.firsts, strict=True) if first}
    listed = {
        row["filename"] for row in csv.DictReader((real_data / "coughs/folds.csv").read_text().splitlines())
    }
    assert len(listed - found) <= 8
    assert len(found - listed) <= 3


@pytest.mark.parametrize("release", ["metadata_v1.csv", "metadata_v2_resaved.csv"])
def test_the_real_coughvid_samples(real_data, model, tmp_path, release):
    data = shutil.copytree(real_data / "coughvid", tmp_path / "data", ignore=shutil.ignore_patterns("*.csv"))
    shutil.copy(real_data / "coughvid" / release, data / "metadata_compiled.csv")
    entries, missing = read_entries(data)[:3], read_entries(data)[3:]
    assert len(missing) > 10_000
    assert [(its.path.suffix, its.positive, its.cough_detected) for its in entries] == [
        (".wav", None, None),
        (".ogg", False, 0.6033),
        (".webm", True, 0.24),
    ]
    assert all(len(read_sound(its.path)) > RATE_HZ for its in entries)
    covid("run", model, data, tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [(rows[its.name]["cough"], rows[its.name]["probability"]) for its in entries[1:]] == [
        ("0.6033", ""),
        ("0.24", ""),
    ]


def test_the_experts_stand_beside_the_model(real_data, tmp_path, capsys):
    shutil.copy(real_data / "coughvid/metadata_v1.csv", tmp_path / "metadata_compiled.csv")
    rows = csv.DictReader((tmp_path / "metadata_compiled.csv").read_text().splitlines())
    rows = [
        row
        for row in rows
        if row["status"] and row["diagnosis_1"] and not row["diagnosis_2"] + row["diagnosis_3"]
    ]
    for row in rows:
        (tmp_path / f"{row['uuid']}.webm").write_text(row["uuid"])
    answers = "".join(f"{row['uuid']}.webm,0.5,1,3\n" for row in rows)
    (tmp_path / "out.csv").write_text("file,probability,label,duration_s\n" + answers)
    covid("evaluate", tmp_path, tmp_path / "out.csv")
    found = table_rows(capsys.readouterr().out)
    sensitivity = np.mean([row["diagnosis_1"] == "COVID-19" for row in rows if row["status"] == "COVID-19"])
    assert (found["Experts"][0][:5], found["Model"][0][:5]) == (f"{sensitivity:.3f}", "1.000")


def test_the_model_folder_is_no_heart_model(model, few):
    assert json.loads((model / "manifest.json").read_text())["trained_on"]["positive"] == {
        "phone": 15,
        "app": 5,
    }
    assert "holds a cough model" in refusal("screen", few, "--model", model)
