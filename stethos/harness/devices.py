"""Where a network runs, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from stethos.errors import StethosError


def choose_device(wish: str = "auto") -> torch.device:
    """CUDA if it works, else the CPU."""
    if wish != "cpu" and _cuda_works():
        return torch.device("cuda")
    if wish == "cuda":
        raise StethosError("setting device: no working CUDA device was found")
    return torch.device("cpu")


def _cuda_works() -> bool:
    """A card can be visible and yet have no kernels in this build of torch, so run one."""
    try:
        return torch.cuda.is_available() and torch.ones(2, device="cuda").sum().item() == 2
    except RuntimeError:
        return False


def choose_precision(device: torch.device, wish: str = "auto") -> torch.dtype:
    """Half precision where the hardware multiplies in it; anywhere else it is slower than float32.

    The choice follows the hardware and is never timed, since one seed has to give one result.
    """
    if wish != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[wish]
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
    generation = torch.cuda.get_device_capability(device)[0]
    if generation >= 8:
        return torch.bfloat16
    return torch.float16 if generation == 7 else torch.float32  # 7 is the T4, which has no bfloat16


@contextmanager
def one_thread() -> Iterator[None]:
    """For small tensors: more threads gain little, and on a busy machine mostly wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
