"""Folds that keep each person on one side."""

import csv
import io
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stethos.errors import StethosError, naming

Numbers = NDArray[np.int64]


def group_people(marks: Sequence[Iterable[Hashable]]) -> Numbers:
    """Number the people behind some items. Items that share a mark, such as an id, are one person's."""
    first: dict[Hashable, int] = {}
    links = [
        (item, first.setdefault(mark, item)) for item, its_marks in enumerate(marks) for mark in its_marks
    ]
    ends = np.array(links, dtype=np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(marks), len(marks)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def draw_folds(people: Numbers, strata: Sequence[str], count: int, seed: int) -> Numbers:
    """Deal people out like cards, a stratum at a time, so that even a rare class is spread evenly."""
    _, first_item, person = np.unique(people, return_index=True, return_inverse=True)
    if len(first_item) < count:
        raise StethosError(f"{count} folds need at least {count} people, and there are {len(first_item)}")
    shuffle = np.random.default_rng(seed).permutation(len(first_item))
    deck = np.lexsort((shuffle, np.asarray(strata)[first_item]))
    return np.argsort(deck)[person] % count


def read_folds(path: Path, key: str, names: Sequence[str], people: Numbers) -> Numbers:
    """The folds that a table's `key` and `fold` columns give to the named items, numbered from 0."""
    with naming(path):
        table = _read_columns(path.read_text(encoding="utf-8-sig"), key)
        if missing := [name for name in names if not table.get(name)]:
            raise StethosError(f"it gives no fold for {key} {missing[0]} ({len(missing)} missing in all)")
        folds = np.unique([table[name] for name in names], return_inverse=True)[1]
        if folds.max() == 0:
            raise StethosError("it puts everyone in one fold")
        first: dict[int, int] = {}
        for item, person in enumerate(people):
            if folds[twin := first.setdefault(person, item)] != folds[item]:
                raise StethosError(f"{names[twin]} and {names[item]} are one person, but in different folds")
    return folds


def _read_columns(text: str, key: str) -> dict[str, str]:
    for delimiter in ",;\t":
        try:
            rows = [
                [cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=delimiter)
            ]
        except csv.Error as error:
            raise StethosError(f"not a table ({error})") from error
        for number, row in enumerate(rows):  # a title may stand above the header
            header = [cell.casefold() for cell in row]
            if key in header and "fold" in header:
                table: dict[str, str] = {}
                for cells in (dict(zip(header, row, strict=False)) for row in rows[number + 1 :]):
                    name, fold = cells.get(key, ""), cells.get("fold", "")
                    if name and table.setdefault(name, fold) != fold:
                        raise StethosError(f"it gives {key} {name} two folds")
                return table
    raise StethosError(f"it has no header with the columns '{key}' and 'fold'")
