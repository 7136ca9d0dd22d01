"""Small te programs over ragged shapes, each with its answer in NumPy.

The values are small integers, so every order of summation gives the same bits.
"""

from dataclasses import dataclass

import numpy as np


@dataclass
class Program:
    text: str
    inputs: list
    expected: list


def tensor(*shape):
    return "tensor<" + "".join(f"{extent}x" for extent in shape) + "f32>"


def small_integers(rng, *shape):
    return rng.integers(-4, 5, shape).astype(np.float32)


def function(inputs, expected, body, results):
    arguments = ", ".join(f"%x{i}: {tensor(*x.shape)}" for i, x in enumerate(inputs))
    types = ", ".join(tensor(*y.shape) for y in expected)
    text = f"func.func @main({arguments}) -> ({types}) {{{body}\n  return {results} : {types}\n}}\n"
    return Program(text, inputs, expected)


def dense_layer(rng):
    """A matmul and two elementwise stages, both of which are results."""
    m, n, k = rng.integers(1, 30, 3)
    a, b, bias = small_integers(rng, m, k), small_integers(rng, k, n), small_integers(rng, n)
    body = f"""
  %C = te.compute "C" (%i < {m}, %j < {n}) reduce add (%k < {k}) -> f32 {{
    %a = te.read %x0[%i, %k] : {tensor(m, k)}
    %b = te.read %x1[%k, %j] : {tensor(k, n)}
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }}
  %D = te.compute "D" (%i < {m}, %j < {n}) -> f32 {{
    %c = te.read %C[%i, %j] : {tensor(m, n)}
    %b = te.read %x2[%j] : {tensor(n)}
    %s = arith.addf %c, %b : f32
    te.yield %s : f32
  }}
  %E = te.compute "E" (%i < {m}, %j < {n}) -> f32 {{
    %c = te.read %C[%i, %j] : {tensor(m, n)}
    %d = te.read %D[%i, %j] : {tensor(m, n)}
    %s = arith.mulf %c, %d : f32
    te.yield %s : f32
  }}"""
    return function([a, b, bias], [a @ b + bias, (a @ b) * (a @ b + bias)], body, "%D, %E")


def padded_window(rng):
    """A scaled input, a padded copy of it, and a strided weighted window over that."""
    h, w = rng.integers(2, 14, 2)
    stride = int(rng.integers(1, 3))
    x, weights = small_integers(rng, h, w), small_integers(rng, 3, 3)
    rows, columns = (h - 1) // stride + 1, (w - 1) // stride + 1
    body = f"""
  %one = arith.constant 1.0 : f32
  %S = te.compute "S" (%y < {h}, %x < {w}) -> f32 {{
    %a = te.read %x0[%y, %x] : {tensor(h, w)}
    %s = arith.addf %a, %a : f32
    te.yield %s : f32
  }}
  %P = te.compute "P" (%y < {h + 2}, %x < {w + 2}) -> f32 {{
    %a = te.read %S[%y - 1, %x - 1] if %y >= 1, %y <= {h}, %x >= 1, %x <= {w} else %one
        : {tensor(h, w)}
    te.yield %a : f32
  }}
  %W = te.compute "W" (%y < {rows}, %x < {columns}) reduce add (%r < 3, %s < 3) -> f32 {{
    %a = te.read %P[%y * {stride} + %r, %x * {stride} + %s] : {tensor(h + 2, w + 2)}
    %b = te.read %x1[%r, %s] : {tensor(3, 3)}
    %p = arith.mulf %a, %b : f32
    te.yield %p : f32
  }}"""
    padded = np.pad(2 * x, 1, constant_values=1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))[::stride, ::stride]
    return function([x, weights], [(windows * weights).sum((2, 3))], body, "%W")


def bordered_maximum(rng):
    """A maximum whose border taps are skipped, then a difference of its neighbours."""
    n, c = rng.integers(3, 24, 2)
    x = small_integers(rng, n, c)
    body = f"""
  %M = te.compute "M" (%i < {n}, %c < {c}) reduce max (%k < 3)
      where %i + %k >= 1, %i + %k <= {n} -> f32 {{
    %a = te.read %x0[%i + %k - 1, %c] : {tensor(n, c)}
    te.yield %a : f32
  }}
  %D = te.compute "D" (%i < {n - 1}, %c < {c}) -> f32 {{
    %a = te.read %M[%i + 1, %c] : {tensor(n, c)}
    %b = te.read %M[%i, {c - 1} - %c] : {tensor(n, c)}
    %d = arith.subf %a, %b : f32
    te.yield %d : f32
  }}"""
    padded = np.pad(x, ((1, 1), (0, 0)), constant_values=-np.inf)
    m = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
    return function([x], [m[1:] - m[:-1, ::-1]], body, "%D")


def reshaped_transpose(rng):
    """A transpose that uses its position, a reshape of it, and a sum over its rows."""
    a, b, c = rng.integers(1, 8, 3)
    x = small_integers(rng, a * b, c)
    flat = f"(%i * {b * c} + %j)"
    body = f"""
  %T = te.compute "T" (%i < {c}, %j < {a * b}) -> f32 {{
    %a = te.read %x0[%j, %i] : {tensor(a * b, c)}
    %n = arith.index_cast %j : index to i32
    %f = arith.sitofp %n : i32 to f32
    %s = arith.addf %a, %f : f32
    te.yield %s : f32
  }}
  %R = te.compute "R" (%i < {a}, %j < {b * c}) -> f32 {{
    %a = te.read %T[{flat} floordiv {a * b}, {flat} mod {a * b}] : {tensor(c, a * b)}
    te.yield %a : f32
  }}
  %Z = te.compute "Z" (%j < {b * c}) reduce add (%i < {a}) -> f32 {{
    %a = te.read %R[%i, %j] : {tensor(a, b * c)}
    te.yield %a : f32
  }}"""
    shifted = x.T + np.arange(a * b, dtype=np.float32)
    return function([x], [shifted.reshape(a, b * c).sum(0)], body, "%Z")


PROGRAMS = [dense_layer, padded_window, bordered_maximum, reshaped_transpose]
