"""Which run wrote each output of a folder.

The Challenge's format has no place for this, so a hidden file holds it. That file exists only while a run
is unfinished, or the outputs are of several runs. A folder without it, such as another entry's, is one run's.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.files import MEGABYTE, read_text, write_file

RECORD = ".stethos-runs.json"


def read_runs(folder: Path) -> dict[str, int | None]:
    """The number of each output's run, by its name. None stands for a run that has not finished."""
    path = folder / RECORD
    if not path.exists():
        return {}
    try:
        runs = json.loads(read_text(path, 100 * MEGABYTE))
        return {name: None if run is None else int(run) for name, run in runs.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise StethosError(f"{path}: it is damaged; run the model again, into an empty folder") from error


def record_runs(folder: Path, runs: Mapping[str, int | None]) -> None:
    if None in runs.values() or len(set(runs.values())) > 1:
        write_file(folder / RECORD, json.dumps(runs, sort_keys=True).encode())
    else:
        (folder / RECORD).unlink(missing_ok=True)


def check_one_run(outputs: Sequence[Path], console: Console) -> None:
    """Refuse the outputs of a run that did not finish, and warn of those of different runs."""
    for folder in dict.fromkeys(path.parent for path in outputs):
        recorded = read_runs(folder)
        runs = {recorded.get(path.stem, -1) for path in outputs if path.parent == folder}
        if None in runs:
            raise StethosError(
                f"{folder}: the run that wrote these outputs did not finish, "
                "so some may be missing or from an earlier run. Run the model again"
            )
        if len(runs) > 1:
            console.warn(
                f"{folder}: these outputs come from {len(runs)} different runs, perhaps of different models. "
                "To score one model, run it on all the patients"
            )
