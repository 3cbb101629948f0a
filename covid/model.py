"""A trained cough model, and the one path by which it judges a clip."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from covid.clips import FULL_SCALE, Sound
from covid.config import Config
from covid.network import CoughNetwork
from stethos.errors import StethosError
from stethos.harness import weights
from stethos.harness.devices import choose_device
from stethos.io import model_folder

KIND = "cough"
DETECTOR, SEEN = "detector.json", "seen.txt"


@dataclass(frozen=True)
class CoughModel:
    networks: Sequence[CoughNetwork]
    config: Config
    threshold: float
    trees: bytes  # the cough detector
    seen: frozenset[str]  # the digests of its training files

    def save(self, folder: Path, log: bytes, trained_on: dict[str, Any]) -> None:
        files = {
            f"network-{at}.safetensors": weights.dump(network) for at, network in enumerate(self.networks)
        }
        files |= {DETECTOR: self.trees, SEEN: "\n".join(sorted(self.seen)).encode(), "log.csv": log}
        model_folder.save(
            folder, KIND, files, settings=asdict(self.config), threshold=self.threshold, trained_on=trained_on
        )

    @classmethod
    def load(cls, folder: Path) -> "CoughModel":
        with model_folder.opened(folder, KIND) as stored:
            config, device = Config(**stored.manifest["settings"]), choose_device()
            dumps = [content for role, content in stored.files.items() if role.startswith("network-")]
            if not dumps:
                raise StethosError("it lists no network")
            networks = [weights.restore(lambda: CoughNetwork(config), dump).to(device) for dump in dumps]
            seen = frozenset(stored.files[SEEN].decode().split())
            return cls(networks, config, float(stored.manifest["threshold"]), stored.files[DETECTOR], seen)


@torch.inference_mode()
def probability(networks: Sequence[CoughNetwork], sound: Sound, config: Config) -> float:
    """From the mean logit of clips that cover the sound. A short sound is repeated."""
    length = config.clip_samples
    starts = np.linspace(0, max(0, len(sound) - length), math.ceil(len(sound) / length)).astype(int)
    clips = np.stack([np.resize(sound[start : start + length], length) for start in starts])
    waves = torch.from_numpy(clips).to(next(networks[0].parameters()).device, torch.float32) / FULL_SCALE
    return torch.stack([network(waves) for network in networks]).mean().sigmoid().item()
