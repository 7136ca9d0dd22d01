"""Reductions across threads: by warp shuffles on CUDA, and by trees in shared memory on OpenCL."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from gpu_harness import CUDA, OPENCL, run_on_oclgrind, run_on_standin

ROWS, COLUMNS = 6, 600
MATRIX = f"tensor<{ROWS}x{COLUMNS}xf32>"
X = np.random.default_rng(0).integers(-9, 10, (ROWS, COLUMNS)).astype(np.float32)

ARGMAX = """
te.reducer @argmax (%best, %at, %x, %k) identity [0xFF800000 : f32, 2147483647 : i32] {
  %larger = arith.cmpf ogt, %x, %best : f32
  %equal = arith.cmpf oeq, %x, %best : f32
  %earlier = arith.cmpi slt, %k, %at : i32
  %tie = arith.andi %equal, %earlier : i1
  %wins = arith.ori %larger, %tie : i1
  %value = arith.select %wins, %x, %best : f32
  %position = arith.select %wins, %k, %at : i32
  te.yield %value, %position : f32, i32
}
"""


class Case(NamedTuple):
    """The stage `s` gives the value %s. Each `s` that stands alone gets the case's number."""

    stages: str
    steps: str
    expected: np.ndarray
    result: str = "%s"


def stage(domain, element="f32", position="%i, %k", then="", name="s"):
    return f"""
      %{name} = te.compute "{name}" {domain} -> {element} {{
        %x = te.read %X[{position}] : {MATRIX}
        {"%y = " + then if then else ""}
        te.yield {"%y" if then else "%x"} : {element}
      }}"""


def row_sum(count):
    return stage(f"(%i < {ROWS}) reduce add (%k < {count})")


def by_rows(threads, more=""):
    return f"""
      %i, %k = loops %s
      %ko, %ki = split %k [{threads}]
      bind %i "block.x"
      bind %ki "thread.x"
      {more}"""


def narrow(reducer, element, conversion, expected):
    domain = f"(%i < {ROWS}) reduce {reducer} (%k < 50)"
    return Case(stage(domain, element, then=conversion), by_rows(32), expected)


CASES = {
    "49 values on 128 threads": Case(row_sum(49), by_rows(128), X[:, :49].sum(1)),
    "an odd number of threads": Case(row_sum(COLUMNS), by_rows(49), X.sum(1)),
    "16 rows of 26 on two axes": Case(
        stage("(%i < 2) reduce add (%r < 16, %k < 26)", position="%i, %r * 26 + %k"),
        '%i, %r, %k = loops %s\n bind %i "block.x"\n bind %r "thread.y"\n bind %k "thread.x"',
        X[:2, :416].sum(1),
    ),
    "many warps on two axes": Case(
        stage("(%i < 2) reduce max (%r < 11, %k < 32)", position="%i, %r * 32 + %k"),
        '%i, %r, %k = loops %s\n bind %i "block.x"\n bind %r "thread.z"\n bind %k "thread.x"',
        X[:2, :352].max(1),
    ),
    "a warp for each row, with tails": Case(
        row_sum(70),
        """%i, %k = loops %s
           %io, %ii = split %i [4]
           %ko, %ki = split %k [32]
           bind %io "block.x"
           bind %ii "thread.y"
           bind %ki "thread.x"
        """,
        X[:, :70].sum(1),
    ),
    "where": Case(
        stage(f"(%i < {ROWS}) reduce add (%k < 70) where %k >= %i * 13"),
        by_rows(16),
        np.array([X[i, i * 13 : 70].sum() for i in range(ROWS)]),
    ),
    "continuing": Case(
        row_sum(100), by_rows(64, "%start = decompose_reduction %s, %ko"), X[:, :100].sum(1)
    ),
    "blocks inside a reduced loop": Case(
        row_sum(100), by_rows(32, "reorder %ko, %i"), X[:, :100].sum(1)
    ),
    "a fetch inside the reduced loops": Case(
        row_sum(100),
        by_rows(
            32,
            """%tile = cache_read %s [0] "shared"
               compute_at %tile, %ki
               %row, %step, %lane, %one, %column = loops %tile
               bind %column "thread.x"
            """,
        ),
        X[:, :100].sum(1),
    ),
    "columns": Case(
        stage(f"(%j < 20) reduce add (%k < {ROWS})", position="%k, %j"),
        """%j, %k = loops %s
           %jo, %ji = split %j [8]
           reorder %k, %jo, %ji
           bind %k "thread.y"
           bind %ji "thread.x"
           unroll %jo
        """,
        X[:, :20].sum(0),
    ),
    "more columns than registers": Case(
        stage(f"(%j < 70) reduce min (%k < {ROWS})", position="%k, %j"),
        '%j, %k = loops %s\n reorder %k, %j\n bind %k "thread.x"',
        X[:, :70].min(0),
    ),
    "a tuple": Case(
        f"""%s:2 = te.compute "s" (%i < {ROWS}) reduce @argmax (%k < {COLUMNS}) -> f32, i32 {{
              %x = te.read %X[%i, %k] : {MATRIX}
              %at = arith.index_cast %k : index to i32
              te.yield %x, %at : f32, i32
            }}""",
        by_rows(64),
        X.argmax(1).astype(np.int32),
        "%s#1",
    ),
    "i8": narrow("min", "i8", "arith.fptosi %x : f32 to i8", X[:, :50].min(1).astype(np.int8)),
    "i64": narrow("add", "i64", "arith.fptosi %x : f32 to i64", X[:, :50].sum(1).astype(np.int64)),
    "f16": narrow("add", "f16", "arith.truncf %x : f32 to f16", X[:, :50].sum(1).astype("f2")),
    "every thread needs the total": Case(
        stage(f"(%i < {ROWS}) reduce max (%k < 40)", name="s_top")
        + f"""%s = te.compute "s" (%i < {ROWS}, %j < 40) -> f32 {{
                %x = te.read %X[%i, %j] : {MATRIX}
                %top = te.read %s_top[%i] : tensor<{ROWS}xf32>
                %y = arith.subf %x, %top : f32
                te.yield %y : f32
              }}""",
        """%i, %j = loops %s
           %jo, %ji = split %j [32]
           bind %i "thread.y"
           bind %ji "thread.x"
           %top = stage "s_top"
           compute_at %top, %i
           %row, %one, %k = loops %top
           %ko, %ki = split %k [32]
           bind %ki "thread.x"
        """,
        X[:, :40] - X[:, :40].max(1, keepdims=True),
    ),
}


