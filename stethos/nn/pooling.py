"""From what the network says of each crop to what it says of the whole recording."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stethos.nn.architecture import Architecture
from stethos.nn.network import Logits
from stethos.nn.spectra import POWER_FLOOR
from stethos.types import STATES, Damage, State, target_feature

MURMUR_FEATURES = ("present", "in_systole", "in_diastole", "grade")
# A murmur in one crop alone has to be clearer by a margin, as a logit. More crops give more false ones, so
# the margin grows between two counts of crops, which are some 35 and 70 s.
MARGINS, MARGINS_AT_CROPS = (1.0, 2.0), (7, 15)
SUREST_ALONE = 2.0  # so that the mean still describes a murmur that sounds throughout
CLEARER_LOGIT, USUAL_CROPS = 3.0, 8  # with no check for damage, it needs this in two crops, beyond some 37 s
HISS_COUNTS = 2.5  # times as much as other damage: it hides faint murmurs, and few ordinary sounds have it
LONGEST_COUNTED_S = 30
LOW_BELOW_HZ, HIGH_FROM = 100, 0.55  # the latter as a share of the bins


def feature_names(architecture: Architecture) -> tuple[str, ...]:
    damage = ("damage", *map(str, Damage)) if architecture.damage_head else ()
    of_crops = (
        *MURMUR_FEATURES,
        "unknown",
        "abnormal",
        "heart",
        *damage,
        *map(target_feature, architecture.targets),
    )
    return (*of_crops, "murmur_frames", "pulse", "brightness", "log_seconds")


def pool(logits: Logits, power: Tensor, architecture: Architecture) -> tuple[Tensor, Tensor]:
    """The recording's features and its embedding. `power` is its spectrogram, (frames, columns, bins)."""
    membership = logits.frames[..., :STATES].softmax(dim=2)
    sounding = (membership * logits.frames[..., STATES:].sigmoid()).sum(dim=1) / (membership.sum(dim=1) + 1)
    present, unknown = (logits.murmur[:, column] - logits.murmur[:, 2] for column in (0, 1))
    in_systole, in_diastole = (sounding[:, state - State.S1] for state in (State.SYSTOLE, State.DIASTOLE))
    murmur = torch.stack([present, in_systole, in_diastole, logits.grade], dim=1)
    others = [torch.stack([unknown, logits.abnormal, logits.heart], dim=1)]

    if architecture.damage_head:
        odds = torch.tensor(
            [HISS_COUNTS if kind is Damage.HISS else 1.0 for kind in Damage], device=present.device
        )
        causes = logits.damage[:, 1:] + odds.log()
        damage = causes.logsumexp(dim=1) - logits.damage[:, 0]
        others += [damage[:, None], causes.softmax(dim=1)]
        weights, of_murmur = _good_stretches(logits.heart, damage, murmur)
    else:
        weights = _all_stretches(logits.heart, present)
        of_murmur = weights @ murmur
    others += [logits.targets] if architecture.targets else []

    names = feature_names(architecture)
    features = dict(zip(names, torch.cat([of_murmur, weights @ torch.cat(others, dim=1)]), strict=False))
    if not architecture.damage_head:
        features["heart"] = logits.heart.mean()
    share = 1e-3 + 0.998 * torch.maximum(features["in_systole"], features["in_diastole"])
    features["murmur_frames"] = (share / (1 - share)).log()
    features |= _of_spectrogram(power.sum(dim=1), architecture)
    return torch.stack([features[name] for name in names]), weights @ logits.embedding


def _good_stretches(heart: Tensor, damage: Tensor, murmur: Tensor) -> tuple[Tensor, Tensor]:
    """Weights for the crops, and the recording's MURMUR_FEATURES, from each crop's.

    A crop counts as far as it holds an undamaged heart. The stethoscope may have moved, so one good crop
    stands for the recording if its murmur is clearer than the mean by a margin.
    """
    # A product of two sigmoids. Exported, logsigmoid would overflow on silence.
    weights = (-F.softplus(2 - heart) - F.softplus(damage + 1)).softmax(dim=0)
    present, *_, grade = murmur.unbind(dim=1)
    # Noise can fake a murmur for a moment, so one crop counts less if it is poor or its murmur is faint.
    doubt = (damage + 1).clamp(0, 4) + (3.5 - heart).clamp(min=0) + 2 * (2 - grade).clamp(min=0)
    fewest, most = MARGINS_AT_CROPS
    length = ((torch.ones_like(heart).sum() - fewest) / (most - fewest)).clamp(0, 1)
    margin = MARGINS[0] + length * (MARGINS[1] - MARGINS[0])
    alone = torch.cat([(present - margin - doubt).clamp(max=SUREST_ALONE)[:, None], murmur[:, 1:]], dim=1)
    candidates = torch.cat([(weights @ murmur)[None], alone])
    return weights, candidates.index_select(0, candidates[:, 0].argmax(dim=0, keepdim=True))[0]


def _all_stretches(heart: Tensor, present: Tensor) -> Tensor:
    """For a network with no check for damage, whose single crops cannot be trusted as much.

    A crop counts as far as it holds a heart. In a long recording, a clear murmur in two crops stands for all.
    """
    weights, crop = heart.sigmoid() + 1e-3, torch.arange(heart.shape[0], device=heart.device)
    clear = torch.where(heart > 0, present, 0)
    clear = torch.minimum(clear, F.pad(clear, (-1, 1)))
    hidden = (
        (crop[-1] >= USUAL_CROPS)
        & (clear.max() > CLEARER_LOGIT)
        & (present @ weights < CLEARER_LOGIT * weights.sum())
    )
    weights = weights * (~hidden | (crop == clear.argmax()) | (crop == clear.argmax() + 1))
    return weights / weights.sum()


def _of_spectrogram(power: Tensor, architecture: Architecture) -> dict[str, Tensor]:
    """`pulse` is the power of the loud frames over that of the quiet ones. `brightness` rises with a hiss."""
    ranked, frames = power.sum(dim=1).sort().values, power.shape[0]
    low = power[:, : max(1, round(LOW_BELOW_HZ / architecture.bin_hz))].sum(dim=1)
    high = power[:, round(HIGH_FROM * architecture.bins) :].sum(dim=1)
    return {
        "pulse": ranked[frames * 19 // 20] / (ranked[frames // 10] + POWER_FLOOR),
        "brightness": ((high + POWER_FLOOR) / (low + POWER_FLOOR)).log().mean(),
        "log_seconds": (torch.ones_like(low).sum() * architecture.frame_s).clamp(max=LONGEST_COUNTED_S).log(),
    }


def stitch(frames: Tensor, places: Tensor, count: int) -> Tensor:
    """Join the crops' frames. Where two overlap, the one that sees more on both sides counts more."""
    step = torch.arange(1, places.shape[1] + 1, device=frames.device)
    weights = torch.minimum(step, places.shape[1] + 1 - step).float().expand_as(places)[..., None]
    weighted = torch.cat([frames * weights, weights], dim=2).flatten(0, 1)
    rows = places.reshape(-1, 1).expand_as(weighted)
    sums = weighted.new_zeros(count, weighted.shape[1]).scatter_add(0, rows, weighted)
    return sums[:, :-1] / sums[:, -1:]
