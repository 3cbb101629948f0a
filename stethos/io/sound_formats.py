"""Which files FFmpeg may open, which it is known to misread, and what a file that is no audio may be."""

import os
import re
import struct
from collections.abc import Iterator
from typing import IO

from stethos.errors import StethosError

CONTAINERS = (  # no playlists: a file must never make FFmpeg open another file or an address
    *("wav", "w64", "aiff", "caf", "au", "nistsphere", "ircam", "sox", "voc", "nsp"),
    *("flac", "wv", "ape", "tta", "tak", "shn"),
    *("mp3", "aac", "loas", "ogg", "amr", "ac3", "eac3", "dss", "oma", "qcp", "mpc", "mpc8", "xwma"),
    *("mov", "matroska", "asf", "avi", "flv", "mpeg", "mpegts", "mxf", "rm", "nut"),
)
SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".aiff", ".aif", ".aifc", ".caf", ".au", ".snd", ".sph"),
    *(".flac", ".wv", ".ape", ".tta"),
    *(".mp3", ".mp2", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".amr", ".awb", ".ac3", ".wma", ".dss"),
    *(".mp4", ".m4v", ".mov", ".qta", ".3gp", ".3gpp", ".3ga", ".webm", ".weba", ".mkv", ".mka"),
    *(".asf", ".wmv", ".avi", ".flv", ".mpg", ".mpeg", ".mts", ".m2ts"),
}
HEAD_BYTES = 1024
SAVE_AGAIN = "save it as an ordinary WAV with an audio editor"
JOINED = "it is several files joined end to end; give them one by one"
NO_AUDIO = {  # by their first bytes
    rb"MATLAB|\x89HDF": "MATLAB or HDF5 data; save the samples as WAV, or pass them as an array",
    rb"\x93NUMPY": "a NumPy file; save the samples as WAV, or pass them as an array",
    rb"0 {7}|\xffBIOSEMI": "an EDF or BDF record; save its heart sound as WAV",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive, a workbook or a document",
    rb"\x1f\x8b|Rar!|7z\xbc\xaf": "an archive; unpack it first",
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8": "a picture",
    rb"SQLite format": "a database, such as an Audacity project; export its sound as WAV",
    rb"\0\x05\x16\x07": "a note that macOS keeps about another file; use the file without '._' in its name",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the recording with `git lfs pull`",
    rb"#EXTM3U|ffconcat|\[playlist\]": "a playlist; give the recordings themselves",
    rb"(?i)\s*<(!doctype )?html": "a web page; download the recording again",
    rb"[^\0-\x08\x0e-\x1f]+\Z|\xff\xfe[ -~]\0[ -~]\0": "text, such as a table; give an audio file",
}
G726_TAG = b"E\0\0\0"  # the only kind of G.72x in a WAV that FFmpeg decodes as it was meant
NMS_TAG = b"8\0\0\0"
PCM, EXTENSIBLE = 1, 0xFFFE
MOST_CHUNKS = 20  # to look through in a WAV
MOST_BOXES = 100_000  # the same in an MP4, which a browser writes in thousands of fragments
SIGNATURE = re.compile(rb"(?s)0&\xb2u.{12}|riff.{12}|caff\0\x01\0\0")  # of WMA, W64 and CAF
SEARCHED_BYTES = 1 << 20
SLACK_BYTES = 1024
SLACK_SHARE = 0.1  # a tail up to this share of the sound is more likely junk, and losing it does no harm
TAGS = re.compile(rb"(?s).?(LIST|id3 |ID3[ \2-\4]|iXML|_PMX|APETAGEX)")  # which may also be cut off
CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")


def unreadable(head: bytes, cause: object) -> StethosError:
    """Why FFmpeg could not read the file that starts with these bytes."""
    for start, kind in NO_AUDIO.items():
        if re.match(start, head):
            return StethosError(f"it is not audio, but {kind}")
    if head[4:8] == b"ftyp":
        return StethosError(f"it is a damaged MP4 or M4A, perhaps one that was never finished ({cause})")
    return StethosError(f"it is damaged, or not audio in a format that can be read ({cause})")


