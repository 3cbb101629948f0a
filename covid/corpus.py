"""A training set: the usable entries, their clips in one file on disk, and who is who."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from covid.clips import Clip, Sound, detector_file, read_clips
from covid.config import Config
from covid.datasets import Entry, read_entries
from stethos.datasets.splits import Numbers, draw_folds, group_people, read_fold_table, read_folds
from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.types import Array

FOLD_KEY = "file|filename|uuid"
CONFLICTING = "it is byte-identical to a file with the other label"


@dataclass(frozen=True)
class Corpus:
    entries: Sequence[Entry]
    clips: Sequence[Clip]  # without their sound, which is on the tape
    tape: Sound  # mapped from a file, so that it need not fit in memory
    spans: Numbers  # where each clip starts and ends on the tape
    people: Numbers
    folds: Numbers
    left_out: Sequence[tuple[Entry, Clip]]
    trees: bytes  # the detector that cut the clips

    @property
    def positive(self) -> Array:
        return np.array([entry.positive for entry in self.entries], dtype=bool)

    @property
    def groups(self) -> Array:
        return np.array([entry.group or "" for entry in self.entries])

    @property
    def firsts(self) -> Array:
        """False for each further copy of a file, which should not count twice."""
        first: dict[str | None, int] = {}
        return np.array([first.setdefault(clip.digest, at) == at for at, clip in enumerate(self.clips)])

    def sound(self, at: int) -> Sound:
        return self.tape[slice(*self.spans[at])]


@contextmanager
def read_corpus(
    data: Path, config: Config, console: Console, fold_table: Path | None = None
) -> Iterator[Corpus]:
    listed, trees = read_entries(data), detector_file(config)
    entries = [entry for entry in listed if entry.positive is not None]
    reasons = Counter({"it has no label": len(listed) - len(entries)})
    if fold_table:
        table = read_fold_table(fold_table, FOLD_KEY)
        named = [entry for entry in entries if entry.name in table or entry.path.stem in table]
        reasons[f"it has no fold in {fold_table.name}"], entries = len(entries) - len(named), named
    _require_both_classes(data, entries, reasons)
    with TemporaryDirectory(prefix="stethos-") as scratch:
        clips, lengths = [], []
        with naming(scratch), Path(scratch, "tape").open("wb") as file:
            for clip in console.progress(
                read_clips(entries, config, trees), "Reading", "file", total=len(entries)
            ):
                clips.append(replace(clip, sound=None))
                lengths.append(0 if clip.sound is None else file.write(clip.sound.tobytes()) // 2)
        clips = _without_conflicts(entries, clips)
        reasons.update(clip.reason for clip in clips if clip.reason)
        for entry, clip in zip(entries, clips, strict=True):
            if clip.reason:
                console.say(f"{entry.path}: {clip.reason}", level=2)
        usable = np.flatnonzero([clip.reason is None for clip in clips])
        kept = [entries[at] for at in usable]
        _require_both_classes(data, kept, reasons)
        if left := +reasons:
            console.warn(f"{left.total()} of {len(listed)} files are left out: {_tally(left)}")
        # Files that are left out still show who is who.
        people = group_people(
            [
                [its for its in (e.patient and f"patient {e.patient}", c.digest) if its]
                for e, c in zip(entries, clips, strict=True)
            ]
        )
        if fold_table:
            names = [entry.name if entry.name in table else entry.path.stem for entry in kept]
            folds = read_folds(fold_table, FOLD_KEY, names, people[usable])
        else:
            with naming(data):
                folds = draw_folds(
                    people[usable], [f"{e.positive} {e.group}" for e in kept], config.folds, config.seed
                )
        ends = np.cumsum(lengths)
        yield Corpus(
            kept,
            [clips[at] for at in usable],
            np.memmap(Path(scratch, "tape"), np.int16, "c"),
            np.stack([ends - lengths, ends], axis=1)[usable],
            people[usable],
            folds,
            [(entry, clip) for entry, clip in zip(entries, clips, strict=True) if clip.reason],
            trees,
        )


def _without_conflicts(entries: Sequence[Entry], clips: Sequence[Clip]) -> list[Clip]:
    labels = {
        (clip.digest, entry.positive) for entry, clip in zip(entries, clips, strict=True) if clip.digest
    }
    return [
        replace(clip, reason=CONFLICTING) if {(clip.digest, True), (clip.digest, False)} <= labels else clip
        for clip in clips
    ]


def _require_both_classes(data: Path, entries: Sequence[Entry], reasons: Counter[str]) -> None:
    why = f" (left out: {_tally(+reasons)})" if +reasons else ""
    if not entries:
        raise StethosError(f"{data}: it has no usable, labelled audio{why}")
    if len(labels := {entry.positive for entry in entries}) < 2:
        only = "positive" if labels == {True} else "negative"
        raise StethosError(f"{data}: it has only one class, since every usable file is {only}{why}")


def _tally(reasons: Counter[str]) -> str:
    return "; ".join(f"{count} because {reason}" for reason, count in reasons.most_common())
