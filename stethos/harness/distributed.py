"""What ranks do together. For a process on its own, each of these does nothing."""

import atexit
from typing import cast

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from stethos.io import ranks


def initialise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if ranks.count() > 1 and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)


def data_parallel[Network: nn.Module](network: Network) -> Network:
    """The network, with its gradients averaged over the ranks. A head whose loss is turned off has none."""
    if ranks.count() == 1:
        return network
    return cast(Network, DistributedDataParallel(network, find_unused_parameters=True))


def average(tensor: Tensor) -> Tensor:
    if ranks.count() > 1:
        distributed.all_reduce(tensor)
        tensor /= ranks.count()
    return tensor


def broadcast[T](value: T) -> T:
    """The first rank's value, on every rank."""
    box = [value]
    if ranks.count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]
