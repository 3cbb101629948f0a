"""Training the cough detector, and measuring it on kinds of sound that it has not heard."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import xgboost
from numpy.random import Generator

from covid import detector
from covid.clips import digest_of, read_sound
from covid.config import RATE_HZ, Config
from covid.datasets import read_entries
from covid.detector import Bursts
from stethos import audio
from stethos.audio import Samples
from stethos.datasets.splits import draw_folds, group_people
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.files import claim_file, write_file
from stethos.io.markdown import format_table
from stethos.metrics import BinaryPredictions, mean
from stethos.types import Array

# The ways by which the coughs came: a telephone line, and a messenger's voice note, each then saved as MP3.
CHANNELS = (
    ((8000, "wav", "pcm_mulaw", 64_000), (8000, "mp3", "libmp3lame", 16_000)),
    ((48_000, "ogg", "libopus", 24_000), (48_000, "mp3", "libmp3lame", 64_000)),
)
TREES = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.1, "colsample_bytree": 0.3, "nthread": 1}
ROUNDS, FOLDS, QUIET_FILES, KNOCK_FILES = 250, 5, 40, 100
COUGH = "coughs"
NEAR_LOUDEST_DB = 8


@dataclass(frozen=True)
class Example:
    kind: str
    owner: object  # examples of one owner stay in one fold
    bursts: Bursts
    variant: Bursts  # of a changed copy, for training only


def train_detector(data: Path, others: Path, target: Path, console: Console) -> str:
    claim_file(target, detector.MARK)
    examples = _read_examples(data, others, console)
    owners, coughs = (
        group_people([[its.owner] for its in examples]),
        np.array([its.kind == COUGH for its in examples]),
    )
    if min(len(set(owners[coughs])), len(set(owners[~coughs]))) < FOLDS:
        raise StethosError(
            f"it takes {FOLDS} coughs in {data}, and {FOLDS} folders of other sounds in {others}"
        )
    folds = draw_folds(owners, coughs.astype(str).tolist(), FOLDS, seed=0)
    chance, rng = np.zeros(len(examples)), np.random.default_rng(1)
    knocks = [
        _example("knocks", None, _knocks(rng), rng) for _ in range(KNOCK_FILES)
    ]  # learnt from, not scored
    for fold in console.progress(range(FOLDS), "Cross-validating", "fold"):
        trees = _fit([*compress(examples, folds != fold), *knocks])
        for at in np.flatnonzero(folds == fold):
            bursts = examples[at].bursts
            chance[at] = detector.file_chance(detector.chances(trees, bursts), bursts)
    scores = _scores_table(
        BinaryPredictions(coughs, chance >= Config.least_cough, chance),
        np.array([its.kind for its in examples]),
    )
    trees = _fit([*examples, *knocks])
    trees.set_attr(made_as=detector.MARK.decode())
    write_file(target, bytes(trees.save_raw("json")))
    return scores


def _read_examples(data: Path, others: Path, console: Console) -> list[Example]:
    rng, examples, seen = np.random.default_rng(0), [], set()
    sources = [
        (COUGH, entry.patient, entry.path)
        for entry in read_entries(data)
        if entry.cough_detected is None or entry.cough_detected > 0.8
    ]
    for path in sorted(path for path in others.glob("*/**/*") if path.suffix.lower() in audio.SUFFIXES):
        kind = path.relative_to(others).parts[0]
        sources.append((f"{kind} " if kind == COUGH else kind, kind, path))
    for kind, owner, path in console.progress(sources, "Reading", "file"):
        try:
            sound = read_sound(path)
            if (digest := digest_of(path)) not in seen:
                seen.add(digest)
                examples.append(_example(kind, owner or digest, sound, rng))
        except StethosError as error:
            console.say(f"{error}; it is left out", level=2)
    for _ in range(QUIET_FILES):
        hiss = np.convolve(rng.standard_normal(4 * RATE_HZ), np.ones(rng.integers(1, 40)), "same")
        hum = rng.uniform(0, 10) * np.sin(2 * np.pi * rng.uniform(50, 400) / RATE_HZ * np.arange(len(hiss)))
        examples.append(_example("quiet rooms", "quiet rooms", audio.mono(hiss + hum), rng))
    return examples


def _knocks(rng: Generator) -> Samples:
    """Clicks, thumps and rings over some hiss."""
    sound = 10 ** rng.uniform(-4, -1.5) * rng.standard_normal(3 * RATE_HZ)
    t = np.arange(RATE_HZ // 2) / RATE_HZ
    tones = np.sin(2 * np.pi * 10 ** rng.uniform(2, 3.6, (rng.integers(1, 12), 1)) * t).mean(axis=0)
    decay_s, roughness = 10 ** rng.uniform(-3, -1.2), 10 ** rng.uniform(-2, 0.5)
    for start in rng.integers(len(sound) - len(t), size=rng.integers(1, 12)):
        knock = (tones + roughness * rng.standard_normal(len(t))) * np.exp(-t / decay_s)
        sound[start : start + len(t)] += rng.uniform(0.2, 1) * knock
    return audio.mono(sound)


def _example(kind: str, owner: object, sound: Samples, rng: Generator) -> Example:
    """Coughs come short, clean and compressed. The variants deny the trees each of those short cuts."""
    if kind == COUGH:
        padded = np.pad(sound, rng.integers(RATE_HZ, size=2))
        noise = np.convolve(rng.standard_normal(len(padded)), np.hanning(rng.integers(3, 20)), "same")
        variant = (padded + 10 ** rng.uniform(-3.5, -1.8) * noise / noise.std()).astype(np.float32)
    else:
        sound = through_channel(sound, int(rng.integers(len(CHANNELS))))
        start = max(0, int(np.abs(sound).argmax() - rng.integers(RATE_HZ // 10, RATE_HZ)))
        variant = sound[start : start + rng.integers(RATE_HZ, 2 * RATE_HZ)]
        variant = audio.resample(
            variant, RATE_HZ, 400 * int(rng.integers(32, 50))
        )  # as a larger or smaller source
    return Example(kind, owner, detector.find_bursts(sound), detector.find_bursts(variant))


def through_channel(sound: Samples, channel: int) -> Samples:
    for rate_hz, container, codec, bit_rate in CHANNELS[channel]:
        content = audio.encode(
            0.7 * audio.resample(sound, RATE_HZ, rate_hz), rate_hz, container, codec, bit_rate
        )
        decoded = audio.read(content, RATE_HZ)
        sound = audio.resample(decoded.samples[:, 0], decoded.rate_hz, RATE_HZ)
    return sound


def _fit(examples: Sequence[Example]) -> xgboost.Booster:
    """A file of coughs holds words and knocks too, so only its loudest bursts count, together as one."""
    rows, labels, weights = [], [], []
    for example in examples:
        cough = example.kind == COUGH
        for bursts in (example.bursts, example.variant):
            features = bursts.features[bursts.level_db > -NEAR_LOUDEST_DB] if cough else bursts.features
            rows.append(features)
            labels += [cough] * len(features)
            weights += [1 / max(1, len(features)) if cough else 1] * len(features)
    table = xgboost.DMatrix(np.concatenate(rows), labels, weight=weights, nthread=1)
    return xgboost.train(TREES, table, ROUNDS)


def _scores_table(question: BinaryPredictions, kinds: Array) -> str:
    subsets = {"All other sounds": ~question.truth} | {
        kind: kinds == kind for kind in sorted(set(kinds) - {COUGH})
    }
    rows = [[COUGH, question.truth.sum(), "-", f"{mean(question.predicted[question.truth]):.1%}"]]
    rows += [
        [
            name,
            some.sum(),
            f"{question.select(some | question.truth).auroc():.3f}",
            f"{mean(question.predicted[some]):.1%}",
        ]
        for name, some in subsets.items()
    ]
    return format_table(["Held out", "Files", "AUC against coughs", "Taken for a cough"], rows)
