"""Scores that do not mislead: each beside what is known without listening."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import compress, permutations
from pathlib import Path, PurePosixPath

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from covid.clips import digest_of, read_sound
from covid.config import RATE_HZ
from covid.datasets import Entry, read_entries
from covid.outputs import Answer, read_answers
from stethos.datasets.splits import draw_folds, group_people
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.markdown import format_table
from stethos.io.tables import inert
from stethos.metrics import BinaryPredictions, Estimate, estimate
from stethos.types import Array

SHOWN = ("AUROC", "Sensitivity", "Specificity")
FOLDS = 5


def evaluate(data: Path, output: Path, plots: Path | None, console: Console) -> str:
    entries, answers, people, heading = _scorable(data, output)
    sections = [heading]
    truth, groups = (
        np.array([entry.positive for entry in entries]),
        np.array([entry.group or "" for entry in entries]),
    )
    given = np.array([answer.probability for answer in answers], dtype=float)
    answered = np.isfinite(given)
    if len(set(truth[answered])) < 2:
        raise StethosError(f"{output}: its files with a label and a probability do not hold both classes")
    if not answered.all():
        sections.append(
            f"{(~answered).sum()} files have no probability, and count as negative at the median one.\n"
        )
    chance = np.where(answered, given, np.median(given[answered]))
    sound = BinaryPredictions(truth, np.array([answer.label == 1 for answer in answers]), chance)
    systems = {"Audio": sound} | _baselines(entries, answers, sound, people)
    subsets = {"All": np.arange(len(entries))}
    subsets |= {f"Group {name}": np.flatnonzero(groups == name) for name in sorted(set(groups) - {""})}
    if not answered.all():
        subsets["With a probability"] = np.flatnonzero(answered)
    if seen := sum(answer.seen for answer in answers):
        console.tell_seen(seen, len(answers))
    sections += _scores_table(systems, subsets, people)
    sections += expert_tables(list(compress(entries, answered)), sound.select(answered), people[answered])
    if plots:
        from stethos.evaluation.plots import draw_all

        both = {name: rows for name, rows in subsets.items() if len(set(truth[rows])) == 2}
        panels = {
            name: {its: systems[its].select(rows) for its in systems} for name, rows in list(both.items())[:6]
        }
        draw_all(plots, panels, {})
        console.say(f"Drew the plots in {plots}")
    return "\n".join(sections)


def _scores_table(
    systems: Mapping[str, BinaryPredictions], subsets: Mapping[str, Array], people: Array
) -> list[str]:
    sound, baselines = systems["Audio"], list(systems)[1:]

    def measures(members: Array, rows: Array) -> dict[str, float]:
        chosen = members[rows]
        return sound.select(chosen).metrics() | {
            name: systems[name].select(chosen).auroc() for name in baselines
        }

    found = {name: estimate(partial(measures, members), people[members]) for name, members in subsets.items()}
    table = format_table(
        ["Files", "Count", "Positive", "AUC", *SHOWN[1:], *(f"{name} AUC" for name in baselines)],
        (
            [
                name,
                len(members),
                sound.truth[members].sum(),
                *(found[name][its] for its in (*SHOWN, *baselines)),
            ]
            for name, members in subsets.items()
        ),
    )
    return [table, _conclusion(found.get("With a probability", found["All"])) + "\n"]


def _scorable(data: Path, output: Path) -> tuple[list[Entry], list[Answer], Array, str]:
    """The labelled files that have a row, each once, and the person behind each."""
    labelled, answers = (
        [entry for entry in read_entries(data) if entry.positive is not None],
        read_answers(output),
    )
    by_name = {
        PurePosixPath(name).name: answer for name, answer in answers.items()
    }  # `run` on a folder within
    counts = Counter(entry.path.name for entry in labelled) + Counter(
        PurePosixPath(name).name for name in answers
    )
    copies: dict[object, list[tuple[Entry, Answer]]] = {}
    for entry in labelled:
        alike = by_name.get(entry.path.name) if counts[entry.path.name] <= 2 else None
        if alike and not any(f"/{a}".endswith(f"/{b}") for a, b in permutations((entry.name, alike.file))):
            alike = None
        if answer := answers.get(inert(entry.name)) or answers.get(entry.name) or alike:
            key = digest_of(entry.path) if os.path.isfile(entry.path) else entry.path
            copies.setdefault(key, []).append((entry, answer))
    agreed = [same for same in copies.values() if len({entry.positive for entry, _ in same}) == 1]
    if not agreed:
        raise StethosError(f"{output}: it has a row for none of the labelled files of {data}")
    listed = sum(map(len, copies.values()))
    heading = (
        f"Of {len(labelled)} labelled files, {len(agreed)} are scored: "
        f"{len(labelled) - listed} have no row, and {listed - len(agreed)} are copies. "
        "Intervals are 95%, from resampling people.\n"
    )
    people = group_people([[entry.patient for entry, _ in same if entry.patient] for same in agreed])
    return [same[0][0] for same in agreed], [same[0][1] for same in agreed], people, heading


def _baselines(
    entries: Sequence[Entry], answers: Sequence[Answer], sound: BinaryPredictions, people: Array
) -> dict[str, BinaryPredictions]:
    """Out of fold: a forest on metadata and duration, and a regression on its answer and the audio's."""
    if min(len(set(people[sound.truth == label])) for label in (True, False)) < FOLDS:
        return {}
    folds = PredefinedSplit(draw_folds(people, sound.truth.astype(str).tolist(), FOLDS, seed=0))

    def out_of_fold(model: BaseEstimator, table: Array) -> BinaryPredictions:
        chance = cross_val_predict(model, table, sound.truth, cv=folds, method="predict_proba")[:, 1]
        return BinaryPredictions(sound.truth, np.zeros_like(sound.truth), chance)

    known = [
        {**entry.metadata, "duration_s": _duration_s(entry, answer)}
        for entry, answer in zip(entries, answers, strict=True)
    ]
    forest = RandomForestClassifier(
        100, min_samples_leaf=max(2, len(entries) // 50), max_features=0.5, random_state=0
    )
    metadata = out_of_fold(forest, DictVectorizer(sparse=False).fit_transform(known))
    chances = np.stack([metadata.probability, sound.probability], axis=1).clip(1e-3, 1 - 1e-3)
    logits = np.log(chances / (1 - chances))
    logits *= (metadata.auroc() > 0.5, 1) / logits.std(axis=0).clip(
        1e-6
    )  # a forest under chance knows nothing
    return {"Metadata": metadata, "Both": out_of_fold(LogisticRegression(), logits)}


def _duration_s(entry: Entry, answer: Answer) -> float:
    try:
        return answer.duration_s or len(read_sound(entry.path)) / RATE_HZ
    except StethosError:
        return 0


def _conclusion(found: Mapping[str, Estimate]) -> str:
    """A regression can gain by turning a bad score round, so the audio also has to beat chance by itself."""
    if "Both" not in found:
        return f"With under {FOLDS} people in a class, nothing shows that the audio adds to the metadata."
    gain = found["Both"] - found["Metadata"]
    if not found["AUROC"].interval[0] > 0.5:
        return (
            "The audio adds nothing measurable to metadata and duration: by itself it does not beat chance."
        )
    if gain.interval[0] > 0:
        return (
            f"The audio adds {gain} to the AUC of metadata and duration. It may still hear only the device."
        )
    return f"The audio adds nothing measurable to metadata and duration: the AUC changes by {gain}."


def expert_tables(entries: Sequence[Entry], model: BinaryPredictions, people: Array) -> Iterator[str]:
    """On the recordings that experts diagnosed, if there are any."""
    rows = np.flatnonzero([entry.expert is not None for entry in entries])
    if len(rows):
        said = np.array([entry.expert for entry in entries if entry.expert is not None])
        systems = {
            "Experts": BinaryPredictions(model.truth[rows], said, said.astype(float)),
            "Model": model.select(rows),
        }
        yield format_table(
            [f"On the {len(rows)} files that experts diagnosed", *SHOWN[1:]],
            ([name, *scores(question, people[rows])[1:]] for name, question in systems.items()),
        )


def scores(question: BinaryPredictions, people: Array) -> list[Estimate]:
    found = estimate(lambda rows: question.select(rows).metrics(), people)
    return [found[name] for name in SHOWN]
