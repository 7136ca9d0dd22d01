"""--emit static, and the files that it and --emit c write beside their output."""

import resource

import numpy as np
import pytest
from boards import BOARDS
from embedded import (
    CLANG,
    DIGITS,
    LLVM_BIN,
    SEVEN,
    WARNINGS,
    build_sample,
    build_text,
    execute,
    run_sample,
    runtime_flags,
    write,
)

import quantized_models
from harness import ROOT, assert_all_close, assert_refused, random_array, reference
from onnx_models import make_model, node, single_op

MICROKERNEL = ROOT / "examples" / "microkernel"


def test_the_sample_runs_the_digits_model(npuc):
    library = write(npuc, DIGITS, "digits.a")
    flags = [*runtime_flags(), "-Wl,--fatal-warnings"]
    program = build_sample(npuc, library, flags=flags)
    expected = reference(DIGITS, [SEVEN])
    assert_all_close(run_sample(npuc, program, [SEVEN], expected), expected)
    assert_refused(
        npuc.call(program, npuc.save_array(SEVEN.astype(np.int32))), "256 bytes of type f4"
    )
    include = f"-I{ROOT / 'include'}"
    execute(npuc.folder, CLANG, *WARNINGS, include, "-fsyntax-only", "-xc++", "digits_sample.c")

    listed = execute(npuc.folder, LLVM_BIN / "llvm-nm", "--extern-only", "--format=posix", library)
    symbols = {line.split()[0] for line in listed.splitlines() if " " in line}
    assert {name for name in symbols if not name.startswith("digits.")} == {"digits_artifact"}


def test_two_models_link_into_one_program(npuc):
    """Their kernels and their linked functions have the same names, and do different things."""
    source = (MICROKERNEL / "gemm.c").read_text(encoding="utf-8")
    for name, sign in ("plus", "+="), ("minus", "-="):
        (npuc.folder / "gemm.c").write_text(source.replace("] += ", f"] {sign} "), encoding="utf-8")
        execute(npuc.folder, CLANG, "-fPIC", "-ffreestanding", "-c", "gemm.c")
        flags = ["--intrinsics", MICROKERNEL / "gemm.mlir", "--link", "gemm.o", "--name", name]
        write(npuc, MICROKERNEL / "matmul.mlir", f"lib{name}.a", *flags)
    write(npuc, make_model([node("NonZero", "x", "y")], {"x": ["n"]}), "find.a", "--dim", "n=2,3")
    main = """
    #include "find.h"
    #include "libminus.h"
    #include "libplus.h"
    #include <assert.h>
    #include <string.h>
    static int refuses(NpucError *error, const char *words) {
      int does = error && strstr(npuc_error_message(error), words);
      npuc_error_free(error);
      return does;
    }
    static float a[PLUS_INPUT_0_COUNT], b[PLUS_INPUT_1_COUNT], c[PLUS_OUTPUT_0_COUNT];
    int main(void) {
      NpucInstanceOptions options = {.struct_size = sizeof options, .threads = 2};
      NpucInstance *plus, *minus, *find;
      assert(!plus_create_instance(&options, &plus) && !minus_create_instance(NULL, &minus));
      assert(npuc_instance_thread_count(plus) == 2);
      a[PLUS_INPUT_0_COUNT - 1] = 2, b[PLUS_INPUT_1_COUNT - 1] = 3;
      assert(!plus_run(plus, a, b, c) && c[PLUS_OUTPUT_0_COUNT - 1] == 6);
      assert(!minus_run(minus, a, b, c) && c[MINUS_OUTPUT_0_COUNT - 1] == -6);

      assert(refuses(minus_run(plus, a, b, c), "another model"));
      assert(refuses(minus_run(NULL, a, b, c), "NULL"));

      int64_t places[FIND_MAIN_N_3_Y_COUNT], shape[FIND_MAIN_N_3_Y_RANK];
      assert(!find_main_n_3_create_instance(NULL, &find));
      assert(!find_main_n_3_run(find, (float[]){1, 0, 1}, places, shape));
      assert(shape[0] == 1 && shape[1] == 2 && places[1] == 2);
      assert(refuses(find_main_n_3_run(find, NULL, places, shape), "NULL"));
      assert(refuses(find_main_n_2_run(find, (float[]){1, 0}, places, shape), "another entry"));
      npuc_instance_destroy(plus), npuc_instance_destroy(minus), npuc_instance_destroy(find);
      return 0;
    }
    """
    flags = ["-L.", "-lplus", "-lminus", "find.a", *runtime_flags()]
    execute(npuc.folder, build_text(npuc, main, flags=flags))


