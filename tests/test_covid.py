"""`python -m covid`, on synthetic coughs whose label is their pitch, and on the real samples."""

import csv
import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.formats import SAME_SAMPLES
from covid import ablations
from covid.clips import read_sound
from covid.config import PRESETS, RATE_HZ, Config
from covid.corpus import read_corpus
from covid.datasets import read_entries
from covid.model import CoughModel, predict_probability
from covid.task import CoughTask
from stethos import WEIGHTS, audio
from stethos.io.console import Console
from stethos.preprocessing import FULL_SCALE
from tests.support import cough_sound, covid, refusal, save, table_rows
from tests.test_cough_network import tiny_wav2vec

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


@pytest.fixture(scope="module")
def model(coughs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cough-model")
    covid("train", coughs, folder, "--preset=quick", settings=[LENIENT, "min_steps=30", "ensemble=false"])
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


def test_outputs_that_are_the_wrong_way_round_add_nothing(coughs, tmp_path, capsys):
    rows = [f"{entry.name},{0.1 if entry.positive else 0.9},0\n" for entry in read_entries(coughs)]
    (tmp_path / "out.csv").write_text("file,probability,label\n" + "".join(rows))
    covid("evaluate", coughs, tmp_path / "out.csv")
    assert "The audio adds nothing" in capsys.readouterr().out


def test_copies_with_both_labels_are_not_scored(data, tmp_path, capsys):
    for source, copy in (("0.wav", "same.wav"), ("39.wav", "contradicted.wav")):
        shutil.copy(data / source, data / copy)
    add_rows(data, "same.wav,1,p7,phone", "contradicted.wav,1,,app")
    rows = [f"{entry.name},0.5,0\n" for entry in read_entries(data)]
    (tmp_path / "out.csv").write_text("file,probability,label\n" + "".join(rows))
    covid("evaluate", data, tmp_path / "out.csv")
    assert "Of 42 labelled files, 39 are scored" in capsys.readouterr().out


def test_it_overwrites_only_what_is_its_own(model, data, tmp_path):
    heart = shutil.copytree(WEIGHTS / "heart", tmp_path / "heart")
    assert "will not be overwritten" in refusal("train", data, heart, settings=TINY, command=covid)
    assert "did not write" in refusal("run", model, data, data / "labels.csv", command=covid)


@pytest.mark.slow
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


def test_a_model_that_knows_only_the_channel_is_told_so(coughs, tmp_path, capsys):
    rows = [
        f"{entry.name},{0.9 if entry.group == 'phone' else 0.1},{entry.group == 'phone'}\n"
        for entry in read_entries(coughs)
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
        task = CoughTask.of(corpus, corpus.folds != 0, corpus.folds == 0, CONFIG)
    assert len({fold[name] for name in ("0.wav", "1.wav", "same.wav", "14.wav", "15.wav")}) == 1
    assert not {"39.wav", "contradicted.wav", "stub.wav"} & set(fold)
    assert "5 of 45 files are left out: 2 because it is byte-identical" in capsys.readouterr().err
    assert not task.weights[corpus.folds == 0].any()
    for group in ("app", "phone"):  # so the channel tells nothing in training
        weights = task.weights * (corpus.groups == group)
        assert weights[corpus.positive].sum() == pytest.approx(weights[~corpus.positive].sum())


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


def test_the_papers_balance(coughs):
    config = replace(PRESETS["paper"], least_cough=0.01, negatives_per_positive=0.5, folds=2)
    with read_corpus(coughs, config, Console(0)) as corpus:
        task = CoughTask.of(corpus, np.ones(40, bool), np.zeros(40, bool), config)
        batch = task.batch(8, torch.device("cpu"))
    assert np.count_nonzero(task.weights[~corpus.positive]) == 10
    assert task.weights[corpus.positive].sum() == pytest.approx(task.weights[~corpus.positive].sum())
    assert batch["waves"].shape == (8, 96_000)


@pytest.mark.slow
def test_the_papers_tables_give_each_variants_own_auc(coughs, tmp_path, capsys, monkeypatch):
    expected, predict = {}, ablations.predict

    def spy(corpus, fits, held_out, config):
        probabilities, development = predict(corpus, fits, held_out, config), corpus.folds == 0
        auc = roc_auc_score(corpus.positive[development], probabilities[development])
        expected[config.back if config.back != "average" else config.front] = f"{auc:.3f}"
        return probabilities

    monkeypatch.setattr(ablations, "predict", spy)
    settings = ["folds=3", "min_steps=1", "accumulation=1", "blocks=1", f"wav2vec={tiny_wav2vec(tmp_path)}"]
    covid("tables", coughs, settings=[*TINY, *settings])
    rows = table_rows(capsys.readouterr().out)
    assert set(expected) == {"raw", "wav2vec", "mfcc", "tcn", "resnet50", "flatten", "class-token"}
    assert {name: rows[name][0].split()[0] for name in expected} == expected
    assert rows["tcn"] == rows["average"]


@pytest.mark.slow
def test_quick_tables_learn_and_skip_what_is_not_installed(coughs, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    covid("tables", coughs, "--preset=quick", settings=[LENIENT, "clip_s=0.5", "wav2vec=absent"])
    output = capsys.readouterr()
    rows = table_rows(output.out)
    assert [rows[name][0] for name in ("wav2vec", "resnet50")] == ["skipped", "skipped"]
    assert output.err.count("is skipped: wav2vec and ResNet-50 need an extra") == 2
    for name in ("mfcc", "tcn", "class-token", "Here"):
        assert float(rows[name][0].split()[0]) > 0.9


@pytest.mark.slow
def test_tables_skip_a_wav2vec_that_cannot_be_loaded(tmp_path, capsys):
    pytest.importorskip("transformers")
    assert "it has no labels.csv" in refusal(
        "tables", tmp_path, settings=[f"wav2vec={tmp_path}"], command=covid
    )
    assert "wav2vec with back end average is skipped: setting wav2vec" in capsys.readouterr().err


def test_the_log_has_a_falling_validation_loss(model):
    log = list(csv.DictReader(next(model.glob("log.*")).read_text().splitlines()))
    assert [(row["fold"], row["epoch"]) for row in log] == [("0", str(epoch)) for epoch in range(1, 6)]
    assert float(log[-1]["validation"]) < 0.9 * float(log[0]["validation"])


def test_validation_sees_each_held_out_clip_once_and_unchanged(coughs):
    with read_corpus(coughs, CONFIG, Console(0)) as corpus:
        held_out = corpus.folds < 3  # enough for both classes in each group
        batch = CoughTask.of(corpus, ~held_out, held_out, CONFIG).validation_batch(torch.device("cpu"))
        expected = [corpus.sounds[clip][:8000].tolist() for clip in np.flatnonzero(held_out)]
    assert sorted((batch["waves"][:, :8000] * FULL_SCALE).round().tolist()) == sorted(expected)
    assert batch["weight"][batch["positive"]].sum() == pytest.approx(len(expected) / 2)


def test_a_stored_model_does_not_depend_on_how_it_was_trained(model, tmp_path):
    path = shutil.copytree(model, tmp_path / "model") / "manifest.json"
    manifest = json.loads(path.read_text())
    assert {*manifest["network"], *manifest["clips"], *manifest["training"]} == set(vars(CONFIG))
    path.write_text(json.dumps(manifest | {"training": {"a_dropped_setting": 1}}))
    sound = np.rint(20_000 * cough_sound(99, True)).astype(np.int16)
    before, after = (CoughModel.load(folder) for folder in (model, path.parent))
    assert after.config.clip_s == PRESETS["quick"].clip_s
    assert predict_probability(after.networks, sound, after.config) == predict_probability(
        before.networks, sound, before.config
    )


@pytest.mark.slow
def test_the_real_coughs_are_sorted_out_unaided(real_data):
    with read_corpus(real_data / "coughs", Config(), Console(0)) as corpus:
        found = {entry.name for entry, first in zip(corpus.entries, corpus.distinct, strict=True) if first}
    listed = {
        row["filename"] for row in csv.DictReader((real_data / "coughs/folds.csv").read_text().splitlines())
    }
    assert len(listed - found) <= 8
    assert len(found - listed) <= 3


@pytest.mark.slow
@pytest.mark.parametrize("release", ["metadata_v1.csv", "metadata_v2_resaved.csv"])
def test_the_real_coughvid_samples(real_data, model, tmp_path, release):
    data = shutil.copytree(real_data / "coughvid", tmp_path / "data", ignore=shutil.ignore_patterns("*.csv"))
    shutil.copy(real_data / "coughvid" / release, data / "metadata_compiled.csv")
    entries, missing = read_entries(data)[:3], read_entries(data)[3:]
    assert len(missing) > 10_000
    assert [(entry.path.suffix, entry.positive, entry.cough_detected) for entry in entries] == [
        (".wav", None, None),
        (".ogg", False, 0.6033),
        (".webm", True, 0.24),
    ]
    assert all(len(read_sound(entry.path)) > RATE_HZ for entry in entries)
    covid("run", model, data, tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [(rows[entry.name]["cough"], rows[entry.name]["probability"]) for entry in entries[1:]] == [
        ("0.6033", ""),
        ("0.24", ""),
    ]


@pytest.mark.slow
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


def test_the_model_folder_is_no_heart_model(model, tmp_path):
    assert json.loads((model / "manifest.json").read_text())["trained_on"]["positive"] == {
        "phone": 15,
        "app": 5,
    }
    assert "holds a cough model" in refusal("screen", save(tmp_path / "heart.wav"), "--model", model)
