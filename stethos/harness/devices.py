"""Where a network runs, and in which precision."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

from stethos.errors import StethosError
from stethos.io import ranks

_THREAD_COUNT_LOCK = threading.Lock()


def choose_device(setting: str = "auto") -> torch.device:
    """CUDA if it works, else the CPU."""
    if setting != "cpu" and _cuda_works():
        return torch.device("cuda", ranks.local_rank())
    if setting != "cpu" and ranks.count() > 1 and torch.cuda.is_available():
        # On the CPU, this rank would keep the others waiting for ever.
        raise StethosError(f"rank {ranks.rank()} has no working GPU of its own; start one rank a GPU")
    if setting == "cuda":
        raise StethosError("setting device: no working CUDA device was found")
    return torch.device("cpu")


def _cuda_works() -> bool:
    """A card can be visible and yet have no kernels in this build of torch, so run one."""
    try:
        return (
            torch.cuda.is_available() and torch.ones(2, device=f"cuda:{ranks.local_rank()}").sum().item() == 2
        )
    except RuntimeError:
        return False


def choose_precision(device: torch.device, setting: str = "auto") -> torch.dtype:
    """Half precision where the hardware multiplies in it; anywhere else it is slower than float32.

    The choice follows the hardware and is never timed, since one seed has to give one result.
    """
    if setting != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[setting]
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
    generation = torch.cuda.get_device_capability(device)[0]
    if generation >= 8:
        return torch.bfloat16
    return torch.float16 if generation == 7 else torch.float32  # 7 is the T4, which has no bfloat16


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy a tensor from the host without waiting for the device to finish its work."""
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def parallel_map[T, R](job: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Do each job on one core. For small tensors, that beats torch's sharing out of each operation.

    Torch has one thread count for the process, so callers take turns, and each puts it back.
    """
    with _THREAD_COUNT_LOCK:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return list(_thread_pool(threads).map(job, items))
        finally:
            torch.set_num_threads(threads)


@cache
def _thread_pool(threads: int) -> ThreadPoolExecutor:
    """It lasts as long as the process, because cuDNN keeps plans for each thread and never frees them."""
    # A thread fixes its own count when it first asks for it, and `parallel_map` has set that to 1.
    return ThreadPoolExecutor(threads, initializer=torch.get_num_threads)