def test_a_library_for_an_npu(npuc):
    model, inputs = quantized_models.build("gemm")
    expected = npuc.evaluate(model, inputs, "--target", "npu")
    library = write(npuc, model, "m.a", "--target", "npu", "--no-fallback")
    program = build_sample(npuc, library, flags=runtime_flags())
    assert_all_close(run_sample(npuc, program, inputs, expected), expected)


@pytest.mark.parametrize("target", ["aarch64", "riscv64"])
def test_a_library_for_a_board(npuc, target):
    x, w = random_array(3, 5), random_array(5, 4)
    library = write(npuc, single_op("MatMul", x, constants=[w]), "m.a", "--target", target)
    runtime = ROOT / "build" / "cross" / target / "lib" / "libnpuc_runtime.a"
    flags = [
        f"--target={target}-linux-gnu",
        "-fuse-ld=lld",
        f"-I{ROOT / 'include'}",
        runtime,
        "-lm",
    ]
    launcher = [f"qemu-{target}", "-cpu", BOARDS[target].cpu, "-L", f"/usr/{target}-linux-gnu"]
    program = build_sample(npuc, library, flags=flags)
    assert_all_close(run_sample(npuc, program, [x], [x @ w], launcher), [x @ w])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("kind", "name"), [("static", "m.a"), ("c", "m.c")])
def test_the_files_are_replaced_together_or_not_at_all(npuc, kind, name):
    small = npuc.save(single_op("Add", [3], constants=[random_array(3)]))
    large = npuc.save(single_op("Add", [50000], constants=[random_array(50000)]))
    write(npuc, small, name)
    before = contents(npuc.folder)
    write(npuc, small, name)
    assert contents(npuc.folder) == before

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    result = npuc.call("npu-compile", large, "--emit", kind, "-o", name, preexec_fn=limit_files)
    assert_refused(result, f"cannot write '{name}'")
    assert contents(npuc.folder) == before


def test_outputs_that_will_not_do(npuc):
    model = npuc.save(single_op("Relu", [3]))
    (npuc.folder / "mine.h").write_text("int mine;\n", encoding="utf-8")
    before = contents(npuc.folder)
    cases = {"mine.a": "npuc has not written", "m.h": "the same file", "-": "name a file"}
    cases |= {"/dev/null": "name a file", 'a"b.a': "cannot include"}
    for path, words in cases.items():
        assert_refused(npuc.call("npu-compile", model, "--emit", "static", "-o", path), words)
    assert contents(npuc.folder) == before


def test_warnings_about_the_form_of_the_output(npuc):
    model = npuc.save(single_op("Relu", [3]))

    def warnings(*flags):
        result = npuc.call("npu-compile", model, *flags)
        assert result.returncode == 0, result.stderr
        return result.stderr

    assert not warnings("-o", "m.so")
    assert "'m.c' is a shared object, but its name suggests --emit c" in warnings("-o", "m.c")
    assert "suggests --emit static" in warnings("-o", "m.a")
    assert not warnings("-o", "m.c", "--emit", "c")
    assert not warnings("-o", "m.c", "--emit", "c")
    assert "'m_sample.c' were those of --emit c" in warnings("-o", "m.a", "--emit", "static")
    assert not warnings("-o", "m.a", "--emit", "static")
    assert "were those of --emit static" in warnings("-o", "m.c", "--emit", "c")


@pytest.mark.parametrize(
    ("shape", "others"),
    [((1, 3, 2, 2), [(1, 2, 2, 3), (3, 2, 2), (1, 3, 2, 2, 1)]), ((3,), [(1, 3)]), ((), [(1,)])],
)
def test_the_sample_checks_the_shape(npuc, shape, others):
    program = build_sample(npuc, write(npuc, single_op("Abs", list(shape)), "m.c"))
    ones = np.ones(shape, np.float32)
    assert_all_close(run_sample(npuc, program, [-ones], [ones]), [ones])
    ones.tofile(npuc.folder / "bare")
    execute(npuc.folder, program, "bare")
    wanted = f"shape ({','.join(map(str, shape))})"
    for other in others:
        assert_refused(npuc.call(program, npuc.save_array(ones.reshape(other))), wanted)
