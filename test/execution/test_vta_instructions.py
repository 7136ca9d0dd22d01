"""VTA's instruction set in npu-sim, on streams written by hand."""

import json
import re
import struct

import numpy as np
import pytest

from harness import assert_refused

# Each pair of 64-bit words was worked out by hand from the fields of VTA's hw_spec.h.
ENCODINGS = {
    "load activation sram=5 dram=4660 rows=4 columns=6 stride=16 row_pads=1,2 column_pads=3,4 "
    "pop=matrix push=matrix": (0x00000048D0001550, 0x4321001000060004),
    "load weight dram=4294967295": (0x03FFFFFFFC000080, 0),
    "load accumulator sram=65535 pop=load,store": (0x0000000003FFFD98, 0),
    "load micro_op rows=1 columns=8192": (0, 0x0000000020000001),
    "store sram=2047 dram=1 rows=1 columns=2 stride=3 pop=matrix push=matrix": (
        0x00000000041FFE29,
        0x0000000300020001,
    ),
    "gemm begin=1 end=3 loops=4,5 destination=6,7 source=8,9 weight=10,11 pop=load push=store": (
        0x000A00200060014A,
        0x02C0A01202003806,
    ),
    "reset end=1 loops=1,1 pop=store push=load": (0x00020008002000B2, 0),
    "min begin=8191 end=8192 immediate=0": (0x00000004001FFF04, 0x0000800000000000),
    "max loops=16383,0 immediate=32767": (0x0001FFF800000004, 0x7FFF900000000000),
    "add destination=0,2047 source=0,1": (4, 0x00002002003FF800),
    "shift end=1 loops=1,1 immediate=-2": (0x0002000800200004, 0xFFFEB00000000000),
    "finish pop=store": (0x13, 0),
}
MICRO_OPS = 2048  # their address in DRAM


def source(npuc, *lines, micro_ops=((0, 0, 0),)):
    """A stream that starts by loading micro-ops, each a destination, a source and a weight."""
    words = [struct.pack("<I", a | b << 11 | c << 22).hex() for a, b, c in micro_ops]
    head = [
        "dram bytes=4096",
        f"data address={MICRO_OPS} {' '.join(words)}",
        f"load micro_op dram={MICRO_OPS // 4} rows=1 columns={len(words)}",
    ]
    path = npuc.fresh_path("stream", ".txt")
    path.write_text("\n".join([*head, *lines, ""]))
    return path


def assemble(npuc, path):
    binary = npuc.fresh_path("stream", ".bin")
    npuc.succeed("npu-sim", "assemble", path, "--target", "vta", "-o", binary)
    return binary


def test_instructions_have_the_bits_of_the_specification(npuc):
    binary = assemble(npuc, source(npuc, *ENCODINGS))
    assert b"".join(struct.pack("<2Q", *pair) for pair in ENCODINGS.values()) in binary.read_bytes()
    lines = [
        line.split("  #")[0] for line in npuc.succeed("npu-sim", "disassemble", binary).split("\n")
    ]
    assert lines[-1 - len(ENCODINGS) : -1] == list(ENCODINGS)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((4, 4 << 44), "ALU opcode 4 multiplies"),
        ((4, 7 << 44), "no such ALU opcode"),
        ((5, 0), "no such opcode"),
        ((5 << 7, 0), "no 8-bit load into the accumulators"),
        ((4 << 7, 0), "cannot load into that buffer"),
        ((1 | 3 << 7, 0), "only from its output buffer"),
        ((2 << 7 | 1 << 3, 0), "a bit is set"),
        ((3, 1), "a bit is set"),
    ],
)
def test_bits_without_one_meaning_are_refused(npuc, words, message):
    binary = assemble(npuc, source(npuc, "finish pop=store"))
    body = binary.read_bytes()[:-8].replace(struct.pack("<2Q", 0x13, 0), struct.pack("<2Q", *words))
    checksum = 0xCBF29CE484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    binary.write_bytes(body + struct.pack("<Q", checksum))
    assert_refused(npuc.call("npu-sim", "verify", binary), message)


