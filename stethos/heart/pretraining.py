"""Transfer: the common block learns from the 2016 Challenge first, and the heads then start fresh."""

from pathlib import Path

import numpy as np
import safetensors.torch
from torch import Tensor

from stethos import WEIGHTS
from stethos.console import Console
from stethos.errors import StethosError
from stethos.harness import store
from stethos.harness.parallel import fit_folds
from stethos.heart.cinc2016 import read_recordings
from stethos.heart.config import Config
from stethos.heart.tape import record_tape
from stethos.heart.task import HeartTask

KIND = "common block"
FILE = "common.safetensors"
SHIPPED = {"paper": WEIGHTS / "common-paper"}
SHAPING = (
    "rate_hz",
    "max_hz",
    "window_s",
    "hop_s",
    "crop_s",
    "front",
    "width",
    "blocks",
    "attention_heads",
    "feed_forward",
)


def pretrain(data: Path, folder: Path, config: Config, console: Console) -> None:
    """Normal against abnormal trains the outcome head, and annotated beats the segmentation."""
    store.claim(folder)
    recordings = read_recordings(data, config, console)
    task = HeartTask(record_tape(recordings, config), np.arange(len(recordings)), config)
    (fitted,) = fit_folds([task], config, console)
    files = {
        FILE: safetensors.torch.save(fitted.network.common.state_dict()),
        "log.csv": store.log_table(fitted.log),
    }
    segmented = sum(len(recording.segments) > 0 for recording in recordings)
    store.save(
        folder, KIND, config, files, trained_on={"recordings": len(recordings), "segmented": segmented}
    )
    console.say(f"Saved the common block in {folder}")


def load_common_block(config: Config) -> dict[str, Tensor] | None:
    """The weights that the `pretrained` setting names: a shipped block, or a folder from `pretrain`."""
    if not config.pretrained:
        return None
    with store.opened(SHIPPED.get(config.pretrained, Path(config.pretrained)), KIND) as stored:
        theirs = {name: stored.manifest["settings"][name] for name in SHAPING}
        weights = safetensors.torch.load(stored.files[FILE])
    for name, value in theirs.items():
        if value != getattr(config, name):
            raise StethosError(
                f"setting {name}: the block {config.pretrained!r} was trained with {value}; "
                "keep that, or start from scratch with --set pretrained="
            )
    return weights
