"""A trained heart model: its networks and its decider, in memory and in a model folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from numpy.typing import ArrayLike

from stethos.challenge.classes import Murmur
from stethos.challenge.patients import NOBODY, RATES_HZ, Demographics
from stethos.errors import StethosError
from stethos.harness import store
from stethos.harness.devices import choose_device
from stethos.heart import beats
from stethos.heart.config import Config
from stethos.heart.deciding import CalibratedDecider, Decider, PlainDecider
from stethos.heart.features import prepare
from stethos.heart.listening import listen
from stethos.heart.network import HeartNetwork
from stethos.heart.rules import Verdict, patient_verdict, unjudged

KIND = "heart"


@dataclass(frozen=True, kw_only=True)
class RecordingResult(Verdict):
    timing: str | None = None  # of a murmur, like the grade
    grade: str | None = None
    decode: Callable[[], list[beats.Segment]] = field(default=list, repr=False, compare=False)

    @cached_property
    def segments(self) -> list[beats.Segment]:
        """Decoded when first asked for, since a verdict does not need them."""
        return self.decode()

    @property
    def heart_rate(self) -> float | None:
        return beats.heart_rate(self.segments)


@dataclass(frozen=True, kw_only=True)
class PatientResult(Verdict):
    recordings: Sequence[RecordingResult]


@dataclass(frozen=True)
class HeartModel:
    networks: Sequence[HeartNetwork]
    decider: Decider

    @property
    def config(self) -> Config:
        return self.networks[0].config

    def screen(
        self, recordings: Iterable[tuple[ArrayLike, int]], *, person: Demographics = NOBODY
    ) -> PatientResult:
        """Judge one patient's recordings, each given as its samples and their rate in Hz."""
        results = [self._judge(samples, rate_hz, person) for samples, rate_hz in recordings]
        return PatientResult(**vars(patient_verdict(results)), recordings=results)

    def _judge(self, samples: ArrayLike, rate_hz: int, person: Demographics) -> RecordingResult:
        if rate_hz not in RATES_HZ:
            raise StethosError(
                f"a rate of {rate_hz} Hz is no whole number from {RATES_HZ[0]} to {RATES_HZ[-1]}"
            )
        try:
            sound, start_s = prepare(samples, int(rate_hz), self.config)
        except StethosError as error:
            return RecordingResult(**vars(unjudged(str(error))))
        hearing = listen(self.networks, sound, person)
        verdict = self.decider.decide(hearing.evidence)
        if verdict.reason:
            return RecordingResult(**vars(verdict))
        present = verdict.murmur is Murmur.PRESENT
        timing, grade = self.decider.describe(hearing.evidence) if present else (None, None)
        decode = partial(beats.decode, hearing.states, start_s, self.config)
        return RecordingResult(**vars(verdict), timing=timing, grade=grade, decode=decode)

    def save(self, folder: Path, log: bytes, **details: Any) -> None:
        files = {
            f"network-{number}.safetensors": safetensors.torch.save(network.state_dict())
            for number, network in enumerate(self.networks)
        }
        decider = asdict(self.decider) if isinstance(self.decider, CalibratedDecider) else None
        store.save(folder, KIND, self.config, files | {"log.csv": log}, decider=decider, **details)

    @classmethod
    def load(cls, folder: Path) -> "HeartModel":
        device = choose_device()
        with store.opened(folder, KIND) as stored:
            config, decider = Config(**stored.manifest["settings"]), stored.manifest["decider"]
            weights = [content for role, content in stored.files.items() if role.startswith("network-")]
            if not weights:
                raise StethosError("it lists no network")
            networks = [_restore(config, content).to(device) for content in weights]
            return cls(
                networks,
                CalibratedDecider.from_json(decider) if config.decisions == "calibrated" else PlainDecider(),
            )


def _restore(config: Config, weights: bytes) -> HeartNetwork:
    with torch.random.fork_rng(
        devices=[]
    ):  # the first weights are thrown away, and should cost the caller nothing
        network = HeartNetwork(config)
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval()
