"""Audio as people save it, and the limits."""

import io
import os
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

import stethos
from benchmarks.formats import CHANGED_SAMPLES, SAME_SAMPLES, plain
from stethos import audio
from stethos.challenge.outputs import read_output
from tests.support import RATE_HZ, copy_patients, heart_sound, patient_names, save, screened, succeed

WAYS = SAME_SAMPLES | CHANGED_SAMPLES


def sixteen_bit(sound):
    return (np.rint(20_000 * sound / np.abs(sound).max()) / 32768).astype(np.float32)


SOUNDS = {"Absent": sixteen_bit(heart_sound()), "Present": sixteen_bit(heart_sound(murmur_level=0.2))}


@pytest.fixture(scope="module")
def model():
    return stethos.load()


@pytest.mark.parametrize("murmur", SOUNDS)
@pytest.mark.parametrize("way", WAYS)
def test_however_it_is_saved_and_named(model, tmp_path, way, murmur):
    path = tmp_path / "écoute 10:30.MP3"
    path.write_bytes(WAYS[way](SOUNDS[murmur]))
    clean, saved = model.screen([(SOUNDS[murmur], RATE_HZ), path]).recordings
    assert saved.murmur == murmur
    assert saved.duration_s == pytest.approx(10, abs=0.1)
    assert saved.heart_rate == pytest.approx(clean.heart_rate, abs=1)
    if way in SAME_SAMPLES:
        assert saved.probabilities == pytest.approx(clean.probabilities, abs=1e-3)


def test_a_file_and_its_samples_give_the_same_numbers(model, tmp_path):
    (tmp_path / "a.wav").write_bytes(plain(rate_hz=44_100)(SOUNDS["Absent"]))
    file, array = model.screen([tmp_path / "a.wav", soundfile.read(tmp_path / "a.wav")]).recordings
    assert file.probabilities == pytest.approx(array.probabilities, abs=1e-5)


