"""Screening from the sounds of the body. Importing this loads no torch; asking for a model does."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from stethos.errors import StethosError
from stethos.version import __version__

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel

__all__ = ["WEIGHTS", "StethosError", "__version__", "load"]

WEIGHTS = Path(__file__).parent / "weights"


def load(folder: str | PathLike[str] = "shipped") -> "HeartModel":
    """The heart model in a folder, or the shipped one. Raises StethosError if it cannot be opened."""
    from stethos.inference.model import HeartModel

    return HeartModel.load(WEIGHTS / "heart" if folder == "shipped" else Path(folder))
