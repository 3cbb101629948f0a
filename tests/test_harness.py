"""The harness, on a task that has nothing to do with sound."""

import csv
import threading
from dataclasses import dataclass, field, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stethos.datasets.splits import draw_folds, group_people, read_folds
from stethos.errors import StethosError
from stethos.harness.devices import choose_device, choose_precision, parallel_map
from stethos.harness.loop import fit
from stethos.harness.parallel import fit_folds
from stethos.io.console import Console
from stethos.io.model_folder import log_table
from stethos.settings import Settings

SETTINGS = Settings(epochs=5, batch_size=10, learning_rate=0.1, weight_decay=0, precision="float32")
QUIET = Console(0)


@dataclass
class Line:
    slope: float
    seen: list = field(default_factory=list)

    def __len__(self):
        return 300

    def network(self):
        return torch.nn.Linear(1, 1)

    def batch(self, size, device):
        x = torch.randn(size, 1, device=device)
        self.seen.append(x.tolist())
        return {"x": x, "y": self.slope * x}

    def validation_batch(self, device):
        return None

    def losses(self, network, batch):
        return {"error": (network(batch["x"]).float() - batch["y"]).square().mean()}


def slope(settings):
    return fit(Line(2), settings, QUIET).network.weight.item()


@pytest.mark.parametrize("precision", ["auto", "float32", "bfloat16", "float16"])
def test_it_learns_in_every_precision(precision):
    assert slope(replace(SETTINGS, precision=precision)) == pytest.approx(2, abs=0.05)


def test_accumulation_gives_the_whole_batchs_update():
    unfinished = replace(SETTINGS, epochs=1, learning_rate=0.01)
    assert slope(replace(unfinished, accumulation=3)) == pytest.approx(slope(unfinished), abs=1e-5)


def test_a_batch_depends_only_on_seed_and_step():
    short, long, other = Line(1), Line(1), Line(1)
    before = torch.get_rng_state()
    fit(short, replace(SETTINGS, epochs=1), QUIET)
    fit(long, replace(SETTINGS, accumulation=2), QUIET)
    fit(other, replace(SETTINGS, epochs=1, seed=1), QUIET)
    assert short.seen == long.seen[:30] != other.seen
    assert short.seen[0] != short.seen[1]
    assert torch.equal(torch.get_rng_state(), before)


def test_a_loss_that_is_no_number_stops_training():
    with pytest.raises(StethosError, match="not finite"):
        fit(Line(float("nan")), SETTINGS, QUIET)


@pytest.mark.slow
@pytest.mark.parametrize("verbosity", [0, 1])
def test_folds_come_back_in_order_under_one_bar(verbosity, capsys):
    fits = fit_folds([Line(1), Line(-1), Line(3)], SETTINGS, Console(verbosity))
    assert [round(fitted.network.weight.item()) for fitted in fits] == [1, -1, 3]
    assert ("450/450" in capsys.readouterr().err) == (verbosity == 1)


class Validated(Line):
    def validation_batch(self, device):
        x = torch.arange(5.0, device=device)[:, None]
        return {"x": x, "y": self.slope * x + 1}  # off the line, so that its loss is not the training loss


def test_the_log_has_the_validation_loss_where_there_is_one():
    settings = replace(SETTINGS, accumulation=2)
    fits = [fit(task, settings, QUIET, fold) for fold, task in enumerate((Validated(2), Line(2)))]
    first, second = csv.DictReader(log_table([fitted.log[-1] for fitted in fits]).decode().splitlines())
    loss = Line(2).losses(fits[0].network, Validated(2).validation_batch("cpu"))["error"]
    assert float(first["validation"]) == pytest.approx(loss.item(), rel=1e-4)
    assert (second["fold"], second["epoch"], second["validation"]) == ("1", "5", "")


def test_parallel_map_keeps_its_threads_and_gives_each_one_core():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        calls = [
            parallel_map(lambda n: (n, threading.current_thread(), torch.get_num_threads()), range(3))
            for _ in range(5)
        ]
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    numbers, threads, cores = zip(*(result for call in calls for result in call), strict=True)
    assert numbers == 5 * (0, 1, 2)
    assert len(set(threads)) <= 2
    assert set(cores) == {1}


def test_a_card_that_cannot_compute_is_passed_over(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device().type == "cpu"
    with pytest.raises(StethosError, match="no working CUDA"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("generation", "expected"), [(6, torch.float32), (7, torch.float16), (9, torch.bfloat16)]
)
def test_precision_follows_the_card(monkeypatch, generation, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 5))
    assert choose_precision(torch.device("cuda")) == expected


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 99), st.sampled_from("abc"))), st.integers(0, 9))
def test_drawn_folds_keep_a_person_together(items, seed):
    items += [(-1, -1, "a"), (-2, -2, "a"), (-3, -3, "a")]
    folds = draw_folds(group_people([item[:2] for item in items]), [item[2] for item in items], 3, seed)
    assert set(folds) == {0, 1, 2}
    fold_of_mark = {}
    for item, fold in zip(items, folds, strict=True):
        assert {fold_of_mark.setdefault(mark, fold) for mark in item[:2]} == {fold}


def test_a_rare_class_is_spread_over_the_folds():
    folds = draw_folds(group_people([[n] for n in range(50)]), ["rare"] * 5 + ["common"] * 45, 5, seed=0)
    assert sorted(folds[:5]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "text",
    [
        "patient,fold\na,1\nb,1\nc,2\n",
        "\ufeffMy folds;\r\n Fold ;PATIENT\r\n\r\n2;c\r\n1;a \r\n1;b\r\n3;someone else\r\n",
    ],
)
def test_a_fold_table(tmp_path, text):
    (tmp_path / "folds.csv").write_bytes(text.encode())
    assert read_folds(tmp_path / "folds.csv", "patient", "abc", [0, 0, 1]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,fold\na,1\n", "no column 'patient'"),
        ("patient,fold\na,1\nb,1\n", "no fold for c"),
        ("patient,fold\na,1\nb,2\nc,2\n", "a and b are one person"),
        ("patient,fold\na,1\nb,1\nc,1\n", "one fold"),
        ("patient,fold\na,1\nb,1\nc,2\nc,1\n", "c two folds"),
    ],
)
def test_a_bad_fold_table(tmp_path, text, cause):
    (tmp_path / "folds.csv").write_text(text)
    with pytest.raises(StethosError, match=f"folds.csv.*{cause}"):
        read_folds(tmp_path / "folds.csv", "patient", "abc", [0, 0, 1])
