"""The one error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager

TRAINING_LIBRARIES = (
    "torch",
    "onnx",
    "onnxscript",
    "safetensors",
    "joblib",
    "scipy",
    "sklearn",
    "xgboost",
    "matplotlib",
)


class StethosError(Exception):
    """Something that the user can put right. The message names the file or setting, and the cause."""

    @property
    def reason(self) -> str:
        """The message without the name that `naming` put in front."""
        cause = self.__cause__
        if isinstance(cause, StethosError):
            return str(cause)
        return cause.strerror if isinstance(cause, OSError) and cause.strerror else str(self)


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put the file or setting at fault in front of any complaint about it."""
    try:
        yield
    except StethosError as error:
        raise StethosError(f"{subject}: {error}") from error
    except OSError as error:
        raise StethosError(f"{subject}: {error.strerror or error}") from error


@contextmanager
def needing_extra(subject: str) -> Iterator[None]:
    """Say how to install the libraries that the plain install leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINING_LIBRARIES:
            raise
        raise StethosError(
            f"{subject} needs {error.name}, which is not installed. "
            'In the folder of Stethos, run: pip install ".[train]"'
        ) from error


def printable(text: object) -> str:
    """One line with no control characters, so that a file's name cannot command a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
