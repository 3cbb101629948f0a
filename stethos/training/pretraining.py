"""Transfer: the encoder learns from the 2016 Challenge first, and the heads then start fresh."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from stethos import WEIGHTS
from stethos.datasets.examples import load_examples
from stethos.datasets.folders import read_dataset
from stethos.harness import weights
from stethos.harness.checkpoints import resumable
from stethos.harness.parallel import fit_folds
from stethos.inference.channels import choose_channel
from stethos.io import model_folder, ranks
from stethos.io.console import Console
from stethos.nn.architecture import EncoderShape
from stethos.settings import known_only
from stethos.training.config import Config, require_same
from stethos.training.sampler import Sampler
from stethos.training.task import HeartTask

KIND = "common block"  # the paper's name for the encoder
FILE = "common.safetensors"
SHIPPED = {"paper": WEIGHTS / "common-paper"}


def pretrain(data: Path, folder: Path, config: Config, console: Console) -> None:
    """Normal against abnormal trains the outcome head, and annotated beats the segmentation."""
    with resumable(folder) as checkpoints:
        model_folder.claim(folder, KIND)
        examples = load_examples(read_dataset(data), config.rate_hz, console, choose_channel)
        task = HeartTask(Sampler.of(examples, config), np.ones(len(examples)), config)
        (fitted,) = fit_folds([task], config, console, checkpoints)
        if ranks.leading():
            recordings = [recording for example in examples for recording in example.recordings]
            segmented = sum(len(recording.segments) > 0 for recording in recordings)
            model_folder.save(
                folder,
                KIND,
                {FILE: weights.dump(fitted.network.encoder), "log.csv": model_folder.log_table(fitted.log)},
                architecture=asdict(known_only(EncoderShape, asdict(config))),
                training=config.training_settings(),
                trained_on={"recordings": len(recordings), "segmented": segmented},
            )
    console.say(f"Saved the encoder in {folder}")


def load_encoder(config: Config) -> bytes | None:
    """The weights that the `pretrained` setting names: a shipped encoder, or a folder from `pretrain`."""
    if not config.pretrained:
        return None
    with model_folder.opened(SHIPPED.get(config.pretrained, Path(config.pretrained)), KIND) as stored:
        shape = known_only(
            EncoderShape, stored.manifest["settings" if stored.format == 1 else "architecture"]
        )
        encoder = stored.files[FILE]
    require_same(config, shape, asdict(shape), f"the encoder that `pretrained` names, {config.pretrained!r},")
    return encoder
