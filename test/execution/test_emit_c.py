"""--emit c gives what an artifact does, in C that is strictly C99 and needs nothing."""

import re

import numpy as np
import pytest
from embedded import (
    CLANG,
    DIGITS,
    LLVM_BIN,
    SEVEN,
    STRICT,
    TRAPS,
    WARNINGS,
    build_sample,
    build_text,
    evaluate_c,
    execute,
    run_sample,
    write,
)
from gpu_models import Branches
from onnx import TensorProto, numpy_helper
from source_programs import add_accesses, add_arithmetic, add_doubles, program_of

import quantized_models
from harness import (
    BIN_DIR,
    ROOT,
    assert_all_close,
    assert_refused,
    assert_same_bits,
    random_array,
    random_inputs,
    reference,
)
from onnx_models import make_model, node, single_op

MICROKERNEL = ROOT / "examples" / "microkernel"
CORTEX_M4 = ["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-meabi", "gnu"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_the_digits_model_runs_on_a_cortex_m(npuc):
    printed = execute(
        npuc.folder, "env", f"NPUC_BIN_DIR={BIN_DIR}", ROOT / "examples/bare_metal/run"
    )
    probabilities = re.search(r"probabilities: (.*)", printed)[1].split()
    [expected] = reference(DIGITS, [SEVEN])
    np.testing.assert_allclose(np.float32(probabilities), expected.ravel(), atol=2e-6)
    assert "digit 7," in printed
    stack, ram = (int(re.search(rf"{what}: (\d+)", printed)[1]) for what in ("stack", "RAM"))
    assert stack < 1024
    assert ram < 16384, "the weights must stay in flash"


def test_operators_and_types(npuc):
    m = Branches()
    x = m.op("Conv", m.input(1, 3, 6, 5), m.weight(5, 3, 3, 3), m.weight(5), pads=[1, 1, 1, 0])
    m.output("MaxPool", m.op("Sigmoid", x), kernel_shape=[2, 2])
    m.output("LayerNormalization", m.input(3, 70), m.weight(70))
    m.output("LSTM", m.input(3, 1, 2), m.weight(1, 12, 2), m.weight(1, 12, 3), hidden_size=3)
    m.output("ArgMax", m.input(4, 9), axis=1)
    half = m.op("Add", m.input(5, dtype=np.float16), m.weight(5, dtype=np.float16))
    m.outputs.append(half)
    rounded = m.op("Cast", m.input(5), to=TensorProto.BFLOAT16)
    m.output("Cast", rounded, to=TensorProto.FLOAT)
    m.output("Xor", m.input(3, dtype=np.bool_), m.constant(np.array([True, False, True])))
    m.output("Max", m.input(3, dtype=np.int64), m.constant(np.int64([-(2**63), 2**63 - 1, 1])))
    m.output("Add", m.input(2, dtype=np.uint64), m.constant(np.uint64([2**64 - 9, 2**63])))
    m.output("Mul", m.input(3, dtype=np.float64), m.constant(np.float64([0.1, -5e-324, 1e300])))
    m.output("Add", m.input(4), m.constant(np.float32([np.inf, -np.inf, np.nan, 1e-45])))
    m.output("Neg", m.input(0, 3))
    model = m.model()
    inputs = random_inputs(model)
    expected = npuc.evaluate(model, inputs)
    assert_all_close(evaluate_c(npuc, model, inputs, expected), expected, 1e-5)


def test_arithmetic_gives_the_bits_that_an_artifact_does(npuc):
    program = program_of(add_arithmetic, add_accesses, add_doubles)
    fused = r"math\.fma (%\w+, %\w+), %\w+( : \S*f64)"
    npuc.compile_refuses(program.text(), "'math.fma' op needs", flags=["--emit", "c"])
    model = npuc.save(re.sub(fused, r"arith.mulf \1\2", program.text()))
    expected = npuc.evaluate(model, program.inputs)
    assert_same_bits(evaluate_c(npuc, model, program.inputs, expected), expected)


@pytest.mark.parametrize(
    ("compiler", "flags"), [(CLANG, TRAPS), ("gcc", ["-O2", "-mfpmath=387"])], ids=["clang", "x87"]
)
def test_what_stands_in_for_the_math_library(npuc, compiler, flags):
    functions = {"Sqrt": np.sqrt, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint}
    m, inputs, expected = Branches(), [], []
    for dtype in np.float32, np.float64:
        limits, generator = np.finfo(dtype), np.random.default_rng(0)
        whole = 2.0**limits.nmant
        edges = [0, 0.5, 1, 1.5, 2.5, 4 - 2 * limits.eps, whole - 0.5, whole + 1, np.inf, np.nan]
        edges += [limits.max, limits.tiny, limits.smallest_subnormal, 3 * limits.smallest_subnormal]
        patterns = np.frombuffer(generator.bytes(500 * limits.dtype.itemsize), dtype)
        small = generator.normal(0, 50, 100).astype(dtype)
        inputs.append(np.concatenate([dtype(edges), -dtype(edges), patterns, small]))
        x = m.input(len(inputs[-1]), dtype=dtype)
        for name, function in functions.items():
            m.output(name, x)
            expected.append(function(inputs[-1]))
    program = build_sample(npuc, write(npuc, m.model(), "m.c"), compiler=compiler, flags=flags)
    assert_same_bits(run_sample(npuc, program, inputs, expected), expected)


def c_values(array):
    return ", ".join(map(str, array.ravel().tolist()))


def test_a_quantized_network_on_a_big_endian_machine_of_32_bits(npuc):
    model, [x] = quantized_models.build("flattened_dense")
    [y] = npuc.evaluate(model, [x])
    main = f"""
    #include "net.h"
    #include <stddef.h>
    static const {x.dtype}_t x[] = {{{c_values(x)}}};
    static const {y.dtype}_t expected[] = {{{c_values(y)}}};
    void *memset(void *memory, int value, size_t size) {{
      while (size) ((char *)memory)[--size] = (char)value;
      return memory;
    }}
    void _start(void) {{
      {y.dtype}_t y[{y.size}];
      int wrong = net_run(x, y) != 0 || *(const char *)&(uint32_t){{1}} == 1;
      for (int i = 0; i < {y.size}; i++) wrong |= y[i] != expected[i];
      __asm__ volatile("mov r0, %0; mov r7, #1; svc 0" : : "r"(wrong) : "r0", "r7");
    }}
    """
    flags = ["--target=armebv7-none-eabihf", "-mcpu=cortex-a15", "-meabi", "gnu", "-O1"]
    flags += ["-ffreestanding", "-nostdlib", "-fuse-ld=lld"]
    assert len(np.unique(y)) > 2
    execute(
        npuc.folder, "qemu-armeb", build_text(npuc, main, write(npuc, model, "net.c"), flags=flags)
    )


def test_it_needs_no_library_and_exports_only_its_functions(npuc):
    m = Branches()
    m.output("Erf", m.op("Sqrt", m.op("Round", m.op("Softmax", m.input(9)))))
    source = write(npuc, m.model(), "out.c", "--name", "Net")
    flags = ["-ffreestanding", "-nostdlibinc", "-DNET_NO_STATIC_ARENA"]
    execute(npuc.folder, CLANG, *CORTEX_M4, *STRICT, *flags, "-c", source)
    symbols = [
        row.split()[-2:] for row in execute(npuc.folder, LLVM_BIN / "llvm-nm", "out.o").splitlines()
    ]
    assert {name for kind, name in symbols if kind == "U"} <= {"memset"}
    assert {name for kind, name in symbols if kind == "T"} == {"Net_run_in", "Net_status_text"}
    assert {kind for kind, _ in symbols} <= set("UTtr"), "it must have no variables"


def test_statuses_defaults_bounds_and_entry_points(npuc):
    nodes = [node("Gather", "table ids", "rows", name="look up"), node("NonZero", "mask", "places")]
    inputs = {"ids": np.int64([0]), "mask": [2, "n"], "table": [3]}
    model = make_model(nodes, inputs, ["rows", "places"])
    model.graph.initializer.append(numpy_helper.from_array(np.float32([5, 6, 7]), "table"))
    main = """
    #include "m.h"
    #include <assert.h>
    #include <stdlib.h>
    #include <string.h>
    int main(void) {
      const float mask[] = {0, 1, 0, 1, 0, 0}, table[] = {1, 2, 3};
      float row;
      int64_t id = -1, places[M_MAIN_N_3_PLACES_COUNT], shape[M_MAIN_N_3_PLACES_RANK];
      assert(M_MAIN_N_2_PLACES_DIM1 == 4 && M_MAIN_N_3_PLACES_BYTES == sizeof places);
      assert(m_main_n_3_run(&id, mask, NULL, &row, places, shape) == 0 && row == 7);
      assert(shape[0] == 2 && shape[1] == 2);
      assert(memcmp(places, (int64_t[]){0, 1, 1, 0}, 32) == 0);

      m_arena *arena = malloc(sizeof *arena);
      memset(arena, 0xff, sizeof *arena);
      id = 3;
      int status = m_main_n_2_run_in(arena, &id, mask, table, &row, places, NULL);
      assert(status > 0 && arena->value_at_fault == 3);
      assert(!strcmp(m_status_text(status), "node 'look up': its index must be from -3 to 2"));
      id = 1;
      assert(m_main_n_2_run_in(arena, &id, mask, table, &row, places, NULL) == 0 && row == 2);
      assert(memcmp(places, (int64_t[]){0, 1, 1, 1}, 32) == 0);
      assert(m_main_n_2_run_in(arena, &id, NULL, table, &row, places, shape) == -1);
      free(arena);
      return 0;
    }
    """
    source = write(npuc, model, "m.c", "--dim", "n=2,3")
    execute(npuc.folder, build_text(npuc, main, source, flags=["-fsanitize=address", *TRAPS]))


def test_names_stay_text(npuc):
    names = ["a:0", "a.0", "a_0", "A_0", "int", "class", "arena", "x_t", "NULL", "0", "größe", "名"]
    names += ["*/ #error", "??/", "end\\", "two\\\nlines", "q\"'", "%s%n", "{stem}", "npuc_arena"]
    names += ["m_run_in", "M_A_0_COUNT", "long" * 2000]
    text = "".join(names[:-1])
    nodes = [
        node("Sum", names, ["sum"], name=text),
        node("Gather", "sum i", [text], name=text[::-1]),
    ]
    model = make_model(nodes, {name: [2] for name in names} | {"i": np.int64([0])})
    source = write(npuc, model, "é m's %s.c", "--name", "m")
    execute(npuc.folder, "gcc", *STRICT, "-fsyntax-only", source)
    header = source.with_suffix(".h")
    execute(npuc.folder, CLANG, *WARNINGS, "-fsyntax-only", "-xc++", header)
    assert re.search(r"'a_0': [^#]*#define M_A_0_COUNT 2\n", header.read_text(encoding="ascii"))

    program = build_sample(npuc, source)
    files = [npuc.save_array(np.float32([0, 2**k])) for k in range(len(names))]
    printed = execute(npuc.folder, program, *files, npuc.save_array(np.int64([1])))
    assert printed == f"{text}: {2 ** len(names) - 1}\n"
    assert_refused(npuc.call(program, *files, npuc.save_array(np.int64([2]))), text[::-1])


def test_a_schedule_may_call_functions_of_the_program(npuc):
    flags = ["--intrinsics", MICROKERNEL / "gemm.mlir"]
    source = write(npuc, MICROKERNEL / "matmul.mlir", "m.c", *flags)
    program = build_sample(npuc, source, flags=[MICROKERNEL / "gemm.c"])
    a, b = random_array(50, 300), random_array(300, 70)
    assert "gemm_update(" in source.read_text(encoding="ascii")
    assert_all_close(run_sample(npuc, program, [a, b], [a @ b]), [a @ b])


def test_other_targets_and_levels(npuc):
    model, inputs = quantized_models.build("gemm")
    expected = npuc.evaluate(model, inputs)
    assert_all_close(
        evaluate_c(npuc, model, inputs, expected, "--target", "aarch64-dotprod"), expected
    )

    loops = npuc.save(npuc.emit(model, "loop", "--target", "portable"))
    streamed = [
        npuc.succeed("npu-compile", m, "--emit", "c", "-o", "-") for m in (npuc.save(model), loops)
    ]
    assert streamed[0] == streamed[1]
    assert re.search(
        r"#define MODEL_\w+_SCALE \(0\.\d+f\)\n#define MODEL_\w+_ZERO_POINT", streamed[0]
    )
    assert '#include "' not in streamed[0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--emit", "c", "--target", "npu"], "is an NPU"),
        (["--emit", "static", "--target", "portable"], "only for --emit c"),
        (["--emit", "c", "--name", "a-b"], "--name 'a-b': it must begin with a letter"),
        (["--emit", "c", "--name", "npuc_model"], "the runtime's"),
        (["--name", "a"], "--name applies only"),
    ],
)
def test_refusals(npuc, flags, words):
    npuc.compile_refuses(single_op("Relu", [3]), words, flags=flags)
    assert not list(npuc.folder.glob("*.[ch]"))


def test_a_large_file_gets_a_warning_with_the_remedy(npuc):
    def warnings(weights, kind="c"):
        model = npuc.save(single_op("Add", [weights.size], constants=[weights]))
        result = npuc.call("npu-compile", model, "--emit", kind, "-o", f"m_{kind}.{kind}")
        assert result.returncode == 0
        return result.stderr

    weights = random_array(1_300_000)
    warning = warnings(weights)
    assert f"the C has {(npuc.folder / 'm_c.c').stat().st_size // 10**6} MB" in warning
    assert "--emit static" in warning
    assert warnings(weights, "static") == warnings(weights[:1000]) == ""


def test_fast_math_is_refused_by_the_source(npuc):
    source = write(npuc, single_op("Exp", [3]), "m.c")
    assert_refused(npuc.call(CLANG, "-ffast-math", "-fsyntax-only", source), "without -ffast-math")
