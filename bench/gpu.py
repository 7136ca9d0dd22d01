"""Checks and times artifacts on an NVIDIA GPU, beside cuBLAS and PyTorch.

`prepare` compiles them into a folder, on a machine that has npuc. `run` needs only that folder,
NumPy, PyTorch and the driver. A time counts only with a right answer, the contenders take turns,
and the least time of each is compared. The exit status is 1 if anything fails.
"""

import argparse
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Timer = Callable[[], float]  # the milliseconds of one run

HERE = Path(__file__).resolve().parent
NETWORKS = ["resnet18", "mobilenet_v2", "minilm", "lstm"]
PARTS = ["checks", "matmul_f32", "matmul_f16", *NETWORKS]
TOLERANCES = {"float32": 1e-4, "float16": 1e-3}
PIECE_BYTES = 48 << 20  # no file is larger, for links that limit one transfer
C_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|resolv)\.so")
DRIVER_NEEDS = ["libdl.so.2", "libpthread.so.0", "librt.so.1"]

MATMUL = """
func.func @main(%A: tensor<?x?xTYPE> {npuc.dims = ["m", "k"]},
                %B: tensor<?x?xTYPE> {npuc.dims = ["k", "n"]}) -> tensor<?x?xTYPE> {
  %m = te.dim "m"
  %n = te.dim "n"
  %depth = te.dim "k"
  %C = te.compute "C" (%i < %m, %j < %n) reduce add (%k < %depth) -> f32 {
    %a = te.read %A[%i, %k] : tensor<?x?xTYPE>
    %b = te.read %B[%k, %j] : tensor<?x?xTYPE>
"""
KERNELS = {
    "float32": MATMUL.replace("TYPE", "f32")
    + """
    %product = arith.mulf %a, %b : f32
    te.yield %product : f32
  }
  return %C : tensor<?x?xf32>
}
""",
    "float16": MATMUL.replace("TYPE", "f16")
    + """
    %wide_a = arith.extf %a : f16 to f32
    %wide_b = arith.extf %b : f16 to f32
    %product = arith.mulf %wide_a, %wide_b : f32
    te.yield %product : f32
  }
  %Y = te.compute "Y" (%i < %m, %j < %n) -> f16 {
    %sum = te.read %C[%i, %j] : tensor<?x?xf32>
    %rounded = arith.truncf %sum : f32 to f16
    te.yield %rounded : f16
  }
  return %Y : tensor<?x?xf16>
}
""",
}
ACROSS_THREADS = """
schedule.script @main {
  %C = schedule.stage "C"
  %i, %j, %k = schedule.loops %C
  %turn, %thread = schedule.split %k [128]
  schedule.bind %i "block.y"
  schedule.bind %j "block.x"
  schedule.bind %thread "thread.x"
}
"""


class BenchmarkError(Exception):
    pass


@dataclass
class Case:
    """A matmul, whose inputs and answer are made on the spot, or else a network."""

    name: str
    part: str
    dtype: str = "float32"
    sizes: list[int] = field(default_factory=list)  # m, n and k
    variants: list[str] = field(default_factory=list)

    def artifact(self, variant: str) -> str:
        return f"{self.name}.{self.variants.index(variant)}.so"


@dataclass(frozen=True)
class Variant:
    name: str
    text: str = ""  # a script for the matmul, or a whole module
    flags: Sequence[str] = ()
    instruction: str = ""  # that its PTX must have


def call(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, env=environment, check=False)
    if result.returncode:
        raise BenchmarkError(result.stderr.strip() or f"{words[0]} ended with {result.returncode}")
    return result.stdout


def pack_runner(program: Path, folder: Path) -> None:
    """Copies npu-run with its libraries. A static one could not load the driver."""
    shutil.copy(program, folder / "npu-run")
    libraries = [Path(path) for path in re.findall(r"(/\S+) \(0x", call("ldd", program))]
    system = next(path.parent for path in libraries if path.name.startswith("libc.so"))
    for path in [*libraries, *(system / name for name in DRIVER_NEEDS)]:
        place = folder / ("libc" if C_LIBRARY.match(path.name) else "lib")
        place.mkdir(exist_ok=True)
        shutil.copy(path, place)


def cut_into_pieces(path: Path) -> None:
    data = path.read_bytes()
    for number, start in enumerate(range(0, len(data), PIECE_BYTES)):
        path.with_name(f"{path.name}.{number}").write_bytes(data[start : start + PIECE_BYTES])
    path.unlink()


