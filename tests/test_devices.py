"""Beyond one CPU: GPUs, where there is one, and several ranks."""

import json
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from covid.config import PRESETS as COUGH_PRESETS
from covid.corpus import Sounds
from covid.task import CoughTask
from stethos import load
from stethos.challenge.scorer import read_answers
from stethos.datasets.examples import load_examples
from stethos.datasets.folders import read_dataset
from stethos.harness.learner import Learner
from stethos.inference.channels import choose_channel
from stethos.io.console import Console
from stethos.training.config import PRESETS
from stethos.training.sampler import Sampler
from stethos.training.task import HeartTask
from tests.support import RATE_HZ, ROOT, heart_sound, stethos, succeed

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module", params=["default", "paper"])
def tasks(request, test_data):
    heart, cough = (replace(presets[request.param], accumulation=1) for presets in (PRESETS, COUGH_PRESETS))
    examples = load_examples(read_dataset(test_data), heart.rate_hz, Console(0), choose_channel)[:6]
    sounds = Sounds(np.arange(9000, dtype=np.int16), np.array([[0, 9000]]))
    return (
        HeartTask(Sampler.of(examples, heart), np.ones(len(examples)), heart),
        CoughTask(sounds, np.ones(1, bool), np.ones(1), np.zeros(1), cough),
    )


@pytest.mark.slow
def test_batches_and_losses_stay_on_the_device(tasks):
    """A tensor on the meta device has no values, so reading one back, or mixing in the host's, fails."""
    device = torch.device("meta")
    for task in tasks:
        batch = task.batch(2, device)
        losses = task.losses(task.network().to(device), batch)
        assert {tensor.device for tensor in (*batch.values(), *losses.values())} == {device}


@needs_gpu
@pytest.mark.parametrize("precision", ["float16", "auto"])
def test_a_step_never_waits_for_the_host(tasks, precision):
    device = torch.device("cuda")
    for task in tasks:
        learner = Learner(
            task.network().to(device), task.losses, replace(task.config, precision=precision), device
        )
        learner.step(task.batch(4, device), 1e-4)
        torch.cuda.set_sync_debug_mode("error")
        try:
            losses = learner.step(task.batch(4, device), 1e-4)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert all(loss.isfinite() for _, loss in losses)


@needs_gpu
@pytest.mark.parametrize("precision", ["float16", "auto"])
@pytest.mark.slow
def test_a_model_from_a_gpu_runs_on_a_cpu(training_data, test_data, tmp_path, precision):
    stethos("train", training_data, tmp_path / "model", "--preset=quick", settings=[f"precision={precision}"])
    assert load(tmp_path / "model").screen([(heart_sound(murmur_level=0.4), RATE_HZ)]).murmur == "Present"
    succeed("run_model.py", tmp_path / "model", test_data, tmp_path / "outputs", CUDA_VISIBLE_DEVICES="")
    assert read_answers(test_data, tmp_path / "outputs")[0].weighted_accuracy() > 0.85


@pytest.mark.slow
def test_two_ranks_see_different_batches_end_equal_and_save_once(few, cinc2016, coughs, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    done = subprocess.run(
        [*launch, "-m", "tests.two_ranks", tmp_path, few, cinc2016, coughs],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert all(
        len(ours) == 5 and ours != theirs for ours, theirs in zip(first["seen"], second["seen"], strict=True)
    )
    assert first["weights"] == second["weights"]
    assert (first["saved"], second["saved"]) == (["heart", "block", "cough"], [])
    assert load(tmp_path / "heart").history["trained_on"]["patients"] == 12
