"""Tables that read well in a terminal and can be pasted into Markdown."""

import re
from collections.abc import Iterable, Sequence

from stethos.errors import printable


def escape(text: object) -> str:
    """Users' text stays text: it can neither end a cell nor open a tag or a link."""
    return re.sub(r"([\\|<\[`])", r"\\\1", printable(text))


def format_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    top, *body = ([escape(cell) for cell in row] for row in (header, *rows))
    widths = [max(3, *map(len, column)) for column in zip(top, *body, strict=True)]
    lines = (top, ["-" * width for width in widths], *body)
    return "".join("| " + " | ".join(map(str.ljust, cells, widths, strict=True)) + " |\n" for cells in lines)