def exported_network(name: str, options: argparse.Namespace) -> Path:
    """The ONNX file. Its inputs and ONNX Runtime's answer go into the folder."""
    from contenders import reference_outputs

    model: Path = options.exported / f"{name}.onnx"
    if not model.exists():
        call(sys.executable, HERE / "export.py", "--models", name, "--folder", options.exported)
    inputs = Path(shutil.copy(model.with_suffix(".inputs.npz"), options.folder))
    np.savez(
        options.folder / f"{name}.expected.npz", *reference_outputs(model, {**np.load(inputs)})
    )
    return model


def compile_case(case: Case, variants: list[Variant], options: argparse.Namespace) -> None:
    network = None if case.sizes else exported_network(case.name, options)
    sizes = [f"--dim={name}={size}" for name, size in zip("mnk", case.sizes, strict=False)]
    for variant in variants:
        print(f"compiling {case.name}, {variant.name}", file=sys.stderr)
        if variant.name in case.variants:
            raise BenchmarkError(f"{case.name} has two variants called {variant.name}")
        case.variants.append(variant.name)
        artifact = options.folder / case.artifact(variant.name)
        with tempfile.TemporaryDirectory() as scratch:
            kernel = Path(scratch, f"{case.name}.mlir")
            head = "" if "func.func" in variant.text else KERNELS[case.dtype]
            kernel.write_text(head + variant.text, encoding="utf-8")
            command = [options.bin_dir / "npu-compile", network or kernel, *sizes]
            command += ["--target", options.target, *options.compile_flags, *variant.flags]
            call(*command, "-o", artifact)
        if variant.instruction.encode() not in artifact.read_bytes():
            raise BenchmarkError(f"{case.name} should check {variant.instruction}, but has none")
        cut_into_pieces(artifact)


def plan(part: str, options: argparse.Namespace) -> list[tuple[Case, list[Variant]]]:
    if part == "checks":
        shuffles = Variant("128 threads", ACROSS_THREADS, instruction="shfl.sync")
        tiles = Variant("default", instruction="mma.sync")
        return [
            (Case("shuffles", part, "float32", [3, 5, 49]), [shuffles]),
            (Case("shuffles_long", part, "float32", [2, 3, 1000]), [shuffles]),
            (Case("tensor_cores", part, "float16", [32, 64, 96]), [tiles]),
            (Case("tensor_cores_ragged", part, "float16", [37, 45, 41]), [tiles]),
        ]
    variants = [Variant("default")]
    for wanted, path in options.schedule:
        if wanted == part:
            variants.append(Variant(Path(path).stem, Path(path).read_text(encoding="utf-8")))
    for wanted, flags in options.flags:
        if wanted == part:
            variants.append(Variant(flags, flags=shlex.split(flags)))
    if part in NETWORKS:
        return [(Case(part, part), variants)]
    dtype = "float16" if part == "matmul_f16" else "float32"
    return [(Case(part, part, dtype, [options.size] * 3), variants)]


def prepare(options: argparse.Namespace) -> bool:
    folder: Path = options.folder
    for part, _ in [*options.schedule, *options.flags]:
        if part not in options.parts or part == "checks":
            raise BenchmarkError(f"{part} has a variant, but is none of the timed --parts")
    if any(part in NETWORKS for part, _ in options.schedule):
        raise BenchmarkError("--schedule is for the matmuls; a network takes --flags")
    if folder.exists() and any(folder.iterdir()):
        raise BenchmarkError(f"{folder} is not empty")
    folder.mkdir(parents=True, exist_ok=True)
    pack_runner(options.bin_dir / "npu-run", folder)
    for name in ["gpu.py", "models.py"]:
        shutil.copy(HERE / name, folder)
    cases = []
    for part in dict.fromkeys(options.parts):
        for case, variants in plan(part, options):
            compile_case(case, variants, options)
            cases.append(asdict(case))
    files = {str(p.relative_to(folder)): p.stat().st_size for p in folder.rglob("*") if p.is_file()}
    (folder / "cases.json").write_text(json.dumps({"cases": cases, "files": files}, indent=1))
    print(f"{folder} holds {sum(files.values()) / 2**20:.1f} MiB. Copy it, and there:")
    print(f"  python3 {folder.name}/gpu.py run")
    return True


