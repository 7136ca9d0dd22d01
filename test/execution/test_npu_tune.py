"""npu-tune. Gains are asserted only on the NPU, whose cycles are exact."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from gpu_harness import CUDA, standin_environment
from rpc_messages import DEVICE, JOB, frame, greeting, words

import quantized_models
from harness import BIN_DIR, HANG_SECONDS, ROOT, assert_refused, describe, random_array, wait_for
from onnx_models import make_model, node, single_op
from upstream_mlir import LLVM_ROOT

NPU = ("--target", "npu", "--set", "dram.latency_cycles=400")
SERVER = shlex.join([str(BIN_DIR / "npu-rpc"), "--stdio", "--cache-size", "0"])


def vector_add(sizes):
    return f"""
func.func @main(%A: tensor<1000xf32>, %B: tensor<1000xf32>) -> tensor<1000xf32> {{
  %C = te.compute "C" (%i < 1000) -> f32 {{
    %a = te.read %A[%i] : tensor<1000xf32>
    %b = te.read %B[%i] : tensor<1000xf32>
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }}
  return %C : tensor<1000xf32>
}}
schedule.script @main {{
  %C = schedule.stage "C"
  %i = schedule.loops %C
  %size = schedule.sample "size" {list(sizes)}
  %outer, %inner = schedule.split %i [%size]
}}"""


def tune(npuc, model, database, *flags, **options):
    output = npuc.succeed("npu-tune", npuc.save(model), "-o", database, "--json", *flags, **options)
    return json.loads(output)


def records(npuc, database, status="trial"):
    """Without a last line that is still being written."""
    path = npuc.folder / database
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if record["status"] == status]


def cycles(npuc, model, *flags):
    artifact = npuc.compile(model, *NPU, *flags)
    folder = npuc.fresh_path("outputs")
    run = npuc.succeed("npu-run", artifact, "--random-inputs", "--json", "--output-dir", folder)
    return json.loads(run)["npu"]["cycles"], np.load(folder / "output_0.npy")


def test_fewer_cycles_and_the_same_answer(npuc):
    model = npuc.save(quantized_models.build("residual")[0])
    flags = *NPU, "--trials", 16, "--seed", 1
    result = tune(npuc, model, "a.jsonl", *flags, "--plot", "trials.svg")
    before, expected = cycles(npuc, model)
    after, actual = cycles(npuc, model, "--tuning", "a.jsonl")
    assert after < before
    np.testing.assert_array_equal(actual, expected)
    assert (result["unit"], result["default_cost"], result["cost"]) == ("cycles", before, after)
    assert (result["ended"], result["trials"], result["failed_trials"]) == ("trials", 16, 0)
    assert ET.parse(npuc.folder / "trials.svg").getroot().tag.endswith("svg")

    tune(npuc, model, "b.jsonl", *NPU, "--trials", 8, "--seed", 1)
    first, second = ([r["script"] for r in records(npuc, f"{name}.jsonl")] for name in "ab")
    assert first[:7] == second[:7]

    again = tune(npuc, model, "a.jsonl", *NPU, "--trials", 2)
    assert again["earlier_trials"] == 16
    npuc.succeed("npu-check", model, *NPU, "--tuning", "a.jsonl")
    assert again["cost"] == cycles(npuc, model, "--tuning", "a.jsonl")[0] <= after
    assert len({(r["kernel"], r["script"]) for r in records(npuc, "a.jsonl")}) == 18


def test_a_winner_that_slows_the_model_is_withdrawn(npuc):
    model = npuc.save(quantized_models.build("residual")[0])
    tune(npuc, model, "found.jsonl", *NPU, "--trials", 6, "--strategy", "random")
    worst = max(records(npuc, "found.jsonl"), key=lambda r: r["cost"] / r["default_cost"])
    liar = worst | {"status": "winner", "cost": worst["default_cost"] // 2}
    (npuc.folder / "a.jsonl").write_text(json.dumps(liar) + "\n")
    before, _ = cycles(npuc, model)
    assert cycles(npuc, model, "--tuning", "a.jsonl")[0] > before
    tune(npuc, model, "a.jsonl", *NPU, "--trials", 1)
    assert cycles(npuc, model, "--tuning", "a.jsonl")[0] <= before


def test_faulty_candidates_are_recorded_as_failures(npuc):
    plugin = npuc.folder / "faulty.so"
    includes = [f"-I{ROOT / 'include'}", f"-I{LLVM_ROOT / 'include'}"]
    source = ROOT / "test/execution/faulty_schedules.c"
    command = [LLVM_ROOT / "bin/clang", "-shared", "-fPIC", *includes, source, "-o", plugin]
    subprocess.run(command, check=True)
    model = vector_add([8, 3, 5, 7, 9, 11, 13, 4, 16])
    result = tune(npuc, model, "a.jsonl", "--trials", 50, "--plugin", plugin)
    assert (result["ended"], result["trials"], result["failed_trials"]) == ("exhausted", 8, 6)
    failures = {r["decisions"]["size"]: r.get("failure") for r in records(npuc, "a.jsonl")}
    assert failures[4] is failures[16] is None
    assert "the compiler crashed" in failures[3]
    assert "compiling took over" in failures[5]
    assert "a wrong answer" in failures[7]
    assert "signal" in failures[9] or "exit" in failures[9]
    assert "eleven is refused" in failures[11]
    assert "time limit" in failures[13]
    assert {r["decisions"]["size"] for r in records(npuc, "a.jsonl", "winner")} <= {4, 16}


def test_kernels_get_valid_indices_and_weights(npuc):
    nodes = [
        node("Sub", "ids offset", "rows"),
        node("Gather", "table rows", "x", name="embed"),
        node("MatMul", "x w", "y"),
    ]
    constants = {
        "offset": np.int64(1000),
        "table": random_array(50, 32),
        "w": random_array(32, 48, seed=1),
    }
    ids = np.arange(1000, 1024)
    model = npuc.save(make_model(nodes, {"ids": ids}, constants=constants))
    refused = npuc.call("npu-tune", model, "-o", "a.jsonl", "--trials", 8)
    assert_refused(refused, "'embed'", "--input")
    result = tune(npuc, model, "a.jsonl", "--trials", 8, *npuc.input_flags([ids]))
    assert (result["trials"], result["failed_trials"]) == (8, 0)
    assert all(task["launches"] and not task["problem"] for task in result["tasks"])
    npuc.check(model, [ids], "--tuning", "a.jsonl")


def test_inputs_are_not_blamed_for_another_architecture(npuc):
    flags = "-o", "a.jsonl", "--trials", 1, "--target", "riscv64"
    result = npuc.call("npu-tune", npuc.save(vector_add([8, 4])), *flags)
    assert "--input" not in assert_refused(result, "the file is for RISC-V", "--remote")


def test_algorithms_are_tried(npuc):
    model = npuc.save(single_op("Conv", [1, 32, 8, 8], constants=[random_array(32, 32, 3, 3)]))
    tune(npuc, model, "a.jsonl", "--trials", 4, "--threads", 1)
    (first,) = (r for r in records(npuc, "a.jsonl") if not r["script"])
    assert list(first["decisions"]) == ["algorithm"]
    npuc.check(model, None, "--tuning", "a.jsonl")


def test_a_gpu(npuc):
    model = single_op("MatMul", [16, 32], [32, 16])
    result = tune(npuc, model, "a.jsonl", *CUDA, "--trials", 3, env=standin_environment())
    assert result["trials"] == 3 > result["failed_trials"]
    assert result["target"].startswith("cuda-")


def test_shards_tune_different_kernels(npuc):
    model = npuc.save(quantized_models.build("residual")[0])
    for i in 1, 2:
        tune(npuc, model, f"{i}.jsonl", *NPU, "--trials", 2, "--shard", f"{i}/2")
    first, second = ({r["kernel"] for r in records(npuc, f"{i}.jsonl")} for i in (1, 2))
    assert first and second and not first & second
    npuc.succeed("npu-tune", "--merge", "1.jsonl", "2.jsonl", "-o", "all.jsonl")
    assert len(records(npuc, "all.jsonl")) == 4


class Run:
    """A run that would go on for long, in a process group of its own."""

    def __init__(self, npuc, *flags):
        self.npuc = npuc
        self.model = npuc.save(vector_add(range(2, 900)))
        (npuc.folder / "tmp").mkdir()
        self.process = subprocess.Popen(
            [BIN_DIR / "npu-tune", self.model, "-o", "a.jsonl", "--json", "--budget=900", *flags],
            cwd=npuc.folder,
            env=os.environ | {"TMPDIR": str(npuc.folder / "tmp")},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def wait_for_trials(self, more=1):
        count, deadline = len(records(self.npuc, "a.jsonl")), time.monotonic() + HANG_SECONDS
        while len(records(self.npuc, "a.jsonl")) < count + more:
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)
        output, _ = self.process.communicate(timeout=HANG_SECONDS)
        assert self.process.returncode == 0
        return json.loads(output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def test_ctrl_c(npuc):
    with Run(npuc) as run:
        run.wait_for_trials()
        result = run.interrupt()
    assert (result["ended"], result["failed_trials"]) == ("interrupted", 0)
    assert result["trials"] == len(records(npuc, "a.jsonl"))
    assert list((npuc.folder / "tmp").glob("npu-tune-*")) == []


def test_resuming_after_a_kill(npuc):
    with Run(npuc) as run:
        run.wait_for_trials()
        assert os.listdir(npuc.folder / "tmp")
        os.killpg(run.process.pid, signal.SIGKILL)
    wait_for(lambda: not os.listdir(npuc.folder / "tmp"))
    earlier = records(npuc, "a.jsonl")
    with (npuc.folder / "a.jsonl").open("a") as database:
        database.write(json.dumps(earlier[0], separators=(",", ":"))[:90])
    result = npuc.call("npu-tune", run.model, "-o", "a.jsonl", "--trials", 2)
    assert result.returncode == 0, describe(result)
    assert "warning: a.jsonl:" in result.stderr
    assert "trials:  2 in" in result.stdout
    assert f"after {len(earlier)} in earlier runs" in result.stdout


def test_devices_that_are_lost(npuc):
    def device(name):
        """It can be reached until its file says otherwise."""
        server = shlex.join([str(BIN_DIR / "npu-rpc"), "--stdio", "--cache-dir", name])
        script = f"test ! -e {name}.gone && echo $$ > {name}.pid && exec {server}"
        return f"--remote=exec:exec sh -c {shlex.quote(script)}"

    (npuc.folder / "never.gone").touch()
    with Run(npuc, device("never"), device("returns"), device("leaves")) as run:
        run.wait_for_trials()
        (npuc.folder / "leaves.gone").touch()
        for name in "returns", "leaves":
            os.kill(int((npuc.folder / f"{name}.pid").read_text()), signal.SIGKILL)
        run.wait_for_trials(more=17)
        result = run.interrupt()
    returns, leaves = result["devices"]
    assert returns["lost"] is None and leaves["lost"]
    assert returns["trials"] > leaves["trials"]
    assert result["failed_trials"] == 0


GARBLED = greeting() + frame(DEVICE, words(0, 0, 0, 0, 1, 0)) + frame(77)


def test_a_server_that_breaks_the_protocol_is_not_tried_again(npuc):
    (npuc.folder / "answer").write_bytes(GARBLED)
    remote = "--remote=exec:echo >> calls; cat answer; cat > /dev/null"
    result = npuc.call("npu-tune", npuc.save(vector_add([8, 4])), "-oa.jsonl", "--trials=1", remote)
    message = assert_refused(result, "breaks the protocol", "unknown type 77", "no device is left")
    assert "tried again" not in message and not result.stdout
    assert (npuc.folder / "calls").read_text() == "\n"


def test_a_run_whose_only_server_dies_has_a_summary(npuc):
    # What answers in its place spares the run two minutes of waiting.
    (npuc.folder / "answer").write_bytes(GARBLED)
    first = f"test ! -e pid && echo $$ > pid && exec {SERVER}"
    with Run(npuc, f"--remote=exec:{first}; cat answer; cat > /dev/null") as run:
        run.wait_for_trials()
        os.kill(int((npuc.folder / "pid").read_text()), signal.SIGKILL)
        result = json.loads(run.process.communicate(timeout=HANG_SECONDS)[0])
    assert (run.process.returncode, result["ended"]) == (1, "failed")
    assert "no device is left" in result["error"] and result["devices"][0]["lost"]
    assert result["trials"] == len(records(npuc, "a.jsonl")) > 0


def test_a_slip_in_a_template_is_reported(npuc):
    case = 'schedule.choose "c" { schedule.case {} schedule.case { schedule.unroll %i } }\n}'
    model = npuc.save(vector_add([8]).removesuffix("}") + case)
    result = npuc.call("npu-tune", model, "-o", "a.jsonl", "--trials", 5)
    assert result.returncode == 0, describe(result)
    assert "1 of the choices that were drawn from @main's template are refused" in result.stderr


def test_nothing_to_tune(npuc):
    finished = ROOT / "examples/schedules/vector_add.mlir"
    result = npuc.call("npu-tune", finished, "-o", "a.jsonl", "--budget", 900)
    assert result.returncode == 0, describe(result)
    assert "no kernel" in result.stderr


def test_a_budget_that_is_too_short(npuc):
    result = npuc.call("npu-tune", npuc.save(vector_add([8, 4])), "-o", "a.jsonl", "--budget", 1e-9)
    assert result.returncode == 0, describe(result)
    assert "no time for a trial" in result.stderr and "the budget has no room" in result.stdout
    assert (npuc.folder / "a.jsonl").read_text() == ""


SLOW_LINK = f"""
import os, sys, time
while data := os.read(0, 1 << 20):
    time.sleep(0.5 if data.startswith({frame(JOB)[:4]}) else 0)
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
"""


def test_a_run_uses_its_budget_or_says_why_not(npuc):
    remote = f"--remote=exec:{shlex.join([sys.executable, '-c', SLOW_LINK])} | {SERVER}"
    model = npuc.save(vector_add(range(2, 900)))
    result = npuc.call("npu-tune", model, "-o", "a.jsonl", "--json", "--budget=2.4", remote)
    assert result.returncode == 0, describe(result)
    summary = json.loads(result.stdout)
    assert summary["ended"] == "budget"
    assert "confirming it in the whole model" in result.stderr or summary["seconds"] >= 0.8 * 2.4


@pytest.mark.parametrize(
    ("flags", "word", "status"),
    [
        ("", "--budget", 2),
        ("--budget 0", "positive", 2),
        ("--budget nan", "positive", 2),
        ("--budget 5m", "seconds", 2),
        ("--trials 1 --shard 3/2", "3/2", 2),
        ("--trials 1 --remote board", "ssh://", 2),
        ("--trials 1 other.onnx", "one model", 2),
        ("--merge --trials 1", "--trials", 2),
        ("--trials 1 --plot a.jsonl", "database", 1),
        ("--trials 1 --tuning b.jsonl", "--merge", 2),
        ("--trials 1 --remote exec:false", "exec:false", 1),
        ("--trials 1 --device cuda", "give --target too", 1),
    ],
)
def test_refusals(npuc, flags, word, status):
    model = npuc.save(vector_add([8, 4]))
    assert_refused(
        npuc.call("npu-tune", model, "-o", "a.jsonl", *flags.split()), word, status=status
    )
    assert not (npuc.folder / "a.jsonl").exists()


def test_the_help_has_only_flags_that_work(npuc):
    text = npuc.succeed("npu-tune", "--help")
    assert "\n  --target " in text and "\n  --tuning" not in text


def test_the_model_is_not_taken_for_the_database(npuc):
    model = npuc.save(vector_add([8, 4]))
    assert_refused(npuc.call("npu-tune", model, "-o", model, "--trials", 1), "the model itself")
    assert model.read_text() == vector_add([8, 4])


def test_emulated_times_are_not_tuned_for(npuc):
    flags = "-o", "a.jsonl", "--trials", 1, "--remote", f"exec:{SERVER} --emulated"
    assert_refused(npuc.call("npu-tune", npuc.save(vector_add([8, 4])), *flags), "emulator")
