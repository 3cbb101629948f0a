"""The steps that training and cross-validation share: folds, networks, listening and calibration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from stethos.datasets.examples import Case, people_behind, read_cases, teachable
from stethos.datasets.fingerprints import fingerprint
from stethos.datasets.splits import Numbers, draw_folds, read_folds
from stethos.errors import StethosError, naming
from stethos.harness import weights
from stethos.harness.checkpoints import Checkpoints
from stethos.harness.devices import choose_device, parallel_map
from stethos.harness.loop import Fitted
from stethos.harness.parallel import fit_folds
from stethos.inference.decisions import Decider
from stethos.inference.model import LOG, NETWORK, SEEN, HeartModel
from stethos.inference.thresholds import check_aims
from stethos.io import model_folder
from stethos.io.console import Console
from stethos.nn.network import HeartNetwork
from stethos.nn.predictor import listen
from stethos.training.calibration import Heard, fit_decider
from stethos.training.config import SHAPE, Config
from stethos.training.pretraining import load_common_block
from stethos.training.sampler import record_tape
from stethos.training.task import HeartTask
from stethos.types import Array


@dataclass(frozen=True)
class Trainer:
    data: Path
    cases: Sequence[Case]
    config: Config
    console: Console
    common: bytes | None  # a pre-trained block
    start: HeartModel | None  # a model to fine-tune
    seen: int  # recordings that it was trained on

    @classmethod
    def read(cls, data: Path, config: Config, console: Console, start: HeartModel | None = None) -> "Trainer":
        choose_device(config.device)
        if start:
            config.require_same((*SHAPE, "decisions"), start.config, "the starting model")
            if bool(config.no_heart_share) != bool(start.config.no_heart_share):
                config.require_same(["no_heart_share"], start.config, "the starting model")
        common = None if start else load_common_block(config)
        cases = read_cases(data, config, console)
        check_aims(config, {label for case in cases for label in (case.labels.murmur, case.labels.outcome)})
        seen = [
            start is not None and fingerprint(its.sound) in start.seen
            for case in cases
            for its in case.recordings
        ]
        if start:
            console.tell_seen(sum(seen), len(seen))
        return cls(data, cases, config, console, common, start, sum(seen))

    def folds(self, table: Path | None = None) -> Numbers:
        people = people_behind(self.cases)
        if table:
            return read_folds(table, "patient", [case.patient.id for case in self.cases], people)
        strata = [
            f"{bool(case.recordings)} {case.labels.murmur} {case.labels.outcome}" for case in self.cases
        ]
        with naming(self.data):
            return draw_folds(people, strata, self.config.folds, self.config.seed)

    def fit(self, selections: Sequence[Array], checkpoints: Checkpoints) -> list[Fitted[HeartNetwork]]:
        """A network for each selection of the cases."""
        counts = [len(case.recordings) for case in self.cases]
        entries = [np.flatnonzero(np.repeat(selection, counts)) for selection in selections]
        if not all(map(len, entries)):
            raise StethosError(f"{self.data}: every usable recording falls in one fold")
        tape = record_tape([recording for case in self.cases for recording in case.recordings], self.config)
        start = self.start.files[NETWORK] if self.start else None
        tasks = [HeartTask(tape, some, self.config, self.common, start, self._kept()) for some in entries]
        return fit_folds(tasks, self.config, self.console, checkpoints)

    def _kept(self) -> tuple[str, ...]:
        known = set(self.start.decider.taught if self.start else ())
        known |= {"doubt", "description"} if "murmur" in known else set()
        return tuple(sorted(known - teachable(self.cases, self.config)))

    def listen(self, networks: Sequence[HeartNetwork], folds: Numbers) -> list[Heard]:
        """What each case's own fold's network hears of it."""
        return hear(self.cases, [networks[fold] for fold in folds], self.console)

    def decider(self, heard: Sequence[Heard]) -> Decider:
        return fit_decider(heard, self.config, self.start.decider if self.start else None)

    def fold_deciders(self, heard: Sequence[Heard], folds: Numbers) -> list[Decider]:
        """For each fold, one that is fitted on the others."""
        return [self.decider(list(compress(heard, folds != fold))) for fold in np.unique(folds)]

    def model(
        self, fits: Sequence[Fitted[HeartNetwork]], decider: Decider, cases: Sequence[Case]
    ) -> HeartModel:
        """The last of these networks, which was trained on these cases, with the log of all."""
        prints = {fingerprint(recording.sound) for case in cases for recording in case.recordings}
        files = {
            NETWORK: weights.dump(fits[-1].network),
            SEEN: "\n".join(sorted(prints.union(self.start.seen.prints if self.start else ()))).encode(),
            LOG: model_folder.log_table([row for fitted in fits for row in fitted.log]),
        }
        history: dict[str, Any] = {"trained_on": _census(cases), "started_from": None, "error_rates": None}
        if self.start:
            history["started_from"] = {"model": self.start.id, "kept": self._kept(), **self.start.history}
        return HeartModel(fits[-1].network, self.config, decider, files, history)


def hear(cases: Sequence[Case], networks: Sequence[HeartNetwork], console: Console) -> list[Heard]:
    def one(at: int) -> Heard:
        hearings = (listen(networks[at], its.sound, its.person) for its in cases[at].recordings)
        heard = Heard(cases[at], [hearing.evidence for hearing in hearings])
        bar.update()
        return heard

    with console.progress(cases, "Listening", "patient") as bar:
        return parallel_map(one, range(len(cases)))


def _census(cases: Sequence[Case]) -> dict[str, Any]:
    return {
        "patients": len(cases),
        "recordings": sum(len(case.recordings) for case in cases),
        "murmur": Counter(case.labels.murmur or "unlabelled" for case in cases),
        "outcome": Counter(case.labels.outcome or "unlabelled" for case in cases),
        "age": Counter(case.patient.person.age or "not given" for case in cases),
        "group": Counter(case.patient.group or "not given" for case in cases),
    }