class Runner:
    """npu-run, on the machine's own C library if that is new enough, and else on ours."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        program = self.executable(folder / "npu-run", scratch)
        search = [str(folder / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        self.environment = os.environ | {"LD_LIBRARY_PATH": ":".join(search)}
        self.command: list[str | Path] = [program]
        try:
            self("--version")
        except (BenchmarkError, OSError):
            loader = self.executable(next((folder / "libc").glob("ld-linux*")), scratch)
            path = ":".join([str(folder / "libc"), *search])
            self.command = [loader, "--library-path", path, program]

    @staticmethod
    def executable(path: Path, scratch: Path) -> Path:
        copy = Path(shutil.copyfile(path, scratch / path.name))
        copy.chmod(0o755)
        return copy

    def __call__(self, *arguments: str | Path) -> str:
        return call(*self.command, *arguments, environment=self.environment)


def inputs_and_answer(case: Case, folder: Path) -> tuple[dict[str, Array], list[Array]]:
    if not case.sizes:
        expected = np.load(folder / f"{case.name}.expected.npz")
        return {**np.load(folder / f"{case.name}.inputs.npz")}, list(expected.values())
    m, n, k = case.sizes
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal(shape).astype(case.dtype) for shape in [(m, k), (k, n)])
    product = a.astype(np.float64) @ b.astype(np.float64)
    return {"input_0": a, "input_1": b}, [product.astype(case.dtype)]


def checked_error(folder: Path, expected: list[Array]) -> float:
    """The greatest difference relative to its output's largest value, which must be tolerable."""
    worst = 0.0
    for index, theirs in enumerate(expected):
        ours = np.load(folder / f"output_{index}.npy")
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise BenchmarkError(f"output {index} is {ours.dtype} {ours.shape}")
        error = float(np.abs(ours.astype(np.float64) - theirs).max()) / float(np.abs(theirs).max())
        if not error <= TOLERANCES[theirs.dtype.name]:
            raise BenchmarkError(f"output {index} is off by {error:.1e} of its largest value")
        worst = max(worst, error)
    return worst


def npuc_timer(case: Case, runner: Runner, arguments: list[str | Path], runs: int) -> Timer:
    """A matmul is timed on the device, and a network with the copies of its inputs and outputs."""

    def median() -> float:
        report = json.loads(runner(*arguments, "--bench", str(runs), "--json"))
        return float((report["gpu"] if case.sizes else report)["time_ms"]["median"])

    return median


def start_pytorch(device: str) -> str:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise BenchmarkError("PyTorch sees no GPU; --baseline none runs without it")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    name = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    return f"PyTorch {torch.__version__} on {name}, TF32 off"


def pytorch_timer(case: Case, inputs: dict[str, Array], device: str, runs: int) -> Timer:
    import torch

    tensors = [torch.from_numpy(array) for array in inputs.values()]
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    if case.sizes:
        a, b = (tensor.to(device) for tensor in tensors)
        product = a @ b

        def back_to_back() -> float:
            wait()
            start = time.perf_counter()
            for _ in range(runs):
                torch.mm(a, b, out=product)
            wait()
            return (time.perf_counter() - start) * 1000 / runs

        return back_to_back

    import models

    network = models.instantiate(case.name)[0].to(device)

    def once() -> float:
        start = time.perf_counter()
        network(*(tensor.to(device) for tensor in tensors)).cpu()
        return (time.perf_counter() - start) * 1000

    once()
    return lambda: float(np.median([once() for _ in range(runs)]))


def check_files(case: Case, folder: Path, files: dict[str, int]) -> None:
    for name, size in files.items():
        path = folder / name
        if name.startswith(f"{case.name}.") and not (path.exists() and path.stat().st_size == size):
            raise BenchmarkError(f"{name} is missing or cut short")


def join_pieces(name: str, folder: Path, scratch: Path) -> Path:
    pieces = sorted(folder.glob(f"{name}.*"), key=lambda path: int(path.suffix[1:]))
    (scratch / name).write_bytes(b"".join(piece.read_bytes() for piece in pieces))
    return scratch / name


def report_failure(name: str, error: Exception) -> None:
    print(f"{name}: {error}", file=sys.stderr)
    print(f"| {name} | FAILED | | | | |", flush=True)


