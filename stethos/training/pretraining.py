"""Transfer: the common block learns from the 2016 Challenge first, and the heads then start fresh."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from stethos import WEIGHTS
from stethos.datasets.examples import read_cases
from stethos.harness import weights
from stethos.harness.checkpoints import resumable
from stethos.harness.parallel import fit_folds
from stethos.io import model_folder, ranks
from stethos.io.console import Console
from stethos.training.config import COMMON_SHAPE, Config
from stethos.training.sampler import record_tape
from stethos.training.task import HeartTask

KIND = "common block"
FILE = "common.safetensors"
SHIPPED = {"paper": WEIGHTS / "common-paper"}


def pretrain(data: Path, folder: Path, config: Config, console: Console) -> None:
    """Normal against abnormal trains the outcome head, and annotated beats the segmentation."""
    recordings = [recording for case in read_cases(data, config, console) for recording in case.recordings]
    model_folder.claim(folder, KIND)
    task = HeartTask(record_tape(recordings, config), np.arange(len(recordings)), config)
    with resumable(folder) as checkpoints:
        (fitted,) = fit_folds([task], config, console, checkpoints)
        if ranks.leading():
            files = {FILE: weights.dump(fitted.network.common), "log.csv": model_folder.log_table(fitted.log)}
            segmented = sum(len(recording.segments) > 0 for recording in recordings)
            trained_on = {"recordings": len(recordings), "segmented": segmented}
            model_folder.save(folder, KIND, files, settings=asdict(config), trained_on=trained_on)
    console.say(f"Saved the common block in {folder}")


def load_common_block(config: Config) -> bytes | None:
    """The weights that the `pretrained` setting names: a shipped block, or a folder from `pretrain`."""
    if not config.pretrained:
        return None
    with model_folder.opened(SHIPPED.get(config.pretrained, Path(config.pretrained)), KIND) as stored:
        theirs, block = Config(**stored.manifest["settings"]), stored.files[FILE]
    config.require_same(COMMON_SHAPE, theirs, f"the block that `pretrained` names, {config.pretrained!r},")
    return block
