"""Training and cross-validation. Both fit a network a fold, and a threshold on the held-out probabilities."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from covid.config import Config
from covid.corpus import Corpus, read_corpus
from covid.model import KIND, CoughModel, predict_probability
from covid.network import CoughNetwork
from covid.outputs import claim_output, result_of, write_results
from covid.task import CoughTask, balancing_weights
from stethos.errors import StethosError
from stethos.harness.checkpoints import Checkpoints, resumable
from stethos.harness.devices import choose_device, parallel_map
from stethos.harness.loop import Fitted
from stethos.harness.parallel import fit_folds
from stethos.io import model_folder, ranks
from stethos.io.console import Console
from stethos.metrics import weighted_median
from stethos.types import Array


def train(data: Path, folder: Path, config: Config, console: Console) -> None:
    """Save the folds' networks as an ensemble, or else the one that holds out the first fold."""
    choose_device(config.device)
    with resumable(folder) as checkpoints:
        model_folder.claim(folder, KIND)
        with read_corpus(data, config, console) as corpus:
            held_out = [corpus.folds == fold for fold in range(config.folds if config.ensemble else 1)]
            fits = fit(corpus, [(~fold, fold) for fold in held_out], config, console, checkpoints)
            if not ranks.leading():
                return
            probabilities = predict(corpus, fits, held_out, config)
        threshold = fit_threshold(corpus, probabilities, np.any(held_out, axis=0), config)
        seen = frozenset(str(clip.digest) for clip in corpus.clips)
        model = CoughModel([fitted.network for fitted in fits], config, threshold, corpus.detector, seen)
        trained_on = {
            "positive": Counter(corpus.groups[corpus.positive].tolist()),
            "negative": Counter(corpus.groups[~corpus.positive].tolist()),
        }
        model.save(folder, model_folder.log_table([row for fitted in fits for row in fitted.log]), trained_on)
    console.say(f"Saved the model in {folder}")


def cross_validate(
    data: Path, output: Path, config: Config, console: Console, fold_table: Path | None
) -> None:
    """Each fold's rows come from the network that never saw it, and a threshold fitted on the other folds."""
    choose_device(config.device)
    claim_output(output)
    with (
        resumable(output.parent, output.name) as checkpoints,
        read_corpus(data, config, console, fold_table) as corpus,
    ):
        held_out = [corpus.folds == fold for fold in np.unique(corpus.folds)]
        fits = fit(corpus, [(~fold, fold) for fold in held_out], config, console, checkpoints)
        if not ranks.leading():
            return
        probabilities = predict(corpus, fits, held_out, config)
        thresholds = [fit_threshold(corpus, probabilities, ~fold, config) for fold in held_out]
        files = zip(corpus.entries, corpus.clips, probabilities.tolist(), corpus.folds, strict=True)
        rows = [
            result_of(entry.name, clip, probability, thresholds[fold])
            for entry, clip, probability, fold in files
        ]
        write_results(output, rows + [result_of(entry.name, clip) for entry, clip in corpus.left_out])
    console.say(f"Wrote the out-of-fold rows to {output}")


def fit(
    corpus: Corpus,
    splits: Sequence[tuple[Array, Array]],
    config: Config,
    console: Console,
    checkpoints: Checkpoints | None = None,
) -> list[Fitted[CoughNetwork]]:
    """A network for each split of the clips into a training side and a validation side."""
    unused = balancing_weights(corpus, np.ones(len(corpus.entries), dtype=bool), config) == 0
    if unused.all():
        raise StethosError(
            "each group has one class only, so a model could only learn the group; "
            "--set balance=classes trains anyway"
        )
    if unused.any():
        console.warn(f"{unused.sum()} files are not learnt from, since their group has one class only")
    tasks = [CoughTask.of(corpus, training, validation, config) for training, validation in splits]
    return fit_folds(tasks, config, console, checkpoints)


def predict(
    corpus: Corpus, fits: Sequence[Fitted[CoughNetwork]], held_out: Sequence[Array], config: Config
) -> Array:
    """Each clip's probability from the network that held it out, and NaN if none did."""
    device, probabilities = choose_device(config.device), np.full(len(corpus.entries), np.nan)
    for fitted, chosen in zip(fits, held_out, strict=True):
        job = partial(_predict_clip, fitted.network.to(device), corpus, config)
        probabilities[chosen] = parallel_map(job, np.flatnonzero(chosen).tolist())
    return probabilities


def _predict_clip(network: CoughNetwork, corpus: Corpus, config: Config, clip: int) -> float:
    return predict_probability([network], corpus.sounds[clip], config)


def fit_threshold(corpus: Corpus, probabilities: Array, chosen: Array, config: Config) -> float:
    """Where sensitivity and specificity are equal, with the groups weighted as in training."""
    weights = balancing_weights(corpus, chosen & corpus.distinct, config)
    if not weights.any():
        return 0.5
    # With the two classes of equal weight, the errors are equal where half of all weight lies on each side.
    return weighted_median(probabilities[weights > 0], weights[weights > 0])
