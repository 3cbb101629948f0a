"""A trained cough model, and the one path by which it judges a clip."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from covid.config import CLIP_SETTINGS, NETWORK_SETTINGS, Config
from covid.migration import from_format_1
from covid.network import CoughNetwork
from stethos.errors import StethosError
from stethos.harness import weights
from stethos.harness.devices import choose_device
from stethos.io import model_folder
from stethos.preprocessing import FULL_SCALE, Sound

KIND = "cough"
DETECTOR, SEEN, LOG = "detector.json", "seen.txt", "log.csv"


@dataclass(frozen=True)
class CoughModel:
    networks: Sequence[CoughNetwork]
    config: Config  # once loaded, it has the stored network and clip settings, and defaults for the rest
    threshold: float
    detector: bytes
    seen: frozenset[str]  # the digests of its training files
    old_detector: bool = False  # that of Stethos 0.1

    def save(self, folder: Path, log: bytes, trained_on: dict[str, Any]) -> None:
        files = {DETECTOR: self.detector, SEEN: "\n".join(sorted(self.seen)).encode(), LOG: log}
        for number, network in enumerate(self.networks):
            files[f"network-{number}.safetensors"] = weights.dump(network)
        settings = asdict(self.config)
        model_folder.save(
            folder,
            KIND,
            files,
            network={name: settings.pop(name) for name in NETWORK_SETTINGS},
            clips={name: settings.pop(name) for name in CLIP_SETTINGS},
            threshold=self.threshold,
            training=settings,  # a record only, which loading never reads
            trained_on=trained_on,
        )

    @classmethod
    def load(cls, folder: Path) -> CoughModel:
        with model_folder.opened(folder, KIND) as stored:
            if old := stored.format == 1:
                stored = from_format_1(stored)
            manifest, files, device = stored.manifest, stored.files, choose_device()
            config = Config(
                **{name: manifest["network"][name] for name in NETWORK_SETTINGS},
                **{name: manifest["clips"][name] for name in CLIP_SETTINGS},
            )
            networks = [
                weights.restore(lambda: CoughNetwork(config), content).to(device)
                for role, content in files.items()
                if role.startswith("network-")
            ]
            if not networks:
                raise StethosError("it lists no network")
            seen = frozenset(files[SEEN].decode().split())
            return cls(networks, config, float(manifest["threshold"]), files[DETECTOR], seen, old)


@torch.inference_mode()
def predict_probability(networks: Sequence[CoughNetwork], sound: Sound, config: Config) -> float:
    """From the mean logit of clips that cover the sound. A short sound is repeated."""
    length = config.clip_samples
    starts = np.linspace(0, max(0, len(sound) - length), math.ceil(len(sound) / length)).astype(int)
    clips = np.stack([np.resize(sound[start : start + length], length) for start in starts])
    waves = torch.from_numpy(clips).to(next(networks[0].parameters()).device, torch.float32) / FULL_SCALE
    return torch.stack([network(waves) for network in networks]).mean().sigmoid().item()
