"""The paper's Tables 2 to 4, on a split with the shares of its Table 1."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import torch

from covid.config import Config
from covid.corpus import Corpus, read_corpus
from covid.evaluation import SHOWN, expert_tables, scores
from covid.network import CoughNetwork
from covid.task import subsample
from covid.training import fit, fit_threshold, predict
from stethos.errors import StethosError
from stethos.io import ranks
from stethos.io.console import Console
from stethos.io.markdown import format_table
from stethos.metrics import BinaryPredictions
from stethos.types import Array

FRONTS = {"raw": 0.721, "wav2vec": 0.786, "mfcc": 0.815, "tcn": 0.832}  # with the paper's AUC
BACKS = {"resnet50": 0.825, "flatten": 0.816, "class-token": 0.828, "average": 0.832}
LEAST_FOLDS = 3
NEGATIVES_PER_POSITIVE = 3  # in the development and test sets


def paper_tables(data: Path, config: Config, console: Console) -> Iterator[str]:
    """Fold 0 is the development set, fold 1 the test set, and the others are for training."""
    if config.folds < LEAST_FOLDS:
        console.warn(f"using {LEAST_FOLDS} folds: one each for training, development and the test")
    tcn = replace(config, front="tcn", back="average", folds=max(config.folds, LEAST_FOLDS))
    tables = {
        "Front end": {name: (replace(tcn, front=name), auc) for name, auc in FRONTS.items()},
        "Back end": {name: (replace(tcn, back=name), auc) for name, auc in BACKS.items()},
    }
    variants = dict.fromkeys(variant for table in tables.values() for variant, _ in table.values())
    available = [variant for variant in variants if _can_be_built(variant, console)]
    with read_corpus(data, tcn, console) as corpus:
        training, development, test = corpus.folds > 1, _subset(corpus, 0, tcn), _subset(corpus, 1, tcn)
        probabilities = {}
        for variant in available:
            console.say(f"Front end {variant.front}, back end {variant.back}")
            fits = fit(corpus, [(training, development)], variant, console)
            scored = development | test if variant == tcn else development
            probabilities[variant] = predict(corpus, fits, [scored], variant)
    if not ranks.leading():
        return
    positive = corpus.positive
    predicted = probabilities[tcn] >= fit_threshold(corpus, probabilities[tcn], development, tcn)

    def development_auc(variant: Config) -> object:
        if variant not in probabilities:
            return "skipped"
        predictions = BinaryPredictions(positive, predicted, probabilities[variant])
        return scores(predictions.select(development), corpus.people[development])[0]

    sets = {"Training, before balancing": training, "Development": development, "Test": test}
    yield format_table(
        ["Set", "Positive", "Negative"],
        ([name, (members & positive).sum(), (members & ~positive).sum()] for name, members in sets.items()),
    )
    for title, table in tables.items():
        rows = ([name, development_auc(variant), auc] for name, (variant, auc) in table.items())
        yield format_table([title, "Development AUC", "The paper's"], rows)
    tested = BinaryPredictions(positive, predicted, probabilities[tcn]).select(test)
    yield format_table(
        ["Test set", "AUC", *SHOWN[1:]],
        [["Here", *scores(tested, corpus.people[test])], ["The paper", 0.784, 0.63, 0.87]],
    )
    yield from expert_tables(list(compress(corpus.entries, test)), tested, corpus.people[test])


def _can_be_built(variant: Config, console: Console) -> bool:
    """wav2vec needs a download, and ResNet-50 an extra. Say what is missing before hours of training."""
    try:
        with torch.device("meta"):
            CoughNetwork(variant)
    except StethosError as error:
        if ranks.count() > 1:  # the other ranks may have it, and would wait for this one for ever
            raise
        console.warn(f"front end {variant.front} with back end {variant.back} is skipped: {error}")
        return False
    return True


def _subset(corpus: Corpus, fold: int, config: Config) -> Array:
    members = (corpus.folds == fold) & corpus.distinct
    return subsample(corpus.positive, members, NEGATIVES_PER_POSITIVE, config.seed)
