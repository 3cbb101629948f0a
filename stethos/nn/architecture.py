"""What a heart network is, apart from how it was trained. Importing this loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stethos.errors import StethosError
from stethos.settings import one_of, within

COLUMNS_PER_FRAME = 2  # the network halves the spectrogram's rate


@dataclass(frozen=True)
class EncoderShape:
    """The settings that a pre-trained encoder fixes."""

    rate_hz: int = within(2000, 1000, 8000)
    max_hz: int = within(900, 400, 4000)
    window_s: float = within(0.04, 0.016, 0.256)
    hop_s: float = within(0.02, 0.004, 0.05)
    crop_s: float = within(5.12, 2, 30)
    front: str = one_of("dilated", "image")
    width: int = within(64, 8)
    blocks: int = within(2, 1)
    attention_heads: int = within(2, 1)
    feed_forward: int = within(128, 1)

    @property
    def window_samples(self) -> int:
        return round(self.window_s * self.rate_hz)

    @property
    def hop_samples(self) -> int:
        return round(self.hop_s * self.rate_hz)

    @property
    def frame_s(self) -> float:
        return COLUMNS_PER_FRAME * self.hop_samples / self.rate_hz

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.window_samples

    @property
    def bins(self) -> int:
        """The spectrogram has no bin at zero, so the first is centred on `bin_hz`."""
        return int(self.max_hz / self.bin_hz)

    def crop_frames(self, share: float = 1.0) -> int:
        return round(share * self.crop_s / self.hop_s / COLUMNS_PER_FRAME)


@dataclass(frozen=True)
class Shape(EncoderShape):
    """The settings that a trained network fixes."""

    pooling: str = one_of("attention", "first-step")
    late_demographics: bool = False
    murmur_link: bool = False

    def check_shape(self) -> None:
        multiple = self.attention_heads * (2 if self.pooling == "first-step" else 1)
        if self.width % multiple:
            raise StethosError(
                f"setting width: {self.width} is no multiple of {multiple}, as attention needs"
            )
        if 2 * self.max_hz > self.rate_hz:
            raise StethosError(f"setting max_hz: {self.max_hz} is more than half of rate_hz, {self.rate_hz}")


@dataclass(frozen=True)
class Architecture(Shape):
    """With the heads that only some networks have."""

    heart_head: bool = False
    damage_head: bool = False
    targets: tuple[str, ...] = ()  # a user's own yes-or-no questions

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Architecture:
        return cls(**{**stored, "targets": tuple(stored["targets"])})
