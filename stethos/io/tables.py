"""Tables as people save them, and tables that are safe for them to open."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from stethos.errors import StethosError, naming
from stethos.io.files import MEGABYTE, read_text, size_of

LABELS = "labels.csv"
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
LARGEST_BYTES = 100 * MEGABYTE
ROWS_ABOVE_HEADER = 20
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "-"}
YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)


@dataclass(frozen=True)
class Row:
    place: str  # the file and the row's number, as a spreadsheet shows it
    cells: Mapping[str, str]  # by column name, in lower case

    def __getitem__(self, column: str) -> str:
        """A cell's text: empty for a missing value, and for a column that the table lacks."""
        text = self.cells.get(column, "")
        return "" if text.casefold() in MISSING else text

    def id(self, column: str) -> str:
        """A cell that names someone or something. A file's name keeps its own spaces and accents."""
        text = self.cells.get(column, "")
        return as_typed(text) if column == "file" else plain_id(text)

    def required(self, column: str) -> str:
        if not self.id(column):
            raise StethosError(f"{self.place}: its {column} is empty")
        return self.id(column)


def as_typed(text: str) -> str:
    """7 for 7.0, which is what a spreadsheet makes of 7."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", text)


def plain_id(text: str) -> str:
    """One spelling for ids that look the same: single spaces, composed accents, and nothing invisible."""
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return as_typed(" ".join(unicodedata.normalize("NFC", visible).split()))


def column_name(text: str) -> str:
    return plain_id(text).casefold()


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", *WORKBOOKS)


def read_table(path: Path, *columns: str, optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the header that has these columns, from CSV or a workbook.

    A column may be named `one|another`. Its cells are then also found under `one`.
    """
    names = _Names(columns, optional)
    above, lines = (_read_workbook if path.suffix.lower() in WORKBOOKS else _read_csv)(path, names)
    header = [column_name(cell) for cell in lines[above]]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise StethosError(f"{path}: it has two columns named {twice[0]!r}")
    aliases, rows = names.aliases_in(header), []
    for number, line in enumerate(lines[above + 1 :], start=above + 2):
        texts = [cell.strip() for cell in line]
        if any(texts[len(header) :]):
            raise StethosError(f"{path}, row {number}: it has more cells than the header has names")
        if any(texts):
            cells = dict(zip(header, texts + [""] * len(header), strict=False))
            rows.append(
                Row(f"{path}, row {number}", cells | {name: cells[aliases[name]] for name in aliases})
            )
    if not rows:
        raise StethosError(f"{path}: it has no rows below its header")
    return rows


class _Names:
    """The columns that a reader asks for, and the search for a header that has them."""

    def __init__(self, required: Sequence[str], optional: Sequence[str]) -> None:
        self.spellings = [column.split("|") for column in (*required, *optional)]
        self.required = self.lacking = [column.split("|")[0] for column in required]
        self.has_numbers_alone = False  # in some row

    def aliases_in(self, header: Sequence[str]) -> dict[str, str]:
        """What the header calls each column that it has."""
        return {names[0]: name for names in self.spellings for name in reversed(names) if name in header}

    def find_header(self, lines: Iterable[Sequence[str]]) -> int | None:
        """The number of title rows above the header."""
        for above, cells in enumerate(islice(lines, ROWS_ABOVE_HEADER)):
            found = self.aliases_in([column_name(cell) for cell in cells])
            if not (lacking := [name for name in self.required if name not in found]):
                return above
            self.has_numbers_alone |= bool(cells) and all(math.isfinite(decimal(cell)) for cell in cells)
            self.lacking = min(self.lacking, lacking, key=len)
        return None

    def no_header(self) -> StethosError:
        cause = f"its header row has no column {' or '.join(map(repr, self.lacking))}"
        if self.has_numbers_alone and "file" in self.lacking:
            cause += ". A table of samples is not audio; save the samples as WAV"
        return StethosError(cause)


def _read_csv(path: Path, names: _Names) -> tuple[int, list[list[str]]]:
    text = read_text(path, LARGEST_BYTES)
    with naming(path):
        for delimiter in ",;\t":
            top = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
            if (above := names.find_header(top)) is None:
                continue
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                return above, list(reader)
            except csv.Error as error:
                raise StethosError(
                    f"line {reader.line_num} is not CSV, perhaps for a stray quote ({error})"
                ) from error
        raise names.no_header()


def _read_workbook(path: Path, names: _Names) -> tuple[int, list[list[str]]]:
    from stethos.io.workbooks import read_sheets

    with naming(path):
        if size_of(path) > LARGEST_BYTES:
            raise StethosError(f"it is larger than the limit of {LARGEST_BYTES // MEGABYTE} MB")
        tables = {
            name: (above, lines)
            for name, lines in read_sheets(path).items()
            if (above := names.find_header(lines)) is not None
        }
        if not tables:
            raise names.no_header()
        if len(tables) > 1:  # reading one would lose the other's rows
            raise StethosError(f"its sheets {' and '.join(map(repr, tables))} each hold a table; keep one")
    return tables.popitem()[1]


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


def meaning[T](name: str, text: str, words: Mapping[str, T]) -> T | None:
    """What a word stands for, whatever its letter case. No word stands for None."""
    spelt = as_typed(re.sub("(?<=[.,]0)0+$", "", text.strip().casefold()))  # 1.00 is 1 too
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
