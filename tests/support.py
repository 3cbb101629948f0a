"""What several test modules need: running commands as users do, and making data to run them on."""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from scipy.io import wavfile

from covid.cli import main as covid_main
from stethos import load
from stethos.cli.main import main
from stethos.datasets.folders import read_dataset
from stethos.datasets.noises import band_noise
from stethos.datasets.synthetic import Heart, auscultate
from stethos.inference.session import Session
from stethos.types import target_feature

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
RATE_HZ = 4000
GIVEN_WHEN_HIDDEN = ("#Age", "#Sex", "#Height", "#Weight", "#Pregnancy status")
# Each architecture costs a process ten seconds to export, so this one is that of the stored format-1 model.
TINY = [
    *("folds=2", "epochs=2", "min_steps=4", "batch_size=4"),
    *("crop_s=2", "width=16", "blocks=1", "feed_forward=16", "pretrained="),
]
FORMAT_1 = ROOT / "tests/format-1"  # trained on synthetic sounds, and never to be made again


def script(name, *arguments, **environment):
    command = [sys.executable, ROOT / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def succeed(name, *arguments, **environment):
    done = script(name, *arguments, **environment)
    assert done.returncode == 0, done.stderr
    return done


def stethos(*arguments, settings=()):
    main([*map(str, arguments), *(f"--set={setting}" for setting in settings), "--verbosity=0"])


def messages(capsys, *arguments, settings=()):
    """What a command says while it works, at the usual verbosity."""
    capsys.readouterr()
    main([*map(str, arguments), *(f"--set={setting}" for setting in settings)])
    return capsys.readouterr().err


def refusal(*arguments, settings=(), command=stethos):
    """The one line with which a command gives up."""
    with pytest.raises(SystemExit) as stop:
        command(*arguments, settings=settings)
    (line,) = stop.value.code.splitlines()
    return line


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"the development data has no {path} beside this checkout")
    return SHARED / path


def copy_patients(source, target, names):
    target.mkdir(parents=True, exist_ok=True)
    for name in names:
        for path in (source / f"{name}.txt", *source.glob(f"{name}_*")):
            shutil.copy(path, target)
    return target


def patient_names(folder):
    return sorted(path.stem for path in folder.glob("*.txt"))


def edit_patients(folder, change):
    for path in folder.glob("*.txt"):
        path.write_bytes(change(path.read_text()).encode())


def as_hidden(text):
    """A patient file as the hidden set has it."""
    lines = [
        line for line in text.splitlines() if not line.startswith("#") or line.startswith(GIVEN_WHEN_HIDDEN)
    ]
    return "".join((line if line.startswith("#") else " ".join(line.split()[:3])) + "\n" for line in lines)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def tensors(folder, prefix=""):
    """The stored weights whose names start with the prefix, without it."""
    (path,) = folder.glob("*.safetensors")
    stored = safetensors.numpy.load_file(path)
    return {name.removeprefix(prefix): stored[name].tolist() for name in stored if name.startswith(prefix)}


def training_log(folder):
    (path,) = folder.glob("log.*.csv")
    return list(csv.DictReader(path.read_text().splitlines()))


def heart_sound(seed=0, seconds=10, per_minute=95, **traits):
    return auscultate(np.random.default_rng(seed), Heart(per_minute, **traits), seconds, RATE_HZ)[0]


def with_target(monkeypatch, name, **changes):
    """The shipped model, with a target whose probability is 5% for each second. It is flagged from 50%."""
    predict, shipped = Session.predict, load()

    def by_length(session, waveform, person):
        prediction = predict(session, waveform, person)
        target = {target_feature(name): round(0.05 * len(waveform.samples) / waveform.rate_hz, 3)}
        return replace(prediction, probabilities=prediction.probabilities | target)

    monkeypatch.setattr(Session, "predict", by_length)
    return replace(shipped, decider=replace(shipped.decider, targets={name: 0.5}, **changes))


