"""What can be predicted with no sound at all, and whether the sound adds to that. For hearts and coughs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stethos.datasets.splits import draw_folds
from stethos.evaluation.estimates import auroc
from stethos.evaluation.intervals import Bootstrap, Estimate
from stethos.logistic import fit_logistic, sigmoid
from stethos.metrics import BinaryPredictions
from stethos.types import Array

FOLDS = 5
PENALTY = 3.0
MOST_CATEGORIES = 50  # of one column; the rarer ones count as one

# From features, their labels and new features, to the new ones' probabilities.
type Learner = Callable[[Array, Array, Array], Array]


def best_constant(truth: Array) -> BinaryPredictions:
    """The more common class for everyone, with the prevalence as the probability."""
    prevalence = truth.mean()
    return BinaryPredictions(truth, np.full(len(truth), prevalence >= 0.5), np.full(len(truth), prevalence))


def logistic_regression(features: Array, labels: Array, new_features: Array) -> Array:
    coefficients, intercept = fit_logistic(features, labels, penalty=PENALTY)
    return sigmoid(new_features @ coefficients + intercept)


def encode(rows: Sequence[Mapping[str, str | float | None]]) -> Array:
    """Features for a regression: a column for each word or missing value, and two for a curve in numbers."""
    columns = []
    for name in rows[0]:
        cells = [row[name] for row in rows]
        words = Counter(cell for cell in cells if not isinstance(cell, int | float))
        columns += [
            np.array([cell == word for cell in cells]) for word, _ in words.most_common(MOST_CATEGORIES)
        ]
        numbers = np.array([cell if isinstance(cell, int | float) else np.nan for cell in cells], dtype=float)
        if len(given := np.sort(numbers[np.isfinite(numbers)])):
            # Ranks, scaled to a variance of 1, are safe from units and from outliers.
            ranks = (np.searchsorted(given, numbers, "left") + np.searchsorted(given, numbers, "right")) / 2
            scaled = np.where(np.isfinite(numbers), (ranks / len(given) - 0.5) * 12**0.5, 0)
            columns += [scaled, scaled**2 / 3]  # a smaller column is penalised more, so a bend needs evidence
    return np.column_stack(columns).astype(float)


@dataclass(frozen=True)
class Baseline:
    """Out-of-fold predictions from what is known besides the sound."""

    predictions: BinaryPredictions
    folds: Array
    features: Array  # from which a regression gives those predictions

    @classmethod
    def fit(
        cls, features: Array, truth: Array, people: Array, learner: Learner | None = None
    ) -> Baseline | None:
        """A logistic regression, unless there is a `learner`. None where a class has too few people."""
        if min(len(set(people[truth])), len(set(people[~truth]))) < FOLDS:
            return None
        folds = draw_folds(people, truth.astype(str).tolist(), FOLDS, seed=0)
        predictions = _out_of_fold(learner or logistic_regression, features, truth, folds)
        return cls(predictions, folds, _scaled_logits(predictions) if learner else features)

    @property
    def useful(self) -> bool:
        """On features that tell nothing, cross-validation does worse than guessing."""
        return self.predictions.auroc() > 0.5

    def with_audio(self, audio: BinaryPredictions) -> BinaryPredictions:
        """The same regression on the same folds, with the audio's probability as one more feature."""
        features = np.column_stack([self.useful * self.features, _scaled_logits(audio)])
        return _out_of_fold(logistic_regression, features, audio.truth, self.folds)


def _scaled_logits(predictions: BinaryPredictions) -> Array:
    probability = predictions.probability.clip(1e-3, 1 - 1e-3)
    logits = np.log(probability / (1 - probability))
    return np.asarray(logits / max(logits.std(), 1e-6))


def _out_of_fold(learner: Learner, features: Array, truth: Array, folds: Array) -> BinaryPredictions:
    """The answer is yes above the training folds' prevalence, which balances the two kinds of error."""
    probability, predicted = np.zeros(len(truth)), np.zeros(len(truth), dtype=bool)
    for fold in range(FOLDS):
        held_out = folds == fold
        probability[held_out] = learner(features[~held_out], truth[~held_out], features[held_out])
        predicted[held_out] = probability[held_out] > truth[~held_out].mean() + 1e-6
    return BinaryPredictions(truth, predicted, probability)


def conclusion(
    audio: BinaryPredictions,
    baseline: Baseline | None,
    bootstrap: Bootstrap,
    rows: Array,
    known: str,
    area: str = "AUROC",
) -> str:
    """Whether the audio adds to what is `known`, in a sentence. `rows` are those that the audio answered."""
    if not baseline:
        return f"With under {FOLDS} people in a class, nothing shows that the audio adds to {known}."

    def area_of(predictions: BinaryPredictions) -> Estimate:
        return auroc(predictions.select(rows), bootstrap.select(rows))

    # A regression can gain by turning a bad score round, so the audio also has to beat chance by itself.
    if not area_of(audio).low > 0.5:
        return f"The audio adds nothing measurable to {known}: by itself it does not beat chance."
    without_audio = baseline.predictions if baseline.useful else best_constant(audio.truth)
    gain = area_of(baseline.with_audio(audio)) - area_of(without_audio)
    if gain.low > 0:
        return f"The audio adds {gain} to the {area} of {known}. It may still reflect only the device."
    return f"The audio adds nothing measurable to {known}: the {area} changes by {gain}."
