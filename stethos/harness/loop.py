"""The training loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from stethos.console import Console
from stethos.errors import StethosError
from stethos.harness.devices import choose_device, choose_precision
from stethos.harness.settings import Settings

Batch = dict[str, Tensor]  # each with the examples along its first axis
Network = TypeVar("Network", bound=nn.Module)

WARM_UP_SHARE = 0.1
MAX_GRADIENT_NORM = 1.0


class Task(Protocol[Network]):
    """Something to learn: a network, a source of batches and a loss.

    A task draws its randomness from torch's default generators. The loop seeds them anew at each
    step, so a batch depends on the seed and the step, and on nothing that came before.
    """

    def __len__(self) -> int:
        """The number of examples in an epoch."""

    def network(self) -> Network: ...

    def batch(self, size: int, device: torch.device) -> Batch: ...

    def losses(self, network: Network, batch: Batch) -> dict[str, Tensor]:
        """Named means over the batch's examples. Their sum is minimised, and each is logged."""


@dataclass(frozen=True)
class Fitted(Generic[Network]):
    network: Network  # on the CPU, ready to predict
    log: list[dict[str, float]]  # a row an epoch


def steps_per_epoch(examples: int, settings: Settings) -> int:
    return math.ceil(max(examples / settings.batch_size, settings.min_steps / settings.epochs))


def fit(
    task: Task[Network],
    settings: Settings,
    console: Console,
    fold: int = 0,
    on_step: Callable[[], None] = lambda: None,
) -> Fitted[Network]:
    """Train a new network with AdamW over one cycle of the learning rate."""
    device = choose_device(settings.device)
    epoch_steps = steps_per_epoch(len(task), settings)
    log = []
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        _seed(device, settings.seed, fold, 0)
        network = task.network().to(device).train()
        learner = _Learner(task, network, settings, device)
        for epoch in range(settings.epochs):
            started = time.perf_counter()
            sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))
            for step in range(epoch * epoch_steps, (epoch + 1) * epoch_steps):
                _seed(device, settings.seed, fold, step + 1)
                rate = settings.learning_rate * _one_cycle((step + 0.5) / (settings.epochs * epoch_steps))
                for name, loss in learner.step(task.batch(settings.batch_size, device), rate):
                    sums[name] += loss
                on_step()
            losses = {name: total.item() / epoch_steps for name, total in sums.items()}
            if not all(map(math.isfinite, losses.values())):
                raise StethosError(f"the loss is not finite in epoch {epoch + 1}; try a lower learning_rate")
            seconds = time.perf_counter() - started
            log.append(
                {"fold": fold, "epoch": epoch + 1, "seconds": seconds, "learning_rate": rate, **losses}
            )
            console.say(", ".join(f"{name} {value:.3g}" for name, value in log[-1].items()), level=2)
    return Fitted(network.cpu().eval(), log)


class _Learner(Generic[Network]):
    """Turns batches into updates, in the device's precision."""

    def __init__(self, task: Task[Network], network: Network, settings: Settings, device: torch.device):
        self.task, self.network, self.parts = task, network, settings.accumulation
        self.parameters = list(network.parameters())
        precision = choose_precision(device, settings.precision)
        self.autocast = torch.autocast(device.type, precision, enabled=precision != torch.float32)
        self.scaler = torch.amp.GradScaler(device.type, enabled=precision == torch.float16)
        groups = [
            {"params": [p for p in self.parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in self.parameters if p.ndim <= 1], "weight_decay": 0.0},  # biases, norms
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def step(self, batch: Batch, learning_rate: float) -> list[tuple[str, Tensor]]:
        """Update the network once. Returns each part's contribution to each loss."""
        contributions = []
        for part, share in _split(batch, self.parts):
            with self.autocast:
                losses = {name: share * loss for name, loss in self.task.losses(self.network, part).items()}
            torch.autograd.backward(self.scaler.scale(torch.stack(list(losses.values())).sum()))
            contributions += [(name, loss.detach()) for name, loss in losses.items()]
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return contributions


def _split(batch: Batch, parts: int) -> Iterator[tuple[Batch, float]]:
    """The batch in parts, each with its share of the examples."""
    size = len(next(iter(batch.values())))
    for tensors in zip(*(tensor.chunk(parts) for tensor in batch.values()), strict=True):
        yield dict(zip(batch, tensors, strict=True)), len(tensors[0]) / size


def _one_cycle(progress: float) -> float:
    """Up in a line, then down in half a cosine."""
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


def _seed(device: torch.device, *keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
