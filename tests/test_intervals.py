"""The metrics and their intervals: against other libraries, and by how often they hold the truth."""

from collections import defaultdict
from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from stethos.challenge.scores import MURMUR_WEIGHTS, cost
from stethos.evaluation.baselines import Baseline, conclusion, encode
from stethos.evaluation.challenge_scores import Classes, challenge_scores
from stethos.evaluation.estimates import (
    BIN_EDGES,
    auroc,
    further_metrics,
    main_metrics,
    operating_point,
    proportion,
)
from stethos.evaluation.intervals import Bootstrap
from stethos.evaluation.observations import Sample
from stethos.logistic import sigmoid
from stethos.metrics import BinaryPredictions

NORMAL = NormalDist()
STUDIES = 400  # a coverage of 95% is then measured with a standard error of 1.1%


def one_each(count):
    return Bootstrap.of(np.arange(count))


def test_the_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    probability = rng.uniform(0.02, 0.98, 4000).round(2)
    truth, predicted = rng.random(4000) < probability, probability > 0.3
    predictions, bootstrap = BinaryPredictions(truth, predicted, probability), one_each(4000)
    found = main_metrics(predictions, bootstrap) | further_metrics(predictions, bootstrap)
    expected = {
        "sensitivity": metrics.recall_score(truth, predicted),
        "specificity": metrics.recall_score(~truth, ~predicted),
        "auroc": metrics.roc_auc_score(truth, probability),
        "positive_predictive_value": metrics.precision_score(truth, predicted),
        "negative_predictive_value": metrics.precision_score(~truth, ~predicted),
        "accuracy": metrics.accuracy_score(truth, predicted),
        "brier_score": metrics.brier_score_loss(truth, probability),
        "log_loss": metrics.log_loss(truth, probability),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    resampled = metrics.roc_auc_score(truth, probability, sample_weight=bootstrap.weights[:, 7])
    assert found["auroc"].values[7] == pytest.approx(resampled)
    assert found["calibration_error"].value < 0.03
    halved = further_metrics(BinaryPredictions(truth, predicted, probability / 2), bootstrap)
    assert halved["calibration_error"].value == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(("hits", "count"), [(7, 7), (0, 7), (1, 1), (3, 10), (131, 143)])
def test_a_proportion_has_wilsons_interval(hits, count):
    found = proportion(np.arange(count) < hits, np.ones(count), one_each(count))
    assert (found.low, found.high) == pytest.approx(
        binomtest(hits, count).proportion_ci(method="wilson"), abs=1e-6
    )


@pytest.mark.parametrize("wanted", [0.5, 0.9, 0.95, 1])
def test_fixed_points_are_the_best_on_the_roc_curve(wanted):
    rng = np.random.default_rng(0)
    truth = np.arange(100) < 40
    probability = sigmoid(rng.standard_normal(100) + truth).round(2)
    predictions = BinaryPredictions(truth, truth, probability)
    alarms, hits, _ = metrics.roc_curve(truth, probability, drop_intermediate=False)
    curve = {"sensitivity": hits, "specificity": 1 - alarms}
    for fixed, other in (("specificity", "sensitivity"), ("sensitivity", "specificity")):
        point = operating_point(predictions, one_each(100), fixed, wanted)
        assert point.other.value == pytest.approx(curve[other][curve[fixed] >= wanted - 1e-9].max())
        applied = main_metrics(
            BinaryPredictions(truth, probability >= point.threshold, probability), one_each(100)
        )
        assert (applied[fixed].value, applied[other].value) == pytest.approx(
            (point.reached, point.other.value)
        )
        assert ("too few" in str(point.other)) == (wanted == 1)


def test_a_perfect_result_on_few_patients_leaves_doubt():
    truth = np.arange(14) < 7
    first, second = (
        main_metrics(BinaryPredictions(truth, truth, 0.1 + share * truth), one_each(14))
        for share in (0.5, 0.8)
    )
    assert str(first["sensitivity"]) == "1.000 (0.646 to 1.000)"
    assert 0.7 < first["auroc"].low < 0.8
    assert (first["sensitivity"] - second["sensitivity"]).low < -0.25


def test_every_interval_holds_its_own_estimate():
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 40, size=40):
        probability = rng.random(count).round(rng.integers(3))
        predictions = BinaryPredictions(rng.random(count) < probability, probability > 0.5, probability)
        bootstrap = Bootstrap.of(rng.integers(count, size=count))
        for found in (
            main_metrics(predictions, bootstrap) | further_metrics(predictions, bootstrap)
        ).values():
            assert np.isnan(found.value) or found.low - 1e-12 <= found.value <= found.high + 1e-12


def test_a_persons_second_visit_does_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    probability = rng.random(400)
    predictions = BinaryPredictions(rng.random(400) < probability, probability > 0.5, probability)
    once, twice = (
        main_metrics(predictions.select(people), Bootstrap.of(people))
        for people in (np.arange(400), np.arange(800) % 400)
    )
    for name in once:
        assert twice[name].high - twice[name].low == pytest.approx(once[name].high - once[name].low, rel=0.07)


def test_a_baseline_below_chance_does_not_inflate_the_gain():
    people = np.arange(40)
    truth = people % 2 == 0
    baseline = Baseline.fit(encode([{"group": f"pair {person // 2}"} for person in people]), truth, people)
    assert baseline.predictions.auroc() < 0.3  # each held-out person's twin has the other label
    audio = BinaryPredictions(truth, truth, 0.1 + 0.8 * truth)
    assert conclusion(audio, baseline, one_each(40), people, "group").startswith("The audio adds +0.500 (")


