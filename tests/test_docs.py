"""The docs' examples run, and their tables of settings are true."""

import re
import shlex
import shutil
from dataclasses import asdict

import pytest

from covid.config import Config as CoughConfig
from stethos import load
from stethos.audio import resample
from stethos.datasets.folders import read_dataset
from stethos.settings import Settings
from stethos.training.config import Config
from tests.support import RATE_HZ, ROOT, TINY, heart_sound, save, stethos, succeed, write_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def masked(text):
    """The figures depend on the model, and the columns' widths on the figures."""
    return re.sub(r"\d+", "0", " ".join(text.split()))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def demo(desk, capsys):
    stethos("demo")
    capsys.readouterr()


def test_the_readmes_challenge_commands(desk, model_folder, test_data):
    """The `model_folder` fixture has run its train_model.py."""
    shutil.copytree(test_data, desk / "test_data")
    shutil.copytree(model_folder, desk / "model")
    training, *others = map(shlex.split, blocks("README.md", "sh")[-1].splitlines())
    assert training == ["python", "train_model.py", "training_data", "model"]
    assert [succeed(*words[1:]).stdout[:14] for words in others] == ["", "#Murmur scores"]


@pytest.mark.parametrize("page", ["README.md", "docs/screening.md"])
def test_screening_prints_what_is_shown(demo, capsys, page):
    """Three dots stand for anything."""
    examples = blocks(page, "console")
    assert examples
    for example in examples:
        command, shown = example.split("\n", 1)
        stethos(*shlex.split(command)[2:])
        pattern = ".*".join(re.escape(masked(part)) for part in shown.split("..."))
        assert re.fullmatch(pattern, masked(capsys.readouterr().out))


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "Present refer\n"),
        ("docs/screening.md", "record again\nAV Absent good\nMV Unknown poor\n"),
    ],
)
def test_screening_from_python(demo, capsys, page, printed):
    exec(*blocks(page, "python"), {})
    assert capsys.readouterr().out == printed
    assert masked(printed) in masked((ROOT / page).read_text())


@pytest.mark.slow
def test_the_commands_of_the_screening_page(desk):
    for line in "".join(blocks("docs/screening.md", "sh")).splitlines():
        stethos(*shlex.split(line)[1:])
    assert all((desk / name).exists() for name in ("campaign.html", "campaign.csv", "labels/9979_MV.txt"))


@pytest.mark.parametrize(
    ("sound", "label"),
    [
        (heart_sound(murmur_level=0.4), "Present"),
        (heart_sound(noise_level=9), "Unknown"),
        (heart_sound(), "Absent"),
    ],
)
def test_the_embedding_example(desk, capsys, sound, label):
    (command,) = blocks("docs/embedding.md", "sh")
    stethos(*shlex.split(command)[1:])
    save(desk / "sound.wav", resample(sound, RATE_HZ, 2000), 2000)
    (example,) = blocks("docs/embedding.md", "python")
    exec(example, {})
    assert capsys.readouterr().out == f"{label}\n"
    assert len(example.splitlines()) <= 10


@pytest.mark.slow
def test_from_a_spreadsheet_to_a_results_table(desk, capsys):
    (desk / "labels.csv").write_text(*blocks("docs/own-recordings.md", "csv"))
    patients = read_dataset(desk, targets=["AS", "MR"]).whole()
    assert [patient.labels.targets for patient in patients] == [{"AS": True, "MR": False}, {"AS": False}]
    write_study(desk / "study")
    for line in "".join(blocks("docs/own-recordings.md", "sh")).splitlines():
        _, command, *words = shlex.split(line)
        stethos(command, *words, settings=TINY[:4] if "--from" in words else ())
    assert "| tuned minus untuned (murmur) " in capsys.readouterr().out
    assert (desk / "plots/roc.png").exists()
    assert "patient_target_AS" in (desk / "results.csv").read_text()
    assert load("more-sensitive").decider.thresholds.present < load().decider.thresholds.present


@pytest.mark.parametrize(("page", "config"), [("training", Config()), ("covid", CoughConfig())])
def test_every_setting_stands_with_its_default(page, config):
    section = (ROOT / f"docs/{page}.md").read_text().split("## Settings")[1].split("## ")[0]
    documented = {
        name: value.strip() for name, value in re.findall(r"^\| `(\w+)` \|(.*?)\|", section, re.MULTILINE)
    }
    elsewhere = asdict(Settings()) if page == "covid" else {}
    assert documented == {
        name: str(value).lower() for name, value in asdict(config).items() if name not in elsewhere
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]
