"""Made-up patients in the Challenge's format, for tests and demonstrations."""

import wave as wave_file
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from stethos.datasets.noises import Wave, band_noise, log_uniform
from stethos.errors import naming
from stethos.types import GRADES, Murmur, Outcome, State

RATE_HZ = 4000
SITES = ("AV", "PV", "TV", "MV")
MURMURS = (Murmur.ABSENT, Murmur.PRESENT, Murmur.ABSENT, Murmur.UNKNOWN, Murmur.PRESENT, Murmur.ABSENT)
BODIES = {"Infant": (65, 7.5, 135), "Child": (120, 23, 100), "Adolescent": (160, 50, 78)}  # cm, kg, beats/min
SPANS = {"Holosystolic": (0.0, 1.0), "Early-systolic": (0.0, 0.55), "Mid-systolic": (0.2, 0.8)}

type Segment = tuple[float, float, State]


@dataclass(frozen=True)
class Heart:
    per_minute: float
    murmur_level: float = 0.0  # beside S1's 1
    timing: str = "Holosystolic"
    noise_level: float = 0.02
    irregular: bool = False  # as in atrial fibrillation
    bright: bool = False  # with long, high sounds, as through a diaphragm
    beats_alike: bool = False  # every S1 has the same waveform, and so has every S2
    resonance: float = 1.0  # of the chest, which makes the sounds' tails and the third sound louder


def auscultate(rng: Generator, heart: Heart, seconds: float, rate_hz: int) -> tuple[Wave, list[Segment]]:
    """A recording and its segmentation."""
    t = np.arange(round(seconds * rate_hz)) / rate_hz
    segments = _beats(rng, heart, seconds)
    valves, flow, filling = np.zeros((3, len(t)))
    onset, end = SPANS[heart.timing]
    levels, sharpness = {State.S1: 1, State.S2: log_uniform(rng, 0.4, 1.8)}, log_uniform(rng, 1.5, 10)
    sharpness, pitch = (sharpness / 2, rng.uniform(1.3, 2.6)) if heart.bright else (sharpness, 1)
    s3_after_s, s3_width_s = rng.uniform(0.03, 0.1), rng.uniform(0.015, 0.035)
    source = np.arange(len(t))  # the place in the noise from which each sample of a sound is taken
    for start_s, end_s, state in segments:
        span = slice(*np.searchsorted(t, (start_s, end_s)))
        along = (t[span] - start_s) / (end_s - start_s)
        if state in levels:
            valves[span] = levels[state] * np.sin(np.pi * along) ** sharpness
            if heart.beats_alike:
                source[span] = np.arange(len(along)) + state * len(t) // 5
        elif state is State.SYSTOLE:
            flow[span] = np.sin(np.pi * np.clip((along - onset) / (end - onset), 0, 1)) ** 0.5
        else:
            filling[span] = np.exp(-0.5 * ((t[span] - start_s - s3_after_s) / s3_width_s) ** 2)
    thud = band_noise(rng, len(t), rate_hz, pitch * rng.uniform(40, 130), rng.uniform(0.5, 1.4))[source]
    click = band_noise(rng, len(t), rate_hz, 300, 2)[source]
    ringing = heart.resonance * _fade(valves, round(rng.uniform(0.01, 0.06) * rate_hz))
    wave = (valves + log_uniform(rng, 0.005, 0.3) * ringing) * thud
    wave += log_uniform(rng, 0.002, 0.3) * valves**2 * click
    if rng.random() < 0.4:  # a third sound is normal in the young, and is no murmur
        level = heart.resonance * log_uniform(rng, 0.03, 0.4)
        wave += level * filling * band_noise(rng, len(t), rate_hz, rng.uniform(30, 65), 0.5)
    wave += heart.murmur_level * flow * band_noise(rng, len(t), rate_hz, rng.uniform(130, 280), 0.6)
    wave += heart.noise_level * band_noise(rng, len(t), rate_hz, 50, rng.uniform(1.2, 3))
    return wave, segments


def _fade(envelope: Wave, decay: int) -> Wave:
    """The envelope with a tail that falls by a factor of e every `decay` samples."""
    return np.convolve(envelope, np.exp(-np.arange(6 * decay) / decay) / decay)[: len(envelope)]


