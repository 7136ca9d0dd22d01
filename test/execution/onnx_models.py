"""Builders of small ONNX models.

An input is described by its shape (float32; a string is a symbolic dimension), or by an array,
which lends its shape and type.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 19


def node(op, inputs, outputs, **attributes):
    """Inputs and outputs are lists of names, or one string of names with spaces between them."""
    inputs, outputs = (n.split() if isinstance(n, str) else n for n in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, **attributes)


def value_info(name, example):
    if isinstance(example, np.ndarray | np.generic):
        element = helper.np_dtype_to_tensor_dtype(example.dtype)
        return helper.make_tensor_value_info(name, element, example.shape)
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, example)


def make_model(nodes, inputs, outputs=None, constants=None, opset=OPSET):
    """For example: make_model([node("Add", "x w", "y")], {"x": [2, 3]}, constants={"w": array}).

    Outputs are a list of names, whose types are inferred, or a dictionary like the inputs. They
    default to those of the last node.
    """
    if outputs is None:
        outputs = [name for name in nodes[-1].output if name]
    if isinstance(outputs, dict):
        declared = [value_info(name, example) for name, example in outputs.items()]
    else:
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(
        nodes,
        "test",
        [value_info(name, example) for name, example in inputs.items()],
        declared,
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    version = max(4, helper.find_min_ir_version_for(opsets))
    model = helper.make_model(graph, opset_imports=opsets, ir_version=version)
    model = onnx.shape_inference.infer_shapes(model)
    # The importer must work out inner shapes for itself.
    del model.graph.value_info[:]
    return model


def single_op(op, *inputs, constants=(), outputs=1, opset=OPSET, **attributes):
    """One node, whose operands are the inputs x0, x1, ... and then the constants.

    None among the constants is an omitted optional operand.
    """
    named_inputs = {f"x{index}": example for index, example in enumerate(inputs)}
    names = ["" if array is None else f"c{index}" for index, array in enumerate(constants)]
    named_constants = {name: array for name, array in zip(names, constants, strict=True) if name}
    results = [f"y{index}" for index in range(outputs)]
    only = node(op, [*named_inputs, *names], results, name=op.lower(), **attributes)
    return make_model([only], named_inputs, constants=named_constants, opset=opset)
