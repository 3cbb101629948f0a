"""Folds that keep each person on one side."""

import math
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stethos.errors import StethosError, naming
from stethos.io.tables import decimal, read_table
from stethos.types import Patient

type Numbers = NDArray[np.int64]


def group_people(marks: Sequence[Iterable[Hashable]]) -> Numbers:
    """Number the people behind some items. Items that share a mark, such as an id, are one person's."""
    parents = list(range(len(marks)))

    def root(item: int) -> int:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    first: dict[Hashable, int] = {}
    for item, item_marks in enumerate(marks):
        for mark in item_marks:
            earlier, later = sorted((root(first.setdefault(mark, item)), root(item)))
            parents[later] = earlier
    return np.unique([root(item) for item in range(len(marks))], return_inverse=True)[1]


def draw_folds(people: Numbers, strata: Sequence[str], count: int, seed: int) -> Numbers:
    """Deal people out like cards, a stratum at a time, so that even a rare class is spread evenly.

    This needs no scikit-learn, which the plain install lacks, and it accepts a class of one person.
    """
    _, first_item, person = np.unique(people, return_index=True, return_inverse=True)
    if len(first_item) < count:
        raise StethosError(f"{count} folds need at least {count} people, and there are {len(first_item)}")
    shuffle = np.random.default_rng(seed).permutation(len(first_item))
    deck = np.lexsort((shuffle, np.asarray(strata)[first_item]))
    return np.asarray(np.argsort(deck)[person] % count)


def folds_by_group(patients: Sequence[Patient]) -> Numbers:
    """A fold for each group."""
    if missing := [patient.id for patient in patients if not patient.group]:
        raise StethosError(
            f"--folds group: patient {missing[0]} has no group ({len(missing)} have none in all)"
        )
    folds = np.unique([str(patient.group) for patient in patients], return_inverse=True)[1]
    if folds.max() == 0:
        raise StethosError("--folds group: everyone is in one group")
    return folds


def read_fold_table(path: Path, key: str) -> dict[str, str]:
    """What a table's `fold` column gives to each name in its `key` column."""
    table: dict[str, str] = {}
    for row in read_table(path, key, "fold"):
        name, fold = row.required(key.split("|")[0]), row["fold"].casefold()
        fold = (
            fold if math.isnan(decimal(fold)) else f"{decimal(fold):09.2f}"
        )  # 2 is 2.0, and comes before 10
        if fold and table.setdefault(name, fold) != fold:
            raise StethosError(f"{row.place}: it gives {name} two folds")
    return table


def read_folds(path: Path, key: str, names: Sequence[str], people: Numbers) -> Numbers:
    """The folds that a table gives to the named items, numbered from 0."""
    table = read_fold_table(path, key)
    with naming(path):
        if missing := [name for name in names if name not in table]:
            raise StethosError(f"it gives no fold for {missing[0]} ({len(missing)} missing in all)")
        folds = np.unique([table[name] for name in names], return_inverse=True)[1]
        if folds.max() == 0:
            raise StethosError("it puts everyone in one fold")
        first: dict[int, int] = {}
        for item, person in enumerate(people):
            if folds[twin := first.setdefault(person, item)] != folds[item]:
                raise StethosError(f"{names[twin]} and {names[item]} are one person, but in different folds")
    return folds
