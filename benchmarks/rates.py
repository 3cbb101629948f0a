"""Beats and heart rate against the annotations: on ordinary, fast and irregular hearts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import resample_poly

from benchmarks.beat_matching import count_matches, f1
from benchmarks.sounds import RATE_HZ, read
from benchmarks.visits import Visit, tally
from stethos.challenge.folders import read_segmentation
from stethos.datasets.synthetic import Heart, auscultate
from stethos.errors import StethosError
from stethos.inference.results import PatientResult, RecordingResult
from stethos.io.markdown import format_table
from stethos.types import Array, State

FAST_PER_MINUTE = (170, 210)
SYNTHETIC_HEARTS = 100


class Scored(NamedTuple):
    result: RecordingResult
    truth: Array  # rows of start in seconds, end in seconds and state


def annotated_rate(truth: Array) -> float:
    """Beats a minute, or NaN if under three whole beats are annotated."""
    firsts = [
        index for index in range(len(truth) - 4) if truth[index : index + 5, 2].tolist() == [1, 2, 3, 4, 1]
    ]
    periods_s = [truth[first + 4, 0] - truth[first, 0] for first in firsts]
    return 60 / float(np.median(periods_s)) if len(periods_s) >= 3 else np.nan


def sped_up(sound: Array, truth: Array, per_minute: float) -> tuple[Array, Array]:
    """The pitch rises too."""
    down = round(40 * per_minute / annotated_rate(truth))
    return resample_poly(sound, 40, down), truth * (40 / down, 40 / down, 1)


def irregular(rng: Generator, sound: Array, truth: Array) -> tuple[Array, Array]:
    """The annotated part, with up to 80% cut from the middle of each diastole, as in atrial fibrillation."""
    truth, pieces = truth[truth[:, 2] != State.NOT_ANNOTATED], []
    for start_s, end_s, state in truth:
        piece = sound[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]
        half = round(len(piece) * rng.uniform(0.2, 1) / 2)
        pieces.append(np.delete(piece, slice(half, len(piece) - half)) if state == State.DIASTOLE else piece)
    edges_s = np.cumsum([0, *map(len, pieces)]) / RATE_HZ
    return np.concatenate(pieces), np.column_stack([edges_s[:-1], edges_s[1:], truth[:, 2]])


def synthetic(rng: Generator, per_minute: float) -> tuple[Array, Array]:
    sound, segments = auscultate(rng, Heart(per_minute), 20, RATE_HZ)
    return sound, np.array([segment for segment in segments if segment[0] >= 0 and segment[1] <= 20])


def rates(visits: Sequence[Visit], results: Sequence[PatientResult]) -> None:
    rows = [_row(name, scored) for name, scored in _groups(visits, results)]
    header = ["Hearts", "Recordings", "S1 and S2 found", "False", "Missed", "F1"]
    print(format_table([*header, "Rate given", "Over 10% off", "Rhythm"], rows))


def _groups(visits: Sequence[Visit], results: Sequence[PatientResult]) -> Iterator[tuple[str, list[Scored]]]:
    rng = np.random.default_rng(0)
    real, quickened, uneven = [], [], []
    for visit, result in zip(visits, results, strict=True):
        for listed, recording in zip(visit.patient.recordings, result.recordings, strict=True):
            try:
                truth = read_segmentation(listed.path.with_suffix(".tsv"))
            except StethosError as error:
                print(f"Not scored: {error}\n")
                continue
            real.append(Scored(recording, truth))
            if 130 <= annotated_rate(truth) < FAST_PER_MINUTE[0]:
                sound, moved = sped_up(read(listed.path), truth, rng.uniform(*FAST_PER_MINUTE))
                quickened.append(Scored(visit.screen_alone(sound), moved))
            elif annotated_rate(truth) < 80 and len(truth) >= 60:
                sound, moved = irregular(rng, read(listed.path), truth)
                uneven.append(Scored(visit.screen_alone(sound), moved))
    made = (synthetic(rng, rng.uniform(*FAST_PER_MINUTE)) for _ in range(SYNTHETIC_HEARTS))
    yield "All", real
    yield "Over 160 a minute", [scored for scored in real if annotated_rate(scored.truth) > 160]
    yield "From 130 a minute, sped up to 170 to 210", quickened
    yield "Synthetic, at 170 to 210", [Scored(visits[0].screen_alone(sound), truth) for sound, truth in made]
    yield "Slow ones, made irregular", uneven


def _row(name: str, group: Sequence[Scored]) -> list[object]:
    counts = np.sum([count_matches(result.segments or [], truth) for result, truth in group], axis=0)
    known = [(result.heart_rate, rate) for result, truth in group if (rate := annotated_rate(truth)) > 0]
    off = [abs(said / true - 1) > 0.1 for said, true in known if said]
    return [
        *(name, len(group), *(f"{count:,}" for count in counts), f"{f1(counts):.4f}"),
        *(
            f"{len(off) / len(known):.1%}",
            f"{np.mean(off):.1%}",
            tally([result.rhythm for result, _ in group]),
        ),
    ]
