"""One update of a network, and the state that the next one needs."""

import json
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from stethos.harness import distributed, weights
from stethos.harness.devices import choose_precision
from stethos.settings import Settings

type Batch = dict[str, Tensor]  # each with the examples along its first axis
type Log = list[dict[str, float]]  # a row an epoch

MAX_GRADIENT_NORM = 1.0


class Learner[Network: nn.Module]:
    """Turns batches into updates, in the device's precision and without waiting for the device."""

    def __init__(
        self,
        network: Network,
        losses: Callable[[Network, Batch], dict[str, Tensor]],
        settings: Settings,
        device: torch.device,
    ):
        self.network, self.losses, self.parts = network, losses, settings.accumulation
        self.data_parallel = distributed.data_parallel(network)
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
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
        *parts, last = split_batch(batch, self.parts)
        with getattr(self.data_parallel, "no_sync", nullcontext)():  # ranks exchange only whole gradients
            for part in parts:
                contributions += self._backward(*part)
        contributions += self._backward(*last)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return contributions

    def _backward(self, part: Batch, share: float) -> list[tuple[str, Tensor]]:
        with self.autocast:
            losses = {name: share * loss for name, loss in self.losses(self.data_parallel, part).items()}
        torch.autograd.backward(self.scaler.scale(torch.stack(list(losses.values())).sum()))
        return [(name, loss.detach()) for name, loss in losses.items()]

    def checkpoint(self, log: Log) -> bytes:
        """All that is needed to go on: the weights, the optimizer's moments, the loss scale and the log."""
        tensors = {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
        notes = json.dumps([log, self.scaler.state_dict()]).encode()
        tensors["notes/json"] = torch.frombuffer(bytearray(notes), dtype=torch.uint8)
        return weights.to_bytes(tensors)

    def resume(self, checkpoint: bytes) -> Log:
        """Take up a checkpoint's state, and give its log. A damaged one counts as no progress."""
        try:
            tensors = weights.from_bytes(checkpoint)
        except ValueError:
            return []
        owners: dict[str, Any] = {}
        for key, tensor in tensors.items():
            owner, _, name = key.partition("/")
            owners.setdefault(owner, {})[name] = tensor
        log, scaler = json.loads(owners.pop("notes")["json"].numpy().tobytes())
        self.scaler.load_state_dict(scaler)
        self.network.load_state_dict(owners.pop("network"))
        moments = {int(index): state for index, state in owners.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        return list(log)


def split_batch(batch: Batch, parts: int) -> Iterator[tuple[Batch, float]]:
    """The batch in parts, each with its share of the examples."""
    size = len(next(iter(batch.values())))
    for tensors in zip(*(tensor.chunk(parts) for tensor in batch.values()), strict=True):
        yield dict(zip(batch, tensors, strict=True)), len(tensors[0]) / size