def _beats(rng: Generator, heart: Heart, seconds: float) -> list[Segment]:
    mean_s = 60 / heart.per_minute
    s1_s, s2_s = min(0.13, 0.22 * mean_s), min(0.11, 0.18 * mean_s)
    s2_at = rng.uniform(0.29, 0.38) * mean_s**0.6  # as the heart speeds up, diastole shortens most
    unevenness = rng.uniform(0.25, 0.5) if heart.irregular else log_uniform(rng, 0.005, 0.2)
    segments: list[Segment] = []
    now_s = -rng.uniform(0, mean_s)
    while now_s < seconds:
        period_s = max(mean_s * rng.uniform(1 - unevenness, 1 + unevenness), s2_at + s2_s + 0.01)
        edges = (now_s + np.array([0, s1_s, s2_at, s2_at + s2_s, period_s])).tolist()
        segments += zip(edges[:-1], edges[1:], list(State)[1:], strict=True)
        now_s += period_s
    return segments


def write_patients(folder: Path, count: int, seed: int = 0) -> None:
    """Write patients whose names and files say that they are synthetic. Six in a row hold every class."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            rng = np.random.default_rng([seed, number])
            _write_patient(folder, f"synthetic-{seed}-{number:03}", MURMURS[number % len(MURMURS)], rng)


def _write_patient(folder: Path, name: str, murmur: Murmur, rng: Generator) -> None:
    age, timing = str(rng.choice(list(BODIES))), str(rng.choice(list(SPANS)))
    height_cm, weight_kg, per_minute = np.array(BODIES[age]) * rng.uniform(0.85, 1.15, 3)
    sites = SITES[: rng.integers(2, 5)]
    present = murmur is Murmur.PRESENT
    murmur_sites = list(rng.choice(sites, rng.integers(1, len(sites) + 1), replace=False)) if present else []
    grade = int(rng.integers(3))
    lines = [f"{name} {len(sites)} {RATE_HZ}"]
    for site in sites:
        noise_level = (
            log_uniform(rng, 0.25, 0.5) if murmur is Murmur.UNKNOWN else log_uniform(rng, 0.01, 0.05)
        )
        heart = Heart(per_minute, 0.1 * 2**grade if site in murmur_sites else 0, timing, noise_level)
        _write_recording(folder, f"{name}_{site}", site, *auscultate(rng, heart, rng.uniform(6, 12), RATE_HZ))
        lines.append(f"{site} {name}_{site}.hea {name}_{site}.wav {name}_{site}.tsv")
    abnormal = rng.random() < {Murmur.PRESENT: 0.95, Murmur.UNKNOWN: 0.6, Murmur.ABSENT: 0.15}[murmur]
    fields = {
        "Age": age,
        "Sex": rng.choice(["Female", "Male"]),
        "Height": f"{height_cm:.1f}",
        "Weight": f"{weight_kg:.1f}",
        "Pregnancy status": False,
        "Murmur": murmur,
        "Murmur locations": "+".join(sorted(murmur_sites)) or "nan",
        "Systolic murmur timing": timing if present else "nan",
        "Systolic murmur grading": GRADES[grade] if present else "nan",
        "Outcome": Outcome.ABNORMAL if abnormal else Outcome.NORMAL,
        "Campaign": "Synthetic",
        "Additional ID": "nan",
    }
    lines += [f"#{field}: {value}" for field, value in fields.items()]
    (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")


def _write_recording(folder: Path, name: str, site: str, wave: Wave, segments: list[Segment]) -> None:
    with wave_file.open(str(folder / f"{name}.wav"), "wb") as file:
        file.setparams((1, 2, RATE_HZ, len(wave), "NONE", ""))
        file.writeframes(np.rint(20_000 * wave / np.abs(wave).max()).astype(np.int16).tobytes())
    header = f"{name} 1 {RATE_HZ} {len(wave)}\n{name}.wav 16+44 1 16 0 0 0 0 {site}\n# Synthetic\n"
    (folder / f"{name}.hea").write_text(header)
    whole = [segment for segment in segments if segment[0] >= 0 and segment[1] <= len(wave) / RATE_HZ]
    np.savetxt(folder / f"{name}.tsv", whole, fmt=("%.4f", "%.4f", "%d"), delimiter="\t")
