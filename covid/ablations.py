"""The paper's Tables 2 to 4, on a split with the shares of its Table 1."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

from covid.config import Config
from covid.corpus import read_corpus
from covid.evaluation import SHOWN, expert_tables, scores
from covid.network import CoughNetwork
from covid.task import subsample
from covid.training import fit, fit_threshold, predict
from stethos.errors import StethosError
from stethos.io import ranks
from stethos.io.console import Console
from stethos.io.markdown import format_table
from stethos.metrics import BinaryPredictions

FRONTS = {"raw": 0.721, "wav2vec": 0.786, "mfcc": 0.815, "tcn": 0.832}  # with the paper's AUC
BACKS = {"resnet50": 0.825, "flatten": 0.816, "class-token": 0.828, "average": 0.832}
NEGATIVES_PER_POSITIVE = 3  # in the development and test sets


def paper_tables(data: Path, config: Config, console: Console) -> Iterator[str]:
    if config.folds < 3:
        raise StethosError("setting folds: a training, a development and a test set need at least 3")
    tcn = replace(config, front="tcn", back="average")
    tables = {
        "Front end": {name: (replace(tcn, front=name), auc) for name, auc in FRONTS.items()},
        "Back end": {name: (replace(tcn, back=name), auc) for name, auc in BACKS.items()},
    }
    variants = list(dict.fromkeys(variant for table in tables.values() for variant, _ in table.values()))
    CoughNetwork(replace(tcn, front="wav2vec"))  # if it cannot be had, say so before hours of training
    with read_corpus(data, config, console) as corpus:
        positive, chances = corpus.positive, {}
        dev, test = (
            subsample(positive, (corpus.folds == fold) & corpus.firsts, NEGATIVES_PER_POSITIVE, config.seed)
            for fold in (0, 1)
        )
        for variant in variants:
            console.say(f"Front end {variant.front}, back end {variant.back}")
            fits = fit(corpus, [corpus.folds > 1], variant, console)
            chances[variant] = predict(corpus, fits, [dev | test if variant == tcn else dev], variant)
        said = chances[tcn] >= fit_threshold(corpus, chances[tcn], dev, config)
    if not ranks.leading():
        return
    sides = {"Training, before balancing": corpus.folds > 1, "Development": dev, "Test": test}
    yield format_table(
        ["Set", "Positive", "Negative"],
        ([name, (some & positive).sum(), (some & ~positive).sum()] for name, some in sides.items()),
    )
    for title, table in tables.items():
        rows = (
            [
                name,
                scores(BinaryPredictions(positive, said, chances[variant]).select(dev), corpus.people[dev])[
                    0
                ],
                auc,
            ]
            for name, (variant, auc) in table.items()
        )
        yield format_table([title, "Development AUC", "The paper's"], rows)
    tested = BinaryPredictions(positive, said, chances[tcn]).select(test)
    yield format_table(
        ["Test set", "AUC", *SHOWN[1:]],
        [["Here", *scores(tested, corpus.people[test])], ["The paper", 0.784, 0.63, 0.87]],
    )
    yield from expert_tables(list(compress(corpus.entries, test)), tested, corpus.people[test])
