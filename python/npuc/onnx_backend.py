"""ONNX's backend interface, so that onnx.backend.test.BackendTest(npuc.onnx_backend) works."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx.backend import base

import npuc
from npuc._arguments import accept_options, checked
from npuc._runtime import Parameter, bind
from npuc._tensors import is_tensor_list

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class _Input(NamedTuple):
    name: str
    has_default: bool


class _Fixed(NamedTuple):
    """An input's value, in a form that can be a key."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    data: bytes


def _asks_for_constant(error: npuc.CompileError, name: str) -> bool:
    """The message proposes a flag, quoted for a shell where it has to be."""
    quoted = re.escape(name.replace("'", "'\\''"))
    return bool(re.search(f"--const[ =]'?{quoted}=FILE", str(error)))


class BackendRep(base.BackendRep):
    """Inputs stay live, unless the compiler refuses one because its value decides a shape.

    Those are listed in `fixed_inputs`, and the model is compiled for each set of their values.
    """

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        # Each compile reads them again, which would find a generator empty.
        known = {name: x for name, x in options.items() if name in npuc.Options.__annotations__}
        rest = {name: x for name, x in options.items() if name not in known}
        options = accept_options(known, npuc.Options) | rest
        source, constants = model.SerializeToString(), options.get("constants", {})
        defaults = {tensor.name for tensor in model.graph.initializer}
        self._inputs: list[Parameter] = [
            _Input(value.name, value.name in defaults)
            for value in model.graph.input
            if value.name not in constants
        ]
        self._outputs = base.namedtupledict("Outputs", [value.name for value in model.graph.output])
        self.fixed_inputs: tuple[str, ...] = ()

        @functools.lru_cache(maxsize=16)
        def compile_for(*fixed: _Fixed) -> npuc.Model:
            values = {x.name: np.frombuffer(x.data, x.dtype).reshape(x.shape) for x in fixed}
            return npuc.compile(source, **{**options, "constants": {**constants, **values}})

        self._compile_for = compile_for
        try:
            compile_for()
        except npuc.CompileError as error:
            self._fix_or_raise(error, ())

    def _fix_or_raise(self, error: npuc.CompileError, tried: tuple[str, ...]) -> None:
        names = [parameter.name for parameter in self._inputs]
        wanted = tuple(n for n in names if n in tried or _asks_for_constant(error, n))
        if wanted == tried:
            raise error
        self.fixed_inputs = wanted

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list, a dictionary or one array. Any that is strided is copied."""
        if kwargs:
            raise TypeError(f"run takes no options; give {list(kwargs)} to prepare")
        if isinstance(inputs, Mapping):
            arrays = bind(self._inputs, (), inputs)
        else:
            arrays = bind(self._inputs, tuple(inputs) if is_tensor_list(inputs) else [inputs], {})
        while True:
            names = self.fixed_inputs
            fixed = [
                _Fixed(n, x.dtype, x.shape, x.tobytes()) for n, x in arrays.items() if n in names
            ]
            live = {n: np.require(x, None, ["C", "A"]) for n, x in arrays.items() if n not in names}
            try:
                return self._outputs(*self._compile_for(*fixed).run(live))
            except npuc.CompileError as error:
                self._fix_or_raise(error, names)


class Backend(base.Backend):
    """Keyword arguments are those of npuc.compile."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")

    @classmethod
    @checked
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise npuc.Error(f"the device must be 'CPU', not {device!r}; `target` chooses an NPU")
        # BackendTest passes a test's tolerances along.
        return BackendRep(model, {k: v for k, v in kwargs.items() if k not in ("rtol", "atol")})

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` is by default the newest that the onnx package has."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        version = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in inputs.items()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = onnx.helper.make_opsetid(node.domain, version)
        graph = onnx.helper.make_graph([node], "node", declared, outputs)
        model = onnx.helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(inputs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
