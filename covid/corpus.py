"""A training set: the usable entries, their clips in one file on disk, and who is who."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from covid.clips import Clip, read_clips, read_detector
from covid.config import Config
from covid.datasets import Entry, conflicting_copies, read_entries
from stethos.datasets.splits import Numbers, draw_folds, group_people, read_fold_table, read_folds
from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.io.scratch import scratch_folder
from stethos.preprocessing import Sound
from stethos.types import Array

FOLD_KEY = "file|filename|uuid"
CONFLICTING = "it is byte-identical to a file with the other label"


class Sounds:
    """Clips' samples, end to end in one array. That can be a mapped file, which need not fit in memory."""

    def __init__(self, samples: Sound, spans: Numbers):
        self._samples, self._spans = samples, spans

    def __getitem__(self, clip: int) -> Sound:
        start, end = self._spans[clip]
        return np.array(self._samples[start:end])  # a copy, since a view would keep the file mapped

    def close(self) -> None:
        """Unmap the file, so that it can be removed."""
        del self._samples


@dataclass(frozen=True)
class Corpus:
    entries: Sequence[Entry]
    clips: Sequence[Clip]  # without their sound
    sounds: Sounds
    people: Numbers
    folds: Numbers
    left_out: Sequence[tuple[Entry, Clip]]
    detector: bytes  # that cut the clips

    @property
    def positive(self) -> Array:
        return np.array([entry.positive for entry in self.entries], dtype=bool)

    @property
    def groups(self) -> Array:
        return np.array([entry.group or "" for entry in self.entries])

    @property
    def distinct(self) -> Array:
        """False for each further copy of a file, which should not count twice."""
        first: dict[str | None, int] = {}
        return np.array([first.setdefault(clip.digest, row) == row for row, clip in enumerate(self.clips)])


@contextmanager
def read_corpus(
    data: Path, config: Config, console: Console, fold_table: Path | None = None
) -> Iterator[Corpus]:
    listed, detector = read_entries(data), read_detector(config)
    entries = [entry for entry in listed if entry.positive is not None]
    reasons = Counter({"it has no label": len(listed) - len(entries)})
    if fold_table:
        names = _names_in_table(entries, fold_table)
        reasons[f"it has no fold in {fold_table.name}"] = sum(entry.name not in names for entry in entries)
        entries = [entry for entry in entries if entry.name in names]
    _require_both_classes(data, entries, reasons)
    with scratch_folder() as scratch:
        path = scratch / "samples"
        clips, spans = _write_clips(path, entries, config, detector, console)
        left_out = [(entry, clip) for entry, clip in zip(entries, clips, strict=True) if clip.reason]
        for entry, clip in left_out:
            reasons[str(clip.reason)] += 1
            console.say(f"{entry.path}: {clip.reason}", level=2)
        usable = np.flatnonzero([clip.reason is None for clip in clips])
        kept = [entries[row] for row in usable]
        _require_both_classes(data, kept, reasons)
        if reasons.total():
            console.warn(f"{reasons.total()} of {len(listed)} files are left out: {_tally(reasons)}")
        people = _people(entries, clips)[usable]  # files that are left out still show who is who
        if fold_table:
            folds = read_folds(fold_table, FOLD_KEY, [names[entry.name] for entry in kept], people)
        else:
            strata = [f"{entry.positive} {entry.group}" for entry in kept]
            with naming(data):
                folds = draw_folds(people, strata, config.folds, config.seed)
        with closing(Sounds(np.memmap(path, np.int16, "c"), spans[usable])) as sounds:
            yield Corpus(kept, [clips[row] for row in usable], sounds, people, folds, left_out, detector)


def _names_in_table(entries: Sequence[Entry], fold_table: Path) -> dict[str, str]:
    """What the table calls each entry that it lists: its name, or that without the extension."""
    table = read_fold_table(fold_table, FOLD_KEY)
    return {entry.name: name for entry in entries for name in (entry.path.stem, entry.name) if name in table}


def _write_clips(
    path: Path, entries: Sequence[Entry], config: Config, detector: bytes, console: Console
) -> tuple[list[Clip], Numbers]:
    """Each entry's clip without its sound, and the samples at which that starts and ends in the file."""
    clips, lengths = [], []
    progress = console.progress(read_clips(entries, config, detector), "Reading", "file", total=len(entries))
    with naming(path.parent), path.open("wb") as file:
        for clip in progress:
            clips.append(replace(clip, sound=None))
            lengths.append(0 if clip.sound is None else len(clip.sound))
            if clip.sound is not None:
                file.write(clip.sound.tobytes())
    conflicting = conflicting_copies((entry, clip.digest) for entry, clip in zip(entries, clips, strict=True))
    clips = [replace(clip, reason=CONFLICTING) if clip.digest in conflicting else clip for clip in clips]
    ends = np.cumsum(lengths)
    return clips, np.stack([ends - lengths, ends], axis=1)


def _people(entries: Sequence[Entry], clips: Sequence[Clip]) -> Numbers:
    """Files are one person's if they have the same patient or the same bytes."""
    marks = (
        [entry.patient and f"patient {entry.patient}", clip.digest]
        for entry, clip in zip(entries, clips, strict=True)
    )
    return group_people([list(filter(None, pair)) for pair in marks])


def _require_both_classes(data: Path, entries: Sequence[Entry], reasons: Counter[str]) -> None:
    why = f" (left out: {_tally(reasons)})" if reasons.total() else ""
    if not entries:
        raise StethosError(f"{data}: it has no usable, labelled audio{why}")
    if len(labels := {entry.positive for entry in entries}) < 2:
        only = "positive" if labels == {True} else "negative"
        raise StethosError(f"{data}: it has only one class, since every usable file is {only}{why}")


def _tally(reasons: Counter[str]) -> str:
    return "; ".join(f"{count} because {reason}" for reason, count in reasons.most_common() if count)
