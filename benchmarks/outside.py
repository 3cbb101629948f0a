"""Print what a model says of sounds from outside CirCor, each file judged alone."""

import csv
import math
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

import stethos
from benchmarks.sounds import RATE_HZ, recorded, sound_files
from benchmarks.visits import given_and_right, percentages, same_timing, shares, tally
from stethos.datasets.cinc2016 import read_references
from stethos.inference.model import HeartModel
from stethos.inference.results import RecordingResult
from stethos.io.markdown import format_table
from stethos.metrics import curve_areas
from stethos.types import Murmur, Outcome

VALVE_DISEASES = ("AS", "MR", "MVP", "AD")
CLIP_KINDS = {"MS": "Mitral stenosis", "MR": "Mitral regurgitation", "MVP": "Mitral prolapse", "N": "Normal"}
MANIKIN_TIMINGS = {
    "Early Systolic Murmur": "Early-systolic",
    "Mid Systolic Murmur": "Mid-systolic",
    "Late Systolic Murmur": "Late-systolic",
    "Late Diastolic Murmur": "Diastolic",
}


def judge(model: HeartModel, path: Path, repeat_to_s: float = 0) -> RecordingResult:
    samples, rate_hz = soundfile.read(path)
    times = max(1, math.ceil(repeat_to_s * rate_hz / len(samples)))
    return model.screen([(np.concatenate([samples] * times), rate_hz)]).recordings[0]


def row(name: str, results: Sequence[RecordingResult]) -> list[object]:
    with_rate = np.mean([result.heart_rate is not None for result in results])
    return [name, len(results), *percentages(np.append(shares(results), with_rate))]


def no_heart(model: HeartModel, folder: Path) -> list[list[object]]:
    """A short clip is Unknown for its length alone, so clips are also joined."""
    play, rng = recorded(folder), np.random.default_rng(0)
    joined = [model.screen([(play(rng, 10 * RATE_HZ), RATE_HZ)]).recordings[0] for _ in range(150)]
    return [
        row(folder.name, [judge(model, path) for path in sound_files(folder)]),
        row(f"{folder.name}, joined to 10 s", joined),
    ]


def clips(model: HeartModel, folder: Path) -> list[list[object]]:
    """They are three beats long. The first 100 of each kind were looked at in development."""
    rows = []
    for kind, name in CLIP_KINDS.items():
        results = [judge(model, path, 10) for path in sound_files(folder / kind)]
        rows += [row(f"{name}, the first 100", results[:100]), row(f"{name}, the last 100", results[-100:])]
    return rows


def cinc2016(model: HeartModel, folder: Path, diagnoses: Path) -> list[list[object]]:
    with diagnoses.open(encoding="latin-1") as file:
        valves = {
            name for name, _, _, diagnosis, *_ in csv.reader(file) if diagnosis.strip() in VALVE_DISEASES
        }
    outcomes = read_references(folder)
    results = {path: judge(model, path) for path in outcomes}
    abnormal = np.array([outcome is Outcome.ABNORMAL for outcome in outcomes.values()])
    present = np.array([result.probabilities["Present"] for result in results.values()])
    auroc, _ = curve_areas(abnormal, present)
    print(f"{folder.name}: AUROC of Present for abnormal against normal, {auroc:.3f}\n")
    return [
        row(f"{folder.name}, valve disease", [results[path] for path in results if path.stem in valves]),
        row(
            f"{folder.name}, normal", [results[path] for path in results if outcomes[path] is Outcome.NORMAL]
        ),
    ]


def manikin(model: HeartModel, folder: Path, table: str) -> None:
    """`HS.csv` lists 50 hearts, and `Mix.csv` the 145 from which the set's mixtures were made."""
    paths = {path.stem: path for path in sound_files(folder)}
    by_kind = defaultdict(list)
    with (folder / table).open(encoding="utf-8-sig") as file:
        for heart in csv.DictReader(file):
            by_kind[heart["Heart Sound Type"]].append(judge(model, paths[heart["Heart Sound ID"].strip()]))
    rows = [
        [
            *row(kind, results),
            tally([result.timing for result in results]),
            tally([result.rhythm for result in results]),
        ]
        for kind, results in sorted(by_kind.items())
    ]
    rows.append([*row("All", [result for results in by_kind.values() for result in results]), "", ""])
    print(format_table([f"Manikin, {table}", "Files", *Murmur, "Rate given", "Timing", "Rhythm"], rows))
    timings = [
        (timing, result.timing)
        for kind, timing in MANIKIN_TIMINGS.items()
        for result in by_kind[kind]
        if result.murmur is Murmur.PRESENT
    ]
    print(
        format_table(
            ["Manikin", "Murmurs found", "Given", "Right when given"],
            [["Timing", *given_and_right(timings, same_timing)]],
        )
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="shipped", metavar="MODEL")
    parser.add_argument("--no-heart", action="append", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--clips", type=Path, metavar="FOLDER", help="Yaseen's, in MS, MR, MVP and N")
    parser.add_argument("--cinc2016", action="append", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--diagnoses", type=Path, metavar="CSV", help="the appendix of the 2016 training set")
    parser.add_argument("--manikin", type=Path, metavar="FOLDER", help="HLS-CMDS, with HS.csv and Mix.csv")
    arguments = parser.parse_args()
    model = stethos.load(arguments.model)
    rows = []
    for folder in arguments.no_heart:
        rows += no_heart(model, folder)
    if arguments.clips:
        rows += clips(model, arguments.clips)
    for folder in arguments.cinc2016:
        rows += cinc2016(model, folder, arguments.diagnoses)
    print(format_table(["Sounds", "Files", *Murmur, "Rate given"], rows))
    if arguments.manikin:
        for table in ("HS.csv", "Mix.csv"):
            manikin(model, arguments.manikin, table)


if __name__ == "__main__":
    main()
