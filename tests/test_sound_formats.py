"""What recorders, phones and editors write: each gives the clean sound, or a message that names the cause."""

import io
import struct
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from stethos import StethosError, audio
from tests.support import RATE_HZ, heart_sound

HEART = heart_sound(seconds=4, murmur_level=0.2)
STEPS = np.rint(20_000 * HEART / np.abs(HEART).max()).astype("<i4")
SOUND = (STEPS / 32768).astype(np.float32)
DATA = STEPS.astype("<i2").tobytes()
PCM_GUID = bytes.fromhex("0100000000001000800000aa00389b71")


def read(source):
    (track,) = audio.read_tracks(source, RATE_HZ)
    return track.samples[:, 0]


def likeness(samples, sound=SOUND):
    """The correlation at the best delay, since codecs add one."""
    spectrum = np.fft.rfft(samples, 1 << 16) * np.fft.rfft(sound, 1 << 16).conj()
    return np.fft.irfft(spectrum).max() / np.linalg.norm(sound) ** 2 * sound.std() / samples.std()


def wav(data=DATA, width=2, bits=16, used_bits=None, stated=None, before=b"", after=b""):
    fields = struct.pack("<HHIIHH", 0xFFFE if used_bits else 1, 1, RATE_HZ, RATE_HZ * width, width, bits)
    fields += struct.pack("<HHI", 22, used_bits, 4) + PCM_GUID if used_bits else b""
    body = b"WAVE" + before + chunk(b"fmt ", fields) + chunk(b"data", data, stated) + after
    return chunk(b"RIFF", body)


def chunk(name, content, stated=None):
    return name + struct.pack("<I", len(content) if stated is None else stated) + content


def saved(kind, subtype="PCM_16", endian="FILE"):
    file = io.BytesIO()
    soundfile.write(file, STEPS.astype(np.int16), RATE_HZ, subtype, endian, kind)
    return file.getvalue()


def encoded(container, codec, rate_hz, sound=SOUND):
    return audio.encode(audio.resample(sound, RATE_HZ, rate_hz), rate_hz, container, codec, 64_000)


JUNK = np.random.default_rng(0).bytes(9000)
SAME_SAMPLES = {
    "a header that was never updated": wav(stated=2048),
    "a header that ends within a sample": wav(stated=2047),
    "a header that was updated halfway": wav(stated=len(DATA) // 2),
    "a header that promises too much": wav(stated=0x7FFFFFFF),
    "cover art after the sound": wav(after=chunk(b"id3 ", JUNK)),
    "cover art that was cut off": wav(after=chunk(b"id3 ", JUNK[:6000], 9000)),
    "a maker's own chunk": wav(after=chunk(b"Eko1", JUNK)),
    "a little junk at the end": wav() + JUNK[:2000],
    "24 bits in 4 bytes, by the standard": wav((STEPS << 16).tobytes(), 4, 32, used_bits=24),
    "16 bits in 4 bytes, by the standard": wav(
        (STEPS << 16).tobytes(), 4, 32, used_bits=16, before=chunk(b"JUNK", bytes(4096))
    ),
    "12 bits in 2 bytes": wav(bits=12),
    **{kind: saved(kind) for kind in ("RF64", "W64", "AIFF", "CAF", "AU", "NIST")},
}


@pytest.mark.parametrize("way", SAME_SAMPLES)
def test_the_same_samples(way):
    np.testing.assert_array_equal(read(SAME_SAMPLES[way]), SOUND)


@pytest.mark.parametrize(
    ("container", "codec", "rate_hz"),
    [
        ("asf", "wmav2", 22_050),
        ("avi", "libmp3lame", 16_000),
        ("flv", "aac", 22_050),
        ("mpegts", "aac", 16_000),
        ("mpeg", "mp2", 32_000),
        ("3gp", "aac", 8000),
        ("ac3", "ac3", 32_000),
        ("wv", "wavpack", 8000),
        ("wav", "g726", 8000),
    ],
)
def test_ordinary_containers(container, codec, rate_hz):
    file = audio.resample(SOUND, RATE_HZ, rate_hz)
    samples = read(audio.encode(file, rate_hz, container, codec, 32_000 if codec == "g726" else 64_000))
    assert len(samples) == pytest.approx(len(SOUND), rel=0.05)
    assert likeness(samples) > 0.95


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("adts", "aac")])
def test_files_of_two_rates_that_were_joined(container, codec):
    track = audio.read(encoded(container, codec, 44_100) + encoded(container, codec, 16_000), RATE_HZ)
    assert (track.duration_s, track.stored_hz) == (pytest.approx(8, abs=0.4), 16_000)
    assert all(likeness(half) > 0.9 for half in np.array_split(track.samples[:, 0], 2))


