"""Time every interface as a whole process, with its peak memory, on small and large inputs, beside peers."""

import os
import shlex
import shutil
import subprocess
import sys
import time
import venv
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil
import soundfile

from stethos import WEIGHTS
from stethos.challenge.folders import patient_files
from stethos.challenge.outputs import write_output
from stethos.io.markdown import format_table
from stethos.types import CLASSES, Array

PYTHON, SHIPPED = sys.executable, WEIGHTS / "heart"
STETHOS, COVID = (PYTHON, "-m", "stethos"), (PYTHON, "-m", "covid")
STOPWATCH = Path(__file__).with_name("stopwatch.py")
QUICK_S, REPEATS = 12, 5
SAMPLING_SHARE = 0.02  # of a core: measuring gigabytes of shared pages would otherwise slow the job
IMPORTS = "import numpy, av, onnxruntime"


class Job(NamedTuple):
    name: str
    command: Sequence[object]
    baseline: str | None = None  # the name of an earlier job, by whose time this one's is divided


def measure(command: Sequence[object]) -> tuple[float, float]:
    """Seconds, and peak gigabytes: the exact peak of one process, or the sampled sum with its workers."""
    words, together, wait_s = list(map(str, command)), 0, 0.25
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [PYTHON, "-S", STOPWATCH, *words], stdout=pipe, stderr=pipe, text=True
    ) as stopwatch:
        while True:
            with suppress(subprocess.TimeoutExpired):
                figures, errors = stopwatch.communicate(timeout=wait_s)
                break
            started = time.process_time()
            with suppress(psutil.Error):
                family = psutil.Process(stopwatch.pid).children(recursive=True)
                if len(family) > 1:  # shared pages count once
                    together = max(together, sum(process.memory_full_info().pss for process in family))
            wait_s = max(0.25, (time.process_time() - started) / SAMPLING_SHARE)
    if stopwatch.returncode:
        sys.exit(f"{errors}{shlex.join(words)} failed with status {stopwatch.returncode}")
    seconds, alone = map(float, figures.split())
    return seconds, max(alone, together) / 1e9


