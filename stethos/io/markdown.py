"""Tables that read well in a terminal and can be pasted into Markdown."""

import re
from collections.abc import Iterable, Sequence

from stethos.errors import printable


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Users' text stays text: it can neither end a cell nor open a tag or a link."""
    top, *body = (
        [re.sub(r"([\\|<\[`])", r"\\\1", printable(cell)) for cell in row] for row in (header, *rows)
    )
    widths = [max(3, *map(len, column)) for column in zip(top, *body, strict=True)]
    for cells in (top, ["-" * width for width in widths], *body):
        print("| " + " | ".join(map(str.ljust, cells, widths)) + " |")
    print()
