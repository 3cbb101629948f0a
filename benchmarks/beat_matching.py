"""How well found heart sounds agree with annotated ones."""

from collections.abc import Sequence

import numpy as np

from stethos.inference.beats import Segment
from stethos.types import Array, State

TOLERANCE_S = 0.06


def count_matches(found: Sequence[Segment], annotated: Array) -> Array:
    """Hits, false alarms and misses among S1 and S2 centres. Only annotated stretches can raise an alarm."""
    marked = annotated[annotated[:, 2] != State.NOT_ANNOTATED]
    counts = np.zeros(3, dtype=int)
    for sound in (State.S1, State.S2):
        unmatched = marked[marked[:, 2] == sound, :2].mean(axis=1).tolist()
        for centre in ((start + end) / 2 for start, end, state in found if state == sound.name):
            near = [true for true in unmatched if abs(true - centre) <= TOLERANCE_S]
            if near:
                unmatched.remove(near[0])
                counts[0] += 1
            elif ((marked[:, 0] <= centre) & (centre < marked[:, 1])).any():
                counts[1] += 1
        counts[2] += len(unmatched)
    return counts


def f1(counts: Array) -> float:
    hits, alarms, misses = counts
    return float(2 * hits / (2 * hits + alarms + misses))
