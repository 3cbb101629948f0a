"""From the folders on a command line to a study."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stethos.challenge.outputs import START
from stethos.datasets.folders import read_datasets
from stethos.datasets.targets import with_targets
from stethos.errors import StethosError
from stethos.evaluation.observations import Observation, Sample, column_names
from stethos.evaluation.study import Study
from stethos.evaluation.systems import Result, System, own_targets
from stethos.inference.results_file import read_results, stored_result
from stethos.io.console import Console
from stethos.io.files import first_bytes
from stethos.io.tables import column_name
from stethos.types import Patient

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel


def sort_folders(folders: Sequence[Path]) -> tuple[Sequence[Path], Sequence[Path]]:
    """Data comes first, and outputs from the first folder that holds some. There is at least one of each."""
    last = len(folders) - 1
    first_outputs = next((place for place in range(1, last) if _holds_outputs(folders[place])), last)
    return folders[:first_outputs], folders[first_outputs:]


def _holds_outputs(folder: Path) -> bool:
    return any(re.search(START, first_bytes(path)) for path in folder.glob("*.csv") if path.is_file())


def read_study(
    data: Sequence[Path],
    outputs: Sequence[Path],
    console: Console,
    targets: Sequence[str] = (),
    model: HeartModel | None = None,
) -> Study:
    """With no `targets`, the own targets are those of the outputs for which the data has a column.

    Output files alone say nothing of single recordings, or of training. The `model` that wrote them does.
    """
    dataset = read_datasets(data)
    columns = column_names(dataset.whole())
    stored = [name for folder in outputs for name in own_targets(read_results(folder).values())]
    screened = _screen(model, dataset.patients, console) if model else {}
    answered = [name for name in (*stored, *own_targets(screened.values())) if column_name(name) in columns]
    candidates = list({column_name(name): name for name in targets or answered}.values())
    patients = [
        patient for patient in with_targets(dataset.patients, candidates) if Observation(patient).labels
    ]
    if not patients:
        raise StethosError(
            f"{', '.join(map(str, data))}: no patient has a murmur or an outcome label to score against; "
            "name a column of your own with --target"
        )
    results = [screened[patient.name] for patient in patients if model]
    systems: dict[str, System] = {}
    for folder in outputs:
        name = str(folder)
        while name in systems:
            name += " again"
        systems[name] = System.read(name, folder, patients, console, results)
    # The results that named a target may have turned out to be another run's.
    learnt = {name for system in systems.values() for name in system.own_targets}
    if not targets and (unlabelled := sorted(name for name in learnt if column_name(name) not in columns)):
        console.warn(
            f"the data has no column for these targets, so they are not scored: {', '.join(unlabelled)}"
        )
    scored = [name for name in candidates if targets or name in learnt]
    return Study(Sample.of(patients), list(systems.values()), scored, dataset.challenge)


def _screen(model: HeartModel, patients: Sequence[Patient], console: Console) -> dict[str, Result]:
    return {
        patient.name: stored_result(model.screen_patient(patient))
        for patient in console.progress(patients, "Screening", "patient")
    }
