"""ROC, calibration and confusion plots."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stethos.errors import printable
from stethos.evaluation.estimates import calibration_bins
from stethos.evaluation.observations import CLASS_TARGETS
from stethos.evaluation.study import Report
from stethos.io.files import MARK, claim_file, write_file
from stethos.metrics import BinaryPredictions, mean, roc_counts
from stethos.types import Array, Murmur, Outcome

PANELS_IN_A_ROW = 4

type Counts = tuple[Sequence[str], Array]  # classes, and patients by true class and then by predicted class


def draw_report(folder: Path, report: Report) -> None:
    """The confusion plots are the first system's."""
    draw_curves(folder, {name: target.curves for name, target in report.targets.items()})
    tables: dict[str, Counts] = {}
    for name, target in report.targets.items():
        if name not in CLASS_TARGETS:
            counts = next(iter(target.systems.values())).counts
            tables[name] = ("Yes", "No"), np.reshape(list(counts.values()), (2, 2))
    if report.challenge:
        rows = {row.truth: row.predicted for row in next(iter(report.challenge.confusion.values()))}
        for title, classes in (("Murmur", list(Murmur)), ("Outcome", list(Outcome))):
            table = np.array(
                [[rows.get(f"{title} {truth}", {}).get(answer, 0) for answer in classes] for truth in classes]
            )
            if table.sum() > 0:
                tables[title] = classes, table
    _save(folder / "confusion.png", tables, _confusion)


def draw_curves(folder: Path, panels: Mapping[str, Mapping[str, BinaryPredictions]]) -> None:
    """A panel has a curve for each system, and is left out unless its labels hold both classes."""
    panels = {
        title: systems
        for title, systems in panels.items()
        if all(predictions.has_both_classes for predictions in systems.values())
    }
    _save(folder / "roc.png", panels, _roc)
    _save(folder / "calibration.png", panels, _calibration)


def _save[T](path: Path, panels: Mapping[str, T], draw: Callable[[Axes, T], None]) -> None:
    if not panels:
        return
    claim_file(path, MARK)
    columns = min(len(panels), PANELS_IN_A_ROW)
    rows = math.ceil(len(panels) / columns)
    figure = Figure((4.4 * columns, 4.4 * rows), layout="constrained")
    for place, (title, content) in enumerate(panels.items(), start=1):
        draw(figure.add_subplot(rows, columns, place, title=_text(title)), content)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150, metadata={"Software": MARK.decode()})
    write_file(path, file.getvalue())


def _roc(axes: Axes, systems: Mapping[str, BinaryPredictions]) -> None:
    for name, predictions in systems.items():
        hits, alarms = roc_counts(predictions.truth, predictions.probability)
        (line,) = axes.plot(
            alarms / alarms[-1], hits / hits[-1], label=f" {_text(name)}: {predictions.auroc():.3f}"
        )
        if predictions.predicted.any():
            point = (
                mean(predictions.predicted[~predictions.truth]),
                mean(predictions.predicted[predictions.truth]),
            )
            axes.plot(*point, "o", color=line.get_color())
    _square(axes, "1 - specificity", "Sensitivity")


def _calibration(axes: Axes, systems: Mapping[str, BinaryPredictions]) -> None:
    for name, predictions in systems.items():
        points = [
            (span.mean_probability, span.true_share) for span in calibration_bins(predictions) if span.count
        ]
        axes.plot(*np.transpose(points), "o-", label=f" {_text(name)}")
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
    axes.set(xlabel="Prediction", ylabel="Truth")


def _text(name: str) -> str:
    """Matplotlib would set what stands between two dollar signs as mathematics."""
    return printable(name)[-40:].replace("$", r"\$")
