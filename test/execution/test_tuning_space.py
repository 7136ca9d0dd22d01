"""Whatever a tuner draws from a space keeps the answer, and --tuning applies what it has kept."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

import quantized_models
from harness import assert_all_close, assert_refused, random_array, random_inputs, reference
from onnx_models import make_model, node

EXAMPLES = Path(__file__).parents[2] / "examples" / "tuning"
# More find rarer faults: NPUC_SPACE_SEEDS=200.
SEEDS = range(int(os.environ.get("NPUC_SPACE_SEEDS", "1")))
SIZES = ("--set", "vector.bytes=32", "--set", "vector.fma_units=2")


def conv(shape, weight, **attributes):
    nodes = [node("Conv", "x w b", "sum", **attributes), node("Relu", "sum", "y")]
    constants = {"w": random_array(*weight), "b": random_array(weight[0])}
    return make_model(nodes, {"x": shape}, constants=constants)


def expand_and_filter():
    nodes = [
        node("Conv", "x w", "wide"),
        node("Relu", "wide", "positive"),
        node("Conv", "positive v", "filtered", group=40, pads=[1] * 4),
        node("MaxPool", "filtered", "y", kernel_shape=[3, 2], strides=[2, 1]),
    ]
    constants = {"w": random_array(40, 12, 1, 1), "v": random_array(40, 1, 3, 3)}
    return make_model(nodes, {"x": [1, 12, 17, 13]}, constants=constants)


def rows_and_columns():
    nodes = [
        node("Softmax", "a", "rows"),
        node("ReduceSum", "b middle", "columns"),
        node("ReduceMax", "c", "greatest"),
        node("Transpose", "d", "turned", perm=[2, 0, 1]),
    ]
    inputs = {"a": [3, 11, 77], "b": [1, 9, 21, 35], "c": [9001], "d": [3, 37, 43]}
    outputs = ["rows", "columns", "greatest", "turned"]
    return make_model(nodes, inputs, outputs, {"middle": np.int64([1, 2])})


MODELS = {
    "matmul": lambda: make_model([node("MatMul", "a b", "y")], {"a": [2, 53, 270], "b": [270, 75]}),
    "conv1d": lambda: conv([2, 9, 61], [21, 9, 4], dilations=[2], pads=[3, 1]),
    "conv3d": lambda: conv([1, 18, 5, 7, 6], [35, 18, 2, 3, 2], strides=[1, 2, 1]),
    "winograd": lambda: conv([2, 27, 13, 10], [29, 27, 3, 3], pads=[1, 0, 1, 2]),
    "depthwise": expand_and_filter,
    "reductions": rows_and_columns,
    "int8": lambda: quantized_models.build("inverted_residual")[0],
}


def nests_of(npuc, model, *flags):
    path = npuc.save(npuc.emit(model, "graph", *flags))
    return npuc.save(npuc.succeed("npu-opt", path, "--lower-to-te", "--convert-te-to-loop"))


def drawn(npuc, path, seed):
    return npuc.succeed("npu-opt", path, f"--loop-sample-schedule=seed={seed}")


def scripts_of(text):
    return text[text.index("schedule.script") :]


@pytest.mark.parametrize("name", MODELS)
def test_draws_from_the_rules_keep_the_answer(npuc, name):
    model = MODELS[name]()
    inputs, path = random_inputs(model), nests_of(npuc, model, *SIZES)
    # No schedule may change a quantised result at all.
    expected = npuc.evaluate(model, inputs) if name == "int8" else reference(model, inputs)
    usual = npuc.succeed("npu-opt", path, "--loop-default-schedule")
    for seed in SEEDS:
        text = drawn(npuc, path, seed)
        assert seed or scripts_of(text) != scripts_of(usual)
        assert_all_close(npuc.evaluate(text, inputs), expected)


@pytest.mark.parametrize("name", ["downsample", "inverted_residual"])
def test_draws_for_an_npu_keep_the_answer(npuc, name):
    model = quantized_models.build(name)[0]
    flags = ("--target", "npu", "--set", "sram.accumulator_bytes=8192")
    inputs, path = random_inputs(model), nests_of(npuc, model, *flags)
    usual = npuc.succeed("npu-opt", path, "--loop-default-schedule")
    expected = npuc.evaluate(usual, inputs)
    for seed in SEEDS:
        text = drawn(npuc, path, seed)
        assert seed or scripts_of(text) != scripts_of(usual)
        assert_all_close(npuc.evaluate(text, inputs), expected)


@pytest.mark.parametrize("name", ["matmul", "reductions"])
def test_draws_for_a_gpu_are_within_its_limits(npuc, name):
    path = nests_of(npuc, MODELS[name](), "--target", "opencl")
    usual = npuc.succeed("npu-opt", path, "--loop-default-schedule")
    for seed in SEEDS:
        text = drawn(npuc, path, seed)
        assert seed or scripts_of(text) != scripts_of(usual)
        assert "kernel" in npuc.emit(text, "source")


def test_matmul_template(npuc):
    text = (EXAMPLES / "matmul.mlir").read_text()
    inputs = [random_array(250, 192), random_array(192, 300)]
    path = nests_of(npuc, text)
    for module in [text, *(drawn(npuc, path, seed) for seed in SEEDS)]:
        assert_all_close(npuc.evaluate(module, inputs), [inputs[0] @ inputs[1]])


def test_blur_template(npuc):
    path, image = nests_of(npuc, (EXAMPLES / "blur.mlir").read_text()), random_array(514, 1026)
    expected = np.lib.stride_tricks.sliding_window_view(image, (3, 3)).sum((2, 3))
    for seed in SEEDS:
        assert_all_close(npuc.evaluate(drawn(npuc, path, seed), [image]), [expected])


TURNED_STENCIL = """
func.func @NAME(%x: tensor<39x27xf32>) -> tensor<26x37xf32> {
  %p = te.compute "p" (%i < 39, %j < 26) -> f32 {
    %a = te.read %x[%i, %j] : tensor<39x27xf32>
    %b = te.read %x[%i, %j + 1] : tensor<39x27xf32>
    %s = arith.mulf %a, %b : f32
    te.yield %s : f32
  }
  %y = te.compute "y" (%j < 26, %i < 37) reduce add (%k < 3) -> f32 {
    %a = te.read %p[%i + %k, %j] : tensor<39x26xf32>
    te.yield %a : f32
  }
  return %y : tensor<26x37xf32>
}
"""


def test_general_tiles_keep_the_answer(npuc):
    names, x = [f"copy{i}" for i in range(6)], random_array(39, 27)
    path = nests_of(npuc, "".join(TURNED_STENCIL.replace("NAME", name) for name in names), *SIZES)
    p = x[:, :-1] * x[:, 1:]
    for seed in SEEDS:
        text = drawn(npuc, path, seed)
        # No other rule places an elementwise producer.
        assert seed or "schedule.compute_at %p," in text
        artifact = npuc.compile(text)
        for name in names:
            outputs = npuc.run(artifact, [x], "--entry", name)
            assert_all_close(outputs, [(p[:-2] + p[1:-1] + p[2:]).T])


# --tuning

KERNEL = """
func.func @main(%x: tensor<100xf32>) -> tensor<100xf32> {
  %y = te.compute "y" (%i < 100) -> f32 {
    %v = te.read %x[%i] : tensor<100xf32>
    %w = arith.addf %v, %v : f32
    te.yield %w : f32
  }
  return %y : tensor<100xf32>
}
"""


def script(name, steps, stage="y"):
    lookup = f'%y = schedule.stage "{stage}"\n%i = schedule.loops %y'
    return f"schedule.script @{name} {{\n{lookup}\n{steps}\n}}"


def split_by(size, stage="y"):
    return script("kernel", f"%outer, %by{size} = schedule.split %i [{size}]", stage)


def record(kernel, target, text="", status="winner", cost=50, **decisions):
    fields = {"format": "npuc-tuning", "version": 1, "kernel": kernel, "target": target}
    fields |= {"threads": 1, "name": "y", "status": status, "unit": "ns", "cost": cost}
    return json.dumps(fields | {"default_cost": 100, "decisions": decisions, "script": text}) + "\n"


def target_key(npuc, database, *flags):
    database.write_text(record("0", "another"))
    result = npuc.call(
        "npu-compile", npuc.save(KERNEL), "--emit=te", "-o-", "--tuning", database, *flags
    )
    return re.search(
        r"has no record for the target (\S+); its first is for another", result.stderr
    )[1]


@pytest.fixture
def task(npuc, tmp_path):
    """A database's path, and the keys of KERNEL and of the host."""
    noted = npuc.succeed("npu-opt", nests_of(npuc, KERNEL), "--loop-default-schedule=points=true")
    database = tmp_path / "tuning.jsonl"
    return database, (re.search(r'npuc.key = "(\w+)"', noted)[1], target_key(npuc, database))


