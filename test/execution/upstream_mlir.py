"""Runs tosa and linalg with MLIR's own passes and mlir-runner, which share no code with npuc."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

LLVM_ROOT = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"))
TYPES = {"i1": np.bool_, "f16": np.float16, "f32": np.float32, "f64": np.float64} | {
    f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)
}
PASSES = """builtin.module(
    inline{default-pipeline=}, symbol-dce,
    func.func(tosa-optional-decompositions, tosa-to-scf, tosa-to-linalg-named, tosa-to-linalg,
              tosa-to-tensor, tosa-to-arith{include-apply-rescale}),
    convert-elementwise-to-linalg, one-shot-bufferize{bufferize-function-boundaries},
    convert-linalg-to-loops, expand-strided-metadata, lower-affine, convert-scf-to-cf,
    arith-expand, convert-math-to-llvm, convert-math-to-libm, convert-to-llvm,
    reconcile-unrealized-casts)"""


def shape_and_element(tensor):
    *sizes, element = re.fullmatch(r"tensor<(.*)>", tensor)[1].split("x")
    return tuple(map(int, sizes)), element


def tensor_type(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def constant(array):
    """The `dense<...> : type` of an array."""
    array = np.asarray(array)
    element = next(name for name, dtype in TYPES.items() if dtype == array.dtype.type)
    if element == "i1":
        data = str(array.tolist()).lower()
    else:
        data = f'"0x{array.tobytes().hex()}"' if array.size else ""
    return f"dense<{data}> : {tensor_type(array.shape, element)}"


class Cases:
    """The private functions of a module, and an entry point that calls them all."""

    def __init__(self, text):
        self.text, self.arguments, self.results, self.names = text, [], [], []
        calls = []
        for name, given, gives in re.findall(
            r"func private @(\w+)\((.*?)\)\s*->(.*?){", text, re.S
        ):
            given, gives = re.findall(r"tensor<\w+>", given), re.findall(r"tensor<\w+>", gives)
            operands = ", ".join(f"%a{len(self.arguments) + i}" for i in range(len(given)))
            results = ", ".join(f"%r{len(self.results) + i}" for i in range(len(gives)))
            signature = f"({', '.join(given)}) -> ({', '.join(gives)})"
            calls.append(f"{results} = call @{name}({operands}) : {signature}\n")
            self.arguments += given
            self.results += gives
            self.names += [f"{name}, result {i}" for i in range(len(gives))]
        self.calls = "".join(calls)

    def module(self):
        arguments = ", ".join(f"%a{i}: {tensor}" for i, tensor in enumerate(self.arguments))
        results = ", ".join(f"%r{i}" for i in range(len(self.results)))
        types = ", ".join(self.results)
        body = f"{self.calls}return {results} : {types}"
        return f"{self.text}\nfunc.func @main({arguments}) -> ({types}) {{\n{body}\n}}\n"

    def random_inputs(self):
        generator = np.random.default_rng(5)
        inputs = []
        for shape, element in map(shape_and_element, self.arguments):
            if element.startswith("f"):
                values = generator.standard_normal(shape)
            elif element == "i1":
                values = generator.random(shape) < 0.5
            else:
                limit = 2 ** min(int(element[1:]) - 1, 20)
                values = generator.integers(-limit, limit, shape)
            inputs.append(np.asarray(values).astype(TYPES[element]))
        return inputs

    def printing_module(self, inputs):
        """Its entry point prints the bits of each result, as 64-bit integers."""
        lines = [f"%a{i} = arith.constant {constant(array)}" for i, array in enumerate(inputs)]
        lines.append(self.calls)
        for i, (shape, element) in enumerate(map(shape_and_element, self.results)):
            own, bits, wide = (tensor_type(shape, e) for e in (element, f"i{element[1:]}", "i64"))
            widen = "bitcast" if bits == wide else "extui"
            lines += [
                f"%b{i} = arith.bitcast %r{i} : {own} to {bits}",
                f"%w{i} = arith.{widen} %b{i} : {bits} to {wide}",
                f"%u{i} = tensor.cast %w{i} : {wide} to tensor<*xi64>",
                f"call @printMemrefI64(%u{i}) : (tensor<*xi64>) -> ()",
            ]
        body = "\n".join(lines)
        printer = "func.func private @printMemrefI64(tensor<*xi64>)"
        return f"{self.text}\n{printer}\nfunc.func @main() {{\n{body}\nreturn\n}}\n"

    def upstream_results(self, inputs):
        libraries = ",".join(
            str(LLVM_ROOT / f"lib/libmlir_{name}_utils.so") for name in ("runner", "c_runner")
        )
        text = self.printing_module(inputs)
        for command in (
            ["mlir-opt", "--pass-pipeline=" + " ".join(PASSES.split())],
            ["mlir-runner", "--entry-point-result=void", f"--shared-libs={libraries}"],
        ):
            command[0] = LLVM_ROOT / "bin" / command[0]
            done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
            text = done.stdout
        results = []
        for printed, tensor in zip(text.split("Unranked Memref")[1:], self.results, strict=True):
            shape, element = shape_and_element(tensor)
            bits = np.array(re.findall(r"-?\d+", printed.split("data =")[1]), np.int64)
            size = np.dtype(TYPES[element]).itemsize
            results.append(bits.astype(f"u{size}").view(TYPES[element]).reshape(shape))
        return results
