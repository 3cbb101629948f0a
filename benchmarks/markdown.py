"""Tables as the docs show them."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print()


def figure(value: float, measure: str = "", sign: str = "") -> str:
    return f"{value:{sign},.0f}" if measure == "Cost" else f"{value:{sign}.3f}"
