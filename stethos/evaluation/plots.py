"""ROC, calibration and confusion plots."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from stethos.errors import printable
from stethos.io.files import MARK, claim_file, make_folder, write_file
from stethos.metrics import BinaryPredictions, mean
from stethos.types import Array

T = TypeVar("T")
Counts = tuple[Sequence[str], Array]  # classes, and patients by true class and then by answer


def draw_all(
    folder: Path, targets: Mapping[str, Mapping[str, BinaryPredictions]], counts: Mapping[str, Counts]
) -> None:
    """Each file has a panel for each target or task, and a panel has a curve for each system."""
    make_folder(folder)
    _save(folder / "roc.png", targets, _roc)
    _save(folder / "calibration.png", targets, _calibration)
    _save(
        folder / "confusion.png",
        {name: table for name, table in counts.items() if table[1].any()},
        _confusion,
    )


def _save(path: Path, panels: Mapping[str, T], draw: Callable[[Axes, T], None]) -> None:
    if not panels:
        return
    claim_file(path, MARK)
    figure = Figure((4.4 * len(panels), 4.4), layout="constrained")
    for axes, (title, content) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        axes.set_title(_text(title))
        draw(axes, content)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150, metadata={"Software": MARK.decode()})
    write_file(path, file.getvalue())


def _roc(axes: Axes, systems: Mapping[str, BinaryPredictions]) -> None:
    for name, predictions in systems.items():
        alarms, hits, _ = roc_curve(predictions.truth, predictions.probability)
        (line,) = axes.plot(alarms, hits, label=f" {_text(name)}: {predictions.auroc():.3f}")
        if predictions.predicted.any():
            point = (
                mean(predictions.predicted[~predictions.truth]),
                mean(predictions.predicted[predictions.truth]),
            )
            axes.plot(*point, "o", color=line.get_color())
    _square(axes, "1 - specificity", "Sensitivity")


def _calibration(axes: Axes, systems: Mapping[str, BinaryPredictions]) -> None:
    for name, predictions in systems.items():
        counts, predicted, found = predictions.calibration()
        axes.plot(predicted[counts > 0], found[counts > 0], "o-", label=f" {_text(name)}")
    _square(axes, "Mean probability", "True share")


def _square(axes: Axes, across: str, up: str) -> None:
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    axes.legend(loc="lower right", fontsize="small")


def _confusion(axes: Axes, content: Counts) -> None:
    classes, counts = content
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Answer", ylabel="Truth")


def _text(name: str) -> str:
    """Matplotlib would set what stands between two dollar signs as mathematics."""
    return printable(name)[-40:].replace("$", r"\$")
