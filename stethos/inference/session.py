"""The exported network under ONNX Runtime, and what it predicts for one waveform."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from stethos.inference.beats import Frames
from stethos.inference.demographics import encode
from stethos.io.memory import keep_freed_memory
from stethos.preprocessing import Waveform
from stethos.types import Array, Demographics

SLOW_FUSIONS = ["SkipLayerNormFusion"]  # it takes five times as long as the two steps that it replaces


@dataclass(frozen=True)
class Prediction:
    probabilities: Mapping[str, float]  # calibrated, from the sound alone
    features: Mapping[str, float]  # what they were made from
    frames: Frames
    embedding: NDArray[np.float32]

    @classmethod
    def from_outputs(
        cls, outputs: Mapping[str, Array], metadata: Mapping[str, Any], start_s: float
    ) -> Prediction:
        probabilities, features = (
            dict(zip(metadata[name], outputs[name].tolist(), strict=True))
            for name in ("probabilities", "features")
        )
        frames = Frames(outputs["frames"], start_s + metadata["first_frame_s"], metadata["frame_s"])
        return cls(probabilities, features, frames, outputs["embedding"])


class Session:
    """Any number of threads may predict at once. Each call uses one core."""

    def __init__(self, onnx_file: bytes):
        keep_freed_memory()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3  # errors only
        # A long recording then takes less memory, and gives it back.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
        try:
            self._session = onnxruntime.InferenceSession(
                onnx_file, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
            )
        except Exception as error:  # its errors have no narrower class in common
            raise ValueError(error) from error
        stored = self._session.get_modelmeta().custom_metadata_map
        self.metadata = {name: json.loads(text) for name, text in stored.items()}
        self.rate_hz = int(self.metadata["rate_hz"])
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._takes_demographics = bool(self._session.get_overridable_initializers())

    def predict(self, waveform: Waveform, person: Demographics) -> Prediction:
        inputs = {"samples": waveform.samples.astype(np.float32)}
        if self._takes_demographics:
            inputs["demographics"] = np.array([*encode(person).values()], np.float32)
        outputs = dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        return Prediction.from_outputs(outputs, self.metadata, waveform.start_s)


def with_metadata(onnx_file: bytes, entries: Mapping[str, object]) -> bytes:
    """Protocol buffers merge when they are joined, so entries can be added without the onnx library."""
    metadata_props, key, value = 14, 1, 2  # the numbers of these fields in onnx.proto
    return onnx_file + b"".join(
        _field(metadata_props, _field(key, name.encode()) + _field(value, json.dumps(entry).encode()))
        for name, entry in entries.items()
    )


def _field(number: int, content: bytes) -> bytes:
    header, length = [number << 3 | 2], len(content)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + content
