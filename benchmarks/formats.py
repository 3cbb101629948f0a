"""Print how often a real recording keeps its verdict when it is saved another way."""

import io
import struct
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

import stethos
from stethos import audio
from stethos.audio import Samples
from stethos.datasets.folders import read_dataset
from stethos.io.markdown import format_table

RATE_HZ = 4000
type Save = Callable[[Samples], bytes]


def plain(
    subtype: str = "PCM_16", rate_hz: int = RATE_HZ, kind: str = "WAV", channels: tuple[float, ...] = (1,)
) -> Save:
    def save(sound: Samples) -> bytes:
        file, headroom = io.BytesIO(), 1 if rate_hz == RATE_HZ else 0.5
        samples = np.outer(headroom * audio.resample(sound, RATE_HZ, rate_hz), channels)
        soundfile.write(file, samples, rate_hz, subtype, format=kind)
        return file.getvalue()

    return save


def compressed(container: str, codec: str, rate_hz: int, bit_rate: int) -> Save:
    return lambda sound: audio.encode(
        0.5 * audio.resample(sound, RATE_HZ, rate_hz), rate_hz, container, codec, bit_rate
    )


def streamed(length: int) -> Save:
    """With this in place of both lengths in the header."""

    def save(sound: Samples) -> bytes:
        content, field = plain()(sound), struct.pack("<I", length)
        return content[:4] + field + content[8:40] + field + content[44:]

    return save


def tagged(sound: Samples) -> bytes:
    content, title = plain()(sound), "cœur à l'écoute\0".encode("cp1252")
    chunks = (
        b"JUNK\4\0\0\0\0\0\0\0LIST"
        + struct.pack("<I4s4sI", 12 + len(title), b"INFO", b"INAM", len(title))
        + title
    )
    return b"RIFF" + struct.pack("<I", len(content) + len(chunks) - 8) + content[8:36] + chunks + content[36:]


SAME_SAMPLES = {
    "24 bit": plain("PCM_24"),
    "32 bit": plain("PCM_32"),
    "Float": plain("FLOAT"),
    "Double": plain("DOUBLE"),
    "Extensible WAV": plain(kind="WAVEX"),
    "Extra chunks, and a tag that is not UTF-8": tagged,
    "A header with a length of 0": streamed(0),
    "A header with no length": streamed(0xFFFFFFFF),
    "FLAC": plain(kind="FLAC"),
    "One channel silent": plain(channels=(0, 1)),
    "One channel inverted": plain("FLOAT", channels=(1, -1)),
    "80 dB quieter": plain("FLOAT", channels=(1e-4,)),
}
CHANGED_SAMPLES = {
    **{f"{rate_hz / 1000:g} kHz": plain(rate_hz=rate_hz) for rate_hz in (2000, 8000, 44_100, 96_000)},
    "8 bit": plain("PCM_U8"),
    "MP3, 64 kbit/s": compressed("mp3", "libmp3lame", 22_050, 64_000),
    "M4A (AAC), 48 kbit/s": compressed("mp4", "aac", 16_000, 48_000),
    "Ogg (Vorbis)": plain("VORBIS", 8000, "OGG"),
    "WebM (Opus), 64 kbit/s": compressed("webm", "libopus", 48_000, 64_000),
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--recordings", type=int, default=200, metavar="N")
    arguments = parser.parse_args()
    model, ways = stethos.load(arguments.model), SAME_SAMPLES | CHANGED_SAMPLES
    paths = [listed.path for patient in read_dataset(arguments.data).whole() for listed in patient.recordings]
    kept = []
    with TemporaryDirectory() as scratch:
        files = [Path(scratch, str(number)) for number in range(len(ways))]
        for at in np.random.default_rng(0).permutation(len(paths))[: arguments.recordings]:
            sound = audio.read(paths[at], RATE_HZ, RATE_HZ).samples[:, 0]
            for file, save in zip(files, ways.values(), strict=True):
                file.write_bytes(save(sound))
            clean, *others = model.screen([paths[at], *files], patient="one").recordings
            kept.append(
                [
                    (other.murmur == clean.murmur, other.outcome == clean.outcome, other.seen == clean.seen)
                    for other in others
                ]
            )
    shares = np.mean(kept, axis=0)
    rows = ([name, *(f"{share:.1%}" for share in row)] for name, row in zip(ways, shares, strict=True))
    print(format_table(["Saved as", "Same murmur", "Same outcome", "Recognised as before"], rows))


if __name__ == "__main__":
    main()
