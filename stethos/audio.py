"""Sound from any file or array, checked and within limits."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike, NDArray

from stethos.errors import StethosError, naming
from stethos.io.files import size_of
from stethos.types import RATES_HZ

Samples = NDArray[np.float32]

LONGEST_S = 2 * 3600
MOST_CHANNELS = 8
SUFFIXES = {
    ".wav",
    ".flac",
    ".mp3",
    ".m4a",
    ".mp4",
    ".aac",
    ".ogg",
    ".oga",
    ".opus",
    ".webm",
    ".aiff",
    ".caf",
}
OPTIONS = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,mov,aac,ogg,matroska,amr",  # no playlists
    "max_probe_packets": "1",  # with FFmpeg's defaults, probing and tiny packets take most of a WAV's time
    "probesize": "4096",
}
WAV_OPTIONS = {"max_size": "8192"}
STEPS = {"u8": 2.0**-7, "s16": 2.0**-15}
STILL_BELOW = 1e-5  # of the peak: under one step of 16 bits
READ_AHEAD_BYTES = 50_000_000
BLOCK = 1 << 20  # samples to resample at once


@dataclass(frozen=True)
class Audio:
    samples: Samples  # (samples, channels)
    rate_hz: int
    stored_hz: int  # the rate that it came at
    step: float = 0.0  # between two values that it could store, where those are whole numbers

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz


def read(path: Path, highest_hz: int, expected_hz: int | None = None) -> Audio:
    """Decode a local file by its content. Above `highest_hz`, it is resampled to that as it is decoded."""
    with naming(path):
        if not size_of(path):
            raise StethosError("the file is empty")
        with path.open("rb") as file:
            sound = decode(file, highest_hz)
        if expected_hz not in (None, sound.stored_hz):
            raise StethosError(f"its rate is {sound.stored_hz} Hz, where {expected_hz} Hz is expected")
    return sound


def decode(file: BinaryIO, highest_hz: int) -> Audio:
    try:
        with av.open(file, "r", options=WAV_OPTIONS, container_options=OPTIONS) as container:
            if not container.streams.audio:
                raise StethosError("it has no sound track")
            frames = _frames(container)
            if (first := next(frames, None)) is None:
                raise StethosError("it holds no sound")
            _check_limits(first.sample_rate, first.layout.nb_channels, 0)
            rate_hz = min(first.sample_rate, highest_hz)
            samples = _gather(chain([first], frames), rate_hz)
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise StethosError(f"it is damaged, or not audio in a format that can be read ({cause})") from error
    return Audio(_finite(samples), rate_hz, first.sample_rate, STEPS.get(first.format.packed.name, 0.0))


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """Packets are counted before they are decoded, so a small file of many hours is refused at once."""
    packets, size, seconds = [], 0, 0.0
    stream = container.demux(audio=0)
    if (container.size or 0) > READ_AHEAD_BYTES:  # too large to count, so its own word has to do
        _check_length((container.duration or 0) / av.time_base)
    for packet in stream:
        packets.append(packet)
        size += packet.size
        seconds += (packet.duration or 0) * float(packet.time_base or 0)
        _check_length(seconds)
        if size > READ_AHEAD_BYTES:
            break
    for packet in chain(packets, stream):
        with suppress(av.InvalidDataError):  # such as the last packet of a file that was cut off
            yield from packet.decode()


def _gather(frames: Iterable[av.AudioFrame], rate_hz: int) -> Samples:
    """Frames as (samples, channels). Planar floats keep channels apart, and a NaN a NaN."""
    resampler = av.AudioResampler(format="fltp", rate=rate_hz, frame_size=16384, threads=1)
    parts, length = [], 0
    for frame in chain(frames, [None]):
        for part in resampler.resample(frame):
            parts.append(part.to_ndarray())
            length += part.samples
            _check_length(length / rate_hz)
    if not parts:
        raise StethosError("it holds no sound")
    return np.concatenate(parts, axis=1, dtype=np.float32).T


def from_array(samples: ArrayLike, rate_hz: int, highest_hz: int) -> Audio:
    """What `read` would give for a file of these (samples,) or (samples, channels)."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.size == 0 or array.dtype.kind not in "biuf":
        raise StethosError("it holds no sound")
    channels = array.reshape(len(array), -1).T
    _check_limits(rate_hz, len(channels), len(array) / rate_hz)
    lower_hz = min(rate_hz, highest_hz)
    lowered = np.stack([resample(channel, rate_hz, lower_hz) for channel in channels])
    used_bits = int(np.bitwise_or.reduce(array, axis=None)) if array.dtype.kind in "iu" else 0
    return Audio(_finite(lowered.T), lower_hz, rate_hz, step=used_bits & -used_bits)


def check_rate(rate_hz: int) -> None:
    if rate_hz not in RATES_HZ:
        raise StethosError(f"a rate of {rate_hz} Hz is no whole number from {RATES_HZ[0]} to {RATES_HZ[-1]}")


def _check_limits(rate_hz: int, channels: int, seconds: float) -> None:
    check_rate(rate_hz)
    _check_length(seconds)
    if channels > MOST_CHANNELS:
        raise StethosError(f"it has {channels} channels, and the limit is {MOST_CHANNELS}")


def _check_length(seconds: float) -> None:
    if seconds > LONGEST_S + 1:
        raise StethosError(f"it is longer than the limit of {LONGEST_S // 3600} hours")


def _finite(samples: Samples) -> Samples:
    if not np.isfinite(samples).all():
        raise StethosError("some of its samples are not numbers (NaN or infinite)")
    return samples


def mono(samples: NDArray[Any]) -> Samples:
    """One channel with no offset and a peak of 1, from (samples,) or (samples, channels)."""
    if samples.ndim == 2:  # a mix would cancel inverted stereo
        samples = max(
            samples.T, key=lambda channel: channel.std(dtype=np.float64) if samples.shape[1] > 1 else 0
        )
    if samples.min() == samples.max():
        raise StethosError("it is silent")
    sound = samples.astype(np.float64)
    sound -= sound.mean()
    sound /= max(sound.max(), -sound.min())
    return sound.astype(np.float32)


def without_silent_ends(sound: Samples) -> slice:
    """The part of a `mono` sound that moves."""
    moving = np.abs(np.diff(sound)) > STILL_BELOW
    return slice(int(moving.argmax()) + 1, len(moving) - int(moving[::-1].argmax()))


def resample(samples: ArrayLike, from_hz: int, to_hz: int) -> Samples:
    sound = np.asarray(samples)
    if from_hz == to_hz:
        return sound.astype(np.float32, copy=False)
    return _gather((_frame(sound[at : at + BLOCK], from_hz) for at in range(0, len(sound), BLOCK)), to_hz)[
        :, 0
    ]


def encode(samples: ArrayLike, rate_hz: int, container: str, codec: str, bit_rate: int) -> bytes:
    """One channel as the content of a compressed file."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate_hz, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        frame = _frame(samples, rate_hz)
        frame.pts = 0  # so that the file can tell a decoder to skip the codec's lead-in
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def _frame(samples: ArrayLike, rate_hz: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "fltp", "mono")
    frame.sample_rate = rate_hz
    return frame
