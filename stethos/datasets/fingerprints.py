"""Short hashes by which a model knows its training audio again, also after a change of format or loudness."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

BITS = 128
MOST_DIFFERENT_BITS = 12


def fingerprint(sound: NDArray[Any]) -> str:
    """A bit for each of some equal stretches: whether the next is louder."""
    edges = np.linspace(0, len(sound), BITS + 2).astype(int)
    energy = np.add.reduceat(np.square(sound, dtype=np.float32), edges[:-1]) / np.diff(edges)
    return np.packbits(energy[1:] > energy[:-1]).tobytes().hex()


class Fingerprints:
    def __init__(self, prints: Iterable[str] = ()):
        self.prints = sorted(set(prints))
        self._bits = (
            np.frombuffer(bytes.fromhex("".join(self.prints)), np.uint64).reshape(-1, BITS // 64).T.copy()
        )

    def __contains__(self, print_: str) -> bool:
        return bool(self.like(print_))

    def like(self, print_: str) -> list[str]:
        theirs = np.frombuffer(bytes.fromhex(print_), np.uint64)[:, None]
        different = np.bitwise_count(self._bits ^ theirs).sum(axis=0, dtype=np.uint8)
        return [self.prints[at] for at in np.flatnonzero(different <= MOST_DIFFERENT_BITS)]
