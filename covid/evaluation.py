"""Scores that do not mislead: each beside what is known without the sound."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, permutations
from pathlib import Path, PurePosixPath

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer

from covid.clips import digest_of, read_sound
from covid.config import RATE_HZ
from covid.datasets import Entry, conflicting_copies, read_entries
from covid.outputs import Result, read_results
from stethos.datasets.splits import group_people
from stethos.errors import StethosError
from stethos.evaluation.baselines import Baseline, conclusion
from stethos.evaluation.estimates import auroc, main_metrics
from stethos.evaluation.intervals import Bootstrap, Estimate
from stethos.io.console import Console
from stethos.io.markdown import format_table
from stethos.io.tables import inert
from stethos.metrics import BinaryPredictions
from stethos.types import Array

SHOWN = ("AUROC", "Sensitivity", "Specificity")
MOST_PANELS = 6


def evaluate(data: Path, output: Path, plots: Path | None, console: Console) -> str:
    entries, answers, people, heading = _scorable(data, output)
    sections = [heading]
    truth = np.array([entry.positive for entry in entries])
    probability = np.array([answer.probability for answer in answers], dtype=float)
    answered = np.isfinite(probability)
    if len(set(truth[answered])) < 2:
        raise StethosError(f"{output}: its files with a label and a probability do not hold both classes")
    if seen := sum(answer.seen for answer in answers):
        console.tell_seen(seen, len(answers))

    groups = np.array([entry.group or "" for entry in entries])
    subsets = {"All": np.ones(len(entries), dtype=bool)}
    subsets |= {f"Group {name}": groups == name for name in sorted(set(groups) - {""})}
    if not answered.all():
        subsets["With a probability"] = answered
        sections.append(
            f"{(~answered).sum()} files have no probability, and count as negative at the median one.\n"
        )

    predicted = np.array([answer.label == 1 for answer in answers])
    audio = BinaryPredictions(truth, predicted, probability).without_gaps()
    baseline = Baseline.fit(_metadata(entries, answers), truth, people, _forest)
    baselines = {"Metadata": baseline.predictions, "Both": baseline.with_audio(audio)} if baseline else {}
    bootstrap = Bootstrap.of(people)
    sections.append(_scores_table(audio, baselines, subsets, bootstrap))
    sections.append(conclusion(audio, baseline, bootstrap, answered, "metadata and duration", "AUC") + "\n")
    sections += expert_tables(list(compress(entries, answered)), audio.select(answered), people[answered])
    if plots:
        _draw(plots, {"Audio": audio} | baselines, subsets)
        console.say(f"Drew the plots in {plots}")
    return "\n".join(sections)


def _scores_table(
    audio: BinaryPredictions,
    baselines: Mapping[str, BinaryPredictions],
    subsets: Mapping[str, Array],
    bootstrap: Bootstrap,
) -> str:
    rows = []
    for name, members in subsets.items():
        resamples = bootstrap.select(members)
        metrics = main_metrics(audio.select(members), resamples)
        cells = [metrics[metric.lower()] for metric in SHOWN]
        cells += [auroc(baseline.select(members), resamples) for baseline in baselines.values()]
        rows.append([name, members.sum(), audio.truth[members].sum(), *cells])
    return format_table(
        ["Files", "Count", "Positive", "AUC", *SHOWN[1:], *(f"{name} AUC" for name in baselines)], rows
    )


def _draw(folder: Path, systems: Mapping[str, BinaryPredictions], subsets: Mapping[str, Array]) -> None:
    from stethos.evaluation.plots import draw_curves

    titles = [
        title for title, members in subsets.items() if systems["Audio"].select(members).has_both_classes
    ]
    panels = {
        title: {name: predictions.select(subsets[title]) for name, predictions in systems.items()}
        for title in titles[:MOST_PANELS]
    }
    draw_curves(folder, panels)


def _scorable(data: Path, output: Path) -> tuple[list[Entry], list[Result], Array, str]:
    """The labelled files that have a row, each once, and the person behind each."""
    labelled = [entry for entry in read_entries(data) if entry.positive is not None]
    answers = read_results(output)
    # Where `run` was given a folder within the data, its rows have shorter paths.
    by_name = {PurePosixPath(name).name: answer for name, answer in answers.items()}
    counts = Counter(entry.path.name for entry in labelled) + Counter(
        PurePosixPath(name).name for name in answers
    )
    copies: dict[str, list[tuple[Entry, Result]]] = {}
    for entry in labelled:
        alike = by_name.get(entry.path.name) if counts[entry.path.name] <= 2 else None
        if alike and not any(f"/{a}".endswith(f"/{b}") for a, b in permutations((entry.name, alike.file))):
            alike = None
        if answer := answers.get(inert(entry.name)) or answers.get(entry.name) or alike:
            key = digest_of(entry.path) if os.path.isfile(entry.path) else str(entry.path)
            copies.setdefault(key, []).append((entry, answer))
    conflicting = conflicting_copies((entry, key) for key, same in copies.items() for entry, _ in same)
    agreed = [same for key, same in copies.items() if key not in conflicting]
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


def _metadata(entries: Sequence[Entry], answers: Sequence[Result]) -> Array:
    known = [
        {**entry.metadata, "duration_s": _duration_s(entry, answer)}
        for entry, answer in zip(entries, answers, strict=True)
    ]
    return np.asarray(DictVectorizer(sparse=False).fit_transform(known))


def _forest(features: Array, labels: Array, new_features: Array) -> Array:
    """Positives come in waves, by date and by place, which a linear model cannot follow."""
    leaf_size = max(2, (len(features) + len(new_features)) // 50)
    forest = RandomForestClassifier(100, min_samples_leaf=leaf_size, max_features=0.5, random_state=0)
    return np.asarray(forest.fit(features, labels).predict_proba(new_features)[:, 1])


def _duration_s(entry: Entry, answer: Result) -> float:
    try:
        return answer.duration_s or len(read_sound(entry.path)) / RATE_HZ
    except StethosError:
        return 0


def expert_tables(entries: Sequence[Entry], model: BinaryPredictions, people: Array) -> Iterator[str]:
    """On the recordings that experts diagnosed, if there are any."""
    rows = np.flatnonzero([entry.expert is not None for entry in entries])
    if len(rows):
        diagnoses = np.array([entry.expert for entry in entries if entry.expert is not None])
        systems = {
            "Experts": BinaryPredictions(model.truth[rows], diagnoses, diagnoses.astype(float)),
            "Model": model.select(rows),
        }
        yield format_table(
            [f"On the {len(rows)} files that experts diagnosed", *SHOWN[1:]],
            ([name, *scores(predictions, people[rows])[1:]] for name, predictions in systems.items()),
        )


def scores(predictions: BinaryPredictions, people: Array) -> list[Estimate]:
    metrics = main_metrics(predictions, Bootstrap.of(people))
    return [metrics[name.lower()] for name in SHOWN]
