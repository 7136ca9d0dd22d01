"""Writes TOSA functions. A value is its name and its type."""

import numpy as np

from upstream_mlir import constant, shape_and_element, tensor_type


def array(*values, element="i64"):
    return f"array<{element}: {', '.join(map(str, values))}>"


class Function:
    def __init__(self, name):
        self.name, self.arguments, self.lines = name, [], []
        self.random = np.random.default_rng(list(name.encode()))

    def input(self, tensor):
        self.arguments.append((f"%x{len(self.arguments)}", f"tensor<{tensor}>"))
        return self.arguments[-1]

    def op(self, kind, operands, result, **attributes):
        name, result = f"%v{len(self.lines)}", result if "<" in result else f"tensor<{result}>"
        written = ", ".join(f"{key} = {value}" for key, value in attributes.items())
        written = written and f"<{{{written}}}>"
        self.lines.append(
            f'{name} = "tosa.{kind}"({", ".join(value for value, _ in operands)}) {written}'
            f" : ({', '.join(tensor for _, tensor in operands)}) -> {result}"
        )
        return name, result

    def const(self, values, dtype):
        text = constant(np.atleast_1d(np.asarray(values).astype(dtype)))
        return self.op("const", [], text.split(" : ")[1], values=text)

    def shape(self, *sizes):
        values = f"dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
        return self.op("const_shape", [], f"!tosa.shape<{len(sizes)}>", values=values)

    def weights(self, dtype, *shape):
        if dtype == np.float32:
            return self.const(self.random.standard_normal(shape), dtype)
        limit = 128 if dtype == np.int8 else 4000
        return self.const(self.random.integers(-limit, limit, shape), dtype)

    def conv(self, kind, x, weight, result, zeros=(0, 0), **window):
        shape, element = shape_and_element(f"tensor<{result}>")
        narrow, wide = (np.float32, np.float32) if element == "f32" else (np.int8, np.int32)
        operands = [x, self.weights(narrow, *weight), self.weights(wide, shape[-1])]
        operands += [self.const(zero, narrow) for zero in zeros]
        ones = (1,) * (len(shape) - 2)
        if kind != "transpose_conv2d":
            window = {"pad": (0, 0) * len(ones), "stride": ones, "dilation": ones} | window
        lists = {key: array(*values) for key, values in window.items()}
        return self.op(kind, operands, result, acc_type=element, **lists)

    def rescale(self, x, to, shifts, mode="SINGLE_ROUND", zeros=(0, 0), bits=32, unsigned=(0, 0)):
        shape, element = shape_and_element(x[1])
        multipliers = self.random.integers(2 ** (bits - 2), 2 ** (bits - 1), len(shifts))
        operands = [x, self.const(multipliers, f"int{bits}"), self.const(shifts, np.int8)]
        operands += [
            self.const(z, f"int{e[1:]}") for z, e in zip(zeros, (element, to), strict=True)
        ]
        flags = {"scale32": bits == 32, "per_channel": len(shifts) > 1}
        flags |= {"input_unsigned": unsigned[0], "output_unsigned": unsigned[1]}
        flags = {key: str(bool(value)).lower() for key, value in flags.items()}
        mode = f"#tosa.rounding_mode<{mode}>"
        return self.op("rescale", operands, tensor_type(shape, to), rounding_mode=mode, **flags)

    def clamp(self, x, low, high):
        element = shape_and_element(x[1])[1]
        return self.op(
            "clamp", [x], x[1], min_val=f"{low} : {element}", max_val=f"{high} : {element}"
        )

    def pool(self, kind, x, result, kernel, stride, pad, zeros=(0, 0)):
        element = shape_and_element(x[1])[1]
        window = {"kernel": array(*kernel), "stride": array(*stride), "pad": array(*pad)}
        if kind == "max":
            return self.op("max_pool2d", [x], result, **window)
        dtype = np.float32 if element == "f32" else f"int{element[1:]}"
        operands = [x, *(self.const(zero, dtype) for zero in zeros)]
        return self.op("avg_pool2d", operands, result, acc_type=f"{element[0]}32", **window)

    def text(self, *results):
        arguments = ", ".join(f"{name}: {tensor}" for name, tensor in self.arguments)
        types = ", ".join(tensor for _, tensor in results)
        end = f"return {', '.join(name for name, _ in results)} : {types}"
        body = "\n  ".join([*self.lines, end])
        return f"func.func private @{self.name}({arguments}) -> ({types}) {{\n  {body}\n}}\n"