def write_target_patients(folder):
    """For `with_target`: one patient of each answer."""
    sounds = {"no": heart_sound(seconds=8), "silent": np.zeros(20_000), "yes": heart_sound(seconds=18)}
    rows = [f"{save(folder / f'{id_}_AV.wav', sound).name},{id_}" for id_, sound in sounds.items()]
    (folder / "labels.csv").write_text("\n".join(["file,patient", *rows]))
    return folder


def covid(*arguments, settings=()):
    covid_main([*map(str, arguments), *(f"--set={setting}" for setting in settings), "--verbosity=0"])


def status_of(*arguments):
    try:
        stethos(*arguments)
    except SystemExit as stop:
        return stop.code
    return 0


def screened(capsys, *arguments, status=0):
    """What `stethos screen --json` prints."""
    capsys.readouterr()
    assert status_of("screen", "--json", *arguments) == status
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def save(path, sound=None, rate_hz=RATE_HZ):
    sound = heart_sound() if sound is None else sound
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate_hz, np.rint(20_000 * sound / max(np.abs(sound).max(), 1e-9)).astype(np.int16))
    return path


def as_spreadsheet(folder, target, columns=("murmur", "outcome", "age", "sex")):
    """A Challenge folder's patients as a labels.csv, with labels for whole patients and no segmentation."""
    target.mkdir()
    lines = [",".join(("file", "patient", *columns))]
    for patient in read_dataset(folder).whole():
        facts = vars(patient.labels) | vars(patient.person) | {"group": patient.group}
        for listed in patient.recordings:
            shutil.copy(listed.path, target)
            lines.append(",".join((listed.path.name, patient.id, *(str(facts[name]) for name in columns))))
    (target / "labels.csv").write_text("\n".join(lines) + "\n")
    return target


def write_study(folder, seed=0):
    """Twenty-four adults in two clinics. The even ones have AS, which sounds only at the aortic site."""
    lines = ["file,patient,site,AS,MR,adult,age,group"]
    for number in range(24):
        stenosis, regurgitation = number % 2 == 0, number % 3 == 0
        levels = {"AV": 0.3 * stenosis, "MV": 0.0}
        for offset, (site, level) in enumerate(levels.items()):
            name, own_seed = f"P{number}_{site}.wav", 100 * seed + 2 * number + offset
            save(folder / name, heart_sound(own_seed, seconds=8, per_minute=70, murmur_level=level))
            cells = (
                name,
                f"P{number}",
                site,
                stenosis,
                regurgitation if number < 20 else "",
                "yes",
                50 + number,
            )
            lines.append(",".join(map(str, (*cells, "Lyon" if number < 12 else "Nice"))))
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder


def table_rows(text):
    """The rows of every printed table, by their first cell."""
    rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")
    )
    return {row[0]: row[1:] for row in reversed(list(rows))}


def cough_sound(seed, high, bursts=2):
    """At 16 kHz: bursts of noise that start at once and fade. They pass only a lenient detector."""
    rng, t = np.random.default_rng(seed), np.arange(9600) / 16_000
    envelope = np.tile(-np.expm1(-t / 0.015) * (np.exp(-t / 0.04) + 0.4 / (1 + np.exp(40 * t - 10))), bursts)
    noise = band_noise(rng, len(envelope), 16_000, (1000 if high else 450) * rng.uniform(0.9, 1.1), 1.2)
    return np.pad(0.2 * envelope * noise, (3000, 0)).astype(np.float32)


def write_coughs(folder):
    """Forty files of twenty people. Three in four by phone are positive, and one in four by app."""
    lines = ["file,label,patient,group"]
    for number in range(40):
        positive = number < 15 or 20 <= number < 25
        save(folder / f"{number}.wav", cough_sound(number, positive), 16_000)
        lines.append(f"{number}.wav,{positive:d},p{number // 2},{'phone' if number < 20 else 'app'}")
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder
