"""What the cough detector learns from: coughs, hearts, other recordings, and synthetic sounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from covid.clips import digest_of, read_sound
from covid.config import RATE_HZ, Config
from covid.datasets import read_entries
from covid.detector import Bursts, find_bursts
from stethos import audio
from stethos.audio import Samples
from stethos.datasets.folders import read_dataset
from stethos.datasets.noises import band_noise, log_uniform
from stethos.errors import StethosError
from stethos.io.console import Console

COUGHS, HEARTS, QUIET_ROOMS = "coughs", "hearts", "quiet rooms"
QUIET_FILES, KNOCK_FILES, TICK_FILES = 40, 100, 150
HEART_RATES_HZ = (2000, 3000)  # a copy at each; above 1,500 Hz, recordings tell more of the device
HEART_S = 5  # the length of each copy

# The ways by which the coughs came: a telephone line, and a messenger's voice note, each then saved as MP3.
CHANNELS = (
    ((8000, "wav", "pcm_mulaw", 64_000), (8000, "mp3", "libmp3lame", 16_000)),
    ((48_000, "ogg", "libopus", 24_000), (48_000, "mp3", "libmp3lame", 64_000)),
)


@dataclass(frozen=True)
class Example:
    kind: str
    owners: Sequence[str]  # examples that share one stay in one fold
    scored: Bursts  # when it is held out
    learnt: Sequence[Bursts]  # when it is not: these include changed copies


def read_examples(data: Path, others: Path, hearts: Path | None, console: Console) -> list[Example]:
    """Each distinct file that can be read, and some synthetic quiet rooms."""
    rng, examples, digests = np.random.default_rng(0), [], set()
    for kind, owners, path in console.progress(list(_list_files(data, others, hearts)), "Reading", "file"):
        try:
            sound = read_sound(path)
            if (digest := digest_of(path)) not in digests:
                digests.add(digest)
                examples.append(_example(kind, [digest, *owners], sound, rng))
        except StethosError as error:
            console.say(f"{error}; it is left out", level=2)
    return examples + [
        _example(QUIET_ROOMS, [QUIET_ROOMS], _quiet_room(rng), rng) for _ in range(QUIET_FILES)
    ]


def synthetic_examples() -> list[Example]:
    """These are learnt from in every fold, and never scored."""
    rng = np.random.default_rng(1)
    knocks = [_example("knocks", [], _knocks(rng), rng) for _ in range(KNOCK_FILES)]
    return knocks + [_example("ticks", [], _ticks(rng), rng) for _ in range(TICK_FILES)]


def _list_files(data: Path, others: Path, hearts: Path | None) -> Iterator[tuple[str, list[str], Path]]:
    """Each file's kind, its owners and its path."""
    for entry in read_entries(data):
        if entry.cough_detected is None or entry.cough_detected > Config.least_cough_detected:
            yield COUGHS, [f"cough of {entry.patient}"] if entry.patient else [], entry.path
    for path in sorted(others.glob("*/**/*")):
        if path.suffix.lower() in audio.SUFFIXES:
            folder = path.relative_to(others).parts[0]
            yield f"{folder}/" if folder in (COUGHS, HEARTS) else folder, [f"folder {folder}"], path
    for number, patient in enumerate(read_dataset(hearts, labelled=False).whole() if hearts else ()):
        recording = patient.recordings[
            number % len(patient.recordings)
        ]  # one a patient, at each site in turn
        yield HEARTS, [f"heart of {mark}" for mark in patient.marks()], recording.path


