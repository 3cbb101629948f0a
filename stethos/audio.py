"""Sound from any file or array, checked and within limits."""

import io
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike, NDArray

from stethos.errors import StethosError, naming
from stethos.io import sound_formats, wfdb_records
from stethos.io.files import size_of
from stethos.types import RATES_HZ

type Samples = NDArray[np.float32]
type Source = Path | bytes | bytearray | memoryview | IO[bytes]

LONGEST_S = 2 * 3600
MOST_CHANNELS = 8
SUFFIXES = sound_formats.SUFFIXES
OPTIONS = {"format_whitelist": ",".join(sound_formats.CONTAINERS)}
QUICK_PROBE = {"max_probe_packets": "1", "probesize": "4096"}  # or else probing takes most of a WAV's time
WAV_PACKETS = {"max_size": "8192"}  # bytes: smaller ones are many, and larger ones slow to probe
STATED_LENGTH = ("wav", "w64", "aiff", "caf")  # containers whose header says where the samples end
MOST_DAMAGED = 0.25  # of a file's packets
STEPS = {"u8": 2.0**-7, "s16": 2.0**-15}
FLOAT_BYTES = 4
STILL_BELOW = 1e-5  # of the peak: under one step of 16 bits
READ_AHEAD_BYTES = 20_000_000
LARGEST_STREAM_BYTES = 4_000_000_000
BLOCK = 1 << 20  # samples to work on at once
SEARCHED_AT_ONCE = 4096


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
    with naming(name_of(source)):
        if isinstance(source, Path) and (header := wfdb_records.header_of(source)):
            tracks = [
                from_array(*signal, highest_hz) for signal in wfdb_records.read_record(header, _check_limits)
            ]
        else:
            with _opened(source) as file:
                tracks = _decode(file, highest_hz)
        for track in tracks:
            if expected_hz not in (None, track.stored_hz):
                raise StethosError(f"its rate is {track.stored_hz} Hz, where {expected_hz} Hz is expected")
    return tracks


def read(source: Source, highest_hz: int, expected_hz: int | None = None) -> Audio:
    """The first sound track of a file."""
    return read_tracks(source, highest_hz, expected_hz)[0]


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


def _decode(file: IO[bytes], highest_hz: int, to_the_end: bool = False) -> list[Audio]:
    """With `to_the_end`, the length in a WAV's header is ignored."""
    file.seek(0)
    if not (head := file.read(sound_formats.HEAD_BYTES)):
        raise StethosError("the file is empty")
    codec = sound_formats.wav_codec(file, head)
    sound_formats.check_one_part(file, head)
    file.seek(0)
    options = WAV_PACKETS | {"ignore_length": str(int(to_the_end))}
    probe = QUICK_PROBE if head[8:12] == b"WAVE" else {}
    try:
        with av.open(file, "r", options=options, container_options=OPTIONS | probe) as container:
            kind, size = container.format.name, container.size or 0
            tracks, end = _decode_tracks(container, codec, highest_hz)
    except (av.FFmpegError, ValueError) as error:
        raise sound_formats.unreadable(head, getattr(error, "strerror", error)) from error
    if kind in STATED_LENGTH and end and sound_formats.has_samples_after(file, end, size):
        if kind != "wav" or to_the_end:
            raise StethosError(
                "its header states less sound than the file holds; repair it in an audio editor"
            )
        return _decode(file, highest_hz, to_the_end=True)
    if not tracks:
        raise StethosError("it holds no sound")
    return tracks


def _decode_tracks(container: InputContainer, codec: str | None, highest_hz: int) -> tuple[list[Audio], int]:
    """The tracks, and the byte of the file at which their last packet ends."""
    tracks: dict[int, _Track] = {}
    end = decoded = damaged = 0
    streams = _sound_streams(container)
    decoder = _decoder(codec, streams[0]) if codec else None
    for packet in _packets(container, streams):
        end = max(end, (packet.pos or 0) + packet.size)
        try:
            frames = decoder.decode(packet) if decoder else packet.decode()
        except av.InvalidDataError:  # such as the last packet of a file that was cut off
            damaged += 1
            continue
        decoded += 1
        for frame in frames:
            assert packet.stream
            if (track := tracks.get(packet.stream.index)) is None:
                channels = frame.layout.nb_channels + sum(other.channels for other in tracks.values())
                _check_limits(frame.sample_rate, channels, 0)
                track = tracks[packet.stream.index] = _Track(frame, min(frame.sample_rate, highest_hz))
            track.add(frame)
    if damaged > max(1, MOST_DAMAGED * (decoded + damaged)):
        raise ValueError(f"{damaged} of its {decoded + damaged} packets cannot be decoded")
    return [tracks[index].audio() for index in sorted(tracks)], end