def test_the_best_winner_that_still_applies_is_used_and_reported(npuc, task, tmp_path):
    database, keys = task
    database.write_text(
        record(*keys, split_by(3), "trial", cost=1)
        + record(*keys, split_by(5, stage="gone"), cost=10)
        + record(*keys, "no script at all", cost=20)
        + record(*keys, split_by(7), cost=40)
        + record(*keys, split_by(9), cost=80)
        + record(*keys, split_by(11), cost=5)[:90]
    )
    report = tmp_path / "report.json"
    flags = ("--emit=loop", "-o-", "--tuning", database, "--report", report)
    result = npuc.call("npu-compile", npuc.save(KERNEL), *flags)
    assert re.findall(r"loop.for %(by\d+)", result.stdout) == ["by7"]
    assert re.findall(r"stale tuning record .*?jsonl:(\d)", result.stderr) == ["2", "3"]
    assert "has no stage 'gone'" in result.stderr
    assert f"{database}:6" in result.stderr
    applied = {"kind": "schedule", "name": "main", "key": keys[0], "record": f"{database}:4"}
    assert json.loads(report.read_text())["tuning"] == [applied | {"speedup": 2.5}]

    x = random_array(100)
    assert_all_close(npuc.evaluate(result.stdout, [x]), [x + x])
    passes = (f"--npuc-load-tuning=file={database}", "--lower-to-loop")
    assert "%by7" in npuc.call("npu-opt", npuc.save(KERNEL), *passes).stdout


