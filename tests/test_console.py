"""Warnings and progress bars, each in a fresh process."""

import subprocess
import sys

from tests.support import ROOT


def run(code):
    start = "import sys, types, psutil; from stethos.io.console import Console; "
    done = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done


def test_a_warning_can_come_while_another_thread_has_half_imported_the_bars():
    done = run("sys.modules['tqdm'] = types.ModuleType('tqdm'); Console().warn('too quiet')")
    assert done.stderr == "warning: too quiet\n"


def test_a_bar_starts_no_process():
    done = run("list(Console().progress(range(3), 'Running', 'patient')); print(psutil.Process().children())")
    assert "3/3" in done.stderr
    assert done.stdout == "[]\n"
