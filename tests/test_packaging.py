import re
import subprocess
import sys
import tomllib

from packaging.requirements import Requirement

from tests.support import ROOT


def test_the_pins_are_the_packages_dependencies():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pinned = (ROOT / "requirements.txt").read_text().splitlines()
    for dependency, pin in zip(map(Requirement, declared), map(Requirement, pinned), strict=True):
        (exact,) = pin.specifier
        assert (pin.name, pin.marker, exact.operator) == (dependency.name, dependency.marker, "==")
        assert exact.version in dependency.specifier


def test_the_image_keeps_the_challenges_lines_and_already_has_our_torch():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert "RUN mkdir /physionet\nCOPY ./ /physionet\nWORKDIR /physionet\n" in dockerfile
    in_base = re.search(r"pytorch/pytorch:([\d.]+)-cuda", dockerfile)[1]
    assert f"torch=={in_base}" in (ROOT / "requirements.txt").read_text().split()


def test_scoring_and_help_load_no_torch():
    code = "import sys, stethos.cli.main, covid.cli, evaluate_model\n"
    code += "print({'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"
