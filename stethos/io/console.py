"""What a command says while it works. All of it goes to stderr, which leaves stdout to results."""

import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from stethos.errors import printable
from stethos.io import ranks

if TYPE_CHECKING:
    from tqdm import tqdm

_BARS_LOCK = threading.RLock()


@dataclass(frozen=True)
class Console:
    """Verbosity 0 shows only warnings, 1 adds stages and progress bars, and 2 adds details."""

    verbosity: int = 1

    def warn(self, text: str) -> None:
        """Tell of something that changes the results, at every verbosity."""
        self.say(f"warning: {text}", level=0)

    def say(self, text: str, level: int = 1) -> None:
        if self.verbosity >= level and ranks.leading():
            write = _bars().write if _bars.cache_info().currsize else print  # it keeps text clear of the bars
            write(printable(text), file=sys.stderr)

    def tell_seen(self, seen: int, recordings: int) -> None:
        if seen:
            self.warn(
                f"the model has seen {seen} of these {recordings} recordings in training. "
                "Results on them look better than they would on new patients"
            )
        else:
            self.say(
                "No recording here matches one that the model was trained on. "
                "A cut or edited copy would not be recognised."
            )

    def progress[T](self, items: Iterable[T], title: str, unit: str, **options: Any) -> tqdm[T]:
        return _bars()(
            items,
            desc=title,
            unit=unit,
            disable=self.verbosity < 1 or not ranks.leading(),
            mininterval=0.2 if sys.stderr.isatty() else 20,  # a log file keeps every redraw
            maxinterval=30,
            **options,
        )


@cache
def _bars() -> type[tqdm[Any]]:
    """tqdm is slow to import, so that waits for the first bar."""
    from tqdm import tqdm

    tqdm.set_lock(_BARS_LOCK)  # its own lock is for several processes, and starts one more
    return tqdm
