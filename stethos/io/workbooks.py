"""The cells of a workbook as text, as if each sheet had been saved as CSV."""

from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from stethos.errors import StethosError

type Cell = tuple[int, int]  # row, column

MOST_CELLS = 20_000_000
EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each sheet, by its name."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            merges = path.suffix.lower() != ".ods"  # calamine cannot read those of this format
            sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
            return {sheet.name: _rows(sheet, sheet.merged_cell_ranges if merges else []) for sheet in sheets}
    except CalamineError as error:
        raise StethosError(f"it is damaged, locked with a password, or no workbook ({error})") from error


def _rows(sheet: CalamineSheet, merged: list[tuple[Cell, Cell]]) -> list[list[str]]:
    """A merged cell holds for every row that it covers."""
    if sheet.total_height * sheet.total_width > MOST_CELLS:
        raise StethosError(f"its sheet {sheet.name!r} spans more than {MOST_CELLS:,} cells")
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < EXACT_BELOW else f"{cell:.14E}"
    return str(cell)
