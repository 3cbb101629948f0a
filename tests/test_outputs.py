"""An outputs folder loses no patient's result, and a mixture of runs is not scored in silence."""

import pytest

from stethos.challenge.outputs import read_output, writing_outputs
from stethos.challenge.scorer import read_outputs
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.types import CLASSES
from tests.support import contents


def answer(present):
    return CLASSES, (0, 0, 1, 0, 1), (present, 0, 1 - present, 0.5, 0.5)


def run(folder, names, present, stop_at=None, **options):
    with writing_outputs(folder, names, Console(0), **options) as outputs:
        for name in names:
            if name == stop_at:
                raise KeyboardInterrupt
            outputs.write(name, name, *answer(present))


def complaints(folder, names, capsys):
    capsys.readouterr()
    read_outputs([folder / f"{name}.csv" for name in names])
    return capsys.readouterr().err


def test_a_whole_run_leaves_only_its_outputs(tmp_path, capsys):
    run(tmp_path, "abc", 0.1)
    (tmp_path / ".b.csv.stethos-77").write_text("#b\nPres")
    run(tmp_path, "abc", 0.2)
    assert "replaced 3 earlier" in capsys.readouterr().err
    assert sorted(contents(tmp_path)) == ["a.csv", "b.csv", "c.csv"]
    assert read_output(tmp_path / "c.csv").probabilities[0] == 0.2
    assert complaints(tmp_path, "abc", capsys) == ""


def test_a_run_cut_short_is_refused_until_it_is_run_again(tmp_path, capsys):
    run(tmp_path, "abc", 0.1)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, "abc", 0.2, stop_at="b")
    for _ in range(2):
        with pytest.raises(StethosError, match="did not finish"):
            complaints(tmp_path, "abc", capsys)
        run(tmp_path, "a", 0.2)  # finishing one patient mends nothing for the others
    run(tmp_path, "abc", 0.2)
    assert (complaints(tmp_path, "abc", capsys), len(contents(tmp_path))) == ("", 3)


def test_different_runs_get_a_warning_only_when_scored_together(tmp_path, capsys):
    run(tmp_path, "abc", 0.1)
    run(tmp_path, "a", 0.1)
    assert complaints(tmp_path, "abc", capsys) == ""
    run(tmp_path, "ab", 0.2)
    assert "2 different runs" in complaints(tmp_path, "abc", capsys)
    assert complaints(tmp_path, "ab", capsys) == ""


@pytest.mark.parametrize(("names", "options"), [("ab", {"ids_are_guesses": True}), ("zb", {})])
def test_what_may_be_another_persons_output_is_kept(tmp_path, names, options):
    for _ in range(2):
        run(tmp_path, "ab", 0.9, **options)
    before = contents(tmp_path)
    with pytest.raises(StethosError, match="may be another patient's"):
        run(tmp_path, names, 0.1, **options)
    assert contents(tmp_path) == before


def test_two_runs_at_once_are_noticed(tmp_path, capsys):
    first = writing_outputs(tmp_path, "ab", Console(0))
    outputs = first.__enter__()
    outputs.write("a", "a", *answer(0.1))
    run(tmp_path, "ab", 0.2)
    outputs.write("b", "b", *answer(0.1))
    with pytest.raises(StethosError, match="at the same time"):
        first.__exit__(None, None, None)
    with pytest.raises(StethosError, match="did not finish"):
        complaints(tmp_path, "ab", capsys)