def _example(kind: str, owners: Sequence[str], sound: Samples, rng: Generator) -> Example:
    """Coughs come short, clean and compressed. The copies deny the trees each of those short cuts."""
    if kind == HEARTS:
        copies = [find_bursts(_heart_copy(sound, rate_hz, rng)) for rate_hz in HEART_RATES_HZ]
        return Example(kind, owners, find_bursts(sound), copies)
    if kind == COUGHS:
        copy = _with_noise(np.pad(sound, rng.integers(RATE_HZ, size=2)), rng)
    else:
        sound = _through_channel(sound, rng)
        start = max(0, int(np.abs(sound).argmax() - rng.integers(RATE_HZ // 10, RATE_HZ)))
        loudest = sound[start : start + rng.integers(RATE_HZ, 2 * RATE_HZ)]
        copy = audio.resample(loudest, RATE_HZ, 400 * int(rng.integers(32, 50)))  # a larger or smaller source
    bursts = find_bursts(sound)
    return Example(kind, owners, bursts, [bursts, find_bursts(copy)])


def _heart_copy(sound: Samples, rate_hz: int, rng: Generator) -> Samples:
    """A few seconds in a narrow band, and half of the time with the hiss and compression of a phone."""
    start = rng.integers(max(1, len(sound) - HEART_S * RATE_HZ))
    narrow = audio.resample(sound[start : start + HEART_S * RATE_HZ], RATE_HZ, rate_hz)
    copy = audio.mono(audio.resample(narrow, rate_hz, RATE_HZ))
    return _through_channel(_with_noise(copy, rng), rng) if rng.random() < 0.5 else copy


def _with_noise(sound: Samples, rng: Generator) -> Samples:
    noise = np.convolve(rng.standard_normal(len(sound)), np.hanning(rng.integers(3, 20)), "same")
    return np.asarray(sound + 10 ** rng.uniform(-3.5, -1.8) * noise / noise.std(), dtype=np.float32)


def _through_channel(sound: Samples, rng: Generator) -> Samples:
    for rate_hz, container, codec, bit_rate in CHANNELS[rng.integers(len(CHANNELS))]:
        samples = 0.7 * audio.resample(sound, RATE_HZ, rate_hz)
        decoded = audio.read(audio.encode(samples, rate_hz, container, codec, bit_rate), RATE_HZ)
        sound = audio.resample(decoded.samples[:, 0], decoded.rate_hz, RATE_HZ)
    return sound


def _quiet_room(rng: Generator) -> Samples:
    t = np.arange(4 * RATE_HZ) / RATE_HZ
    hiss = np.convolve(rng.standard_normal(len(t)), np.ones(rng.integers(1, 40)), "same")
    hum = rng.uniform(0, 10) * np.sin(2 * np.pi * rng.uniform(50, 400) * t)
    return audio.mono(hiss + hum)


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


def _ticks(rng: Generator) -> Samples:
    """A clock: a tick and a tock in turn, over the noise of a room."""
    beat, length = round(log_uniform(rng, 0.2, 1.1) * RATE_HZ), 4 * RATE_HZ
    tick_and_tock = _tick(rng), rng.uniform(0.3, 1) * _tick(rng)
    sound = np.zeros(length + RATE_HZ)
    for number, start in enumerate(range(rng.integers(beat), length, beat)):
        sound[start : start + RATE_HZ] += rng.uniform(0.8, 1) * tick_and_tock[number % 2]
    room = band_noise(rng, length, RATE_HZ, log_uniform(rng, 50, 1000), rng.uniform(1, 4))
    return audio.mono(sound[:length] + log_uniform(rng, 0.0003, 0.05) * room)


def _tick(rng: Generator) -> Samples:
    """One second: a few clicks close together, as an escapement makes, then the ring of the case and room."""
    t = np.arange(RATE_HZ) / RATE_HZ
    resonances = sum(
        rng.random()
        * band_noise(rng, len(t), RATE_HZ, log_uniform(rng, 250, 5000), log_uniform(rng, 0.05, 2))
        for _ in range(3)
    )
    decay_s, echo_s = log_uniform(rng, 0.002, 0.03), log_uniform(rng, 0.03, 0.2)
    click = np.exp(-t / decay_s) + log_uniform(rng, 0.02, 0.4) * np.exp(-t / echo_s)
    delays = rng.integers(round(log_uniform(rng, 0.01, 0.15) * RATE_HZ), size=rng.integers(1, 5))
    envelope = sum(rng.uniform(0.2, 1) * np.pad(click, (delay, 0))[: len(t)] for delay in delays)
    return audio.mono(np.asarray(resonances * envelope))