def _sound_streams(container: InputContainer) -> list[av.AudioStream]:
    """Those that FFmpeg has a decoder for. Phones add a spatial track of their own to the ordinary one."""
    if not container.streams.audio:
        raise StethosError("it has no sound track")
    streams = [stream for stream in container.streams.audio if stream.codec_context]
    if not streams:
        raise StethosError(f"its sound is in a format that cannot be read; {sound_formats.SAVE_AGAIN}")
    for stream in streams:
        codec = stream.codec_context
        sound_formats.check_codec(container.format.name, codec.name, codec.codec_tag.encode())
    return streams


def _decoder(codec: str, stream: av.AudioStream) -> av.AudioCodecContext:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = stream.codec_context.sample_rate, stream.codec_context.layout
    return decoder


def _packets(container: InputContainer, streams: list[av.AudioStream]) -> Iterator[av.Packet[Any]]:
    """They are counted before they are decoded, to refuse a small file of many hours at once."""
    packets, size = [], 0
    ticks: defaultdict[int, int] = defaultdict(int)
    most_ticks = {stream.index: (LONGEST_S + 1) / float(stream.time_base or 1) for stream in streams}
    unread = container.demux(tuple(streams))
    if (container.size or 0) > READ_AHEAD_BYTES:  # too large to count, so its own word has to do
        _check_length((container.duration or 0) / av.time_base)
    for packet in unread:
        packets.append(packet)
        size += packet.size
        ticks[packet.stream_index] += packet.duration or 0
        if ticks[packet.stream_index] > most_ticks.get(packet.stream_index, 0):
            _check_length(math.inf)
        if size > READ_AHEAD_BYTES:
            break
    return chain(packets, unread)


class _Track:
    """Gathers frames at one rate, in one buffer that grows, so that hours of sound are held only once."""

    def __init__(self, first: av.AudioFrame, rate_hz: int) -> None:
        self.rate_hz, self.stored_hz = rate_hz, first.sample_rate
        self.layout, self.channels = first.layout, first.layout.nb_channels
        self.step = STEPS.get(first.format.packed.name, 0.0)
        # Floats keep a NaN a NaN. 16-bit frames at the right rate pass the resampler by, which is quicker.
        self.format = "s16" if (first.format.name, first.sample_rate) == ("s16", rate_hz) else "flt"
        self.buffer = bytearray()
        self._start(first)

    def _start(self, frame: av.AudioFrame) -> None:
        self.incoming = _kind(frame)
        self.stored_hz = min(self.stored_hz, frame.sample_rate)
        frame_size = None if self.format == "s16" else 16384
        self.resampler = av.AudioResampler(self.format, self.layout, self.rate_hz, frame_size, threads=1)

    def add(self, frame: av.AudioFrame) -> None:
        if _kind(frame) != self.incoming:  # as where two MP3s were joined
            _check_limits(frame.sample_rate, frame.layout.nb_channels, 0)
            self._resample(None)
            self._start(frame)
        self._resample(frame)

    def _resample(self, frame: av.AudioFrame | None) -> None:
        for part in self.resampler.resample(frame):
            if part is None:
                continue
            plane, count = memoryview(part.planes[0]), part.samples * self.channels
            if self.format == "s16":
                self.buffer += (np.frombuffer(plane, np.int16, count) * np.float32(self.step)).data
            else:
                self.buffer += plane[: count * FLOAT_BYTES]
        _check_length(len(self.buffer) / FLOAT_BYTES / self.channels / self.rate_hz)

    def samples(self) -> Samples:
        self._resample(None)
        if not self.buffer:
            raise StethosError("it holds no sound")
        return np.frombuffer(self.buffer, np.float32).reshape(-1, self.channels)

    def audio(self) -> Audio:
        return Audio(_finite(self.samples()), self.rate_hz, self.stored_hz, self.step)


