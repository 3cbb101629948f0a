"""Opening a heart model of format 1, which has no ONNX file. Its folder is left as it is."""

import hashlib
import json
import re
from dataclasses import asdict

import safetensors
import safetensors.torch

from stethos.harness import weights
from stethos.inference.aims import Aims
from stethos.inference.decisions import Decider
from stethos.inference.model import ONNX, WEIGHTS, HeartModel
from stethos.inference.rules import Probabilities
from stethos.inference.session import Session
from stethos.inference.thresholds import DOUBTFUL_FROM, LIKELY
from stethos.io.model_folder import Stored
from stethos.nn.architecture import Architecture
from stethos.nn.calibration import Regressions
from stethos.nn.export import export
from stethos.nn.network import HeartNetwork
from stethos.nn.predictor import Predictor
from stethos.settings import known_only
from stethos.training.calibration import split_demographics
from stethos.types import TASKS

NEW_AUGMENTATIONS = ("fast_share", "irregular_share")  # which the paper's model goes without
RENAMED_LAYERS = {"common": "encoder", "think": "mlp", "answer": "output"}


def migrate_heart_model(stored: Stored) -> HeartModel:
    settings, old, history = (stored.manifest[name] for name in ("settings", "decider", "history"))
    architecture = known_only(Architecture, settings | {"heart_head": settings["no_heart_share"] > 0})
    files = stored.files | {WEIGHTS: _renamed(stored.files[WEIGHTS])}
    network = weights.restore(lambda: HeartNetwork(architecture), files[WEIGHTS])

    tasks = tuple(task for task in TASKS if task in old["taught"])
    regressions, decider = None, Decider(tasks)
    if "scores" in old:
        regressions, demographics = Regressions.from_json(old), None
        if "abnormal" in regressions.scores:
            abnormal, demographics = split_demographics(regressions.scores["abnormal"])
            regressions = Regressions({**regressions.scores, "abnormal": abnormal}, regressions.grades)
        # A referral share could raise the first two, and so clear a likely murmur or a poor recording.
        present, doubtful, abnormal_from = old["operating_points"]
        thresholds = Probabilities(min(present, LIKELY), min(doubtful, DOUBTFUL_FROM), abnormal_from)
        if list(thresholds) != old["operating_points"]:
            history = history | {"error_rates": None}
        decider = Decider(tasks, thresholds, demographics, knows_doubt="doubtful" in regressions.scores)

    training = {
        name: value for name, value in settings.items() if name not in asdict(architecture) | asdict(Aims())
    }
    training["damaged_share"] = 0.0  # fine-tuning is too short to learn a check for damage from nothing
    if not regressions or not architecture.heart_head:
        training |= dict.fromkeys(NEW_AUGMENTATIONS, 0.0)
    files[ONNX] = export(Predictor(network, regressions))
    return HeartModel(
        Session(files[ONNX]),
        decider,
        files,
        asdict(architecture),
        asdict(regressions) if regressions else None,
        training,
        history | {"aims": asdict(known_only(Aims, settings | {"thresholds": "challenge"}))},
        first_id=hashlib.sha256(stored.files[WEIGHTS] + json.dumps(old).encode()).hexdigest()[:6],
    )


def _renamed(content: bytes) -> bytes:
    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error
    pattern = re.compile(rf"\b({'|'.join(RENAMED_LAYERS)})\b")
    return safetensors.torch.save(
        {
            pattern.sub(lambda layer: RENAMED_LAYERS[layer[0]], name): tensor
            for name, tensor in tensors.items()
        }
    )