def plain_install_mb(work: Path) -> float:
    """On disk, with pip and the environment itself."""
    source, environment = work / "source", work / "environment"
    for name in ("stethos", "covid"):
        shutil.copytree(name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(name, source)
    venv.create(environment, with_pip=True, symlinks=True)
    subprocess.run([environment / "bin/pip", "install", "--quiet", source], check=True)
    return sum(512 * path.lstat().st_blocks for path in environment.rglob("*")) / 1e6


def patients(data: Path, folder: Path, count: int, with_audio: bool = True) -> Path:
    """So many patients, evenly spread over the data or repeating it, under new numbers."""
    folder.mkdir()
    paths = patient_files(data)
    for number, path in enumerate(islice(cycle(paths[:: max(1, round(len(paths) / count))]), count), start=1):
        (folder / f"{number}.txt").write_text(path.read_text().replace(path.stem, str(number)))
        for file in path.parent.glob(f"{path.stem}_*") if with_audio else ():
            (folder / file.name.replace(path.stem, str(number), 1)).symlink_to(file.resolve())
    return folder


def beside_peers(ours: Job, peers: Sequence[str], data: Path, outputs: Path) -> Iterator[Job]:
    """The peers, and then our job, with the first of them as its baseline."""
    jobs = [
        Job(
            f"{name}, {ours.name}", [word.format(data=data, outputs=outputs) for word in shlex.split(command)]
        )
        for name, _, command in (peer.partition("=") for peer in peers)
    ]
    yield from jobs
    yield ours._replace(baseline=jobs[0].name if jobs else None)


def predicting(arguments: Namespace, work: Path) -> Iterator[Job]:
    for count in arguments.patients:
        data = patients(arguments.data, work / f"run-{count}", count)
        command = (PYTHON, "run_model.py", SHIPPED, data, work / f"outputs-{count}")
        ours, first = Job(f"run_model.py, {count} patients", command), count == arguments.patients[0]
        yield from beside_peers(ours, arguments.peer if first else (), data, work / "theirs")
        if first:
            yield Job("stethos screen, the same folder", (*STETHOS, "screen", data, "--json"))


def _hearts(data: Path, seconds: int) -> Array:
    """Recordings end to end, at 4 kHz."""
    sounds = [soundfile.read(path, dtype="int16")[0] for path in sorted(data.glob("*.wav"))[:400]]
    return np.resize(np.concatenate(sounds), seconds * 4000)


def screening(arguments: Namespace, work: Path) -> Iterator[Job]:
    files = [work / f"{site}.wav" for site in ("av", "pv", "tv", "mv")]
    for file, sound in zip(files, np.split(_hearts(arguments.data, 80), 4), strict=True):
        soundfile.write(file, sound, 4000)
    yield Job(IMPORTS, (PYTHON, "-c", IMPORTS))
    yield Job("stethos screen, 4 recordings of 20 s", (*STETHOS, "screen", *files), IMPORTS)
    yield Job("  with a report", (*STETHOS, "screen", *files, "--report", work / "report.html"), IMPORTS)


def long(arguments: Namespace, work: Path) -> Iterator[Job]:
    path = work / "long.wav"
    for minutes in (12, 120):
        sound = _hearts(arguments.data, 60 * minutes)
        soundfile.write(path, sound, 4000)
        yield Job(f"stethos screen, {minutes} minutes", (*STETHOS, "screen", path))
    with soundfile.SoundFile(path, "w", 48_000, 2) as file:
        for minute in np.split(sound, minutes):
            file.write(minute.repeat(24).reshape(-1, 2))
    yield Job("  in 48 kHz stereo", (*STETHOS, "screen", path))


def scoring(arguments: Namespace, work: Path) -> Iterator[Job]:
    rng = np.random.default_rng(0)
    for count in (942, 20_000):
        data, outputs = (
            patients(arguments.data, work / f"labels-{count}", count, with_audio=False),
            work / f"{count}",
        )
        outputs.mkdir()
        for number, probabilities in enumerate(rng.random((count, len(CLASSES))), start=1):
            write_output(
                outputs / f"{number}.csv", number, CLASSES, (probabilities > 0.5).astype(int), probabilities
            )
        ours = Job(f"evaluate_model.py, {count} patients", (PYTHON, "evaluate_model.py", data, outputs))
        yield from beside_peers(ours, arguments.scorer, data, outputs)
        if count == 942:
            yield Job("stethos evaluate, the same", (*STETHOS, "evaluate", data, outputs))


def training(arguments: Namespace, work: Path) -> Iterator[Job]:
    command = (PYTHON, "train_model.py", arguments.data, arguments.models / "heart")
    yield Job(f"train_model.py, {len(patient_files(arguments.data))} patients", command)


def scaling(arguments: Namespace, work: Path) -> Iterator[Job]:
    baseline, fewer = None, arguments.scale_from or len(patient_files(arguments.data))
    for count in (fewer, 10 * fewer):
        data = patients(arguments.data, work / f"train-{count}", count)
        name = f"stethos train --preset {arguments.preset}, {count} patients"
        yield Job(name, (*STETHOS, "train", data, work / "scaled", "--preset", arguments.preset), baseline)
        baseline = name


def coughs(arguments: Namespace, work: Path) -> Iterator[Job]:
    model = arguments.models / "cough"
    if not (model / "manifest.json").exists():
        yield Job("covid train, all coughs", (*COVID, "train", arguments.coughs, model))
    files = sorted(arguments.coughs.rglob("*.mp3"))
    for count in (200, 2000):
        (folder := work / f"coughs-{count}").mkdir()
        for number, at in enumerate(np.resize(np.random.default_rng(0).permutation(len(files)), count)):
            os.symlink(files[at].resolve(), folder / f"{number}.mp3")
        yield Job(f"covid run, {count} files", (*COVID, "run", model, folder, work / "coughs.csv"))


GROUPS = {
    group.__name__: group for group in (training, predicting, screening, long, scoring, scaling, coughs)
}


def rows(jobs: Iterable[Job]) -> Iterator[list[str]]:
    times_s: dict[str, float] = {}
    for name, command, baseline in jobs:
        runs = [measure(command)]
        runs += [measure(command) for _ in range(REPEATS - 1) if runs[0][0] < QUICK_S]
        seconds, gigabytes = zip(*runs, strict=True)
        times_s[name] = median(seconds)
        ratio = f"{times_s[name] / times_s[baseline]:.2f} times: {baseline}" if baseline else ""
        row = [name, f"{times_s[name]:.2f}", f"{max(gigabytes):.2f}", ratio]
        print(*row, file=sys.stderr)
        yield row


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("data", "coughs", "models"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    for name, job in (("--peer", "runs a model"), ("--scorer", "scores outputs")):
        hint = f"a command that {job}, with {{data}} and {{outputs}} in it"
        parser.add_argument(name, action="append", default=[], metavar="NAME=COMMAND", help=hint)
    parser.add_argument("--patients", nargs="+", type=int, default=[189, 1890], help="peers run on the first")
    parser.add_argument(
        "--scale-from", type=int, metavar="N", help="`scaling` trains on N patients, and 10 N"
    )
    parser.add_argument("--preset", default="quick", help="with which `scaling` trains")
    groups = [*GROUPS, "install", "warm"]
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        chosen = (GROUPS[name] for name in arguments.only if name in GROUPS)
        if table := list(rows(job for group in chosen for job in group(arguments, Path(work)))):
            print(format_table(["Job", "Seconds", "Peak GB", "Over its baseline"], table), end="\n\n")
        if "install" in arguments.only:
            print(f"A plain install takes {plain_install_mb(Path(work)):.0f} MB.\n", flush=True)
    if "warm" in arguments.only:
        subprocess.run([PYTHON, "-m", "benchmarks.warm"], check=True)


if __name__ == "__main__":
    main()