def run_case(case: Case, runner: Runner, scratch: Path, options: argparse.Namespace) -> bool:
    inputs, expected = inputs_and_answer(case, options.folder)
    input_flags: list[str | Path] = []
    for number, (name, array) in enumerate(inputs.items()):
        np.save(scratch / f"input_{number}.npy", array)
        named = "" if case.sizes else f"{name}="
        input_flags += ["--input", f"{named}{scratch}/input_{number}.npy"]
    errors: dict[str, float] = {}
    timers: dict[str | None, Timer] = {}  # the baseline has no name
    for variant in case.variants:
        arguments = [join_pieces(case.artifact(variant), options.folder, scratch), *input_flags]
        try:
            runner(*arguments, "--output-dir", scratch)
            errors[variant] = checked_error(scratch, expected)
            timers[variant] = npuc_timer(case, runner, arguments, options.runs)
        except BenchmarkError as error:
            report_failure(f"{case.name}, {variant}", error)
    is_complete = len(errors) == len(case.variants)
    rounds = options.rounds if errors and case.part != "checks" else 0
    if rounds and options.baseline != "none":
        try:
            timers[None] = pytorch_timer(case, inputs, options.baseline, options.runs)
        except (ImportError, RuntimeError) as error:
            report_failure(f"{case.name} in PyTorch", error)
            is_complete = False
    least: dict[str | None, float] = {}
    for _ in range(rounds):
        for contender, timer in timers.items():
            least[contender] = min(least.get(contender, math.inf), timer())
    for variant, difference in errors.items():
        ours, theirs = least.get(variant), least.get(None)
        figures = [
            ours,
            2e-9 * math.prod(case.sizes) / ours if ours and case.sizes else None,
            theirs,
            theirs / ours if ours and theirs else None,
        ]
        cells = " | ".join("" if figure is None else f"{figure:.3g}" for figure in figures)
        print(f"| {case.name}, {variant} | {difference:.0e} | {cells} |", flush=True)
    return is_complete


def run(options: argparse.Namespace) -> bool:
    folder = options.folder = options.folder.resolve()
    if not (folder / "cases.json").exists():
        raise BenchmarkError(f"{folder} is no folder that `prepare` has finished")
    contents = json.loads((folder / "cases.json").read_text())
    cases = [Case(**fields) for fields in contents["cases"]]
    for part in options.parts or []:
        if not any(case.part == part for case in cases):
            raise BenchmarkError(f"{folder} was prepared without {part}")
    if options.baseline != "none":
        print(start_pytorch(options.baseline), end="\n\n")
    print("| case | error | npuc, ms | TFLOP/s | PyTorch, ms | PyTorch / npuc |")
    print("|---|---:|---:|---:|---:|---:|")
    passed = True
    with tempfile.TemporaryDirectory() as home:
        runner = Runner(folder, Path(home))
        for case in cases:
            if options.parts and case.part not in options.parts:
                continue
            try:
                check_files(case, folder, contents["files"])
                with tempfile.TemporaryDirectory() as scratch:
                    passed &= run_case(case, runner, Path(scratch), options)
            except BenchmarkError as error:
                report_failure(case.name, error)
                passed = False
    return passed


def part_and_value(text: str) -> tuple[str, str]:
    part, equals, value = text.partition("=")
    if part not in PARTS or not equals:
        raise argparse.ArgumentTypeError(f"must start with one of {', '.join(PARTS)}, and '='")
    return part, value


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    phases = parser.add_subparsers(required=True)
    add = (first := phases.add_parser("prepare", help="compile into a new folder")).add_argument
    first.set_defaults(phase=prepare)
    add("folder", type=Path)
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--size", type=positive, default=4096, help="each extent of the matmuls (default: 4096)")
    add("--target", default="cuda", help="a name or a description (default: cuda)")
    add("--compile-flags", type=shlex.split, default=[], help="for every compile")
    for name, value, meaning in [
        ("--schedule", "FILE", "a script for @main, or a module with the dims m, n and k"),
        ("--flags", "FLAGS", "further flags for npu-compile"),
    ]:
        add(
            name,
            type=part_and_value,
            action="append",
            default=[],
            metavar=f"PART={value}",
            help=f"adds a variant: {meaning}",
        )
    add(
        "--exported",
        type=Path,
        default=HERE / "exported" / "legacy",
        help="where the ONNX files are kept (default: bench/exported/legacy)",
    )
    add(
        "--bin-dir",
        type=Path,
        default=os.environ.get("NPUC_BIN_DIR", HERE.parent / "build" / "bin"),
        help="where npuc's programs are (default: $NPUC_BIN_DIR, or build/bin)",
    )
    add = (second := phases.add_parser("run", help="check and time a folder")).add_argument
    second.set_defaults(phase=run)
    add("folder", type=Path, nargs="?", default=HERE, help="default: that of this script")
    add("--parts", nargs="+", choices=PARTS, help="default: all that the folder has")
    add("--rounds", type=positive, default=3, help="turns of each contender (default: 3)")
    add("--runs", type=positive, default=30, help="in each turn (default: 30)")
    add(
        "--baseline",
        choices=["cuda", "cpu", "none"],
        default="cuda",
        help="PyTorch's device (default: cuda)",
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    try:
        return 0 if options.phase(options) else 1
    except (BenchmarkError, ImportError, OSError) as error:
        print(f"gpu.py: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
