"""Short hashes by which a model knows its training audio again, also after a change of format or loudness."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stethos.console import Console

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
        self._bits = np.frombuffer(bytes.fromhex("".join(self.prints)), np.uint64).reshape(-1, BITS // 64).T

    def __contains__(self, print_: str) -> bool:
        theirs = np.frombuffer(bytes.fromhex(print_), np.uint64)[:, None]
        return bool((np.bitwise_count(self._bits ^ theirs).sum(axis=0) <= MOST_DIFFERENT_BITS).any())


def report_seen(seen: int, recordings: int, console: Console) -> None:
    text = f"the model has seen {seen} of these {recordings} recordings in training"
    if seen:
        console.warn(f"{text}, so results on them look better than they would on new patients")
    else:
        console.say(text.capitalize())
