"""Training the cough detector, and measuring it on people and kinds of sound that it was not trained on."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from covid import detector
from covid.config import Config
from covid.detector_examples import COUGHS, HEARTS, Example, read_examples, synthetic_examples
from stethos.datasets.splits import draw_folds, group_people
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.files import claim_file, write_file
from stethos.io.markdown import format_table
from stethos.metrics import curve_areas, mean
from stethos.types import Array

if TYPE_CHECKING:
    from xgboost import Booster

TREES = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.1, "colsample_bytree": 0.3, "nthread": 1}
ROUNDS, FOLDS = 250, 5
NEAR_LOUDEST_DB = 8


def train_detector(data: Path, others: Path, hearts: Path | None, target: Path, console: Console) -> str:
    """Write the detector, and return a table of its cross-validated scores."""
    detector.import_xgboost()  # if it cannot be loaded, say so before reading everything
    claim_file(target, detector.MARK)
    examples = read_examples(data, others, hearts, console)
    owners = group_people([example.owners for example in examples])
    strata = np.array([example.kind if example.kind in (COUGHS, HEARTS) else "" for example in examples])
    if min(len(set(owners[strata == COUGHS])), len(set(owners[strata == ""]))) < FOLDS:
        raise StethosError(f"it takes {FOLDS} coughs in {data}, and {FOLDS} folders of sounds in {others}")
    folds, synthetic = draw_folds(owners, strata.tolist(), FOLDS, seed=0), synthetic_examples()
    fold_trees = [
        _fit([*compress(examples, folds != fold), *synthetic])
        for fold in console.progress(range(FOLDS), "Cross-validating", "fold")
    ]
    trees = _fit([*examples, *synthetic])
    trees.set_attr(made_as=detector.MARK.decode())
    write_file(target, bytes(trees.save_raw("json")))
    probabilities = [
        detector.burst_probabilities(fold_trees[fold], example.scored)
        for example, fold in zip(examples, folds, strict=True)
    ]
    return _score_table(examples, probabilities)


def _fit(examples: Sequence[Example]) -> Booster:
    """A file of coughs holds words and knocks too, so only its loudest bursts count, together as one."""
    rows, labels, weights = [], [], []
    for example in examples:
        cough = example.kind == COUGHS
        for bursts in example.learnt:
            features = bursts.features[bursts.level_db > -NEAR_LOUDEST_DB] if cough else bursts.features
            rows.append(features)
            labels += [cough] * len(features)
            weights += [1 / max(1, len(features)) if cough else 1] * len(features)
    xgboost = detector.import_xgboost()
    table = xgboost.DMatrix(np.concatenate(rows), labels, weight=weights, nthread=1)
    trees: Booster = xgboost.train(TREES, table, ROUNDS)
    return trees


def _score_table(examples: Sequence[Example], probabilities: Sequence[Array]) -> str:
    """For each kind: how well it is told from coughs, and how many of its files and bursts pass for one."""
    kinds = np.array([example.kind for example in examples])
    scores = np.array(
        list(map(detector.file_score, probabilities, (example.scored for example in examples), strict=True))
    )
    coughs = kinds == COUGHS
    subsets = {COUGHS: coughs, "All other sounds": ~coughs}
    subsets |= {kind: kinds == kind for kind in sorted(set(kinds) - {COUGHS})}
    rows = []
    for name, members in subsets.items():
        compared = members | coughs
        auc = "-" if name == COUGHS else f"{curve_areas(coughs[compared], scores[compared])[0]:.3f}"
        bursts = np.concatenate(list(compress(probabilities, members)))
        passed = (f"{mean(values >= Config.least_cough):.1%}" for values in (scores[members], bursts))
        rows.append([name, members.sum(), auc, *passed])
    return format_table(
        ["Held out", "Files", "AUC against coughs", "Files that pass", "Bursts that pass"], rows
    )
