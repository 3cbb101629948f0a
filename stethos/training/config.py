"""Everything that can be set about the heart model, and the presets. docs/training.md explains each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from stethos.errors import StethosError
from stethos.settings import Settings, one_of, within

AIMS = ("murmur_sensitivity", "outcome_sensitivity", "referral_share")
COMMON_SHAPE = (
    *("rate_hz", "max_hz", "window_s", "hop_s", "crop_s"),
    *("front", "width", "blocks", "attention_heads", "feed_forward"),
)
SHAPE = (*COMMON_SHAPE, "pooling", "late_demographics", "murmur_link")


@dataclass(frozen=True)
class Config(Settings):
    epochs: int = within(20, 1)
    min_steps: int = within(600, 1)

    # Features
    rate_hz: int = within(2000, 1000, 8000)
    max_hz: int = within(900, 400, 4000)
    window_s: float = within(0.04, 0.016, 0.256)
    hop_s: float = within(0.02, 0.004, 0.05)
    crop_s: float = within(5.12, 2, 30)

    # Network
    front: str = one_of("dilated", "image")
    width: int = within(64, 8)
    blocks: int = within(2, 1)
    attention_heads: int = within(2, 1)
    feed_forward: int = within(128, 1)
    pooling: str = one_of("attention", "first-step")
    dropout: float = within(0.2, 0, 0.9)
    late_demographics: bool = False
    murmur_link: bool = False
    pretrained: str = ""

    # Batches
    crop_jitter: float = within(0.0, 0, 0.6)
    stretch: float = within(1.4, 1, 3)
    rare_class_odds: float = within(2.0, 1)
    masked_share: float = within(0.7, 0, 1)
    noisy_share: float = within(0.2, 0, 1)
    simulated_share: float = within(0.1, 0, 1)
    presystolic_share: float = within(0.2, 0, 0.7)
    synthetic_share: float = within(0.1, 0, 0.4)
    no_heart_share: float = within(0.12, 0, 0.4)

    # Losses, beside the murmur's weight of 1
    segmentation_loss: str = one_of("cross-entropy", "squared")
    segmentation_weight: float = within(1.0, 0)
    outcome_weight: float = within(1.0, 0)
    description_weight: float = within(0.3, 0)
    metric_weight: float = within(0.0, 0)
    elsewhere_weight: float = within(0.3, 0, 1)

    decisions: str = one_of("calibrated", "plain")

    # Operating points. At 0, the Challenge's scores decide.
    murmur_sensitivity: float = within(0.0, 0, 1)
    outcome_sensitivity: float = within(0.0, 0, 1)
    referral_share: float = within(0.0, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        multiple = self.attention_heads * (2 if self.pooling == "first-step" else 1)
        if self.width % multiple:
            raise StethosError(
                f"setting width: {self.width} is no multiple of {multiple}, as attention needs"
            )
        if 2 * self.max_hz > self.rate_hz:
            raise StethosError(f"setting max_hz: {self.max_hz} is more than half of rate_hz, {self.rate_hz}")
        if self.referral_share and (self.murmur_sensitivity or self.outcome_sensitivity):
            raise StethosError("setting referral_share: it fixes the sensitivities, so set it or them")
        if self.decisions == "plain" and any(getattr(self, name) for name in AIMS):
            raise StethosError("setting decisions: plain decisions have no operating points to set")

    def require_same(self, names: Sequence[str], other: "Config", whose: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(other, name):
                raise StethosError(
                    f"setting {name}: {whose} was trained with {getattr(other, name)}; keep that"
                )


PRESETS = {
    "default": Config(),
    "quick": Config(folds=2, epochs=10, min_steps=400, batch_size=24, crop_s=4.0, width=48, blocks=1),
    "paper": Config(
        learning_rate=1e-3,
        window_s=0.032,
        hop_s=0.016,
        front="image",
        width=128,
        blocks=3,
        attention_heads=8,
        feed_forward=320,
        pooling="first-step",
        dropout=0.1,
        pretrained="paper",
        crop_jitter=0.6,
        stretch=1,
        rare_class_odds=1,
        masked_share=0,
        noisy_share=0,
        simulated_share=0,
        synthetic_share=0,
        no_heart_share=0,
        segmentation_loss="squared",
        description_weight=0,
        metric_weight=1,
        elsewhere_weight=1,
        decisions="plain",
    ),
}

FINE_TUNING: dict[str, dict[str, Any]] = {
    "default": {"folds": 5, "epochs": 10, "min_steps": 160, "batch_size": 16, "learning_rate": 1e-3},
    "quick": {"folds": 2, "epochs": 4, "min_steps": 80, "batch_size": 16, "learning_rate": 1e-3},
}


def fine_tuning_presets(start: Config) -> dict[str, Config]:
    """The starting model's network and losses on a short, gentle schedule. What was one run's is reset."""
    reset = {name: getattr(Config, name) for name in ("seed", "device", "precision", "pretrained", *AIMS)}
    return {name: replace(start, **reset, **schedule) for name, schedule in FINE_TUNING.items()}
