"""Everything that can be set about the heart model, and the presets. docs/training.md explains each."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from stethos.errors import StethosError
from stethos.inference.aims import Aims
from stethos.nn.architecture import Architecture, EncoderShape, Shape
from stethos.settings import Settings, known_only, one_of, within


@dataclass(frozen=True)
class Config(Aims, Shape, Settings):
    epochs: int = within(30, 1)
    min_steps: int = within(600, 1)
    dropout: float = within(0.2, 0, 0.9)
    pretrained: str = ""

    # Batches
    crop_jitter: float = within(0.4, 0, 0.6)
    stretch: float = within(1.4, 1, 3)
    fast_share: float = within(0.2, 0, 1)
    irregular_share: float = within(0.12, 0, 1)
    rare_class_odds: float = within(2.0, 1)
    masked_share: float = within(0.7, 0, 1)
    noisy_share: float = within(0.2, 0, 1)
    simulated_share: float = within(0.18, 0, 1)
    presystolic_share: float = within(0.2, 0, 0.7)
    synthetic_share: float = within(0.12, 0, 0.4)
    no_heart_share: float = within(0.12, 0, 0.4)
    damaged_share: float = within(0.36, 0, 0.6)

    # Losses, beside the murmur's weight of 1
    segmentation_loss: str = one_of("cross-entropy", "squared")
    segmentation_weight: float = within(0.7, 0)
    outcome_weight: float = within(0.7, 0)
    description_weight: float = within(0.3, 0)
    metric_weight: float = within(0.0, 0)
    elsewhere_weight: float = within(0.3, 0, 1)

    decisions: str = one_of("calibrated", "plain")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_shape()
        if self.synthetic_share + self.no_heart_share + self.damaged_share > 0.9:
            raise StethosError(
                "settings synthetic_share, no_heart_share and damaged_share: their sum is over 0.9"
            )
        if self.decisions == "plain" and self.numeric_aims():
            raise StethosError("setting decisions: plain decisions have no thresholds to set")

    def architecture(self, targets: tuple[str, ...] = ()) -> Architecture:
        return known_only(
            Architecture,
            asdict(self)
            | {
                "heart_head": self.no_heart_share > 0,
                "damage_head": self.damaged_share > 0,
                "targets": targets,
            },
        )

    def training_settings(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in asdict(self).items()
            if name not in asdict(Shape()) | asdict(Aims())
        }

    @classmethod
    def from_stored(cls, architecture: Mapping[str, Any], training: Mapping[str, Any]) -> Config:
        """A setting that no longer exists is passed over, and one that is new has its default."""
        return known_only(cls, {**training, **architecture})

    def real_crops_only(self) -> Config:
        return replace(
            self, synthetic_share=0, no_heart_share=0, damaged_share=0, simulated_share=0, fast_share=0
        )

    def unaugmented(self) -> Config:
        shares = {name: 0.0 for name in asdict(self) if name.endswith("_share")}
        return replace(self, **shares, stretch=1, crop_jitter=0, rare_class_odds=1)  # type: ignore[arg-type]


def require_same(config: Config, theirs: EncoderShape, names: Iterable[str], whose: str) -> None:
    for name in names:
        if getattr(config, name) != getattr(theirs, name):
            raise StethosError(f"setting {name}: {whose} was trained with {getattr(theirs, name)}; keep that")


PRESETS = {
    "default": Config(),
    "quick": Config(folds=2, epochs=10, min_steps=400, batch_size=24, crop_s=4.0, width=48, blocks=1),
    "paper": Config(
        epochs=20,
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
        fast_share=0,
        irregular_share=0,
        rare_class_odds=1,
        masked_share=0,
        noisy_share=0,
        simulated_share=0,
        synthetic_share=0,
        no_heart_share=0,
        damaged_share=0,
        segmentation_loss="squared",
        segmentation_weight=1,
        outcome_weight=1,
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
    reset = {name: getattr(Config, name) for name in ("seed", "device", "precision", "pretrained")}
    return {name: replace(start, **reset, **schedule) for name, schedule in FINE_TUNING.items()}
