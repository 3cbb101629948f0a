"""The steps that training and cross-validation share: folds, networks, predictions and calibration."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from stethos.datasets.examples import Example, draw_example_folds, load_examples, people_behind, teachable
from stethos.datasets.folders import read_datasets
from stethos.datasets.splits import Numbers, folds_by_group, read_folds
from stethos.errors import StethosError
from stethos.harness import weights
from stethos.harness.checkpoints import Checkpoints
from stethos.harness.devices import choose_device, parallel_map
from stethos.harness.loop import Fitted
from stethos.harness.parallel import fit_folds
from stethos.inference.aims import Aims
from stethos.inference.channels import choose_channel
from stethos.inference.decisions import TASKS, Decider
from stethos.inference.held_out import HeldOut
from stethos.inference.model import LOG, ONNX, SEEN, WEIGHTS, HeartModel
from stethos.inference.recalibration import census, default_rule
from stethos.inference.session import Session
from stethos.inference.thresholds import ThresholdRule
from stethos.io import model_folder
from stethos.io.console import Console
from stethos.nn.architecture import Architecture, Shape
from stethos.nn.calibration import Regressions
from stethos.nn.export import export
from stethos.nn.network import HeartNetwork
from stethos.nn.predictor import Predictor
from stethos.settings import known_only
from stethos.training.calibration import Calibrated, Predicted, fit_calibration
from stethos.training.config import Config, require_same
from stethos.training.pretraining import load_encoder
from stethos.training.sampler import Sampler
from stethos.training.task import HeartTask, Start
from stethos.types import Array


@dataclass(frozen=True)
class Trainer:
    examples: Sequence[Example]
    config: Config
    console: Console
    encoder: bytes | None  # a pre-trained one
    start: HeartModel | None  # a model to fine-tune
    seen: int  # recordings that it was trained on

    @classmethod
    def read(
        cls, data: Sequence[Path], config: Config, console: Console, start: HeartModel | None = None
    ) -> "Trainer":
        choose_device(config.device)
        if start:
            _require_same_model(config, start)
        encoder = None if start else load_encoder(config)
        dataset = read_datasets(data)
        if config.thresholds == "auto":
            config = replace(config, thresholds=default_rule(dataset.challenge))
        config.require_labels(
            {
                label
                for patient in dataset.patients
                for label in (patient.labels.murmur, patient.labels.outcome)
            }
        )
        examples = load_examples(dataset, config.rate_hz, console, choose_channel)
        seen = start.count_seen(examples, console) if start else 0
        return cls(examples, config, console, encoder, start, seen)

    def folds(self, choice: Path | str | None = None) -> Numbers:
        """From a table, from the patients' groups, or else drawn."""
        if choice is None:
            return draw_example_folds(self.examples, self.config.folds, self.config.seed)
        patients, people = [example.patient for example in self.examples], people_behind(self.examples)
        if isinstance(choice, Path):
            return read_folds(choice, "patient", [patient.id for patient in patients], people)
        return folds_by_group(patients)

    def fit(self, selections: Sequence[Array], checkpoints: Checkpoints) -> list[Fitted[HeartNetwork]]:
        """A network for each selection of the examples."""
        usable = np.array([bool(example.recordings) for example in self.examples])
        if not all((selection & usable).any() for selection in selections):
            raise StethosError("every usable recording falls in one fold")
        start = Start(encoder=self.encoder)
        if self.start:
            start = Start(
                None, self.start.files[WEIGHTS], known_only(Architecture, self.start.architecture), self._kept
            )
        sampler = Sampler.of(self.examples, self.config)
        tasks = [HeartTask(sampler, self._weights(selection), self.config, start) for selection in selections]
        return fit_folds(tasks, self.config, self.console, checkpoints)

    def _weights(self, selection: Array) -> Array:
        """Every data folder gives as many crops, however large it is."""
        recordings: Counter[str | None] = Counter()
        for example in compress(self.examples, selection):
            recordings[example.patient.source] += len(example.recordings)
        return np.asarray(
            selection / [max(1, recordings[example.patient.source]) for example in self.examples]
        )

    def _teachable(self, examples: Sequence[Example]) -> set[str]:
        return teachable(examples) - (set() if self.config.segmentation_weight else {"beats"})

    @cached_property
    def _kept(self) -> tuple[str, ...]:
        known = set(self.start.tasks if self.start else ())
        known |= {"doubt", "description"} if "murmur" in known else set()
        return tuple(sorted(known - self._teachable(self.examples)))

    def predict(self, examples: Sequence[Example], networks: Sequence[HeartNetwork]) -> list[Predicted]:
        """What each example's own network says of its recordings."""
        predictors = {network: Predictor(network).eval() for network in set(networks)}

        def predict(number: int) -> Predicted:
            example, predictor = examples[number], predictors[networks[number]]
            predictions = [
                predictor.predict(recording.waveform, example.patient.person)
                for recording in example.recordings
            ]
            bar.update()
            return Predicted(example, predictions)

        with self.console.progress(examples, "Predicting", "patient") as bar:
            return parallel_map(predict, range(len(examples)))

    def calibrate(self, patients: Sequence[Predicted]) -> tuple[Calibrated, ThresholdRule]:
        """A calibration with its thresholds, and the rule that chose those."""
        config, start = self.config, self.start
        known = self._teachable([patient.example for patient in patients]) | set(start.tasks if start else ())
        aims = known_only(Aims, asdict(config))
        if config.decisions == "plain":
            tasks = tuple(task for task in TASKS if task in known)
            return Calibrated(None, Decider(tasks)), ThresholdRule(aims, tasks)
        old = (
            Calibrated(Regressions.from_json(start.calibration), start.decider)
            if start and start.calibration
            else None
        )
        calibrated, kept = fit_calibration(
            patients, known, old, even_odds_at_most=config.thresholds == "balanced"
        )
        rule = ThresholdRule(
            aims,
            calibrated.decider.tasks,
            {name: getattr(old and old.decider.thresholds, name) for name in kept},
        )
        examples = [patient.example for patient in patients]
        thresholds = rule.fit(
            HeldOut.of(examples, calibrated.results(patients), np.zeros(len(patients), int))
        )
        return replace(calibrated, decider=replace(calibrated.decider, thresholds=thresholds)), rule

    def model(
        self, fits: Sequence[Fitted[HeartNetwork]], calibrated: Calibrated, examples: Sequence[Example]
    ) -> HeartModel:
        """The last of these networks, which was trained on these examples, with the log of all."""
        network, regressions, start = fits[-1].network, calibrated.regressions, self.start
        prints = {recording.fingerprint for example in examples for recording in example.recordings}
        files = {
            ONNX: export(Predictor(network, regressions)),
            WEIGHTS: weights.dump(network),
            SEEN: "\n".join(sorted(prints.union(start.seen.prints if start else ()))).encode(),
            LOG: model_folder.log_table([row for fitted in fits for row in fitted.log]),
        }
        history: dict[str, Any] = {
            "trained_on": census(examples),
            "started_from": start and {"model": start.id, "kept": self._kept, **start.history},
            "aims": asdict(known_only(Aims, asdict(self.config))),
            "error_rates": None,
        }
        return HeartModel(
            Session(files[ONNX]),
            calibrated.decider,
            files,
            asdict(network.architecture),
            asdict(regressions) if regressions else None,
            self.config.training_settings(),
            history,
        )


def _require_same_model(config: Config, start: HeartModel) -> None:
    theirs = Config.from_stored(start.architecture, start.training)
    require_same(config, theirs, [*asdict(Shape()), "decisions"], "the starting model")
    if config.architecture.heart_head != start.architecture["heart_head"]:
        require_same(config, theirs, ["no_heart_share"], "the starting model")
