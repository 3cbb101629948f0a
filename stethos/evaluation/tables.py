"""A report as Markdown, and as JSON."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from stethos.evaluation.intervals import Estimate
from stethos.evaluation.study import ChallengeReport, Metrics, Report, Subgroup, TargetReport
from stethos.io.markdown import escape, format_table
from stethos.types import Murmur, Outcome

MAIN_METRICS = ("sensitivity", "specificity", "auroc")
COUNTS = ("TP", "FN", "FP", "TN")
NOT_CHALLENGE_DATA = (
    "These weights and costs were made for the Challenge's children, of whom one in five has a murmur. "
    "On other patients a constant answer can win, so judge by sensitivity and specificity.\n"
)


def as_markdown(report: Report) -> str:
    """What a paper needs comes first, for every target. The details follow."""
    people = f" ({report.people} people)" if report.people != report.patients else ""
    blocks = [f"{report.patients} labelled patients{people}. Intervals are 95%.\n"]
    for name, target in report.targets.items():
        blocks += [_heading(f"{name}: {target.positives} of {target.count} patients"), *_main_results(target)]
    if report.challenge:
        blocks += [_heading("The Challenge's scores"), *challenge_tables(report.challenge)]
    for name, target in report.targets.items():
        blocks += [_heading(f"{name}, in detail"), *detail_tables(target)]
    return "\n".join(blocks)


def _heading(text: str) -> str:
    return f"## {escape(text)}\n"


def _main_results(target: TargetReport) -> Iterator[str]:
    scored = target.systems | target.baselines
    rows = [
        [name, *_cells(scores.metrics, MAIN_METRICS), *scores.counts.values()]
        for name, scores in scored.items()
    ]
    rows += [
        [name, *_cells(metrics, MAIN_METRICS), *[""] * len(COUNTS)]
        for name, metrics in target.differences.items()
    ]
    yield format_table(["System", *map(title, MAIN_METRICS), *COUNTS], rows)
    for name, conclusion in target.conclusions.items():
        text = f"{escape(name)}: {conclusion}" if len(target.systems) > 1 else conclusion
        if unanswered := target.systems[name].unanswered:
            text += f" {unanswered} patients have no probability, and count as negative at the median one."
        yield f"{text}\n"
    for fixed, other in (("specificity", "sensitivity"), ("sensitivity", "specificity")):
        rows = [
            [name, f"{point.wanted:g}", f"{point.reached:.3f}", point.other, _number(point.threshold, ".4g")]
            for name, scores in scored.items()
            for point in scores.operating_points
            if point.fixed == fixed
        ]
        if rows:
            yield format_table(["System", f"Fixed {fixed}", "Reached", title(other), "Threshold"], rows)


def challenge_tables(challenge: ChallengeReport) -> Iterator[str]:
    if not challenge.suits_data:
        yield NOT_CHALLENGE_DATA
    yield metrics_table(challenge.systems | challenge.baselines | challenge.differences)
    if challenge.subgroups:
        yield _subgroup_table(challenge.subgroups)
    for name, confusion in challenge.confusion.items():
        classes = (*Murmur, Outcome.ABNORMAL)
        rows = (
            [
                row.truth,
                row.count,
                *(_count_and_share(row.predicted[answer], row.count) for answer in classes),
            ]
            for row in confusion
        )
        header = f"Truth, for {name}" if len(challenge.confusion) > 1 else "Truth"
        yield format_table([header, "Patients", *(f"Called {answer}" for answer in classes)], rows)


def metrics_table(systems: Mapping[str, Metrics]) -> str:
    names = list(next(iter(systems.values())))
    rows = ([system, *_cells(metrics, names)] for system, metrics in systems.items())
    return format_table(["System", *map(title, names)], rows)


def detail_tables(target: TargetReport) -> Iterator[str]:
    columns = {name: scores.metrics for name, scores in (target.systems | target.baselines).items()}
    columns |= target.differences
    names = [name for name in next(iter(columns.values())) if name not in MAIN_METRICS]
    cells = (_cells(metrics, names) for metrics in columns.values())
    yield format_table(["Metric", *columns], zip(map(title, names), *cells, strict=True))

    rows = [
        [
            f"{span.low:g} to {span.high:g}",
            span.count,
            name,
            f"{span.mean_probability:.2f}",
            f"{span.true_share:.2f}",
        ]
        for name, scores in target.systems.items()
        for span in scores.calibration
        if span.count
    ]
    yield format_table(["Probability", "Patients", "System", "Mean probability", "True share"], rows)

    for unit in ("patients", "recordings"):
        if subgroups := [subgroup for subgroup in target.subgroups if subgroup.unit == unit]:
            yield _subgroup_table(subgroups)


def _subgroup_table(subgroups: Sequence[Subgroup]) -> str:
    first = next(iter(subgroups[0].systems.values()))
    names = list(first.metrics)
    header = [
        subgroups[0].unit.capitalize(),
        "Count",
        "System",
        *map(title, names),
        *COUNTS[: len(first.counts)],
    ]
    rows, notes = [], ""
    for subgroup in subgroups:
        name = (
            f"{subgroup.column.capitalize()}: {subgroup.value}" if subgroup.column else f"All {subgroup.unit}"
        )
        for system, scores in subgroup.systems.items():
            rows.append(
                [name, subgroup.count, system, *_cells(scores.metrics, names), *scores.counts.values()]
            )
            if scores.unanswered and not subgroup.column:
                notes += f"\n{escape(system)}: {scores.unanswered} recordings have no probability.\n"
    return format_table(header, rows) + notes


def title(metric: str) -> str:
    return metric.replace("_", " ").capitalize().replace("Auroc", "AUROC").replace("auroc", "AUROC")


def _cells(metrics: Metrics, names: Sequence[str]) -> list[str]:
    return [
        format(metrics[name], ",.0f" if name == "cost" else "") if name in metrics else "-" for name in names
    ]


def _number(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else "-"


def _count_and_share(count: float, total: int) -> str:
    return f"{count:.0f} ({count / total:.0%})" if math.isfinite(count) else "-"


def as_json(report: Report) -> str:
    return json.dumps(_plain(report), allow_nan=False)


def _plain(value: Any) -> Any:
    """Dictionaries, lists and numbers, with None for what is undefined."""
    if isinstance(value, Estimate):
        return _plain({"value": value.value, "low": value.low, "high": value.high})
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value) if field.repr}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
