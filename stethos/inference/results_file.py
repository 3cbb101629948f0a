"""`results.jsonl` in a folder of outputs: what the Challenge's four-line files have no place for.

A line holds one patient: `name`, which is that of their output file, and their `stored_result`.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stethos.errors import StethosError, naming
from stethos.inference.results import PatientResult
from stethos.io.files import MEGABYTE, claim_file, read_text, write_file

RESULTS = "results.jsonl"
LARGEST_BYTES = 1000 * MEGABYTE


def start_results(folder: Path, names: Iterable[str]) -> None:
    """Before a run writes these patients' outputs, drop their old lines. Other patients keep theirs."""
    path, replaced = folder / RESULTS, set(names)
    claim_file(path, rb'^\{"name": ')
    kept = [line for name, line in read_results(folder).items() if name not in replaced]
    write_file(path, "".join(json.dumps(line) + "\n" for line in kept).encode())


def stored_result(result: PatientResult) -> dict[str, Any]:
    """What `stethos screen --json` prints, without the segments.

    In an output file no recording replaces another. Where one does here, `output` says what that file holds.
    """
    stored, verdict = result.as_dict(segments=False), result.challenge_verdict
    if any(recording.replaced for recording in result.recordings):
        probabilities = verdict.probabilities.by_class()
        stored["output"] = {
            "murmur": verdict.murmur,
            "outcome": verdict.outcome,
            "probabilities": probabilities,
        }
    return stored


def append_result(folder: Path, name: str, result: PatientResult) -> None:
    line = {"name": name} | stored_result(result)
    with naming(folder / RESULTS), (folder / RESULTS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(line) + "\n")


def read_results(folder: Path) -> dict[str, dict[str, Any]]:
    """The lines by name: none where the folder has no such file."""
    path = folder / RESULTS
    lines = read_text(path, LARGEST_BYTES).split("\n") if path.exists() else []
    results = {}
    for number, line in enumerate(lines, start=1):
        try:
            result = json.loads(line)
            results[result["name"]] = result
        except (ValueError, TypeError, KeyError) as error:
            # A run that was cut short leaves an unfinished last line.
            if line.strip() and number < len(lines):
                raise StethosError(f"{path}: line {number} is not a patient's result") from error
    return results
