"""Sound from any file or array, checked and within limits."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike, NDArray

from stethos.errors import StethosError, naming
from stethos.io.files import size_of
from stethos.types import RATES_HZ

Samples = NDArray[np.float32]
Source = Path | bytes | bytearray | memoryview | IO[bytes]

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
LARGEST_STREAM_BYTES = 4_000_000_000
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


def read_tracks(source: Source, highest_hz: int, expected_hz: int | None = None) -> list[Audio]:
    """Decode each sound track of a file, by its content. Rates above `highest_hz` are lowered to that."""
    with naming(name_of(source)), _opened(source) as file:
        tracks = _decode(file, highest_hz)
        for track in tracks:
            if expected_hz not in (None, track.stored_hz):
                raise StethosError(f"its rate is {track.stored_hz} Hz, where {expected_hz} Hz is expected")
    return tracks


def read(source: Source, highest_hz: int, expected_hz: int | None = None) -> Audio:
    """The first sound track of a file."""
    return read_tracks(source, highest_hz, expected_hz)[0]


def decode(file: IO[bytes], highest_hz: int) -> Audio:
    return _decode(file, highest_hz)[0]


def name_of(source: Source) -> str:
    """What messages call a source."""
    name = source if isinstance(source, Path) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | Path) else "the recording"


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    """A file that can seek, as MP4 needs. The caller's own file is left open."""
    if isinstance(source, Path):
        size_of(source)  # refuses a pipe, which could block for ever
        with source.open("rb") as file:
            yield file
    elif isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif getattr(source, "closed", False):
        raise StethosError("the file is closed")
    elif isinstance(source, io.TextIOBase) or isinstance(source.read(0), str):
        raise StethosError('the file is open as text; open it with the mode "rb"')
    elif hasattr(source, "seekable") and source.seekable():
        yield source
    else:
        with tempfile.SpooledTemporaryFile(READ_AHEAD_BYTES) as copy:
            while block := source.read(BLOCK):
                copy.write(block)
                if copy.tell() > LARGEST_STREAM_BYTES:
                    raise StethosError("it is larger than the limit of 4 GB for a stream; give its path")
            yield copy


def _decode(file: IO[bytes], highest_hz: int) -> list[Audio]:
    file.seek(0)
    if not file.read(1):
        raise StethosError("the file is empty")
    file.seek(0)
    tracks: dict[int, _Track] = {}
    try:
        with av.open(file, "r", options=WAV_OPTIONS, container_options=OPTIONS) as container:
            if not container.streams.audio:
                raise StethosError("it has no sound track")
            for index, frame in _frames(container):
                if index not in tracks:
                    channels = frame.layout.nb_channels + sum(track.channels for track in tracks.values())
                    _check_limits(frame.sample_rate, channels, 0)
                    tracks[index] = _Track(frame, min(frame.sample_rate, highest_hz))
                tracks[index].add(frame)
            if not tracks:
                raise StethosError("it holds no sound")
            return [tracks[index].finish() for index in sorted(tracks)]
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise StethosError(f"it is damaged, or not audio in a format that can be read ({cause})") from error


def _frames(container: InputContainer) -> Iterator[tuple[int, av.AudioFrame]]:
    """Each frame with its track. Packets are counted first, to refuse a small file of many hours at once."""
    packets, size = [], 0
    seconds: defaultdict[int, float] = defaultdict(float)
    stream = container.demux(container.streams.audio)
    if (container.size or 0) > READ_AHEAD_BYTES:  # too large to count, so its own word has to do
        _check_length((container.duration or 0) / av.time_base)
    for packet in stream:
        packets.append(packet)
        size += packet.size
        seconds[packet.stream_index] += (packet.duration or 0) * float(packet.time_base or 0)
        _check_length(seconds[packet.stream_index])
        if size > READ_AHEAD_BYTES:
            break
    for packet in chain(packets, stream):
        with suppress(av.InvalidDataError):  # such as the last packet of a file that was cut off
            for frame in packet.decode():
                assert isinstance(frame, av.AudioFrame)
                yield packet.stream.index, frame


class _Track:
    """Gathers frames at one rate. Planar floats keep channels apart, and a NaN a NaN."""

    def __init__(self, first: av.AudioFrame, rate_hz: int) -> None:
        self.rate_hz, self.stored_hz = rate_hz, first.sample_rate
        self.channels = first.layout.nb_channels
        self.step = STEPS.get(first.format.packed.name, 0.0)
        self.resampler = av.AudioResampler(format="fltp", rate=rate_hz, frame_size=16384, threads=1)
        self.parts: list[Samples] = []
        self.length = 0

    def add(self, frame: av.AudioFrame | None) -> None:
        for part in self.resampler.resample(frame):
            self.parts.append(part.to_ndarray().astype(np.float32, copy=False))
            self.length += part.samples
            _check_length(self.length / self.rate_hz)

    def samples(self) -> Samples:
        self.add(None)
        if not self.parts:
            raise StethosError("it holds no sound")
        return np.concatenate(self.parts, axis=1).T

    def finish(self) -> Audio:
        return Audio(_finite(self.samples()), self.rate_hz, self.stored_hz, self.step)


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
    track = _Track(_frame(np.zeros(1), from_hz), to_hz)
    for start in range(0, len(sound), BLOCK):
        track.add(_frame(sound[start : start + BLOCK], from_hz))
    return track.samples()[:, 0]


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
