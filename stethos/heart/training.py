"""Training and cross-validation. Both fit a network a fold, and decide from what each heard of its fold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stethos.challenge.classes import Murmur
from stethos.challenge.outputs import make_folder, write_output
from stethos.console import Console
from stethos.errors import StethosError, naming
from stethos.harness import store
from stethos.harness.devices import choose_device
from stethos.harness.folds import Numbers, draw_folds, group_people, read_folds
from stethos.harness.loop import Fitted
from stethos.harness.parallel import fit_folds
from stethos.heart.calibration import Heard, fit_decider
from stethos.heart.config import Config
from stethos.heart.data import Case, read_cases
from stethos.heart.deciding import Decider, PlainDecider
from stethos.heart.listening import listen
from stethos.heart.model import HeartModel
from stethos.heart.network import HeartNetwork
from stethos.heart.pretraining import load_common_block
from stethos.heart.rules import patient_verdict
from stethos.heart.tape import record_tape
from stethos.heart.task import HeartTask


def train(data: Path, folder: Path, config: Config, console: Console) -> None:
    """Save an ensemble of the folds' networks, or a single network if there is nothing to calibrate."""
    trainer = _Trainer.start(data, config, console)
    store.claim(folder)
    if config.decisions == "plain":
        _save(folder, trainer.fit([np.ones(len(trainer.cases), dtype=bool)]), PlainDecider(), trainer.cases)
    else:
        fits, heard = trainer.fit_out_of_fold(trainer.folds())
        _save(folder, fits, trainer.decider(heard), trainer.cases)
    console.say(f"Saved the model in {folder}")


def cross_validate(
    data: Path,
    outputs: Path,
    config: Config,
    console: Console,
    fold_table: Path | None = None,
    keep: Path | None = None,
) -> None:
    """Write each patient's output from a network, a calibration and operating points of the other folds."""
    trainer = _Trainer.start(data, config, console)
    folds = trainer.folds(fold_table)
    make_folder(outputs)
    for fold in np.unique(folds) if keep else ():
        store.claim(Path(keep or "", f"fold-{fold}"))
    fits, heard = trainer.fit_out_of_fold(folds)
    for fold, fitted in enumerate(fits):
        others = [heard[index] for index in np.flatnonzero(folds != fold)]
        decider = trainer.decider(others)
        for held_out in (heard[index] for index in np.flatnonzero(folds == fold)):
            answer = patient_verdict(held_out.verdicts(decider)).as_output()
            write_output(outputs / f"{held_out.case.name}.csv", held_out.case.patient.id, *answer)
        if keep:
            _save(keep / f"fold-{fold}", [fitted], decider, [other.case for other in others])
    console.say(f"Wrote {len(heard)} out-of-fold outputs to {outputs}")


@dataclass(frozen=True)
class _Trainer:
    data: Path
    cases: Sequence[Case]
    config: Config
    console: Console
    common: dict[str, Any] | None

    @classmethod
    def start(cls, data: Path, config: Config, console: Console) -> "_Trainer":
        choose_device(config.device)
        common = load_common_block(config)
        cases = read_cases(data, config, console)
        if config.decisions == "plain" and not {Murmur.PRESENT, Murmur.ABSENT} <= {
            c.labels.murmur for c in cases
        }:
            console.warn(
                "the data lacks Present or Absent patients, so the model's murmur answers mean nothing"
            )
        return cls(data, cases, config, console, common)

    def folds(self, table: Path | None = None) -> Numbers:
        people = group_people([list(case.marks()) for case in self.cases])
        if table:
            return read_folds(table, "patient", [case.name for case in self.cases], people)
        strata = [
            f"{bool(case.recordings)} {case.labels.murmur} {case.labels.outcome}" for case in self.cases
        ]
        with naming(self.data):
            return draw_folds(people, strata, self.config.folds, self.config.seed)

    def fit(self, selections: Sequence[Any]) -> list[Fitted[HeartNetwork]]:
        """A network for each selection of the cases."""
        counts = [len(case.recordings) for case in self.cases]
        entries = [np.flatnonzero(np.repeat(selection, counts)) for selection in selections]
        if not all(map(len, entries)):
            raise StethosError(f"{self.data}: every usable recording falls in one fold")
        tape = record_tape([recording for case in self.cases for recording in case.recordings], self.config)
        tasks = [HeartTask(tape, some, self.config, self.common) for some in entries]
        return fit_folds(tasks, self.config, self.console)

    def fit_out_of_fold(self, folds: Numbers) -> tuple[list[Fitted[HeartNetwork]], list[Heard]]:
        fits = self.fit([folds != fold for fold in np.unique(folds)])
        heard = []
        for case, fold in zip(self.console.progress(self.cases, "Listening", "patient"), folds, strict=True):
            hearings = (listen([fits[fold].network], rec.sound, rec.person) for rec in case.recordings)
            heard.append(Heard(case, [hearing.evidence for hearing in hearings]))
        return fits, heard

    def decider(self, heard: Sequence[Heard]) -> Decider:
        if self.config.decisions == "plain":
            return PlainDecider()
        decider = fit_decider(heard)
        for gap in decider.gaps():
            self.console.warn(gap)
        return decider


def _save(
    folder: Path, fits: Sequence[Fitted[HeartNetwork]], decider: Decider, cases: Sequence[Case]
) -> None:
    trained_on = {
        "patients": len(cases),
        "murmur": Counter(case.labels.murmur or "unlabelled" for case in cases),
        "outcome": Counter(case.labels.outcome or "unlabelled" for case in cases),
        "campaign": Counter(case.patient.fields.get("campaign", "not given") for case in cases),
        "recordings": " ".join(sorted(rec.fingerprint for case in cases for rec in case.recordings)),
    }
    log = store.log_table(row for fitted in fits for row in fitted.log)
    HeartModel([fitted.network for fitted in fits], decider).save(folder, log, trained_on=trained_on)
