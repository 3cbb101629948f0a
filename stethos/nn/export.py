"""A predictor as the content of an ONNX file."""

import logging

import onnx
import torch
from onnxscript import ir, optimizer
from torch.export import Dim

from stethos.inference.session import with_metadata
from stethos.nn.architecture import Architecture
from stethos.nn.predictor import Outputs, Predictor
from stethos.types import DEMOGRAPHIC_FEATURES
from stethos.version import __version__

OPSET = 20

# Tracing takes some ten seconds, so predictors that differ only in their numbers share a graph.
_graphs: dict[tuple[Architecture, tuple[str, ...]], bytes] = {}


def export(predictor: Predictor) -> bytes:
    key = (predictor.network.architecture, predictor.calibration.names)
    if key not in _graphs:
        _graphs[key] = _trace(predictor)
    model = onnx.load_from_string(_graphs[key])
    tensors = dict(predictor.named_parameters()) | dict(predictor.named_buffers())
    for slot in [slot for slot in model.graph.input if slot.name in tensors]:
        model.graph.input.remove(slot)
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(tensors[slot.name].numpy(force=True), slot.name)
        )
    return with_metadata(model.SerializeToString(), predictor.metadata)


def _trace(predictor: Predictor) -> bytes:
    """The graph, with an input in place of each weight."""
    shape, nobody = predictor.network.architecture, torch.zeros(len(DEMOGRAPHIC_FEATURES))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad():
        program = torch.onnx.export(
            predictor.cpu().eval(),
            (torch.zeros(round(3 * shape.crop_s * shape.rate_hz)), nobody),
            dynamic_shapes=({0: Dim.DYNAMIC}, None),
            output_names=Outputs._fields,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model, graph = program.model, program.model.graph
    model.producer_name, model.producer_version = "stethos", __version__
    weights = dict(predictor.named_parameters()) | dict(predictor.named_buffers())
    for name in [name for name in graph.initializers if name in weights]:
        slot = graph.initializers.pop(name)
        slot.const_value = None
        graph.inputs.append(slot)
    if not shape.targets:
        graph.outputs.pop(Outputs._fields.index("targets"))
    optimizer.optimize(model)
    for slot in [slot for slot in graph.inputs if not slot.uses()]:
        graph.inputs.remove(slot)
    if shape.late_demographics:  # with a default, so that the samples are the only input that is needed
        graph.inputs[1].const_value = ir.tensor(nobody.numpy())
        graph.register_initializer(graph.inputs[1])
    ir.passes.common.ClearMetadataAndDocStringPass()(model)  # they hold the paths of the source files
    return bytes(ir.to_proto(model).SerializeToString())