def test_a_winner_replaces_a_template_but_no_finished_script(npuc, task):
    database, keys = task
    database.write_text(record(*keys, split_by(7)))
    for number, wins in ('schedule.sample "n" [2, 7]', True), ("arith.constant 2 : index", False):
        own = script("main", f"%n = {number}\n%outer, %inner = schedule.split %i [%n]")
        assert ("%by7" in npuc.emit(KERNEL + own, "loop", "--tuning", database)) == wins


def test_a_renamed_target_keeps_its_winners(npuc, task):
    database, keys = task
    database.write_text(record(*keys, split_by(7)))
    flags = "--tuning", database, "--set=name=new-name"
    assert "%by7" in npuc.emit(KERNEL, "loop", *flags)
    assert "%by7" not in npuc.emit(KERNEL, "loop", *flags, "--set=cache.l1_bytes=2048")


def test_an_empty_database_gives_a_warning(npuc):
    (npuc.folder / "empty.jsonl").write_text("\n")
    result = npuc.call("npu-compile", npuc.save(KERNEL), "--emit=te", "-o-", "--tuning=empty.jsonl")
    assert_refused(result, "warning", "empty.jsonl has no records", status=0)


def test_winners_of_another_model_give_a_warning(npuc, task):
    database, (kernel, target) = task
    for key in kernel, "0" * 16:
        database.write_text(record(key, target, split_by(7)))
        flags = "--emit=loop", "-o-", "--tuning", database
        result = npuc.call("npu-compile", npuc.save(KERNEL), *flags)
        assert ("skipped all tuning records" in result.stderr) == (key != kernel)


def test_a_database_decides_an_algorithm(npuc, tmp_path):
    model, database = MODELS["winograd"](), tmp_path / "tuning.jsonl"
    graph = npuc.emit(model, "graph", *SIZES).replace(
        "attributes {", "attributes {npuc.algorithms = {}, ", 1
    )
    noted = npuc.succeed("npu-opt", npuc.save(graph), "--lower-to-te")
    key, values = re.search(r'"?(\w+)"? = {chosen.*?values = (\[.*?\])', noted).groups()
    usual, *others = json.loads(values)
    assert usual > 0
    assert others[0] == 0
    target, inputs = target_key(npuc, database, *SIZES), random_inputs(model)
    for value in others[:2]:
        database.write_text(record(key, target, algorithm=value))
        text = npuc.emit(model, "te", "--tuning", database, *SIZES)
        assert ("winograd" in text[text.index("func.func") :]) == (value > 0)
        assert f"chosen = {value} " in text
    assert_all_close(npuc.evaluate(text, inputs), reference(model, inputs))


def test_bad_databases(npuc, tmp_path):
    model, database = npuc.save(KERNEL), tmp_path / "tuning.jsonl"
    flags = ("--emit=loop", "--tuning", database, "-o")
    assert_refused(npuc.call("npu-compile", model, *flags, "-"), str(database))
    database.write_text(record("0", "another"))
    assert_refused(npuc.call("npu-compile", model, *flags, database), "input of this compile")
