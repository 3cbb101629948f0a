"""Print what a model says in real rooms: under noise and processing, with no heart, and on parts.

The conditions use sounds and filters that training never does. A patient counts only if the model judges
their clean recordings rightly, and then all of their recordings get the condition.
"""

import re
import zlib
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import conditions, sounds
from benchmarks.conditions import Condition
from benchmarks.parts import clip_lengths, examples, parts
from benchmarks.sounds import RATE_HZ, Source, unit_power
from benchmarks.visits import Visit, add_arguments, labelled, load_visits, percentages, row, shares
from stethos.inference.results import PatientResult, RecordingResult
from stethos.io.markdown import format_table
from stethos.types import Array, Murmur

GROUPS = ("harsh", "mild", "no-heart", "channels", "parts", "clips")
REAL_SOUNDS = {"speech": "Speech", "cries": "Crying", "breath": "Breath", "everyday": "Everyday sounds"}
MADE_SOUNDS = {"Rubbing": sounds.rubbing, "Rumble": sounds.rumble, "Hiss": sounds.hiss, "Hum": sounds.hum}


def cached(cache: Path | None, name: str, make: Callable[[Generator], Sequence[Array]]) -> list[Array]:
    """The 16-bit sounds that `make` gives. The name is also the seed, so they do not depend on the run."""
    path = cache and cache / (re.sub(r"[^\w/]+", "-", name) + ".npz")
    if path and path.exists():
        with np.load(path) as stored:
            return list(stored.values())
    made = [_as_16_bits(sound) for sound in make(np.random.default_rng(zlib.crc32(name.encode())))]
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path.with_suffix(".part.npz"), *made)
        path.with_suffix(".part.npz").replace(path)
    return made


def _as_16_bits(sound: Array) -> Array:
    """The gain is a power of two, so that a coarsely rounded sound keeps its even steps."""
    gain = 2 ** np.floor(np.log2(32767 / np.abs(sound).max()))
    return np.asarray(np.rint(sound * gain), dtype=np.int16)


def _damage(visit: Visit, condition: Condition, rng: Generator) -> list[Array]:
    return [condition(rng, sound) for sound in visit.sounds()]


def commonest_reason(recordings: Sequence[RecordingResult]) -> str:
    causes = Counter(recording.reason.split(";")[0] for recording in recordings if recording.reason)
    return "".join(f"{cause} ({count / causes.total():.0%})" for cause, count in causes.most_common(1))


def under_conditions(
    title: str, table: Mapping[str, Condition], groups: Sequence[Sequence[Visit]], cache: Path | None
) -> None:
    def screen(visit: Visit, name: str) -> PatientResult:
        return visit.screen(
            cached(cache, f"{name}/{visit.patient.name}", partial(_damage, visit, table[name]))
        )

    rows, said = [], {}
    for name in table:
        results = [[screen(visit, name) for visit in group] for group in groups]
        said[name] = np.concatenate([shares(group) for group in results])
        recordings = [recording for group in results for result in group for recording in result.recordings]
        rows.append([name, *percentages(said[name]), commonest_reason(recordings)])
    added = [name for name in table if name.endswith("dB")]
    others = [name for name in table if name not in added]
    for kind, names in (("noises", added), ("kinds of processing", others), ("in all", list(table))):
        if names:
            mean = np.mean([said[name] for name in names], axis=0)
            rows.append([f"Mean of {len(names)} {kind}", *percentages(mean), ""])
    header = ["Murmur: Present", "Unknown", "Absent", "Healthy: Present", "Unknown", "Absent"]
    print(format_table([title, *header, "Commonest reason"], rows))


def no_heart(visits: Sequence[Visit], sources: Mapping[str, Source], cache: Path | None) -> None:
    """The patients only lend their models."""

    def draw(source: Source, rng: Generator) -> list[Array]:
        return [source(rng, int(rng.uniform(8, 15) * RATE_HZ)) for _ in visits]

    rows = []
    for name, source in sources.items():
        clips = cached(cache, f"No heart/{name} {len(visits)}", partial(draw, source))
        results = [visit.screen_alone(clip) for visit, clip in zip(visits, clips, strict=True)]
        rows.append([*row(name, results), commonest_reason(results)])
    print(format_table(["No heart", "Recordings", *Murmur, "Commonest reason"], rows))


def channels(visits: Sequence[Visit], count: int, others: Mapping[str, Source], cache: Path | None) -> None:
    """The other channel is up to 12 dB louder than the heart, and comes first or second."""

    def pair(heart: Array, source: Source, place: int, rng: Generator) -> list[Array]:
        other = rng.uniform(1, 4) * unit_power(source(rng, len(heart)))
        return [np.roll(np.stack([unit_power(heart), other], axis=1), place, axis=1)]

    rows = []
    for label, murmur in (("A murmur", Murmur.PRESENT), ("Healthy", Murmur.ABSENT)):
        hearts = examples(visits, murmur, count)
        for name, source in others.items():
            results = []
            for visit, heart in hearts:
                key = f"Beside {name}/{visit.patient.name} {zlib.crc32(heart.tobytes())}"
                (both,) = cached(cache, key, partial(pair, heart, source, zlib.crc32(key.encode()) % 2))
                results.append(visit.screen_alone(both))
            rows.append(row(f"{label} beside {name}", results))
    print(format_table(["Two channels", "Recordings", *Murmur], rows))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    for option, name in REAL_SOUNDS.items():
        parser.add_argument(f"--{option}", type=Path, required=True, metavar="FOLDER", help=name.lower())
    parser.add_argument(
        "--patients", type=int, default=150, metavar="N", help="with a murmur, and as many without"
    )
    parser.add_argument("--only", action="append", choices=GROUPS, metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--condition", default="", metavar="PATTERN", help="only those whose name holds this")
    parser.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keeps the sounds; empty it if they change"
    )
    arguments = parser.parse_args()
    visits, count, cache = load_visits(arguments), arguments.patients, arguments.cache
    wanted = arguments.only or GROUPS
    real = {name: sounds.recorded(getattr(arguments, option)) for option, name in REAL_SOUNDS.items()}
    noises = {name: sounds.muffled(source) for name, source in real.items()} | MADE_SOUNDS
    noises["Breath"] = real["Breath"]  # it was recorded through a stethoscope

    if "harsh" in wanted or "mild" in wanted:
        groups = [
            [
                visit
                for visit in labelled(visits, murmur)[:count]
                if visit.screen(visit.sounds()).murmur is murmur
            ]
            for murmur in (Murmur.PRESENT, Murmur.ABSENT)
        ]
        print(
            f"Right when clean: {len(groups[0])} patients with a murmur and {len(groups[1])} healthy ones.\n"
        )
        for title, make in (("Harsh", conditions.harsh), ("Mild", conditions.mild)):
            table = make(noises)
            table = {name: table[name] for name in table if re.search(arguments.condition, name, re.I)}
            if table and title.lower() in wanted:
                under_conditions(title, table, groups, cache)
    if "no-heart" in wanted:
        made = {"ECG": sounds.ecg, "Finger taps": sounds.finger_taps, "Footsteps": sounds.footsteps}
        no_heart(visits[: 2 * count], {**made, "Breath": real["Breath"]}, cache)
    if "channels" in wanted:
        channels(visits, count, {"an ECG": sounds.ecg, "a room": real["Speech"]}, cache)
    if "parts" in wanted:
        parts(visits, count)
    if "clips" in wanted:
        clip_lengths(visits, count)


if __name__ == "__main__":
    main()