def coverage(study):
    """For each kind of estimate that a random study gives with its true value: how often it holds that."""
    rng, held = np.random.default_rng(0), defaultdict(list)
    for _ in range(STUDIES):
        for name, (found, truth) in study(rng).items():
            if not np.isnan(found.low):
                held[name].append(found.low <= truth <= found.high)
    shares = {name: round(float(np.mean(results)), 3) for name, results in held.items()}
    print(shares)
    return shares


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positives", "negatives", "area", "rows"),
    [
        (7, 7, 0.95, 1),
        (7, 40, 0.98, 1),
        (20, 20, 0.75, 1),
        (40, 100, 0.95, 1),
        (12, 12, 0.95, 4),
        (30, 30, 0.8, 4),
    ],
)
def test_coverage_of_rates_areas_and_differences(positives, negatives, area, rows):
    people = np.arange(positives + negatives).repeat(rows)
    truth, bootstrap = people < positives, Bootstrap.of(people)
    gap, smaller_gap = (2**0.5 * NORMAL.inv_cdf(value) for value in (area, area - 0.03))

    def study(rng):
        noise = 0.8 * rng.standard_normal(people.max() + 1)[people] + 0.6 * rng.standard_normal(len(people))
        similar_noise = 0.9 * noise + 0.19**0.5 * rng.standard_normal(len(people))
        better, worse = (
            BinaryPredictions(truth, errors + shift * truth > shift / 2, sigmoid(errors + shift * truth))
            for errors, shift in ((noise, gap), (similar_noise, smaller_gap))
        )
        first, second = main_metrics(better, bootstrap), main_metrics(worse, bootstrap)
        sensitivity, at_90 = NORMAL.cdf(gap / 2), NORMAL.cdf(gap - NORMAL.inv_cdf(0.9))
        return {
            "proportion": (first["sensitivity"], sensitivity),
            "auroc": (first["auroc"], area),
            "proportions' difference": (
                first["sensitivity"] - second["sensitivity"],
                sensitivity - NORMAL.cdf(smaller_gap / 2),
            ),
            "aurocs' difference": (first["auroc"] - second["auroc"], 0.03),
            "at a specificity": (operating_point(better, bootstrap, "specificity", 0.9).other, at_90),
            "at a sensitivity": (operating_point(better, bootstrap, "sensitivity", 0.9).other, at_90),
        }

    assert min(coverage(study).values()) >= 0.91


@pytest.mark.slow
@pytest.mark.parametrize("bias", [0, 1])
@pytest.mark.parametrize("count", [20, 60, 200])
def test_coverage_of_losses_and_calibration_error(count, bias):
    def draw(rng, size):
        logits = 2 * rng.standard_normal(size) - 1.5
        return sigmoid(logits), sigmoid(logits + bias)

    risk, given = draw(np.random.default_rng(1), 400_000)
    expected = {
        "calibration_error": np.abs(np.bincount(np.digitize(given, BIN_EDGES[1:-1]), given - risk)).sum()
        / len(risk),
        "brier_score": np.mean(risk * (1 - given) ** 2 + (1 - risk) * given**2),
        "log_loss": -np.mean(risk * np.log(given.clip(0.01)) + (1 - risk) * np.log((1 - given).clip(0.01))),
    }
    bootstrap = one_each(count)

    def study(rng):
        risk, given = draw(rng, count)
        found = further_metrics(BinaryPredictions(rng.random(count) < risk, given > 0.5, given), bootstrap)
        return {name: (found[name], truth) for name, truth in expected.items()}

    shares = coverage(study)
    assert shares.pop("calibration_error") >= 0.93
    assert min(shares.values()) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("count", [60, 300])
def test_coverage_of_the_challenges_scores(count):
    shares, recalls = np.array([0.19, 0.07, 0.74]), np.array([0.9, 0.3, 0.85])
    accuracy = (shares * MURMUR_WEIGHTS) @ recalls / (shares @ MURMUR_WEIGHTS)
    sample, everyone = Sample("patients", [], np.arange(count)), np.ones(count, dtype=bool)

    def study(rng):
        murmur, outcome = rng.choice(3, count, p=shares), rng.integers(2, size=count)
        predicted = Classes(
            np.where(rng.random(count) < recalls[murmur], murmur, (murmur + 1) % 3),
            (rng.random(count) > np.where(outcome, 0.6, 0.8)).astype(int),
        )
        found = challenge_scores(Classes(murmur, outcome), predicted, sample, everyone)
        return {
            "weighted accuracy": (found["weighted_accuracy"], accuracy),
            "cost": (found["cost"], cost(1, 0.7, 0.4, 0.1)),
        }

    assert min(coverage(study).values()) >= 0.91


@pytest.mark.slow
@pytest.mark.parametrize(("own_signal", "least", "most"), [(0, 0, 0.05), (2, 0.9, 1)])
def test_audio_is_said_to_add_only_if_it_holds_more_than_age(own_signal, least, most):
    rng, bootstrap, adds = np.random.default_rng(0), one_each(200), []
    for _ in range(100):
        age, disease, height = rng.standard_normal((3, 200))
        logits = 2 * age + own_signal * disease
        truth = rng.random(200) < sigmoid(logits)
        audio = BinaryPredictions(truth, logits > 0, sigmoid(logits + 0.1 * rng.standard_normal(200)))
        known = encode(
            [{"age": a, "height": h, "sex": "FM"[int(h > 0)]} for a, h in zip(age, height, strict=True)]
        )
        baseline = Baseline.fit(known, truth, bootstrap.people)
        assert auroc(audio, bootstrap).low > 0.5
        adds.append("nothing" not in conclusion(audio, baseline, bootstrap, np.arange(200), "age"))
    print(np.mean(adds))
    assert least <= np.mean(adds) <= most
