"""The drawings and players for one recording. Positions are in the units of the page's SVG."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from stethos import audio
from stethos.errors import StethosError
from stethos.inference.beats import NAMES, Segment
from stethos.inference.results import RecordingResult
from stethos.report.sound import RATE_HZ, analytic, for_headphones, for_speakers, usual_peak
from stethos.types import Array

STRIP_S, MOST_STRIPS = 10, 3
PER_SECOND = 100
TRACE_HEIGHT = 44  # on each side of the baseline
TOP_HZ, RANGE_DB = 800, 38
SHADES = ((255, 255, 255), (198, 222, 238), (88, 154, 203), (24, 78, 140), (8, 22, 62))
BEAT_WIDTH, MURMUR_BAND_HZ, LEAST_BEATS = 360, 120, 3

Span = tuple[float, float]  # left edge and width


@dataclass(frozen=True)
class Strip:
    start_s: int
    width: int
    trace: str
    spectrogram: str
    sounds: list[tuple[str, Span]]
    murmurs: list[Span]


@dataclass(frozen=True)
class AverageBeat:
    count: int
    states: list[tuple[str, Span, int]]  # with each one's duration in ms
    whole: str
    high: str


@dataclass(frozen=True)
class Evidence:
    start_s: int
    end_s: float
    strips: list[Strip]
    beat: AverageBeat | None
    speakers: str
    headphones: str


def gather(recording: RecordingResult) -> Evidence | None:
    """None where there is no sound to show."""
    if recording.path is None or recording.error or (recording.duration_s or 0) < 0.2:
        return None
    try:
        read = audio.read(recording.path, RATE_HZ)
        whole = audio.resample(audio.mono(read.samples), read.rate_hz, RATE_HZ)
    except StethosError:
        return None
    start_s = _excerpt_start(recording)
    sound = whole[start_s * RATE_HZ : (start_s + MOST_STRIPS * STRIP_S) * RATE_HZ]
    end_s = start_s + len(sound) / RATE_HZ
    segments = [its for its in recording.segments or () if start_s <= its.start_s and its.end_s <= end_s]
    signal = analytic(sound)
    signal /= 1.35 * usual_peak(signal.real)
    picture, murmurs = _spectrogram(signal.real), recording.murmur_spans
    strips = []
    for at_s in range(0, max(1, len(sound) // RATE_HZ), STRIP_S):  # a last part of a second gets no strip
        left_s, part = start_s + at_s, picture[:, at_s * PER_SECOND : (at_s + STRIP_S) * PER_SECOND]
        sounds = [
            (its.state, span)
            for its in segments
            if its.state in NAMES[::2]
            for span in _spans([its[:2]], left_s)
        ]
        trace = _trace(signal.real[at_s * RATE_HZ :], part.shape[1])
        strips.append(Strip(left_s, part.shape[1], trace, _jpeg(part), sounds, _spans(murmurs, left_s)))
    high = analytic(signal.real, MURMUR_BAND_HZ)
    players = (_data_url("audio/mpeg", make(sound)) for make in (for_speakers, for_headphones))
    return Evidence(start_s, end_s, strips, _average_beat(signal, high, segments, start_s), *players)


def _excerpt_start(recording: RecordingResult) -> int:
    """Of a long recording, the page shows the stretch with most murmur, or else the start of its sound."""
    length_s = MOST_STRIPS * STRIP_S
    starts = np.array(
        [start for start, _ in recording.murmur_spans]
        or [recording.frames.start_s if recording.frames else 0]
    )
    ahead = np.searchsorted(starts, starts + length_s) - np.arange(len(starts))
    return int(np.clip(starts[ahead.argmax()], 0, max(0, (recording.duration_s or 0) - length_s)))


def _spans(times: Sequence[tuple[float, float]], left_s: float) -> list[Span]:
    """The parts of these stretches that fall on the strip that starts at `left_s`."""
    edges = (np.array(times).reshape(-1, 2) - left_s).clip(0, STRIP_S) * PER_SECOND
    return [(round(left, 1), round(right - left, 1)) for left, right in edges.tolist() if right - left > 1]


def _trace(sound: Array, width: int) -> str:
    """Each column's two extremes, in the order in which they came."""
    columns = sound[: width * RATE_HZ // PER_SECOND].reshape(width, -1)
    places = np.sort(np.stack([columns.argmin(axis=1), columns.argmax(axis=1)], axis=1))
    heights = np.rint(-TRACE_HEIGHT * np.take_along_axis(columns, places, axis=1).clip(-1, 1)).astype(int)
    return "M0 0l" + " ".join(f".5 {step}" for step in np.diff(heights.ravel(), prepend=0).tolist())


def _spectrogram(sound: Array) -> Array:
    """Rows of colours, from TOP_HZ down. High bands are lifted, since murmurs are faint beside S1 and S2."""
    size, hop = 96, RATE_HZ // PER_SECOND
    windows = sliding_window_view(np.pad(sound, size // 2), size)[::hop][: len(sound) // hop]
    power = np.abs(np.fft.rfft(windows * np.hanning(size), 200)[:, : TOP_HZ * 200 // RATE_HZ]) ** 2
    level = 10 * np.log10((power + 1e-12) * (1 + (np.arange(power.shape[1]) / 12) ** 1.5))
    shade = (level.T[::-1] - np.percentile(level, 99.8)) / RANGE_DB + 1
    stops = np.linspace(0, 1, len(SHADES))
    return np.stack([np.interp(shade, stops, colour) for colour in np.transpose(SHADES)], axis=2).astype(
        np.uint8
    )


def _average_beat(
    signal: Array, high: Array, segments: Sequence[Segment], start_s: float
) -> AverageBeat | None:
    """The median envelope, after each state of each beat is stretched to that state's median duration."""
    firsts = [at for at in range(1, len(segments) - len(NAMES)) if segments[at].state == NAMES[0]]
    if len(firsts) < LEAST_BEATS:
        return None
    edges_s = (
        np.array([[its.start_s for its in segments[at : at + len(NAMES) + 1]] for at in firsts]) - start_s
    )
    usual_s = np.append(0, np.median(np.diff(edges_s), axis=0).cumsum())
    times_s = np.linspace(0, usual_s[-1], BEAT_WIDTH // 2 + 1)
    places = (RATE_HZ * np.array([np.interp(times_s, usual_s, its) for its in edges_s])).astype(int)
    smooth = np.hanning(RATE_HZ // 50)
    whole, upper = (
        np.median(np.convolve(np.abs(band), smooth, "same").take(places, mode="clip"), axis=0)
        for band in (signal, high)
    )
    lefts = (BEAT_WIDTH * usual_s / usual_s[-1]).round(1).tolist()
    states = [
        (
            name,
            (lefts[at], round(lefts[at + 1] - lefts[at], 1)),
            10 * round(100 * (usual_s[at + 1] - usual_s[at])),
        )
        for at, name in enumerate(NAMES)
    ]
    scale = TRACE_HEIGHT / max(whole.max(), upper.max(), 1e-9)
    return AverageBeat(len(firsts), states, _mirrored(whole * scale), _mirrored(upper * scale))


def _mirrored(heights: Array) -> str:
    points = [(2 * at, height) for at, height in enumerate(heights.tolist())]
    return " ".join(f"{x},{sign * y:.1f}" for sign in (1, -1) for x, y in points[::sign])


def _jpeg(colours: Array) -> str:
    file = io.BytesIO()
    Image.fromarray(colours).save(file, "JPEG", quality=70)
    return _data_url("image/jpeg", file.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