def module_of(cases):
    stages, steps, results, types = [], [], [], []
    for number, case in enumerate(cases):
        stages.append(re.sub(r'(?<=[%"])s(?=\b|_top)', f"s{number}", case.stages))
        results.append(case.result.replace("%s", f"%s{number}"))
        script = '%s = stage "s"\n' + case.steps
        script = re.sub(r"(?m)^\s*(%[^=\n]*= )?(?=\w)", r"\1schedule.", script)
        script = re.sub(r'(?<=")s(?="|_top)', f"s{number}", script)
        steps.append(re.sub(r"%(\w+)", rf"%\g<1>{number}", script))
        kind = case.expected.dtype
        shape = "".join(f"{size}x" for size in case.expected.shape)
        types.append(f"tensor<{shape}{kind.kind}{kind.itemsize * 8}>")
    lines = "\n".join
    return f"""{ARGMAX}
      func.func @main(%X: {MATRIX}) -> ({", ".join(types)}) {{
        {lines(stages)}
        return {", ".join(results)} : {", ".join(types)}
      }}
      schedule.script @main {{
        {lines(steps)}
      }}"""


def assert_all_right(outputs):
    for (name, case), output in zip(CASES.items(), outputs, strict=True):
        np.testing.assert_array_equal(output, case.expected, err_msg=name, strict=True)


def test_trees_in_shared_memory(npuc):
    artifact = npuc.compile(module_of(CASES.values()), *OPENCL, "--set", "threads.per_block=512")
    outputs, report = run_on_oclgrind(npuc, artifact, [X])
    assert report == ""
    assert_all_right(outputs)


def test_shuffles(npuc):
    assert_all_right(run_on_standin(npuc, npuc.compile(module_of(CASES.values()), *CUDA), [X]))


@pytest.mark.parametrize(
    ("name", "target", "shuffles", "barriers", "shared_buffers"),
    [
        ("49 values on 128 threads", "cuda", 5, 1, 1),
        ("49 values on 128 threads", "opencl", 0, 5, 1),
        ("an odd number of threads", "cuda", 0, 4, 1),
        ("many warps on two axes", "cuda", 9, 1, 1),
        ("a warp for each row, with tails", "cuda", 5, 0, 0),
        ("every thread needs the total", "cuda", 5, 1, 1),
    ],
)
def test_cost(npuc, name, target, shuffles, barriers, shared_buffers):
    model = npuc.save(module_of([CASES[name]]))
    text = npuc.succeed("npu-opt", model, f"--lower-to-npu=target={target}")
    counts = [text.count(word) for word in ("loop.shuffle", "loop.barrier", "in shared at")]
    assert counts == [shuffles, barriers, shared_buffers]
