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
from stethos.inference.decisions import Decider
from stethos.inference.held_out import HeldOut
from stethos.inference.model import LOG, ONNX, SEEN, WEIGHTS, HeartModel
from stethos.inference.recalibration import census, default_rule
from stethos.inference.session import Session
from stethos.inference.thresholds import USUAL_THRESHOLDS, ThresholdRule
from stethos.io import model_folder
from stethos.io.console import Console
from stethos.io.tables import column_name
from stethos.nn.architecture import Architecture, Shape
from stethos.nn.calibration import Regressions
from stethos.nn.export import export
from stethos.nn.network import HeartNetwork
from stethos.nn.pooling import feature_names
from stethos.nn.predictor import Predictor
from stethos.settings import known_only
from stethos.training.calibration import Calibrated, Predicted, fit_calibration
from stethos.training.config import Config, require_same
from stethos.training.pretraining import load_encoder
from stethos.training.sampler import Sampler
from stethos.training.task import HeartTask, Start
from stethos.types import TASKS, Array, is_target_feature, target_feature


@dataclass(frozen=True)
class Trainer:
    examples: Sequence[Example]
    config: Config
    console: Console
    encoder: bytes | None  # a pre-trained one
    start: HeartModel | None  # a model to fine-tune
    seen: int  # recordings that it was trained on
    targets: tuple[str, ...]  # that model's, and then the new ones

    @classmethod
    def read(
        cls,
        data: Sequence[Path],
        config: Config,
        console: Console,
        start: HeartModel | None = None,
        targets: Sequence[str] = (),
    ) -> Trainer:
        choose_device(config.device)
        if start:
            _require_same_model(config, start)
        encoder = None if start else load_encoder(config)
        known = {column_name(name): name for name in (start.decider.targets if start else ())}
        asked = [known.setdefault(column_name(name), name) for name in targets]
        dataset = read_datasets(data, targets=list(dict.fromkeys(asked)))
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
        lessons = teachable(examples)
        for name in asked:
            if target_feature(name) not in lessons:
                raise StethosError(
                    f"the target {name!r} needs usable patients with a yes, and some with a no"
                )
        seen = start.count_seen(examples, console) if start else 0
        return cls(examples, config, console, encoder, start, seen, tuple(known.values()))

    def folds(self, choice: Path | str | None = None) -> Numbers:
        """From a table, from the patients' groups, or else drawn."""
        if choice is None:
            return draw_example_folds(self.examples, self.config.folds, self.config.seed)
        patients = [example.patient for example in self.examples]
        if isinstance(choice, Path):
            ids = [patient.id for patient in patients]
            return read_folds(choice, "patient", ids, people_behind(self.examples))
        return folds_by_group(patients)

    def fit(self, selections: Sequence[Array], checkpoints: Checkpoints) -> list[Fitted[HeartNetwork]]:
        """A network for each selection of the examples."""
        usable = np.array([bool(example.recordings) for example in self.examples])
        if not all((selection & usable).any() for selection in selections):
            raise StethosError("every usable recording falls in one fold")
        config = self.config.real_crops_only() if self.frozen else self.config
        sampler = Sampler.of(self.examples, config, self.targets)
        tasks = [
            HeartTask(sampler, self._weights(selection), config, self._start(selection), self.targets)
            for selection in selections
        ]
        return fit_folds(tasks, self.config, self.console, checkpoints)

    def _start(self, selection: Array) -> Start:
        if not self.start:
            return Start(encoder=self.encoder)
        architecture = Architecture.from_json(self.start.architecture)
        return Start(
            None,
            self.start.files[WEIGHTS],
            architecture,
            self._kept(list(compress(self.examples, selection))),
            self.frozen,
        )

    @cached_property
    def _architecture(self) -> Architecture:
        return self._start(np.ones(len(self.examples), dtype=bool)).next_architecture(
            self.config, self.targets
        )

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

    def _kept(self, examples: Sequence[Example]) -> tuple[str, ...]:
        known = set(self.start.tasks if self.start else ())
        known |= {"doubt", "description"} if "murmur" in known else set()
        known |= set(map(target_feature, self.start.decider.targets if self.start else ()))
        return tuple(sorted(known - self._teachable(examples)))

    @cached_property
    def frozen(self) -> bool:
        """Whether a model learns only new targets, and so gives all its other answers exactly as before."""
        lessons = self._teachable(self.examples)
        return bool(self.start and lessons) and all(map(is_target_feature, lessons))

    def predict(
        self, examples: Sequence[Example], folds: Numbers, fits: Sequence[Fitted[HeartNetwork]]
    ) -> list[Predicted]:
        """What the network of each example's fold says of its recordings."""
        predictors = [Predictor(fitted.network).eval() for fitted in fits]

        def predict(number: int) -> Predicted:
            example, fold = examples[number], int(folds[number])
            predictions = [
                predictors[fold].predict(recording.waveform, example.patient.person)
                for recording in example.recordings
            ]
            bar.update()
            return Predicted(example, predictions, fold)

        with self.console.progress(examples, "Predicting", "patient") as bar:
            return parallel_map(predict, range(len(examples)))

    def calibrate(self, patients: Sequence[Predicted]) -> tuple[Calibrated, ThresholdRule]:
        """A calibration with its thresholds, and the rule that chose those."""
        config, start = self.config, self.start
        known = self._teachable([patient.example for patient in patients]) | set(start.tasks if start else ())
        aims = known_only(Aims, asdict(config))
        features = feature_names(self._architecture)
        if config.decisions == "plain":
            tasks = tuple(task for task in TASKS if task in known)
            return Calibrated(
                None, Decider(tasks, targets=dict.fromkeys(self.targets, 0.5)), features
            ), ThresholdRule(aims, tasks)
        old = None
        if start and start.calibration:
            old = Calibrated(Regressions.from_json(start.calibration), start.decider, features)
        calibrated, kept = fit_calibration(patients, features, known, old, config.thresholds == "balanced")

        # Thresholds are fitted on the patients' probabilities, which provisional ones give as well.
        decider = replace(
            calibrated.decider, thresholds=USUAL_THRESHOLDS, targets=dict.fromkeys(self.targets, 0.5)
        )
        examples, results = (
            [patient.example for patient in patients],
            replace(calibrated, decider=decider).results(patients),
        )
        before = {}
        if old and old.decider.thresholds:
            before = old.decider.thresholds._asdict() | {
                target_feature(name): value for name, value in old.decider.targets.items() if value
            }
        rule = ThresholdRule(aims, decider.tasks, {name: before[name] for name in kept})
        thresholds = rule.fit(HeldOut.of(examples, results, np.zeros(len(patients), int)))
        fitted = calibrated.regressions.scores if calibrated.regressions else {}
        targets = {
            name: rule.fit_target(name, examples, results) if target_feature(name) in fitted else None
            for name in self.targets
        }
        return replace(calibrated, decider=replace(decider, thresholds=thresholds, targets=targets)), rule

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
            "started_from": start and {"model": start.id, "kept": self._kept(examples), **start.history},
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
    if config.architecture().heart_head != start.architecture["heart_head"]:
        require_same(config, theirs, ["no_heart_share"], "the starting model")
    try:
        weights.restore(
            lambda: HeartNetwork(Architecture.from_json(start.architecture)), start.files[WEIGHTS]
        )
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise StethosError(
            "the starting model is damaged: its weights do not fit its architecture"
        ) from error