def wav_codec(file: IO[bytes], head: bytes) -> str | None:
    """The decoder for a WAV whose samples do not fill their bytes, since FFmpeg would choose a wrong one."""
    if head.startswith(b"RIFX"):
        raise StethosError(f"it is a big-endian WAV (RIFX), a format that cannot be read; {SAVE_AGAIN}")
    if head[8:12] != b"WAVE" or len(fields := _format_chunk(file)) < 16:
        return None
    tag, channels, rate_hz, bytes_per_s, frame_bytes, bits = struct.unpack_from("<HHIIHH", fields)
    extensible = tag == EXTENSIBLE and len(fields) >= 26
    if extensible:
        used_bits, _, tag = struct.unpack_from("<HIH", fields, 18)
        bits = used_bits or bits
    width = frame_bytes // (channels or 1)
    if tag != PCM or bytes_per_s != rate_hz * frame_bytes or width not in (2, 3, 4) or bits > 8 * (width - 1):
        return None
    if extensible:  # its standard puts the used bits first, so they read as wider samples
        return f"pcm_s{8 * width}le"
    raise StethosError(
        f"it holds {bits} bits in {width} bytes, like the format S24_LE, which cannot be read; "
        "record in the format S16_LE, S24_3LE or S32_LE"
    )


def _format_chunk(file: IO[bytes]) -> bytes:
    return next((file.read(min(length, 40)) for name, length in _wav_chunks(file) if name == b"fmt "), b"")


def _wav_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk's name and length, with the file at the start of its content."""
    file.seek(12)
    for _ in range(MOST_CHUNKS):
        if not (name := file.read(4)):
            return
        length = int.from_bytes(file.read(4), "little")
        yield name, length
        file.seek(length + length % 2, os.SEEK_CUR)


def _mp4_boxes(file: IO[bytes]) -> Iterator[bytes]:
    """The name of each box at the top level."""
    start, size = 0, file.seek(0, os.SEEK_END)
    for _ in range(MOST_BOXES):
        file.seek(start)
        header = file.read(16)
        yield header[4:8]
        length = int.from_bytes(header[:4], "big")
        length = int.from_bytes(header[8:], "big") if length == 1 else length  # 1 announces 64 bits
        start += length
        if length < 8 or start >= size:
            return


def _comes_again(file: IO[bytes], signature: bytes) -> bool:
    file.seek(len(signature))
    block = b""
    while more := file.read(SEARCHED_BYTES):
        block = block[-len(signature) :] + more
        if signature in block:
            return True
    return False


def check_one_part(file: IO[bytes], head: bytes) -> None:
    """Refuse a file in several parts, of which FFmpeg would read only one without a word."""
    if head[8:12] == b"WAVE":
        names = [name for name, length in _wav_chunks(file) if length]
        if b"RIFF" in names:
            raise StethosError(JOINED)
        if names.count(b"data") > 1:
            raise StethosError("it is a WAV with several data chunks; save each part as a file of its own")
    elif head[4:8] == b"ftyp":
        if list(_mp4_boxes(file)).count(b"ftyp") > 1:
            raise StethosError(JOINED)
    elif (signature := SIGNATURE.match(head)) and _comes_again(file, signature[0]):
        raise StethosError(JOINED)


def check_codec(container: str, codec: str, tag: bytes) -> None:
    """Refuse what FFmpeg would turn into other samples without a word."""
    if "g726" in codec and container in ("wav", "w64", "au") and tag != G726_TAG:
        raise StethosError(f"it is G.721 or G.723 ADPCM, a format that cannot be read; {SAVE_AGAIN}")
    if container == "wav" and tag == NMS_TAG:
        raise StethosError(f"it is NMS ADPCM, a format that cannot be read; {SAVE_AGAIN}")


def has_samples_after(file: IO[bytes], end: int, size: int) -> bool:
    """Whether a file of chunks goes on with samples where its header says that they end.

    A recorder that is stopped before it updates its header leaves such a file.
    """
    if size - end <= max(SLACK_BYTES, SLACK_SHARE * end):
        return False
    file.seek(end)
    rest = file.read(64)
    if re.match(rb"(?s).{0,8}(RIFF....WAVE|FORM....AIF)", rest):
        raise StethosError(JOINED)
    if TAGS.match(rest):
        return False
    return not any(_starts_chunk(rest[padding:], size - end) for padding in range(8))


def _starts_chunk(head: bytes, room: int) -> bool:
    lengths = (
        int.from_bytes(head[4:8], "little"),  # WAV
        int.from_bytes(head[4:8], "big"),  # AIFF
        int.from_bytes(head[4:12], "big"),  # CAF
        int.from_bytes(head[16:24], "little"),  # W64
    )
    return bool(CHUNK_NAME.match(head)) and any(0 < length <= room for length in lengths)
