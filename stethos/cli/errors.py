"""How a command ends when something goes wrong."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

from stethos.errors import StethosError, needing_extra, printable


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command with one line and a non-zero status, where a traceback would not help."""
    try:
        with needing_extra("this command"):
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
