import os
import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import FORMAT_1, ROOT

WITHOUT_THE_EXTRA = """
import sys

class Missing:
    def find_spec(self, name, *_):
        if name in "torch onnx onnxscript safetensors joblib scipy sklearn xgboost matplotlib PIL".split():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Missing())
"""


@pytest.fixture
def plainly(tmp_path):
    """Runs Python as if the `train` extra were not installed."""
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_THE_EXTRA)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}

    def run(command, **places):
        words = [word.format(root=ROOT, **places) for word in command.split()]
        return subprocess.run(
            [sys.executable, *words],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.mark.parametrize(
    "command",
    [
        "-m stethos train {data} new",
        "-m stethos cross-validate {data} new",
        "-m stethos pretrain {data} new",
        "{root}/train_model.py {data} new",
        "-m covid train {data} new",
        "-m covid cross-validate {data} new",
        "-m covid run {old}/cough {old}/cough.flac new",
        "-m stethos evaluate {data} outputs --plots new",
        "-m stethos screen {old}/heart.flac --model {old}/heart",
        "{root}/run_model.py {old}/heart {data} new",
    ],
)
def test_without_the_extra_one_line_says_what_to_run(plainly, test_data, tmp_path, command):
    done = plainly(command, data=test_data, old=FORMAT_1)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.endswith('run: pip install ".[train]"')
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
def test_without_the_extra_the_challenges_outputs_are_made_and_scored(plainly, test_data):
    assert plainly("{root}/run_model.py shipped {data} outputs 0", data=test_data).returncode == 0
    assert plainly("{root}/evaluate_model.py {data} outputs", data=test_data).stdout.startswith(
        "#Murmur scores"
    )


def test_the_pins_are_the_packages_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["train"]
    pinned = (ROOT / "requirements.txt").read_text().splitlines()
    for dependency, pin in zip(map(Requirement, declared), map(Requirement, pinned), strict=True):
        (exact,) = pin.specifier
        assert (pin.name, pin.marker, exact.operator) == (dependency.name, dependency.marker, "==")
        assert exact.version in dependency.specifier
        (bound,) = dependency.specifier
        assert f"{exact.version}.".startswith(f"{bound.version}."), "an older release has not been tested"


def test_the_image_keeps_the_challenges_lines_and_has_our_python():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert "RUN mkdir /physionet\nCOPY ./ /physionet\nWORKDIR /physionet\n" in dockerfile
    in_base = re.search(r"^ARG BASE=python:([\d.]+)-slim$", dockerfile, re.MULTILINE)[1]
    assert in_base == (ROOT / ".python-version").read_text().strip()
    assert (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == f">={in_base}"
    )
    assert "--requirement requirements.txt" in dockerfile
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in dockerfile


def test_scoring_and_help_load_no_torch():
    code = "import sys, stethos.cli.main, covid.cli, evaluate_model\n"
    code += "print({'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"
