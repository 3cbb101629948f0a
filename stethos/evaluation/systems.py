"""A system is a folder of outputs. This reads what it predicted for each patient and each recording."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from stethos.challenge.outputs import read_output
from stethos.challenge.scorer import COLUMNS, by_task, read_outputs
from stethos.datasets.dataset import some_names
from stethos.errors import StethosError
from stethos.evaluation.observations import CLASS_TARGETS, PRESENT, Sample, as_targets
from stethos.inference.results_file import RESULTS, read_results
from stethos.io.console import Console
from stethos.io.files import read_text
from stethos.io.tables import column_name
from stethos.metrics import BinaryPredictions
from stethos.types import CLASSES, Array, Murmur, Outcome, Patient

type Result = Mapping[str, Any]  # a patient's or a recording's, as `stethos screen --json` prints it
type Answers = dict[str, tuple[bool, float]]  # by target: the label and the probability


@dataclass(frozen=True)
class System:
    name: str
    answers: Mapping[str, Sequence[Answers]]  # by a sample's unit, for each of its observations
    own_targets: Sequence[str] = ()
    seen: Sequence[bool] | None = None  # whether each recording was trained on; None if that is not known

    @classmethod
    def read(
        cls,
        name: str,
        folder: Path,
        patients: Sequence[Patient],
        console: Console,
        screened: Sequence[Result] = (),
    ) -> System:
        """`screened` are a model's results on these patients. They count if it wrote these outputs."""
        outputs = _read_outputs(folder, patients, console)
        system = cls(name, {"patients": [_answers(output) for output in outputs]})
        if lines := read_results(folder):
            results = [lines.get(patient.name, {}) for patient in patients]
            try:
                if all(map(_agree, results, outputs, strict=True)):
                    return system._with_results(results, patients)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise StethosError(
                    f"{folder / RESULTS}: it is damaged; delete it and run the model again"
                ) from error
            console.warn(f"{folder / RESULTS} is not used: it is from another run than the output files")
        if screened:
            if all(map(_agree, screened, outputs, strict=True)):
                return system._with_results(screened, patients)
            console.warn(f"{folder}: the model gives other results, so it did not write these outputs")
        return system

    def _with_results(self, results: Sequence[Result], patients: Sequence[Patient]) -> System:
        answers = [_answers(result) for result in results]
        # An output file has a murmur and an outcome even where the model has not learnt to judge them.
        for target in CLASS_TARGETS.keys() & set().union(*answers):
            for answer, output in zip(answers, self.answers["patients"], strict=True):
                answer[target] = output[target]
        recordings = []
        for patient, result in zip(patients, results, strict=True):
            recordings += _in_order(result["recordings"], patient)
        return replace(
            self,
            answers={"patients": answers, "recordings": [_answers(recording) for recording in recordings]},
            own_targets=own_targets(results),
            seen=[bool(recording["seen"]) for result in results for recording in result["recordings"]],
        )

    def answering(self, target: str) -> str:
        """The key of a target's answers. For an own target that the model lacks, the murmur stands in."""
        if target in CLASS_TARGETS:
            return target
        return column_name(target) if column_name(target) in map(column_name, self.own_targets) else PRESENT

    def predictions(self, sample: Sample, target: str) -> BinaryPredictions | None:
        """For every observation of the sample, with a probability of NaN where there is no answer."""
        key = self.answering(target)
        answers = [answer.get(key) for answer in self.answers.get(sample.unit, ())]
        if not any(answers):
            return None
        predicted, probability = np.transpose([answer or (False, math.nan) for answer in answers])
        return BinaryPredictions(sample.truth(target)[1], predicted.astype(bool), probability)


def own_targets(results: Iterable[Result]) -> list[str]:
    answers = (result["targets"] for result in results if isinstance(result.get("targets"), dict))
    return list(dict.fromkeys(name for targets in answers for name in targets))


def _read_outputs(folder: Path, patients: Sequence[Patient], console: Console) -> list[Result]:
    paths = [folder / f"{patient.name}.csv" for patient in patients]
    if missing := [path.name for path in paths if not path.exists()]:
        raise StethosError(
            f"{folder}: it has no output for {len(missing)} of the {len(paths)} labelled patients "
            f"({some_names(missing)}). Run the model on the same data"
        )
    labels, probabilities = read_outputs(paths, console)
    if len(wrong := np.flatnonzero(((probabilities < 0) | (probabilities > 1)).any(axis=1))):
        raise StethosError(f"{paths[wrong[0]]}: some of its probabilities are not from 0 to 1")
    _check_labels(paths, labels, console)
    murmurs, outcomes = by_task(labels, labels, probabilities)
    return [
        {
            "murmur": list(Murmur)[murmur],
            "outcome": list(Outcome)[outcome],
            "probabilities": dict(zip(CLASSES, row, strict=True)),
        }
        for murmur, outcome, row in zip(murmurs.labels, outcomes.labels, probabilities, strict=True)
    ]


def _check_labels(paths: Sequence[Path], labels: Array, console: Console) -> None:
    """An entry may give no answer, or several. A file that was saved in another format is refused."""
    marks = (task.sum(axis=1) for task in np.split(labels, [len(Murmur)], axis=1))
    unclear = list(compress(paths, np.logical_or(*(count != 1 for count in marks))))
    for path in unclear:
        names = {name.casefold() for name in read_output(path).classes}
        if not names & COLUMNS.keys() and any(line.strip() for line in read_text(path).splitlines()[1:]):
            raise StethosError(f"{path}: its second line should name the classes, as in {','.join(CLASSES)}")
    if unclear:
        console.warn(
            f"{len(unclear)} output file(s), such as {unclear[0]}, do not mark exactly one murmur and one "
            "outcome. As in the Challenge, that counts as Present or Abnormal"
        )


def _agree(result: Result, output: Result) -> bool:
    """They may not: `run_model.py` replaces output files, and leaves an earlier run's results there."""
    if not result:
        return False
    result = result.get("output", result)
    labels = result["murmur"] or Murmur.UNKNOWN, result["outcome"] or Outcome.ABNORMAL
    return labels == (output["murmur"], output["outcome"]) and all(
        probability is None or math.isclose(probability, output["probabilities"][name], abs_tol=1e-4)
        for name, probability in result["probabilities"].items()
    )


def _answers(result: Result) -> Answers:
    answers = {
        target: (label, float(result["probabilities"][CLASS_TARGETS[target]]))
        for target, label in as_targets(result.get("murmur"), result.get("outcome")).items()
    }
    for name, answer in (result.get("targets") or {}).items():
        if answer and answer["probability"] is not None:
            answers[column_name(name)] = bool(answer["label"]), float(answer["probability"])
    if not all(0 <= probability <= 1 for _, probability in answers.values()):
        raise ValueError("a probability is not from 0 to 1")
    return answers


def _in_order(results: Sequence[Result], patient: Patient) -> list[Result]:
    """The result of each listed recording, which is empty if it has none. The table may have been sorted."""
    by_file: dict[str, list[Result]] = {}
    for result in results:
        by_file.setdefault(result["file"], []).append(result)
    found = []
    for recording in patient.recordings:
        candidates = by_file.get(recording.path.name, [])
        candidates.sort(key=lambda result: result["site"] != recording.site)  # as in AV/1.wav and MV/1.wav
        found.append(candidates.pop(0) if candidates else {})
    return found
