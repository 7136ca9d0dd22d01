"""Kernels that try the source printer. Their loops are bound, so a CPU runs them too."""

import random

import numpy as np

THREADS = 64
WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
BINARY = ["addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "andi", "ori", "xori", "shli"]
BINARY += ["shrsi", "shrui", "maxsi", "maxui", "minsi", "minui", "floordivsi", "ceildivsi"]
INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_PREDICATES = ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"]
FLOAT_PREDICATES += ["ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"]
FLOATS = [0.0, 1.0, 0.1, 1 / 3, 2.5, 1e-45, 1e-39, 2.0**31, 2.0**63, 3.4e38, np.inf, np.nan]
DTYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "ui8": np.uint8}
DTYPES |= {"i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}


def edges(bits):
    powers = [2**k + step for k in (7, 8, 15, 16, 31, 32, 60, 63) if k <= bits for step in (-1, 0)]
    values = [0, 1, 2, 3, 7, bits - 1, bits, *powers]
    half = 2 ** (bits - 1)
    return [(sign * value + half) % (2 * half) - half for value in values for sign in (1, -1)]


class Program:
    """One entry point on buffers, of which each part adds some and a nest."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.inputs, self.parameters, self.outputs, self.lines, self.symbols = [], [], [], [], []
        self.count = 0

    def text(self):
        parameters = ", ".join(self.parameters + self.outputs)
        body = "\n".join(self.lines)
        return "\n".join([*self.symbols, f"func.func @main({parameters}) {{\n{body}\nreturn\n}}"])

    def fresh(self):
        self.count += 1
        return f"%v{self.count}"

    def value(self, op):
        name = self.fresh()
        self.lines.append(f"{name} = {op}")
        return name

    def input(self, element, values):
        name, memref = self.fresh(), f"memref<{len(values)}x{element}>"
        self.inputs.append(np.array(values, DTYPES[element]))
        self.parameters.append(f"{name}: {memref}")
        return name, memref

    def output(self, element, *shape):
        name, memref = self.fresh(), f"memref<{'x'.join(map(str, shape))}x{element}>"
        self.outputs.append(f"{name}: {memref} {{npuc.output}}")
        return name, memref

    def column(self, element, choices, index):
        name, memref = self.input(element, self.random.choices(choices, k=THREADS))
        return self.value(f"loop.load {name}[{index}] : {memref}")

    def store_rows(self, element, values, index):
        name, memref = self.output(element, len(values), THREADS)
        for row, value in enumerate(values):
            self.lines.append(f"loop.store {value}, {name}[{row}, {index}] : {memref}")

    def enter(self, lanes=1):
        """Opens loops over all elements, and gives the element's index."""
        self.lines.append(f"loop.for %t < {THREADS // lanes} bound to thread.x {{")
        self.lines.append(f"loop.for %l < {lanes} {'vectorized' if lanes > 1 else ''} {{")
        return f"%t * {lanes} + %l"

    def leave(self):
        self.lines.append("}}")


def add_random_integers(program, count, lanes=1):
    """Each op takes earlier results, so that what is known of their ranges matters."""
    rng, value = program.random, program.value
    index = program.enter(lanes)
    pools = {"i1": [program.column("i1", [0, 1], index)]}
    for name in list(WIDTHS)[1:]:
        pools[name] = [program.column(name, edges(WIDTHS[name]), index) for _ in range(2)]
    for variable in ("%t", "%l"):
        pools["i64"].append(value(f"arith.index_cast {variable} : index to i64"))

    def pick(name):
        if rng.random() < 0.25:
            number = rng.choice([0, 1] if name == "i1" else edges(WIDTHS[name]))
            return value(f"arith.constant {number} : {name}")
        return rng.choice(pools[name][-4:] if rng.random() < 0.5 else pools[name])

    results = []
    for _ in range(count):
        name, other = rng.sample(list(WIDTHS), 2)
        x, y, kind = pick(name), pick(name), rng.random()
        if kind < 0.5:
            result = value(f"arith.{rng.choice(BINARY)} {x}, {y} : {name}")
        elif kind < 0.72:
            op = rng.choice(["extsi", "extui"]) if WIDTHS[other] > WIDTHS[name] else "trunci"
            result, name = value(f"arith.{op} {x} : {name} to {other}"), other
        elif kind < 0.82:
            result = value(f"arith.cmpi {rng.choice(INTEGER_PREDICATES)}, {x}, {y} : {name}")
            name = "i1"
        elif kind < 0.9:
            result = value(f"arith.select {pick('i1')}, {x}, {y} : {name}")
        else:
            result = value(f"math.{rng.choice(['absi', 'ctlz', 'cttz', 'ctpop'])} {x} : {name}")
        pools[name].append(result)
        widen = f"arith.{rng.choice(['extsi', 'extui'])} {result} : {name} to i64"
        results.append(result if name == "i64" else value(widen))
    program.store_rows("i64", results, index)
    program.leave()


def add_floats(program, element, lanes=1):
    value = program.value
    index = program.enter(lanes)
    signed = FLOATS + [-number for number in FLOATS]
    x, y, z = (program.column(element, signed, index) for _ in range(3))
    n = program.column("i64", edges(64), index)
    floats = [value(f"arith.{op} {x}, {y} : {element}") for op in ("divf", "maximumf", "minimumf")]
    floats += [value(f"math.{op} {x} : {element}") for op in ("sqrt", "roundeven", "floor", "exp")]
    floats += [value(f"arith.{op} {n} : i64 to {element}") for op in ("sitofp", "uitofp")]
    floats.append(value(f"math.fma {x}, {y}, {z} : {element}"))
    # Were they fused, these would give the product's rounding error, not zero.
    product = value(f"arith.mulf {x}, {y} : {element}")
    again = value(f"math.fma {x}, {y}, {value(f'arith.constant -0.0 : {element}')} : {element}")
    floats.append(value(f"arith.subf {product}, {again} : {element}"))
    for number in np.array(signed[2::3], DTYPES[element]):
        bits = number.view(f"u{number.itemsize}")
        constant = value(f"arith.constant {hex(bits)} : {element}")
        floats.append(value(f"arith.subf {x}, {constant} : {element}"))
    program.store_rows(element, floats, index)
    tests = [value(f"arith.cmpf {name}, {x}, {y} : {element}") for name in FLOAT_PREDICATES]
    program.store_rows("i1", tests, index)
    for integer in ("i8", "i64"):
        casts = [value(f"arith.{op} {x} : {element} to {integer}") for op in ("fptosi", "fptoui")]
        program.store_rows(integer, casts, index)
    program.leave()


def add_movements(program, cases):
    """Vectors that are aligned or not, cut by a guard, strided, and at negative indices."""
    program.lines.append("loop.for %t < 4 bound to thread.x {")
    for element, lanes in cases:
        size = 4 * lanes
        source, memref = program.input(element, np.arange(1, 2 * size + 1) % 101)
        reads = [
            f"[%t * {lanes} + %l]",
            f"[%t * {lanes} + %l + 1]",
            f"[%t * {lanes} + %l - {lanes}] if %t >= 1 else %other",
            f"[%t * {lanes} + %l - 3] if %t * {lanes} + %l >= 3 else %other",
            f"[%t * {lanes} + 2 * %l]",
            "[(%l - %t * 2 - 1) mod 3 + (%l - %t - 4) floordiv 7 + (%t - %l) mod 2 + 1]",
        ]
        result, result_memref = program.output(element, len(reads), size + 1)
        scalar = element.removeprefix("u")
        other = program.value(f"arith.constant {'1.5' if 'f' in element else 1} : {scalar}")
        program.lines.append(f"loop.for %l < {lanes} vectorized {{")
        for row, read in enumerate(reads):
            x = program.value(f"loop.load {source}{read.replace('%other', other)} : {memref}")
            store = f"loop.store {x}, {result}[{row}, %t * {lanes} + %l] : {result_memref}"
            last = f"loop.store {x}, {result}[{row}, {size}] : {result_memref}"
            program.lines += [store, f"loop.if %t * {lanes} + %l < 1 {{ {last} }}"]
        program.lines.append("}")
    program.lines.append("}")


def add_positions_from_data(program, lanes):
    """A guard must hold exactly when it does for whole numbers, and a load must wait for it."""
    index = program.enter(lanes)
    choices = [*range(-3, 12), 2**63 - 1, -(2**63), 2**62, -(2**62), 2**32, 2**32 + 1]
    p, q = (
        program.value(f"arith.index_cast {program.column('i64', choices, index)} : i64 to index")
        for _ in range(2)
    )
    table, memref = program.input("i32", range(100, 110))
    other = program.value("arith.constant -1 : i32")
    positions = [p, f"{p} * 4 + %t - 8", f"9 - {p} * 2", f"{p} * 2 + {q} * 2", f"{p} floordiv 3"]
    loads = [
        program.value(f"loop.load {table}[{at}] if {at} >= 0, {at} < 10 else {other} : {memref}")
        for at in positions
    ]
    program.store_rows("i32", loads, index)
    program.leave()


# Its lowering does much more than its formula says, and is what both targets run.
MEDLEY = """
te.intrinsic @medley axes (%i < 8) writes (%C[%c + %i] : i32) reads (%A[%a + %i] : i32)
formula (%x) {
  te.yield %x : i32
} body {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %3 = arith.constant 3 : index
  %one = arith.constant 1 : i32
  %table = arith.constant dense<[[1, -2, 3, -4], [5, 6, -7, 8]]> : vector<2x4xi32>
  %v = vector.load %A[%a] : memref<?xi32>, vector<8xi32>
  %rows = vector.shape_cast %v : vector<8xi32> to vector<2x4xi32>
  %scaled = arith.muli %rows, %table : vector<2x4xi32>
  %low = vector.extract %scaled[0] : vector<4xi32> from vector<2x4xi32>
  %high = vector.extract %scaled[1] : vector<4xi32> from vector<2x4xi32>
  %p, %q = scf.for %k = %0 to %3 step %1 iter_args(%r = %low, %s = %high)
      -> (vector<4xi32>, vector<4xi32>) {
    %e = vector.extract %s[%k] : i32 from vector<4xi32>
    %n = vector.insert %e, %r[%k] : i32 into vector<4xi32>
    %sum = arith.addi %n, %r : vector<4xi32>
    scf.yield %s, %sum : vector<4xi32>, vector<4xi32>
  }
  %mixed = vector.shuffle %p, %q [7, 0, 5, 2, 3, 4, 1, 6] : vector<4xi32>, vector<4xi32>
  %even, %odd = vector.deinterleave %mixed : vector<8xi32> -> vector<4xi32>
  %halves = vector.bitcast %even : vector<4xi32> to vector<8xi16>
  %turned = vector.shuffle %halves, %halves [1, 2, 3, 4, 5, 6, 7, 0] : vector<8xi16>, vector<8xi16>
  %words = vector.bitcast %turned : vector<8xi16> to vector<4xi32>
  %below, %above = arith.mulsi_extended %words, %odd : vector<4xi32>
  %joined = vector.interleave %below, %above : vector<4xi32> -> vector<8xi32>
  vector.store %joined, %C[%c] : memref<?xi32>, vector<8xi32>
  %most = vector.reduction <maxui>, %joined : vector<8xi32> into i32
  %rest, %steps = scf.while (%x = %most, %n = %one) : (i32, i32) -> (i32, i32) {
    %goes = arith.cmpi ugt, %x, %n : i32
    scf.condition(%goes) %x, %n : i32, i32
  } do {
  ^bb0(%x: i32, %n: i32):
    %half = arith.shrui %x, %one : i32
    %next = arith.addi %n, %one : i32
    scf.yield %half, %next : i32, i32
  }
  %old = memref.load %C[%c] : memref<?xi32>
  %is_odd = arith.trunci %steps : i32 to i1
  %chosen = scf.if %is_odd -> i32 {
    memref.store %rest, %C[%c] : memref<?xi32>
    scf.yield %old : i32
  } else {
    scf.yield %steps : i32
  }
  %all = vector.broadcast %chosen : i32 to vector<4xi32>
  %mask = vector.create_mask %3 : vector<4xi1>
  %at = arith.addi %c, %3 : index
  vector.maskedstore %C[%at], %mask, %all : memref<?xi32>, vector<4xi1>, vector<4xi32>
}"""


def add_lowering(program):
    program.symbols.append(MEDLEY)
    source, memref = program.input(
        "i32", [program.random.getrandbits(32) - 2**31 for _ in range(64)]
    )
    result, _ = program.output("i32", 64)
    program.lines.append(f"""
        loop.for %t < 8 bound to thread.x {{
          loop.for %l < 8 tensorized @medley {{
            loop.stage "medley" (%i < 64 = %t * 8 + %l) into {result} : {memref} {{
              %x = loop.load {source}[%i] : {memref}
              loop.yield %x : i32
        }}}}}}""")


def add_arithmetic(program):
    add_random_integers(program, 120)
    add_floats(program, "f32", lanes=2)
    add_lowering(program)


def add_accesses(program):
    add_movements(program, [("f32", 7), ("ui8", 8), ("i64", 2), ("f16", 4), ("i1", 3)])
    add_positions_from_data(program, 1)
    add_positions_from_data(program, 2)


def add_doubles(program):
    add_floats(program, "f64")


def program_of(*parts):
    program = Program()
    for add in parts:
        add(program)
    return program