def _kind(frame: av.AudioFrame) -> tuple[int, str, int]:
    return frame.sample_rate, frame.format.name, frame.layout.nb_channels


def from_array(samples: ArrayLike, rate_hz: int, highest_hz: int) -> Audio:
    """What `read` would give for a file of these (samples,) or (samples, channels)."""
    array = _as_columns(samples)
    _check_limits(rate_hz, array.shape[1], len(array) / (rate_hz or 1))
    lower_hz = min(rate_hz, highest_hz)
    if lower_hz == rate_hz:
        lowered = array.astype(np.float32, copy=False)
    else:
        lowered = np.stack([resample(channel, rate_hz, lower_hz) for channel in array.T], axis=1)
    used_bits = int(np.bitwise_or.reduce(array, axis=None)) if array.dtype.kind in "iu" else 0
    return Audio(_finite(lowered), lower_hz, rate_hz, step=used_bits & -used_bits)


def _as_columns(samples: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise StethosError("its channels differ in length") from error
    if array.size == 0:
        raise StethosError("it holds no sound")
    if array.dtype.kind not in "biuf":
        raise StethosError(f"its samples have to be real numbers, not {array.dtype}")
    shapes = f"its shape is {array.shape}, where (samples,) or (samples, channels) is expected"
    if array.ndim not in (1, 2):
        raise StethosError(shapes)
    if array.ndim == 2 and array.shape[1] > max(len(array), MOST_CHANNELS):
        raise StethosError(f"{shapes}; transpose it, as in `samples.T`")
    return array.reshape(len(array), -1)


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
    if not np.isfinite([samples.min(), samples.max()]).all():
        raise StethosError("some of its samples are not numbers (NaN or infinite)")
    return samples


def mono(samples: NDArray[Any]) -> Samples:
    """One channel with no offset and a peak of 1, from (samples,) or (samples, channels)."""
    if samples.ndim == 2:  # a mix would cancel inverted stereo
        samples = max(samples.T, key=_power) if samples.shape[1] > 1 else samples[:, 0]
    lowest, highest = float(samples.min()), float(samples.max())
    if lowest == highest:
        raise StethosError("it is silent")
    offset = samples.mean(dtype=np.float64)
    peak = max(highest - offset, offset - lowest)
    sound = np.empty(len(samples), np.float32)
    for block in _blocks(samples):
        np.multiply(np.subtract(samples[block], offset, dtype=np.float64), 1 / peak, out=sound[block])
    return sound


def _power(channel: NDArray[Any]) -> float:
    offset = channel.mean(dtype=np.float64)
    return sum(float(np.square(channel[block] - offset).sum()) for block in _blocks(channel))


def _blocks(samples: NDArray[Any]) -> list[slice]:
    """Working on hours of sound at once would need several copies of it."""
    return [slice(start, start + BLOCK) for start in range(0, len(samples), BLOCK)]


def without_silent_ends(sound: Samples) -> slice:
    """The part of one channel that moves."""
    least_step = STILL_BELOW * (float(sound.max()) - float(sound.min())) / 2
    return slice(_still_steps(sound, least_step) + 1, len(sound) - 1 - _still_steps(sound[::-1], least_step))


def _still_steps(sound: Samples, least_step: float) -> int:
    """The steps from one sample to the next before the first that moves, or 0 if none moves."""
    for start in range(0, len(sound) - 1, SEARCHED_AT_ONCE):
        moving = np.abs(np.diff(sound[start : start + SEARCHED_AT_ONCE + 1].astype(float))) > least_step
        if moving.any():
            return start + int(moving.argmax())
    return 0


def resample(samples: ArrayLike, from_hz: int, to_hz: int) -> Samples:
    sound = np.asarray(samples)
    if from_hz == to_hz:
        return sound.astype(np.float32, copy=False)
    track = _Track(_frame(np.zeros(1), from_hz), to_hz)
    for block in _blocks(sound):
        track.add(_frame(sound[block], from_hz))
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
