"""The one error that users are meant to read, and how a command shows it."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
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


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command with one line and a non-zero status, where a traceback would not help."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (StethosError, OSError) as error:
        sys.exit(f"error: {printable(error)}")
    except BrokenExecutor:
        sys.exit("error: a worker process died, most likely for lack of memory")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
