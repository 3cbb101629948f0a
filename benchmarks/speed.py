"""Time every interface as a whole process, with its peak memory, on small and large inputs, beside peers."""

import os
import shlex
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import soundfile

from stethos import WEIGHTS
from stethos.challenge.folders import patient_files
from stethos.challenge.outputs import write_output
from stethos.io.markdown import format_table
from stethos.types import CLASSES

Job = tuple[str, Sequence[object]]
PYTHON, SHIPPED = sys.executable, WEIGHTS / "heart"
STETHOS, COVID = (PYTHON, "-m", "stethos"), (PYTHON, "-m", "covid")
QUICK_S, REPEATS = 12, 3


def measure(command: Sequence[object]) -> tuple[float, float]:
    """Seconds, and the most gigabytes that it and its workers held together. Shared pages count once."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while (status := _wait(process, 0.25)) is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(its.memory_full_info().pss for its in (process, *process.children(True)))
                )
    if status:
        sys.exit(f"{shlex.join(map(str, command))} failed with status {status}")
    return time.perf_counter() - started, peak / 1e9


def _wait(process: psutil.Popen, seconds: float) -> object:
    for _ in range(round(seconds / 0.005)):
        if process.poll() is not None:
            break
        time.sleep(0.005)
    return process.poll()


def patients(data: Path, folder: Path, count: int, with_audio: bool = True) -> Path:
    """So many patients, evenly spread over the data or repeating it, under new numbers."""
    folder.mkdir()
    paths = patient_files(data)
    for number, path in enumerate(islice(cycle(paths[:: max(1, round(len(paths) / count))]), count), start=1):
        (folder / f"{number}.txt").write_text(path.read_text().replace(path.stem, str(number)))
        for file in path.parent.glob(f"{path.stem}_*") if with_audio else ():
            (folder / file.name.replace(path.stem, str(number), 1)).symlink_to(file.resolve())
    return folder


def peers(commands: Sequence[str], data: Path, outputs: Path) -> Iterator[Job]:
    for name, _, command in (its.partition("=") for its in commands):
        yield f"  {name}", [word.format(data=data, outputs=outputs) for word in shlex.split(command)]


def predicting(arguments: Namespace, work: Path) -> Iterator[Job]:
    for count in arguments.patients:
        data = patients(arguments.data, work / f"run-{count}", count)
        yield f"run_model.py, {count} patients", (PYTHON, "run_model.py", SHIPPED, data, work / "outputs")
        if count == arguments.patients[0]:
            yield from peers(arguments.peer, data, work / "theirs")
            yield "stethos screen, the same folder", (*STETHOS, "screen", data, "--json")


def screening(arguments: Namespace, work: Path) -> Iterator[Job]:
    sounds = [soundfile.read(path, dtype="int16")[0] for path in sorted(arguments.data.glob("*.wav"))[:400]]
    tape, files = (
        np.resize(np.concatenate(sounds), 3600 * 4000),
        [work / f"{site}.wav" for site in ("av", "pv", "tv", "mv")],
    )
    for file, sound in zip(files, np.split(tape, 180), strict=False):
        soundfile.write(file, sound, 4000)
    yield "import torch", (PYTHON, "-c", "import torch")
    yield "stethos screen, 4 recordings of 20 s", (*STETHOS, "screen", *files)
    yield "  with a report", (*STETHOS, "screen", *files, "--report", work / "report.html")
    for minutes in (6, 60):
        soundfile.write(work / "long.wav", tape[: minutes * 60 * 4000], 4000)
        yield f"stethos screen, {minutes} minutes", (*STETHOS, "screen", work / "long.wav")
    with soundfile.SoundFile(work / "long.wav", "w", 48_000, 2) as long:
        for part in np.split(tape, 60):
            long.write(part.repeat(24).reshape(-1, 2))
    yield "  in 48 kHz stereo", (*STETHOS, "screen", work / "long.wav")


def scoring(arguments: Namespace, work: Path) -> Iterator[Job]:
    rng = np.random.default_rng(0)
    for count in (942, 20_000):
        data, outputs = (
            patients(arguments.data, work / f"labels-{count}", count, with_audio=False),
            work / f"{count}",
        )
        outputs.mkdir()
        for number, chances in enumerate(rng.random((count, len(CLASSES))), start=1):
            write_output(outputs / f"{number}.csv", number, CLASSES, (chances > 0.5).astype(int), chances)
        yield f"evaluate_model.py, {count} patients", (PYTHON, "evaluate_model.py", data, outputs)
        yield from peers(arguments.scorer, data, outputs)
        if count == 942:
            yield "stethos evaluate, the same", (*STETHOS, "evaluate", data, outputs)


def training(arguments: Namespace, work: Path) -> Iterator[Job]:
    yield (
        "train_model.py, all patients",
        (PYTHON, "train_model.py", arguments.data, arguments.models / "heart"),
    )


def scaling(arguments: Namespace, work: Path) -> Iterator[Job]:
    for count in (190, 1900):
        data = patients(arguments.data, work / f"train-{count}", count)
        yield (
            f"stethos train --preset quick, {count} patients",
            (*STETHOS, "train", data, work / "quick", "--preset=quick"),
        )


def coughs(arguments: Namespace, work: Path) -> Iterator[Job]:
    model = arguments.models / "cough"
    if not (model / "manifest.json").exists():
        yield "covid train, all coughs", (*COVID, "train", arguments.coughs, model)
    files = sorted(arguments.coughs.rglob("*.mp3"))
    for count in (200, 2000):
        (folder := work / f"coughs-{count}").mkdir()
        for number, at in enumerate(np.resize(np.random.default_rng(0).permutation(len(files)), count)):
            os.symlink(files[at].resolve(), folder / f"{number}.mp3")
        yield f"covid run, {count} files", (*COVID, "run", model, folder, work / "coughs.csv")


GROUPS = {group.__name__: group for group in (training, predicting, screening, scoring, scaling, coughs)}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("data", "coughs", "models"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    for name, job in (("--peer", "runs a model"), ("--scorer", "scores outputs")):
        hint = f"a command that {job}, with {{data}} and {{outputs}} in it"
        parser.add_argument(name, action="append", default=[], metavar="NAME=COMMAND", help=hint)
    parser.add_argument("--patients", nargs="+", type=int, default=[189, 1890], help="peers run on the first")
    parser.add_argument("--only", nargs="+", choices=[*GROUPS, "warm"], default=[*GROUPS, "warm"])
    arguments = parser.parse_args()
    rows = []
    with TemporaryDirectory() as work:
        for name, command in (
            job for its in arguments.only if its in GROUPS for job in GROUPS[its](arguments, Path(work))
        ):
            runs = [measure(command)]
            runs += [measure(command) for _ in range(REPEATS - 1) if runs[0][0] < QUICK_S]
            seconds, gigabytes = zip(*runs, strict=True)
            rows.append([name, f"{median(seconds):.2f}", f"{max(gigabytes):.2f}" if max(gigabytes) else "-"])
            print(*rows[-1], file=sys.stderr)
    print(format_table(["Job", "Seconds", "Peak GB"], rows))
    if "warm" in arguments.only:
        subprocess.run([PYTHON, "-m", "benchmarks.warm"], check=True)


if __name__ == "__main__":
    main()