# Three rows of inputs and one of padding, times a tile; then a bias, a shift and a clamp.
LAYER = [
    "load activation rows=3 columns=1 stride=2 row_pads=0,1",
    "load weight dram=1 rows=1 columns=1 push=matrix",
    "load accumulator sram=4 dram=8 rows=1 columns=1",
    "reset end=1 loops=1,4 destination=0,1",
    "gemm end=1 loops=2,2 destination=2,1 source=2,1 pop=load",
    "add begin=1 end=2 loops=4,1 destination=1,0",
    "shift end=1 loops=1,4 destination=0,1 source=0,1 immediate=8",
    "max end=1 loops=1,4 destination=0,1 source=0,1 immediate=-3 push=store",
    "store dram=64 rows=2 columns=2 stride=2 pop=matrix push=matrix",
    "finish pop=store",
]
LAYER_MICRO_OPS = [(0, 0, 0), (0, 4, 0)]


def test_a_layer_computes_and_takes_its_time(npuc):
    image = np.random.default_rng(1).integers(-128, 128, 1024, np.int8)
    before, after = npuc.fresh_path("before"), npuc.fresh_path("after")
    image.tofile(before)
    binary = assemble(npuc, source(npuc, *LAYER, micro_ops=LAYER_MICRO_OPS))
    npuc.succeed("npu-sim", "verify", binary)
    report = npuc.succeed("npu-sim", "run", binary, "--dram", before, "-o", after, "--events")

    inputs = np.pad(image[:96].reshape(6, 16)[::2], [(0, 1), (0, 0)]).astype(np.int32)
    sums = inputs @ image[256:512].reshape(16, 16).T + image[512:576].view(np.int32)
    expected = np.maximum(sums >> 8, -3).astype(np.int8)  # a store keeps the low byte
    np.testing.assert_array_equal(np.fromfile(after, np.int8)[1024:1088].reshape(4, 16), expected)
    work = [event["finished"] - event["granted"] for event in json.loads(report)["events"]]
    # Blocks of 64 bytes at 8 a cycle; 16 cycles of fill, then 1 for GEMM or 2 for ALU.
    assert work == [8, 3 * 8 + 1, 32, 8, 20, 20, 24, 24, 24, 8, 0]


@pytest.mark.parametrize(
    ("giver", "taker", "words"),
    [(1, 4, ["activation", "gemm"]), (7, 8, ["accumulator", "store"])],
)
def test_a_missing_token_is_found_through_the_micro_ops(npuc, giver, taker, words):
    lines = list(LAYER)
    lines[giver] = re.sub(r" push=\w+", "", lines[giver])
    lines[taker] = re.sub(r" pop=\w+", "", lines[taker])
    path = source(npuc, *lines, micro_ops=LAYER_MICRO_OPS)
    assert_refused(npuc.call("npu-sim", "verify", path, "--target", "vta"), *words)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["reset end=3 loops=1,1"], "micro-ops 0 and 2 both write accumulator 0"),
        (["reset begin=2 end=4 loops=1,1"], "micro-ops 2 and 3 both write accumulator 0"),
        (["reset begin=3 end=5 loops=1,1"], "micro-op 4 has not been loaded"),
        (["reset end=1 loops=0,1"], "one iteration of each loop"),
        (["reset end=2 loops=2,1 destination=2047,0"], "byte 131136 of accumulator"),
        (["add begin=1 end=2 loops=1,1 immediate=1"], "source must equal the destination"),
        (["shift end=1 loops=1,1 immediate=16"], "only by -16 to 15"),
        (["reset end=1 loops=1,1", "store rows=1 columns=1"], "out of the output buffer"),
        (["load accumulator rows=1 columns=1", "store rows=1 columns=1"], "output buffer"),
        (["load weight rows=1 columns=1 row_pads=1,0"], "pads only activations and accumulators"),
        (["load weight dram=16 rows=1 columns=1"], "byte 4352 of dram"),
        (["load activation sram=2047 rows=1 columns=1 column_pads=0,1"], "32784 of activation"),
        (["load micro_op rows=1 columns=1"], "from the stream's data section"),
        (["finish"], "one finish, at its end"),
        (["load activation row_pads=16,0"], "'row_pads' must be from 0 to 15"),
        (["store push=load"], "passes tokens only between"),
        (["multiply end=1"], "no instruction 'multiply'"),
    ],
)
def test_what_the_hardware_would_get_wrong_is_refused(npuc, lines, message):
    path = source(npuc, *lines, "finish", micro_ops=[(0, 0, 0), (1, 0, 0), (0, 0, 0), (0, 0, 0)])
    assert_refused(npuc.call("npu-sim", "verify", path, "--target", "vta"), message)
