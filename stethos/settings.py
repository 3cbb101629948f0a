"""The settings that every training has, and how users choose and change them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any

from stethos.errors import StethosError


def within[T](default: T, least: float, most: float = math.inf) -> T:
    """A numeric setting and its range."""
    return field(default=default, metadata={"range": (least, most)})


def one_of(*choices: str) -> str:
    """A setting that is a word. The first choice is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Checked:
    """Refuses a value that is outside its setting's range or choices."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            least, most = setting.metadata.get("range", (None, None))
            choices = setting.metadata.get("choices")
            if least is not None and not (least <= value <= most and value != math.inf):
                span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                raise StethosError(f"setting {setting.name}: {value} is not {span}")
            if choices and value not in choices:
                raise StethosError(f"setting {setting.name}: {value!r} is none of {', '.join(choices)}")


@dataclass(frozen=True)
class Settings(Checked):
    """A task subclasses this to add its own settings, so that one flat `--set` reaches all of them."""

    seed: int = within(0, 0)
    folds: int = within(5, 2)
    epochs: int = within(20, 1)
    min_steps: int = within(1, 1)  # small data sets get longer epochs, to reach this many steps in all
    batch_size: int = within(32, 1)
    accumulation: int = within(1, 1)  # a batch goes through the network in this many parts
    learning_rate: float = within(3e-3, 0)
    schedule: str = one_of("one-cycle", "constant")
    weight_decay: float = within(0.05, 0)
    device: str = one_of("auto", "cpu", "cuda")
    precision: str = one_of("auto", "float32", "bfloat16", "float16")


def choose[S: Checked](presets: Mapping[str, S], name: str, changes: Iterable[str] = ()) -> S:
    """A preset, with `KEY=VALUE` changes."""
    if name not in presets:
        raise StethosError(f"preset {name!r}: there is no such preset; choose from {', '.join(presets)}")
    return change(presets[name], changes)


def change[S: Checked](settings: S, changes: Iterable[str]) -> S:
    known = {setting.name: setting for setting in fields(settings)}
    values = {}
    for pair in changes:
        key, _, text = (part.strip() for part in pair.partition("="))
        if key not in known:
            raise StethosError(f"setting {key!r}: there is no such setting; choose from {', '.join(known)}")
        values[key] = _parse(known[key], text)
    return replace(settings, **values)


def known_only[T](kind: type[T], values: Mapping[str, Any]) -> T:
    """A dataclass from those of the values that it has a field for."""
    return kind(**{setting.name: values[setting.name] for setting in fields(kind) if setting.name in values})  # type: ignore[arg-type]


def _parse(setting: Field[Any], text: str) -> Any:
    kind: type = type(setting.default)
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except KeyError, ValueError:
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise StethosError(f"setting {setting.name}: {text!r} is not {expected}") from None