def test_a_track_in_a_makers_own_format_does_not_hide_the_ordinary_one():
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as output:
        for stream in [output.add_stream(codec, RATE_HZ, layout="mono") for codec in ("flac", "pcm_f32le")]:
            frame = av.AudioFrame.from_ndarray(SOUND[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE_HZ, 0
            output.mux(stream.encode(frame) + stream.encode(None))
    np.testing.assert_array_equal(read(file.getvalue().replace(b"A_FLAC", b"A_MINE")), SOUND)


def stale_aiff():
    content = saved("AIFF")
    start = content.index(b"SSND") + 4
    return content[:start] + struct.pack(">I", 2056) + content[start + 4 :]


REFUSED = {
    "RIFX": saved("WAV", endian="BIG"),
    "G.721": saved("WAV", "G721_32"),
    "G.723": saved("AU", "G723_40"),
    "NMS": saved("WAV", "NMS_ADPCM_32"),
    "S24_LE": wav((STEPS << 8).tobytes(), 4, 24),
    "20 bits in 4 bytes": wav((STEPS << 4).tobytes(), 4, 20),
    "its header states less": stale_aiff(),
    "joined end to end": wav() + wav(),
    "several data chunks": wav(after=chunk(b"data", DATA)),
    "packets cannot be decoded": encoded("flac", "flac", 4000) + encoded("flac", "flac", 8000),
    "never finished": encoded("mp4", "aac", 16_000)[:9000],
    "not audio, but MATLAB": saved("MAT5"),
    "not audio, but text": "\n".join(map(str, SOUND)).encode(),
    "not audio, but a NumPy": b"\x93NUMPY\1\0" + DATA,
    "not audio, but a web page": b"<!DOCTYPE html><p>Please sign in",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_would_be_misread_is_refused_by_name(cause):
    with pytest.raises(StethosError, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp4", "aac"), ("asf", "wmav2"), ("w64", "pcm_s16le"), ("caf", "pcm_s16le"), ("wav", "pcm_s16le")],
)
def test_a_second_file_behind_the_first_is_not_lost(container, codec):
    first, short = encoded(container, codec, 16_000), encoded(container, codec, 16_000, SOUND[:1000])
    assert likeness(read(first)) > 0.95
    with pytest.raises(StethosError, match="joined end to end"):
        read(first + short)


@given(st.sampled_from(sorted(SAME_SAMPLES)), st.integers(0, 79), st.integers(0, 255))
def test_a_damaged_header_gives_sound_or_our_own_error(way, position, value):
    content = bytearray(SAME_SAMPLES[way])
    content[position] = value
    try:
        outcome = np.isfinite(audio.read(content, RATE_HZ).samples).all()
    except StethosError as error:
        outcome = str(error).startswith("the recording: ")
    assert outcome


def record(folder, signals, length=None, rate_hz=RATE_HZ):
    folder.mkdir(exist_ok=True)
    (folder / "r.dat").write_bytes(np.stack(list(signals.values()), axis=1).astype("<i2").tobytes())
    lines = [f"r {len(signals)} {rate_hz} {length or len(STEPS)}"]
    (folder / "r.hea").write_text("\n".join(lines + [f"r.dat 16 1 16 0 0 0 0 {name}" for name in signals]))
    return folder / "r.hea"


@pytest.mark.parametrize("suffix", [".hea", ".dat"])
@pytest.mark.parametrize("folder", ["plain", "ward [2] é"])
def test_a_wfdb_record_gives_its_heart_sound(tmp_path, suffix, folder):
    clipped = np.where(np.arange(len(STEPS)) == 7, -32768, STEPS)  # which WFDB also uses for a gap
    header = record(tmp_path / folder, {"ECG": STEPS[::-1], "PCG": clipped})
    np.testing.assert_array_equal(read(header.with_suffix(suffix)), clipped)


@pytest.mark.parametrize(
    ("signal", "length", "rate_hz", "cause"),
    [
        ("MLII", None, RATE_HZ, "no heart sound, only MLII"),
        ("PCG", 10**9, RATE_HZ, "limit of 2 hours"),
        ("PCG", 10**5, RATE_HZ, "damaged WFDB record"),
        ("PCG", 1000, RATE_HZ, "header states less"),
        ("PCG", None, 360, "360 Hz"),
    ],
)
def test_a_wfdb_record_that_cannot_be_used(tmp_path, signal, length, rate_hz, cause):
    with pytest.raises(StethosError, match=cause):
        read(record(tmp_path, {signal: STEPS}, length, rate_hz))


def test_a_gap_in_a_wfdb_record_is_not_taken_for_sound(tmp_path):
    with pytest.raises(StethosError, match="gap of missing samples"):
        read(record(tmp_path, {"PCG": np.where(np.arange(len(STEPS)) < RATE_HZ, -32768, STEPS)}))


def test_a_wfdb_record_without_its_samples_or_its_library(tmp_path, monkeypatch):
    header = record(tmp_path, {"PCG": STEPS})
    header.with_suffix(".dat").unlink()
    with pytest.raises(StethosError, match=r"r\.hea: r\.dat: "):
        read(header)
    monkeypatch.setitem(sys.modules, "wfdb", None)
    with pytest.raises(StethosError, match=r"pip install .*\[wfdb\]"):
        read(header)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (SOUND[None], "transpose"),
        (np.stack([SOUND, SOUND]), "transpose"),
        (np.stack([SOUND] * 12), "transpose"),
        (SOUND[None, :, None], "shape is"),
        (SOUND.astype(complex), "real numbers"),
        ([[1, 2], [3]], "differ in length"),
        ([], "no sound"),
    ],
)
def test_an_array_that_is_no_sound(samples, cause):
    with pytest.raises(StethosError, match=cause):
        audio.from_array(samples, RATE_HZ, RATE_HZ)


def test_long_sound_is_not_copied_over_and_over():
    content = wav(DATA * 500)
    tracemalloc.start()
    sound = audio.mono(read(content))
    audio.without_silent_ends(sound)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2.8 * sound.nbytes
