"""Keeping freed memory for the next array."""

import numpy as np

LARGEST_KEPT_BYTES = 32_000_000  # glibc's own limit


def keep_freed_memory() -> None:
    """glibc gives freed memory back to the system, and then has to fault in each page of the next array.

    Once it has seen a large block freed, it keeps blocks up to that size. Elsewhere this does nothing.
    """
    np.empty(LARGEST_KEPT_BYTES, np.uint8)
