"""Sound as the models take it: mono float samples at a given rate."""

import warnings
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.io import wavfile

from stethos.errors import StethosError, naming

Samples = NDArray[np.float32]


def read_wav(path: Path, rate_hz: int) -> NDArray[Any]:
    """A WAV file's samples as they are stored, once its rate is known to be the expected one."""
    with naming(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # tags, or a file that was cut off
        try:
            stored_hz, samples = wavfile.read(file)
        except Exception as error:  # on a damaged header, scipy raises whatever it happens to meet
            raise StethosError(f"not a readable WAV file ({error})") from error
        if stored_hz != rate_hz:
            raise StethosError(f"its rate is {stored_hz} Hz, where {rate_hz} Hz is expected")
    return np.asarray(samples)


def mono(samples: ArrayLike) -> Samples:
    """One channel with no offset and a peak of 1, from an array of (samples,) or (samples, channels)."""
    sound = np.asarray(samples, dtype=np.float64)
    if sound.ndim not in (1, 2) or sound.size == 0:
        raise StethosError("it holds no sound")
    if not np.isfinite(sound).all():
        raise StethosError("some of its samples are not numbers")
    if sound.ndim == 2:
        sound = sound[:, sound.std(axis=0).argmax()]  # a mix would cancel inverted stereo
    if sound.min() == sound.max():
        raise StethosError("it is silent")
    sound = sound - sound.mean()
    return np.asarray(sound / np.abs(sound).max(), dtype=np.float32)


def resample(samples: Samples, from_hz: int, to_hz: int) -> Samples:
    if from_hz == to_hz:
        return samples
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), format="fltp", layout="mono")
    frame.sample_rate = from_hz
    resampler = av.AudioResampler(format="fltp", layout="mono", rate=to_hz)
    parts = resampler.resample(frame) + resampler.resample(None)
    return np.concatenate([part.to_ndarray()[0] for part in parts], dtype=np.float32)
