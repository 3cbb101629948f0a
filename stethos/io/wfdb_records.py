"""The heart sounds in a WFDB record, PhysioNet's own format: a header, X.hea, and files of samples."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from stethos.errors import StethosError, naming
from stethos.io.files import MEGABYTE, size_of
from stethos.types import Array

HEART_SOUND = re.compile(r"pcg|phono|sound|audio|steth", re.IGNORECASE)
OTHER_SIGNAL = re.compile(r"e[ck]g|eeg|emg|ppg|pleth|resp|abp|^(ML)?I{1,3}$|^aV[RLF]$|^V\d$", re.IGNORECASE)
LONGEST_CLIP_S = 0.2
SAMPLE_BYTES = {"8": 1, "80": 1, "212": 1.5, "16": 2, "61": 2, "160": 2, "24": 3}  # by format; at most 4


def header_of(path: Path) -> Path | None:
    """The header of the record that this file belongs to, if it belongs to one."""
    if path.suffix not in (".hea", ".dat", ".mat"):
        return None
    header = path.with_suffix(".hea")
    return header if os.path.exists(path) and os.path.exists(header) else None


def read_record(header: Path, check_limits: Callable[[int, int, float], None]) -> list[tuple[Array, int]]:
    """Each heart sound's samples, as they are stored, and its rate.

    `check_limits` gets a rate, the number of channels and the seconds, before any sample is read.
    """
    try:
        import wfdb
    except ImportError as error:
        raise StethosError('it is a WFDB record, which needs an extra: pip install ".[wfdb]"') from error
    if size_of(header) > MEGABYTE:
        raise StethosError("it is larger than the limit of 1 MB for a WFDB header")
    name = os.path.abspath(header.with_suffix(""))  # so that wfdb cannot take it for an address
    try:
        record = wfdb.rdheader(name)
        if isinstance(record, wfdb.MultiRecord):
            raise StethosError("it is a WFDB record in several segments; give the segments' own headers")
        channels = _heart_sounds(record)
        rates_hz = [round(record.fs * record.samps_per_frame[channel]) for channel in channels]
        for channel, rate_hz in zip(channels, rates_hz, strict=True):
            check_limits(rate_hz, len(channels), _frames(header, record, channel) / record.fs)
        read = wfdb.read_record(name, channels=channels, kind="digital", layout="expanded", resolution=32)
    except StethosError:
        raise
    except Exception as error:  # on a damaged record, wfdb raises whatever it happens to meet
        raise StethosError(f"it is a damaged WFDB record ({error})") from error
    signals = zip(read.signals.values, rates_hz, strict=True)
    return [(_without_gaps(samples, rate_hz), rate_hz) for samples, rate_hz in signals]


def _without_gaps(samples: Array, rate_hz: int) -> Array:
    """WFDB marks a missing sample with the lowest value, which clipped sound also reaches, but briefly."""
    edges = np.flatnonzero(np.diff(np.ma.getmaskarray(samples), prepend=False, append=False))
    if (edges[1::2] - edges[::2] > LONGEST_CLIP_S * rate_hz).any():
        raise StethosError("it is a WFDB record with a gap of missing samples; save the part without the gap")
    return np.asarray(samples)


def _heart_sounds(record: Any) -> list[int]:
    """The signals that are named as sound, or else those that are not named as something else."""
    names = [name or "" for name in record.sig_name]
    sounds = [channel for channel, name in enumerate(names) if HEART_SOUND.search(name)]
    if channels := sounds or [channel for channel, name in enumerate(names) if not OTHER_SIGNAL.search(name)]:
        return channels
    raise StethosError(f"it is a WFDB record with no heart sound, only {', '.join(names)}")


def _frames(header: Path, record: Any, channel: int) -> float:
    """The record's length, which its header may leave to the size of its file."""
    name = record.file_name[channel]
    with naming(name):
        size = size_of(header.with_name(name)) - (record.byte_offset[channel] or 0)
    signals = zip(record.file_name, record.samps_per_frame, strict=True)
    per_frame = sum(count for file, count in signals if file == name)
    held = size / per_frame / SAMPLE_BYTES.get(record.fmt[channel], 4)
    if record.sig_len and held > 1.1 * record.sig_len + 1024:
        raise StethosError(f"its header states less sound than {name} holds; correct the number of samples")
    return float(record.sig_len or held)
