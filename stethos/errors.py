"""The one error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class StethosError(Exception):
    """Something that the user can put right. The message names the file or setting, and the cause."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put the file or setting at fault in front of any complaint about it."""
    try:
        yield
    except StethosError as error:
        raise StethosError(f"{subject}: {error}") from error
    except OSError as error:
        raise StethosError(f"{subject}: {error.strerror or error}") from error


def printable(text: object) -> str:
    """One line with no control characters, so that a file's name cannot command a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
