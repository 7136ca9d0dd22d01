"""`cmake --install` of the build under test, used as another project would use it.

scripts/package --check covers what needs a build of its own: the Debian package and the wheel.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_docs import links

from harness import BIN_DIR, HANG_SECONDS, ROOT, assert_refused, describe

BUILD = BIN_DIR.parent
LLVM = Path(os.environ.get("NPUC_LLVM_ROOT", "/usr/lib/llvm-22"))
CLANG = LLVM / "bin/clang"
RUNTIME_HEADERS = ["error.h", "remote.h", "runtime.h", "version.h"]
HEADER = (ROOT / "include/npuc/version.h").read_text(encoding="utf-8")
VERSION = ".".join(re.findall(r"#define NPUC_VERSION_\w+ (\d+)", HEADER))
PIXELS = " ".join(map(str, np.load(ROOT / "examples/digits/seven.npy").flat))

pytestmark = pytest.mark.skipif(
    bool(re.search(r"^NPUC_SANITIZE:\w+=.", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)),
    reason="libraries with sanitizers are not for installing",
)


def call(*command, env=None, **options):
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
        check=False,
        **options,
    )


def run(*command, **options):
    result = call(*command, **options)
    assert result.returncode == 0, describe(result)
    return result.stdout


def install(folder, *flags, build=BUILD):
    """Stages it for one prefix, and moves it to another."""
    run("cmake", "--install", build, "--prefix", "/opt/npuc", *flags, env={"DESTDIR": folder})
    return (folder / "opt/npuc").rename(folder / "moved prefix")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module")
def examples(prefix):
    return prefix / "share/npuc/examples"


@pytest.fixture(scope="module")
def digits(prefix, examples):
    artifact = prefix.parent / "digits.so"
    run(prefix / "bin/npu-compile", examples / "digits/digits.onnx", "-o", artifact)
    return artifact


def assert_sees_seven(*command, **options):
    assert np.float32(run(*command, input=PIXELS, **options).split()).argmax() == 7


def configure(folder, prefix, lines):
    head = ["cmake_minimum_required(VERSION 3.16)", "project(user LANGUAGES C)"]
    (folder / "CMakeLists.txt").write_text("\n".join(head + lines), encoding="utf-8")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_COMPILER={CLANG}"]
    return call("cmake", "-GNinja", "-S", folder, "-B", folder / "build", *settings)


def pkg_config(prefix, *words):
    return shlex.split(run("pkg-config", *words, env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}))


def symbols(file, *flags):
    listing = run(LLVM / "bin/llvm-nm", "--defined-only", "--extern-only", "-j", *flags, file)
    return {line for line in listing.splitlines() if line and not line.endswith(":")}


def declared(prefix, *patterns):
    headers = [path for pattern in patterns for path in (prefix / "include/npuc").glob(pattern)]
    code = re.sub("//.*", "", "".join(path.read_text(encoding="utf-8") for path in headers))
    # Drivers and plugins define these two.
    return set(re.findall(r"\b(npuc_\w+)\(", code)) - {"npuc_driver_entry", "npuc_plugin_entry"}


def test_every_program_is_there_and_has_the_version(prefix):
    programs = {path.name for path in (ROOT / "tools").iterdir()} - {"npu-reference"}
    assert {path.name for path in (prefix / "bin").iterdir()} == programs
    for name in programs:
        assert f"{name} {VERSION}\n" in run(prefix / "bin" / name, "--version")
    assert pkg_config(prefix, "--modversion", "npuc", "npuc-runtime") == [VERSION] * 2


def test_nothing_names_the_checkout_or_the_build(prefix):
    files = [path for path in [*prefix.glob("bin/*"), *prefix.glob("lib/**/*")] if path.is_file()]
    assert len(files) > 15
    for file in files:
        content = file.read_bytes()
        for folder in [BUILD, *(ROOT / name for name in ["dialects", "lib", "passes", "tools"])]:
            assert os.fsencode(f"{folder}/") not in content, file


def test_the_manuals_links_lead_to_the_examples_and_headers(prefix):
    manual = prefix / "share/doc/npuc"
    for path in ["docs/install.md", "examples/embed/embed.c", "include/npuc/runtime.h"]:
        assert (manual / path).read_bytes() == (ROOT / path).read_bytes()


def test_the_installed_pages_have_no_dead_links(prefix):
    found = [(page, file) for page in (prefix / "share").rglob("*.md") for file, _ in links(page)]
    assert {"doc", "npuc"} <= {page.relative_to(prefix / "share").parts[0] for page, _ in found}
    sources = [prefix.resolve() / "share/doc/npuc" / folder for folder in ("lib", "passes")]
    dead = [
        (page, file)
        for page, file in found
        if not file.exists()
        and not (page.name == "adding.md" and any(map(file.is_relative_to, sources)))
    ]
    assert dead == []


def test_only_the_public_api_is_exported(prefix):
    runtime = declared(prefix, *RUNTIME_HEADERS)
    assert symbols(prefix / "lib/libnpuc_runtime.so", "--dynamic") == runtime
    assert symbols(prefix / "lib/libnpuc_runtime.a") == runtime
    core = {name for name in symbols(LLVM / "lib/libMLIRCAPIIR.a") if name.startswith("mlir")}
    exported = symbols(prefix / "lib/libnpuc.so", "--dynamic")
    # The singletons of MLIR's C++ headers, which must be the same as libMLIR's.
    functions = {name for name in exported if not re.match("_Z(GV)?ZN4mlir", name)}
    assert functions == declared(prefix, "*.h") | core


def test_each_header_stands_alone_in_c99_and_cxx(prefix):
    flags = [
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-Werror",
        *pkg_config(prefix, "--cflags", "npuc"),
    ]
    headers = sorted((prefix / "include/npuc").iterdir())
    run(CLANG, *flags, "-std=c99", "-xc", *headers)
    run(CLANG, *flags, "-std=c++11", "-xc++", *headers)


def test_the_tuner_finds_its_server(prefix, examples, tmp_path):
    kernel, database = examples / "tuning/blur.mlir", tmp_path / "tuning.jsonl"
    flags = ["-o", database, "--trials", 1, "--strategy", "random"]
    run(prefix / "bin/npu-tune", kernel, *flags, env={"PATH": tmp_path})
    assert database.read_text(encoding="utf-8")


def test_the_examples_build_with_find_package(prefix, examples, digits, tmp_path):
    names = ["driver", "embed", "frontend", "plugin", "trace"]
    lines = [f"find_package(npuc {VERSION} EXACT REQUIRED)"]
    lines += [f'add_subdirectory("{examples / name}" {name})' for name in names]
    result = configure(tmp_path, prefix, lines)
    assert result.returncode == 0, describe(result)
    built, programs = tmp_path / "build", prefix / "bin"
    run("cmake", "--build", built)

    assert_sees_seven(built / "embed/embed", digits)
    assert_sees_seven(built / "embed/embed_static", digits)
    assert "[libnpuc_runtime.so.0]" in run(LLVM / "bin/llvm-readelf", "-d", built / "embed/embed")
    assert "libnpuc" not in run(LLVM / "bin/llvm-readelf", "-d", built / "embed/embed_static")

    artifact, kernel = tmp_path / "model.so", examples / "plugin/matmul.mlir"
    run(built / "frontend/build_ir", artifact)
    assert "float32[2,4]" in run(programs / "npu-run", artifact, "--random-inputs")
    scheduled = (examples / "schedules/vector_add.mlir").read_text(encoding="utf-8")
    (tmp_path / "add.mlir").write_text(scheduled.split("schedule.script")[0], encoding="utf-8")
    assert "schedule.split" in run(built / "trace/trace", tmp_path / "add.mlir", artifact)
    run(programs / "npu-check", kernel, "--plugin", built / "plugin/acme.so")
    run(programs / "npu-compile", examples / "npu/relu.mlir", "--target", "npu", "-o", artifact)
    driver = ["--driver", built / "driver/logging.so"]
    result = call(programs / "npu-run", artifact, "--random-inputs", *driver)
    assert result.returncode == 0 and "submit" in result.stderr, describe(result)


def test_the_runtime_installs_alone(digits, examples, tmp_path):
    prefix = install(tmp_path, "--component", "runtime")
    assert not (prefix / "bin/npu-compile").exists()
    run(prefix / "bin/npu-run", digits, "--random-inputs")
    result = configure(tmp_path, prefix, [f'add_subdirectory("{examples}/embed" embed)'])
    assert result.returncode == 0, describe(result)
    for request, complaint in [("COMPONENTS compiler", "'compiler'"), ("99", VERSION)]:
        result = configure(tmp_path, prefix, [f"find_package(npuc {request} REQUIRED)"])
        assert_refused(result, complaint)


@pytest.mark.parametrize("flags", [[], ["--static"]])
def test_pkg_config_links_the_runtime(prefix, examples, digits, tmp_path, flags):
    # A program may define the names that the runtime uses within itself.
    (tmp_path / "names.c").write_text("int arena_free, error_new, file_write;", encoding="utf-8")
    sources = [examples / "embed/embed.c", tmp_path / "names.c"]
    found = pkg_config(prefix, *flags, "--cflags", "--libs", "npuc-runtime")
    run(CLANG, *flags, *sources, *found, "-o", tmp_path / "embed")
    libraries = {} if flags else {"LD_LIBRARY_PATH": prefix / "lib"}
    assert_sees_seven(tmp_path / "embed", digits, env=libraries)


def test_pkg_config_links_the_compiler(prefix, examples, tmp_path):
    found = pkg_config(prefix, "--cflags", "--libs", "npuc")
    run(CLANG, examples / "frontend/build_ir.c", *found, "-o", tmp_path / "build_ir")
    run(tmp_path / "build_ir", tmp_path / "model.so", env={"LD_LIBRARY_PATH": prefix / "lib"})
    assert "float32[2,4]" in run(prefix / "bin/npu-run", tmp_path / "model.so", "--random-inputs")


@pytest.mark.parametrize("architecture", ["aarch64", "riscv64"])
def test_a_cross_build_installs(prefix, examples, tmp_path, architecture):
    board = install(tmp_path, build=ROOT / "build/cross" / architecture)
    assert symbols(board / "lib/libnpuc_runtime.a") == declared(board, *RUNTIME_HEADERS)
    model, program, triple = tmp_path / "digits.so", tmp_path / "embed", f"{architecture}-linux-gnu"
    flags = ["--target", architecture, "-o", model]
    run(prefix / "bin/npu-compile", examples / "digits/digits.onnx", *flags)
    flags = [f"--target={triple}", "-fuse-ld=lld", f"-I{board}/include", "-o", program]
    run(CLANG, *flags, examples / "embed/embed.c", board / "lib/libnpuc_runtime.a", "-lm")
    assert_sees_seven(f"qemu-{architecture}", "-L", f"/usr/{triple}", program, model)


def test_the_python_package_without_llvm(prefix, digits, tmp_path):
    """Laid out as a wheel is, with a compiler whose libMLIR has been removed."""
    package = shutil.copytree(ROOT / "python/npuc", tmp_path / "npuc")
    (package / "lib").mkdir()
    (package / "bin").symlink_to(prefix / "bin")
    shutil.copy(prefix / "lib/libnpuc_runtime.so.0", package / "lib")
    mlir = tmp_path / "libMLIR.so"
    empty = [CLANG, "-shared", "-xc", os.devnull, "-xnone", "-Wl,--no-as-needed"]
    run(*empty, "-Wl,-soname,libMLIR.so.22.0", "-o", mlir)
    run(*empty, mlir, "-o", package / "lib/libnpuc.so.0")
    script = f"""if True:
        import numpy, npuc, npuc._programs
        image = numpy.load({str(ROOT / "examples/digits/seven.npy")!r})
        print(npuc.__version__, npuc.load({str(digits)!r})(image).argmax())
        try:
            npuc.compile("model.onnx")
        except npuc.Error as error:
            print(error)
        npuc._programs.npu_compile()
    """
    result = call(sys.executable, "-c", script, cwd=tmp_path, env={"NPUC_LIBRARY_DIR": ""})
    advice = "libMLIR.so.22.0 is missing; on Debian 12, run 'apt-get install libmlir-22 "
    assert_refused(result, "npu-compile: error: ", advice)
    assert result.stdout.startswith(f"{VERSION} 7\n") and advice in result.stdout
