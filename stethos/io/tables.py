"""Tables as people save them, and tables that are safe for them to open."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from stethos.errors import StethosError, naming
from stethos.io.files import MEGABYTE, read_text

LABELS = "labels.csv"
LARGEST_BYTES = 100 * MEGABYTE
ROWS_ABOVE_HEADER = 20
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "-"}
YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    place: str  # the file and the row's number, as a spreadsheet shows it
    cells: Mapping[str, str]  # by column name, in lower case

    def __getitem__(self, column: str) -> str:
        """A cell's text: empty for a missing value, and for a column that the table lacks."""
        text = self.cells.get(column, "")
        return "" if text.casefold() in MISSING else text

    def id(self, column: str) -> str:
        """A cell that names someone, where 7.0 is what a spreadsheet made of 7."""
        return re.sub(r"^(\d+)[.,]0$", r"\1", self.cells.get(column, ""))

    def required(self, column: str) -> str:
        if not self.cells[column]:
            raise StethosError(f"{self.place}: its {column} is empty")
        return self.id(column)


def read_table(path: Path, *columns: str) -> list[Row]:
    """The rows below the header that has these columns. A column may be named `one|another`."""
    text = read_text(path, LARGEST_BYTES)
    with naming(path):
        delimiter, above, header = _find_header(text, columns)
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise StethosError(f"it has two columns named {twice[0]!r}")
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            lines = [[cell.strip() for cell in line] for line in reader]
        except csv.Error as error:
            raise StethosError(
                f"line {reader.line_num} is not CSV, perhaps for a stray quote ({error})"
            ) from error
    rows = []
    for number, cells in enumerate(lines[above + 1 :], start=above + 2):
        if any(cells[len(header) :]):
            raise StethosError(f"{path}, row {number}: it has more cells than the header has names")
        if any(cells):
            rows.append(
                Row(f"{path}, row {number}", dict(zip(header, cells + [""] * len(header), strict=False)))
            )
    if not rows:
        raise StethosError(f"{path}: it has no rows below its header")
    return rows


def _find_header(text: str, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, the number of title rows and the names, with each of `columns` under its first one."""
    aliases = {alias: column.split("|")[0] for column in columns for alias in column.split("|")}
    wanted = lacking = list(dict.fromkeys(aliases.values()))
    for delimiter in ",;\t":
        top = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        for above, cells in enumerate(islice(top, ROWS_ABOVE_HEADER)):
            names = [cell.strip().casefold() for cell in cells]
            header = [name if aliases.get(name) in names else aliases.get(name, name) for name in names]
            lacking = min(lacking, [name for name in wanted if name not in header], key=len)
            if not lacking:
                return delimiter, above, header
    raise StethosError(f"its header row has no column {' or '.join(map(repr, lacking))}")


def first_spellings(rows: Sequence[Row], column: str) -> dict[str, str]:
    """For each word in a column, the first of the words there that differ from it only in letter case."""
    first = {row[column].casefold(): row[column] for row in reversed(rows)}
    return {row[column]: first[row[column].casefold()] for row in rows}


def number(text: str) -> float:
    """The number that the text spells, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def decimal(text: str) -> float:
    """Like `number`, with a decimal comma too."""
    return number(text.replace(",", "."))


def meaning(name: str, text: str, words: Mapping[str, T]) -> T | None:
    """What a word stands for, whatever its letter case. No word stands for None."""
    spelt = re.sub(r"^(\d)[.,]0+$", r"\1", text.strip().casefold())  # spreadsheets make 1.0 of 1
    for word, value in words.items():
        if word.casefold() == spelt:
            return value
    if spelt:
        raise StethosError(f"{name} {text!r} is none of {', '.join(words)}")
    return None


def inert(text: str) -> str:
    """Text that no spreadsheet runs as a formula, wherever it splits the cells. A quote marks the place."""
    return re.sub(r"""((?:^|[,;\t\r\n])['"\s]*)(?=[=+\-@])""", r"\1'", text)


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    cells = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    return text.getvalue().encode(errors="backslashreplace")
