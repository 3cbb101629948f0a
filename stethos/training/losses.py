"""What the heart network is trained to do. A target of NO_LABEL teaches nothing."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from stethos.challenge import scores
from stethos.harness.devices import send
from stethos.harness.learner import Batch
from stethos.nn.network import Logits
from stethos.training.config import Config
from stethos.types import STATES, target_feature

NO_LABEL = -1
DAMAGE_WEIGHT = 1.5
COST_UNIT = 10_000  # brings the cost near to 1, like the other losses


def multitask_losses(logits: Logits, batch: Batch, config: Config) -> dict[str, Tensor]:
    """Each is a mean over the crops that have its label, so a task with few labels counts no less."""
    losses = {
        "murmur": _mean(batch["murmur_weight"] * _entropy(logits.murmur, batch["murmur"]), batch["murmur"])
    }
    if weight := config.segmentation_weight:
        segmentation = _squared_error if config.segmentation_loss == "squared" else _frame_entropy
        losses["segmentation"] = weight * segmentation(logits.frames, batch)
    if weight := config.outcome_weight:
        losses["outcome"] = weight * _mean(
            _binary_entropy(logits.abnormal, batch["abnormal"]), batch["abnormal"]
        )
    if weight := config.description_weight:
        grade = _mean((logits.grade - batch["grade"]).square(), batch["grade"])
        losses["description"] = weight * (grade + _entropy(logits.timing, batch["timing"]).mean())
    if config.no_heart_share:
        losses["heart"] = _mean(_binary_entropy(logits.heart, batch["heart"]), batch["heart"])
    if config.damaged_share:
        losses["damage"] = DAMAGE_WEIGHT * _mean(_entropy(logits.damage, batch["damage"]), batch["damage"])
    if logits.targets.shape[1]:
        errors = _binary_entropy(logits.targets, batch["targets"])
        losses["targets"] = torch.stack(
            list(map(_balanced_mean, errors.T, batch["targets"].T, strict=True))
        ).sum()
    if weight := config.metric_weight:
        losses["weighted_error"] = weight * weighted_error(logits.murmur, batch["murmur"])
        losses["cost"] = weight * soft_cost(logits.abnormal, batch["abnormal"]) / COST_UNIT
    return losses


def distillation_loss(logits: Logits, before: Logits, kept: Sequence[str], targets: Sequence[str]) -> Tensor:
    """How far the answers that the new data cannot teach have drifted from the starting model's."""

    def answers(of: Logits) -> dict[str, Tensor]:
        return {
            "murmur": of.murmur[:, 0] - of.murmur[:, 2],
            "doubt": of.murmur[:, 1] - of.murmur[:, 2],
            "outcome": of.abnormal,
            "beats": of.frames[..., :STATES].softmax(dim=2) * 10,
            "description": torch.cat([of.timing, of.grade[:, None]], dim=1),
            **dict(zip(map(target_feature, targets), of.targets.T, strict=False)),
        }

    now, then = answers(logits), answers(before)
    return torch.stack([F.smooth_l1_loss(now[name], then[name]) for name in kept]).sum()


def weighted_error(logits: Tensor, truth: Tensor) -> Tensor:
    """One minus the Challenge's weighted accuracy, with probabilities in place of answers."""
    weights = send(torch.tensor(scores.MURMUR_WEIGHTS), truth.device)[truth] * (truth != NO_LABEL)
    wrong = 1 - (-_entropy(logits, truth)).exp()
    return (weights * wrong).sum() / weights.sum().clamp(min=1)


def soft_cost(logits: Tensor, abnormal: Tensor) -> Tensor:
    """The Challenge's mean cost, with probabilities in place of referrals."""
    labelled, ill = abnormal != NO_LABEL, abnormal == 1
    referred = logits.sigmoid() * labelled
    treated = (referred * ill).sum()
    cost: Tensor = scores.cost(labelled.sum().clamp(min=1), referred.sum(), treated, ill.sum() - treated)
    return cost


def _frame_entropy(frames: Tensor, batch: Batch) -> Tensor:
    states = _entropy(frames[..., :STATES].flatten(0, 1), batch["state"].flatten()).view_as(batch["state"])
    murmur = batch["murmur_weight"][:, None] * _binary_entropy(frames[..., STATES], batch["murmur_frames"])
    return _mean(states, batch["state"]) + 2 * _mean(murmur, batch["murmur_frames"])


def _squared_error(frames: Tensor, batch: Batch) -> Tensor:
    """The paper's loss. Its fifth class, unclassified, is never the target of an annotated step."""
    target = batch["state"][..., None] == torch.arange(STATES + 1, device=frames.device)
    return _mean((frames.softmax(dim=2) - target.float()).square().sum(dim=2), batch["state"])


def _mean(losses: Tensor, truth: Tensor) -> Tensor:
    labelled = truth != NO_LABEL
    return (losses * labelled).sum() / labelled.sum().clamp(min=1)


def _balanced_mean(losses: Tensor, truth: Tensor) -> Tensor:
    """Yes and no count the same, so a logit tells of the sound alone. Calibration adds the prevalence."""
    yes, no = (_mean(losses, torch.where(truth == side, truth, NO_LABEL)) for side in (1, 0))
    return (yes + no) / 2


def _entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return F.cross_entropy(logits, truth, ignore_index=NO_LABEL, reduction="none")


def _binary_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")
