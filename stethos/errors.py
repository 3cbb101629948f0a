"""The one error that users are meant to read, and how a command shows it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class StethosError(Exception):
    """Something that the user can put right. The message names the file or setting, and the cause."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put the file or setting at fault in front of any complaint about it."""
    try:
        yield
    except (StethosError, UnicodeError) as error:
        raise StethosError(f"{subject}: {error}") from error
    except OSError as error:
        raise StethosError(f"{subject}: {error.strerror or error}") from error


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command with one line and a non-zero status, where a traceback would not help."""
    try:
        yield
    except StethosError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
