"""Everything that can be set about the cough model, and the presets. docs/covid.md explains each."""

from dataclasses import dataclass

from stethos.errors import StethosError
from stethos.settings import Settings, one_of, within

RATE_HZ = 16_000

# All that a stored model needs to run. The other settings only say how it was trained.
CLIP_SETTINGS = ("least_cough", "least_cough_detected", "cut", "clip_s")
NETWORK_SETTINGS = (
    *("front", "wav2vec", "width", "tcn_blocks", "pool"),
    *("back", "blocks", "attention_heads", "feed_forward"),
)


@dataclass(frozen=True)
class Config(Settings):
    epochs: int = within(12, 1)
    min_steps: int = within(200, 1)
    batch_size: int = within(32, 2)  # batch norm needs two
    learning_rate: float = within(2e-3, 0)

    # Coughs
    detector: str = ""  # a file from `train-detector`, in place of the shipped one
    least_cough: float = within(0.5, 0, 1)  # by our detector
    least_cough_detected: float = within(0.8, 0, 1)  # by the metadata, where it has that column
    cut: bool = False
    clip_s: float = within(2.0, 0.5, 30)

    # Network
    front: str = one_of("filterbank", "tcn", "raw", "mfcc", "wav2vec")
    back: str = one_of("average", "class-token", "flatten", "resnet50")
    wav2vec: str = "facebook/wav2vec2-base-960h"
    width: int = within(48, 8)
    tcn_blocks: int = within(4, 1)
    pool: int = within(4, 1, 16)
    blocks: int = within(1, 1)
    attention_heads: int = within(2, 1)
    feed_forward: int = within(96, 1)
    dropout: float = within(0.2, 0, 0.9)

    # Batches and loss
    balance: str = one_of("groups", "classes")
    negatives_per_positive: float = within(0.0, 0)  # 0 keeps them all
    augmented_positives: float = within(0.5, 0, 1)
    augmented_negatives: float = within(0.5, 0, 1)
    focal_gamma: float = within(0.0, 0)
    ensemble: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.attention_heads:
            raise StethosError(
                f"setting width: {self.width} is not a multiple of {self.attention_heads} heads"
            )

    @property
    def clip_samples(self) -> int:
        return round(self.clip_s * RATE_HZ)


PRESETS = {
    "default": Config(),
    "quick": Config(folds=2, epochs=5, min_steps=60, batch_size=16, clip_s=1.0, width=32, tcn_blocks=2),
    "paper": Config(
        folds=7,  # the paper holds out 100 of 700 positives for development, and as many for its test
        epochs=100,
        batch_size=300,
        accumulation=30,
        learning_rate=1e-4,
        schedule="constant",
        weight_decay=0,
        least_cough_detected=0.9,
        cut=True,
        clip_s=6.0,
        front="tcn",
        width=32,
        tcn_blocks=24,
        pool=1,
        blocks=6,
        attention_heads=8,
        feed_forward=256,
        dropout=0.1,
        balance="classes",
        negatives_per_positive=6,  # three to each of the doubled positives
        augmented_positives=0.5,
        augmented_negatives=0,
        focal_gamma=2,
        ensemble=False,
    ),
}
