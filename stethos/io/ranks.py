"""This process's place among those that `torchrun` started. On its own, it is rank 0 of 1."""

import os


def _given(name: str, alone: int) -> int:
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else alone


def count() -> int:
    return _given("WORLD_SIZE", 1)


def rank() -> int:
    return _given("RANK", 0)


def local_rank() -> int:
    """Among the ranks on this machine, and so the number of its GPU."""
    return _given("LOCAL_RANK", 0)


def leading() -> bool:
    """Every rank trains, but only the first speaks and writes."""
    return rank() == 0
