"""Run under `torchrun` by test_devices.py: each rank tells what it saw and learnt, and runs the commands."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import torch

from stethos.harness.loop import fit
from stethos.io import model_folder
from tests.support import TINY, covid, stethos
from tests.test_covid import TINY as TINY_COUGH
from tests.test_harness import QUIET, SETTINGS, Line


class Normalised(Line):
    def network(self):
        return torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.Linear(1, 1))


if __name__ == "__main__":
    folder, hearts, cinc2016, coughs = map(Path, sys.argv[1:])
    task, saved, save = Normalised(2), [], model_folder.save
    network = fit(task, replace(SETTINGS, epochs=2, accumulation=2, device="cpu"), QUIET).network
    model_folder.save = lambda where, *more, **details: (
        saved.append(where.name),
        save(where, *more, **details),
    )
    stethos("train", hearts, folder / "heart", settings=[*TINY, "device=cpu", "outcome_weight=0"])
    stethos("pretrain", cinc2016, folder / "block", settings=[*TINY, "device=cpu"])
    covid("train", coughs, folder / "cough", settings=[*TINY_COUGH, "device=cpu"])
    weights = {name: tensor.tolist() for name, tensor in network.state_dict().items()}
    told = {"seen": task.seen, "weights": weights, "saved": saved}
    (folder / f"{os.environ['RANK']}.json").write_text(json.dumps(told))
