"""The training loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from stethos.harness import distributed
from stethos.harness.checkpoints import Diverged
from stethos.harness.devices import choose_device
from stethos.harness.learner import Batch, Learner, Log, split_batch
from stethos.io import ranks
from stethos.io.console import Console
from stethos.io.files import write_file
from stethos.settings import Settings

WARM_UP_SHARE = 0.1


class Task[Network: nn.Module](Protocol):
    """Something to learn: a network, a source of batches and a loss.

    A task draws its randomness from torch's default generators. The loop seeds them anew at each
    step, so a batch depends on the seed, the step and the rank, and on nothing that came before.
    """

    def __len__(self) -> int:
        """The number of examples in an epoch."""

    def network(self) -> Network: ...

    def batch(self, size: int, device: torch.device) -> Batch: ...

    def validation_batch(self, device: torch.device) -> Batch | None:
        """Held-out examples, if there are any. Their loss is only logged, and decides nothing."""

    def losses(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        """Named means over the batch's examples. Their sum is minimised, and each is logged."""


@dataclass(frozen=True)
class Fitted[Network: nn.Module]:
    network: Network  # on the CPU, ready to predict
    log: Log


def steps_per_epoch(examples: int, settings: Settings) -> int:
    return math.ceil(max(examples / settings.batch_size, settings.min_steps / settings.epochs))


def fit[Network: nn.Module](
    task: Task[Network],
    settings: Settings,
    console: Console,
    fold: int = 0,
    on_step: Callable[[int], None] = lambda _: None,
    checkpoint: Path | None = None,
) -> Fitted[Network]:
    """Train a new network with AdamW, or go on from the last epoch that `checkpoint` holds."""
    device = choose_device(settings.device)
    distributed.initialise(device)
    epoch_steps = steps_per_epoch(len(task), settings)
    size = math.ceil(settings.batch_size / ranks.count())  # each rank draws its share of a batch
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        _seed(device, settings.seed, fold, 0)
        network = task.network().to(device).train()
        learner = Learner(network, task.losses, settings, device)
        saved = distributed.broadcast(checkpoint.read_bytes() if checkpoint and checkpoint.exists() else None)
        log = learner.resume(saved) if saved else []
        _seed(device, settings.seed, fold, 0)
        held_out = task.validation_batch(device)
        for epoch in range(len(log), settings.epochs):
            started = time.perf_counter()
            sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))
            for step in range(epoch * epoch_steps, (epoch + 1) * epoch_steps):
                _seed(device, settings.seed, fold, step + 1, ranks.rank())
                rate = _learning_rate(settings, (step + 0.5) / (settings.epochs * epoch_steps))
                for name, loss in learner.step(task.batch(size, device), rate):
                    sums[name] += loss
                on_step(step + 1)
            for statistic in filter(torch.is_floating_point, network.buffers()):  # each rank kept its own
                distributed.average(statistic)
            losses = {name: distributed.average(total).item() / epoch_steps for name, total in sums.items()}
            if not all(map(math.isfinite, losses.values())) or not _finite(network):
                raise Diverged(f"the loss is not finite in epoch {epoch + 1}; try a lower learning_rate")
            losses["validation"] = _validation_loss(task, network, held_out, settings.accumulation)
            seconds = time.perf_counter() - started
            log.append(
                {"fold": fold, "epoch": epoch + 1, "seconds": seconds, "learning_rate": rate, **losses}
            )
            console.say(_describe(log[-1]), level=2)
            if checkpoint:
                write_file(checkpoint, learner.checkpoint(log))
    on_step(settings.epochs * epoch_steps)
    return Fitted(network.cpu().eval(), log)


@torch.no_grad()
def _validation_loss[Network: nn.Module](
    task: Task[Network], network: Network, batch: Batch | None, parts: int
) -> float:
    """NaN where nothing is held out."""
    if batch is None:
        return math.nan
    network.eval()
    total = sum(
        share * loss.item()
        for part, share in split_batch(batch, parts)
        for loss in task.losses(network, part).values()
    )
    network.train()
    return total


def _describe(row: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in row.items() if not math.isnan(value))


def _finite(network: torch.nn.Module) -> bool:
    return all(tensor.isfinite().all() for tensor in network.state_dict().values())


def _learning_rate(settings: Settings, progress: float) -> float:
    """One cycle goes up in a line, and then down in half a cosine."""
    if settings.schedule == "constant":
        return settings.learning_rate
    if progress < WARM_UP_SHARE:
        return settings.learning_rate * (progress / WARM_UP_SHARE)
    falling = math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE)
    return settings.learning_rate * ((1 + math.cos(falling)) / 2)


def _seed(device: torch.device, *keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
