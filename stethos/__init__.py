"""Screening from the sounds of the body. Importing this loads no torch; asking for a model does."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from stethos.errors import StethosError

if TYPE_CHECKING:
    from stethos.heart.model import HeartModel

__all__ = ["WEIGHTS", "StethosError", "__version__", "load"]
__version__ = "0.1.0"

WEIGHTS = Path(__file__).parent / "weights"


def load(folder: str | PathLike[str] = "shipped") -> "HeartModel":
    """The heart model in a folder, or the shipped one. Raises StethosError if it cannot be opened."""
    from stethos.heart.model import HeartModel

    return HeartModel.load(WEIGHTS / "heart" if folder == "shipped" else Path(folder))
