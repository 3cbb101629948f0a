"""Sound in about 5 bits a sample, so that a page holds a thousand recordings. `static/packing.js` reads it.

A music codec would smear S2 backwards into the systole, where it could pass for a murmur. This format only
rounds the samples, to a step that is finer than the recording's own background noise. It then stores the
differences between samples in blocks, each with as many bits as its largest difference needs.
"""

from base64 import b64encode
from typing import Any

import numpy as np

from stethos.types import Array

BLOCK = 20  # samples
WINDOW = 128  # samples in a spectrum
BANDS = 6  # of 8 bins each, from 0 Hz up: at 2000 Hz they end at 750 Hz, where resampling has removed nothing


def pack(samples: Array) -> dict[str, Any]:
    """`widths` has a byte for each block: the bits for each of its differences in `bits`, lowest first."""
    step = _rounding_step(samples)
    differences = np.diff(np.rint(samples / step).astype(np.int32), prepend=np.int32(0))
    unsigned = np.where(differences < 0, -2 * differences - 1, 2 * differences)
    blocks = np.pad(unsigned, (0, -len(unsigned) % BLOCK)).reshape(-1, BLOCK)
    widths = np.frexp(blocks.max(axis=1))[1].astype(np.uint8)
    most = int(widths.max())
    bits = np.unpackbits(
        blocks.astype("<u4").view(np.uint8).reshape(-1, 4), axis=1, count=most, bitorder="little"
    )
    needed = np.repeat(np.arange(most) < widths[:, None], BLOCK, axis=0)
    return {
        "count": len(samples),
        "step": step,
        "widths": b64encode(widths.tobytes()).decode(),
        "bits": b64encode(np.packbits(bits[needed], bitorder="little").tobytes()).decode(),
    }


def _rounding_step(samples: Array) -> int:
    """The noise level of the quietest band in the quiet moments. Rounding to it adds 11 dB less than that."""
    frames = np.pad(samples, (0, -len(samples) % WINDOW)).reshape(-1, WINDOW).astype(np.float32)
    taper = np.hanning(WINDOW)
    power = np.abs(np.fft.rfft(frames * taper)[:, : 8 * BANDS]) ** 2 / np.sum(taper**2)
    band_power = power.reshape(len(frames), BANDS, 8).mean(axis=2)
    noise = np.sqrt(np.percentile(band_power, 25, axis=0).min())
    return max(1, int(min(float(noise), float(frames.std() / 10))))
