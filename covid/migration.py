"""Cough models of format 1, brought up to date in memory. The folder is left as it is."""

from stethos.harness import weights
from stethos.io.model_folder import Stored

RENAMED_LAYERS = {"answer": "output", "change": "branch"}


def from_format_1(stored: Stored) -> Stored:
    """Format 1 has all settings in one list, and other names for the weights."""
    settings, files = stored.manifest["settings"], dict(stored.files)
    for role in files:
        if role.startswith("network-"):
            tensors = weights.from_bytes(files[role])
            renamed = {_new_name(name, settings["front"]): tensor for name, tensor in tensors.items()}
            files[role] = weights.to_bytes(renamed)
    return Stored(stored.manifest | {"network": settings, "clips": settings}, files)


def _new_name(name: str, front: str) -> str:
    layers = name.split(".")
    if layers[0] == "front":  # its layers were numbered, from one that has no weights
        named = (
            ["", "features", "norm", "projection"] if front in ("filterbank", "mfcc") else ["", "projection"]
        )
        number = int(layers[1])
        layers[1] = named[number] if number < len(named) else f"tcn.{number - len(named)}"
    if layers[0] == "back":
        return name
    return ".".join(RENAMED_LAYERS.get(layer, layer) for layer in layers)