@pytest.mark.parametrize(
    "way", ["24 bit", "FLAC", "MP3, 64 kbit/s", "Ogg (Vorbis)", "WebM (Opus), 64 kbit/s"]
)
def test_a_file_that_was_cut_off_is_judged_on_what_it_holds(model, tmp_path, way):
    content = WAYS[way](np.tile(SOUNDS["Present"], 2))
    (tmp_path / "cut").write_bytes(content[: len(content) // 2 + 1])
    (recording,) = model.screen(tmp_path / "cut").recordings
    assert recording.murmur == "Present"
    assert 6 < recording.duration_s < 11


def hours_of_silence(container):
    """A small file that states no duration."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, options={"live": "1"}) as output:
        stream = output.add_stream("libopus", rate=48_000, layout="mono", options={"frame_duration": "120"})
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.float32), "fltp", "mono")
        frame.sample_rate = 48_000
        quiet = bytes(stream.encode(frame)[-1])
        for number in range(70_000):
            packet = av.Packet(quiet)
            packet.stream, packet.time_base = stream, Fraction(1, 48_000)
            packet.pts = packet.dts = 5760 * number
            output.mux(packet)
    return file.getvalue()


BAD = {
    "the file is empty": lambda: b"",
    "not audio": lambda: b"patient,murmur\n" * 100,
    "not numbers": lambda: plain("FLOAT")(np.where(np.arange(40_000) == 5, np.nan, SOUNDS["Absent"])),
    "holds no sound": lambda: plain()(SOUNDS["Absent"])[:44],
    "9 channels": lambda: plain(channels=(1,) * 9)(SOUNDS["Absent"]),
    "rate of 400000 Hz": lambda: plain(rate_hz=400_000)(SOUNDS["Absent"][:400]),
    "limit of 2 hours": lambda: hours_of_silence("webm"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_with_its_cause(model, tmp_path, capsys, cause):
    (tmp_path / "bad.wav").write_bytes(BAD[cause]())
    with pytest.raises(stethos.StethosError, match=f"bad.wav: .*{cause}"):
        model.screen([tmp_path / "bad.wav"])
    (patient,) = screened(capsys, save(tmp_path / "good.wav"), tmp_path / "bad.wav", status=3)
    assert (patient["murmur"], patient["outcome"]) == ("Unknown", "Abnormal")
    assert cause in patient["error"]


def test_the_length_limit_holds_whatever_a_file_states(monkeypatch, tmp_path):
    monkeypatch.setattr(audio, "LONGEST_S", 5)
    monkeypatch.setattr(audio, "_packets", lambda container, streams: container.demux(streams))
    with pytest.raises(stethos.StethosError, match="longer than the limit"):
        audio.read(save(tmp_path / "a.wav"), RATE_HZ)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\nreal.wav\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.wav", "list.m3u8"])
def test_a_playlist_is_not_followed(model, tmp_path, monkeypatch, playlist, name):
    monkeypatch.chdir(save(tmp_path / "real.wav").parent)
    (tmp_path / name).write_text(playlist)
    with pytest.raises(stethos.StethosError, match="not audio"):
        model.screen([name])


def test_a_path_is_an_ordinary_local_file(model, tmp_path):
    with pytest.raises(stethos.StethosError, match="No such file"):
        model.screen([f"file:{save(tmp_path / 'a.wav')}"])
    os.mkfifo(tmp_path / "pipe.wav")
    with pytest.raises(stethos.StethosError, match="not a file"):
        model.screen([tmp_path / "pipe.wav"])


def test_data_folders_take_the_same_files(model_folder, test_data, outputs, tmp_path):
    data = copy_patients(test_data, tmp_path / "data", patient_names(test_data)[:5])
    for path, way in zip(sorted(data.glob("*.wav")), SAME_SAMPLES.values(), strict=False):
        path.with_suffix(".WAV").write_bytes(way(soundfile.read(path, dtype="float32")[0]))
        path.unlink()
    shutil.copy(next(data.glob("*.WAV")), data / "nobody_AV.wav")
    succeed("run_model.py", model_folder, data, tmp_path / "outputs")
    for name in patient_names(data):
        ours, clean = (read_output(folder / f"{name}.csv") for folder in (tmp_path / "outputs", outputs))
        assert ours.probabilities == pytest.approx(clean.probabilities, abs=1e-3)


def two_tracks(first, second, layout="mono"):
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as output:
        streams = [output.add_stream("pcm_f32le", rate=RATE_HZ, layout=layout) for _ in range(2)]
        for stream, sound in zip(streams, (first, second), strict=True):
            frame = av.AudioFrame.from_ndarray(
                np.tile(sound, (av.AudioLayout(layout).nb_channels, 1)), "fltp", layout
            )
            frame.sample_rate, frame.pts = RATE_HZ, 0
            output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def test_every_sound_track_is_read():
    tracks = audio.read_tracks(two_tracks(*SOUNDS.values()), RATE_HZ)
    np.testing.assert_array_equal([track.samples[:, 0] for track in tracks], list(SOUNDS.values()))
    with pytest.raises(stethos.StethosError, match="12 channels"):
        audio.read_tracks(two_tracks(*SOUNDS.values(), layout="5.1"), RATE_HZ)


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation


def test_bytes_and_open_files_are_read_like_a_path(tmp_path):
    content = audio.encode(audio.resample(SOUNDS["Absent"], RATE_HZ, 8000), 8000, "mp4", "aac", 32_000)
    (path := tmp_path / "a.m4a").write_bytes(content)
    expected = audio.read(path, RATE_HZ).samples
    with path.open("rb") as file:
        for source in (content, file, file, Pipe(content)):
            np.testing.assert_array_equal(audio.read(source, RATE_HZ).samples, expected)
        assert not file.closed
    with path.open() as text, pytest.raises(stethos.StethosError, match=r"a\.m4a: the file is open as text"):
        audio.read(text, RATE_HZ)
