"""The one path from samples to calibrated probabilities. Training calls it, and saving exports it."""

from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from stethos.inference.demographics import encode
from stethos.inference.rules import ALONE
from stethos.inference.session import Prediction
from stethos.nn.architecture import COLUMNS_PER_FRAME
from stethos.nn.calibration import Regressions, calibration
from stethos.nn.network import HeartNetwork
from stethos.nn.pooling import feature_names, pool, stitch
from stethos.nn.spectra import STFT
from stethos.preprocessing import Waveform
from stethos.types import Demographics, is_target_feature


class Outputs(NamedTuple):
    murmur: Tensor  # (3,): the probabilities of Present, Unknown and Absent
    frames: Tensor  # (frames, 5): logits of the four states, and of whether a murmur sounds
    embedding: Tensor
    targets: Tensor  # their probabilities
    probabilities: Tensor  # in the order of the calibration's names
    features: Tensor  # in the order of its features


class Predictor(nn.Module):
    def __init__(self, network: HeartNetwork, regressions: Regressions | None = None):
        super().__init__()
        self.stft = STFT(network.architecture)
        self.network = network
        self.calibration = calibration(regressions, feature_names(network.architecture))

    @property
    def metadata(self) -> dict[str, Any]:
        """What a reader of the outputs needs to know."""
        shape = self.network.architecture
        return {
            "rate_hz": shape.rate_hz,
            "frame_s": shape.frame_s,
            "first_frame_s": round((shape.window_s - shape.frame_s) / 2, 6),
            "targets": shape.targets,
            "probabilities": self.calibration.names,
            "features": self.calibration.features,
        }

    def forward(self, samples: Tensor, demographics: Tensor) -> Outputs:
        """Judge one channel at the network's rate, of any scale and of any length from 2 s."""
        samples = samples - samples.mean()
        peak = samples.abs().max()
        power = self.stft(samples / torch.where(peak > 0, peak, 1))  # (columns, bins)
        frames = power.shape[0] // COLUMNS_PER_FRAME
        power = power[: frames * COLUMNS_PER_FRAME].unflatten(0, (frames, COLUMNS_PER_FRAME))

        # Crops keep the network to the length that it knows, and its time linear in the recording's.
        places = covering_crops(frames, self.network.architecture.crop_frames()).to(power.device)
        logits = self.network(power[places].flatten(1, 2), demographics.expand(places.shape[0], -1))

        features, embedding = pool(logits, power, self.network.architecture)
        probabilities = self.calibration(features)
        present = probabilities[0]
        doubtful = torch.maximum(
            probabilities[self.calibration.names.index(ALONE)], 1 - self.calibration.knows_murmurs[0]
        )  # else it clears nobody
        murmur = torch.stack([present, (1 - present) * doubtful, (1 - present) * (1 - doubtful)])
        first = next(
            (number for number, name in enumerate(self.calibration.names) if is_target_feature(name)), 0
        )
        targets = probabilities[first : first + logits.targets.shape[1]]
        return Outputs(
            murmur, stitch(logits.frames, places, frames), embedding, targets, probabilities, features
        )

    @torch.inference_mode()
    def predict(self, waveform: Waveform, person: Demographics) -> Prediction:
        """What `Session.predict` gives once this is exported."""
        inputs = torch.from_numpy(waveform.samples), torch.tensor([*encode(person).values()])
        outputs = self(*(tensor.to(self.stft.basis) for tensor in inputs))
        arrays = {name: tensor.numpy(force=True) for name, tensor in outputs._asdict().items()}
        return Prediction.from_outputs(arrays, self.metadata, waveform.start_s)


def covering_crops(frames: int, longest: int) -> Tensor:
    """The frames in each of some evenly spread crops, which overlap by a tenth or more: (crops, frames)."""
    length = torch.sym_min(frames, longest)
    gaps = (10 * (frames - length) + 9 * longest - 1) // (9 * longest)
    starts = torch.arange(gaps + 1, dtype=torch.float64) * (frames - length) / torch.sym_max(gaps, 1)
    return cast(Tensor, starts).round().long()[:, None] + torch.arange(length)
