"""What several test modules need: running commands as users do, and making data to run them on."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from stethos.cli import main
from stethos.heart.synthetic import Heart, auscultate

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
RATE_HZ = 4000
GIVEN_WHEN_HIDDEN = ("#Age", "#Sex", "#Height", "#Weight", "#Pregnancy status")
TINY = ["folds=2", "epochs=2", "min_steps=4", "batch_size=4", "width=16", "blocks=1", "pretrained="]


def script(name, *arguments, **environment):
    command = [sys.executable, ROOT / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def succeed(name, *arguments, **environment):
    done = script(name, *arguments, **environment)
    assert done.returncode == 0, done.stderr
    return done


def stethos(*arguments, settings=()):
    main([*map(str, arguments), *(f"--set={setting}" for setting in settings), "--verbosity=0"])


def refusal(*arguments, settings=()):
    """The one line with which the `stethos` command gives up."""
    with pytest.raises(SystemExit) as stop:
        stethos(*arguments, settings=settings)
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


def heart_sound(seed=0, seconds=10, per_minute=95, **traits):
    return auscultate(np.random.default_rng(seed), Heart(per_minute, **traits), seconds, RATE_HZ)[0]
