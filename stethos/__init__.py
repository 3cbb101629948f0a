"""Screening from the sounds of the body."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from stethos.errors import StethosError
from stethos.version import __version__

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel

__all__ = ["WEIGHTS", "StethosError", "__version__", "load"]

WEIGHTS = Path(__file__).parent / "weights"


def load(folder: str | PathLike[str] = "shipped") -> HeartModel:
    """The heart model in a folder, or the shipped one. Raises StethosError if it cannot be opened."""
    from stethos.errors import needing_extra
    from stethos.inference.model import KIND, SHIPPED, HeartModel
    from stethos.io import model_folder

    path = SHIPPED if folder == "shipped" else Path(folder)
    with needing_extra(f"{path}: a model of format 1"), model_folder.opened(path, KIND) as stored:
        if stored.format == 1:
            from stethos.training.migration import migrate_heart_model

            return migrate_heart_model(stored)
        return HeartModel.from_stored(stored)
