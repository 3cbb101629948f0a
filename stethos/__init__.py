"""Screening from the sounds of the body. Importing this loads no torch; asking for a model does."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stethos.heart.model import HeartModel

__version__ = "0.1.0"

WEIGHTS = Path(__file__).parent / "weights"


def load(folder: str | PathLike[str] = WEIGHTS / "heart") -> "HeartModel":
    """The heart model in a folder: by default, the shipped one."""
    from stethos.heart.model import HeartModel

    return HeartModel.load(Path(folder))
