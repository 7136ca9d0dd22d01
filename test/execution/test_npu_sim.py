"""npu-sim on streams written by hand: cycles, arithmetic, the verifier and the files."""

import json
import operator
import re

import numpy as np
import pytest
from token_mutants import assert_removals_are_caught, save, tokens_of, verifier_complaint, without

from harness import ROOT

DRAM = "dram bytes=65536\n"
RESULT = 32768


def timed(npuc, code, *settings):
    flags = [f"--set={setting}" for setting in settings]
    return json.loads(npuc.succeed("npu-sim", "run", save(npuc, DRAM + code), "--events", *flags))


def times(report, key):
    return [event[key] for event in report["events"]]


def executed(npuc, code, arrays, *flags):
    """The bytes from RESULT on. The arrays lie at the start of DRAM, one after another."""
    before, after = npuc.fresh_path("before"), npuc.fresh_path("after")
    before.write_bytes(b"".join(array.tobytes() for array in arrays))
    stream = save(npuc, DRAM + code)
    npuc.succeed("npu-sim", "run", stream, "--dram", before, "-o", after, *flags)
    return np.fromfile(after, np.int8)[RESULT:]


def draw(shape, dtype=np.int8, seed=0):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)
    values.flat[:2] = limits.min, limits.max
    return values


# The first block of instructions is there after 100 + 4 cycles. A fill takes half a block.
START = 104
MATMUL = "matmul accumulator[0:{}] activation[0] weight[0:{}] loops=3,10 row_stride=16"
FILL = "fill activation.i8[0] 0 width={}"


@pytest.mark.parametrize(
    ("code", "settings", "cycles", "charged"),
    [
        ("sync load", [], 0, 0),
        ("load weight[0] dram[0] width=1024", [], 100 + 64, 1024),
        ("load weight[0] dram[0] width=1", [], 100 + 4, 64),
        ("load weight[0] dram[63] width=2", [], 100 + 8, 128),
        ("store dram[32] weight[0] width=64", [], 100 + 8, 128),
        # Runs that follow each other merge, across either loop.
        ("load weight[0:32] dram[0:16] loops=8 width=16", [], 100 + 8, 128),
        ("load weight[0:32,8] dram[0:24,16] loops=2,2 width=8", [], 100 + 12, 192),
        # Runs with a gap do not, even within a block.
        ("load weight[0:16] dram[0:17] loops=3 width=16", [], 100 + 12, 192),
        ("load weight[0:64] dram[0] loops=2 width=64", [], 100 + 8, 128),
        # 4 * 67 - 2 * 64 = 140 bytes of padding.
        ("load weight[0:80] dram[0:64] loops=2 width=64 before=1,1 after=1,2", [], 108 + 9, 128),
        ("load weight[0] dram[0] width=0 after=160", [], 100 + 10, 0),
        ("load weight[0] dram[0] width=0 after=160", ["dma.pad_bytes_per_cycle=4"], 140, 0),
        (MATMUL.format("0,64", "256,0"), [], 16 + 30, 0),
        (MATMUL.format("0,64", "256,0"), ["matrix.rows=4", "matrix.fill_cycles=5"], 5 + 9, 0),
        (MATMUL.format("0,64", "0,256"), ["matrix.rows=4"], 16 + 30, 0),
        (MATMUL.format("64,0", "256,0"), ["matrix.rows=4"], 16 + 30, 0),
        (FILL.format(33) + " loops=5", [], 8 + 15, 0),
        (FILL.format(33), ["vector.lanes=8", "vector.cycles_per_op=2"], 8 + 10, 0),
        (FILL.format(16) + "\n" + FILL.format(16), [], 2 * (8 + 1), 0),
        # One transfer at a time, each with its own latency.
        ("load weight[0] dram[0] width=64\n" * 2, [], 2 * (100 + 4), 128),
    ],
)
def test_cycles(npuc, code, settings, cycles, charged):
    report = timed(npuc, code, *settings)
    assert (report["cycles"], report["dram_bytes"]) == (START + cycles, charged + 64)


def test_dram_parameters(npuc):
    settings = ["dram.bytes_per_cycle=8", "dram.burst_bytes=32", "dram.latency_cycles=7"]
    report = timed(npuc, "load weight[0] dram[0] width=65", *settings)
    assert (report["cycles"], report["dram_bytes"]) == (7 + 4 + 7 + 12, 32 + 96)


def test_latency_leaves_the_channel_free_and_the_first_request_is_served_first(npuc):
    code = """
        fill activation.i8[0] 0 width=16 push=load
        load weight[0] dram[0] width=640 pop=vector
        store dram[4096] activation[1024] width=1280
    """
    report = timed(npuc, code)
    assert times(report, "requested") == [104, 213, 204]
    assert times(report, "granted") == [104, 284, 204]
    assert report["cycles"] == 324
    assert report["engines"]["load"] == {
        "busy": 40,
        "stalled": 284,
        "idle": 0,
        "stalls": {
            "token_from_load": 0,
            "token_from_matrix": 0,
            "token_from_vector": 9,
            "token_from_store": 0,
            "full_token_queue": 0,
            "dram_latency": 100,
            "dram_channel": 71,
            "fetch": 104,
        },
    }


def test_fetch_takes_the_channel_a_block_after_another(npuc):
    report = timed(npuc, "sync load\n" * 9)
    assert times(report, "fetched") == [104] * 4 + [108] * 4 + [112]
    assert report["fetch_bytes"] == 192


def test_fetch_is_in_order_and_stops_at_a_full_queue(npuc):
    code = (FILL.format(1472) + "\n") * 3 + "sync store"
    assert times(timed(npuc, code), "started") == [104, 204, 304, 108]
    assert times(timed(npuc, code, "queues.instructions=1"), "started") == [104, 204, 304, 208]


def test_fetch_waits_for_a_transfer(npuc):
    code = "load weight[0] dram[0] width=16000\n" + (FILL.format(2272) + "\n") * 4
    report = timed(npuc, code + "sync store", "queues.instructions=2")
    # The third fill finds room at once and the fourth at 254, but the load has the channel then.
    assert times(report, "fetched") == [104, 104, 108, 108, 1208, 1208]


def test_a_push_to_a_full_queue_blocks(npuc):
    code = FILL.format(1472) + "\n" + "sync load push=vector\n" * 3 + "sync vector pop=load\n" * 3
    assert times(timed(npuc, code), "retired")[1:4] == [104, 104, 108]
    report = timed(npuc, code, "queues.tokens=2")
    assert times(report, "retired")[1:4] == [104, 104, 204]
    assert report["engines"]["load"]["stalls"]["full_token_queue"] == 96


def test_layers_that_overlap_add_up(npuc):
    code = f"""
        layer a
        {FILL.format(1472)}
        layer hidden
        sync store
        layer b
        load weight[0] dram[0] width=640
    """
    report = timed(npuc, code)
    assert [layer["cycles"] for layer in report["layers"]] == [204, 0, 40]
    assert [layer["dram_bytes"] for layer in report["layers"]] == [64, 0, 640]
    for part in [report, *report["layers"]]:
        for engine in part["engines"].values():
            stalled = sum(engine["stalls"].values())
            assert engine["busy"] + stalled + engine["idle"] == part["cycles"]


def test_a_load_pads_in_three_dimensions(npuc):
    x = draw((4, 5, 6))
    code = f"""
        load weight[0:42,7] dram[7:30,6] loops=2,3 width=4 before=1,2,1 after=1,1,2 value=-9
        sync load push=store
        store dram[{RESULT}] weight[0] width=168 pop=load
    """
    expected = np.pad(x[:2, 1:4, 1:5], [(1, 1), (2, 1), (1, 2)], constant_values=-9)
    np.testing.assert_array_equal(executed(npuc, code, [x])[:168], expected.ravel())


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("size", [8, 16, 32, 64])
def test_matmul(npuc, size, transposed):
    """A product of 3 x 2 by 2 x 2 tiles, once overwriting garbage and once accumulating."""
    n = 2 * size
    a, w = draw((3, n)), draw((n, n), seed=1)
    a[1], w[:, 1] = -128, -128
    tiles = f"{size},{n * size}" if transposed else f"{n * size},{size}"
    matmul = (
        f"matmul accumulator[0:0,{4 * size},{4 * n}] activation[0:{size},0,{n}] "
        f"weight[0:{tiles},0] loops=2,2,3 row_stride={n} {'transposed' * transposed}"
    )
    code = f"""
        load activation[0] dram[0] width={a.size}
        load weight[0] dram[{a.size}] width={w.size} push=matrix
        {matmul} overwrite pop=load
        {matmul} push=store
        store dram[{RESULT}] accumulator[0] width={12 * n} pop=matrix
    """
    result = executed(npuc, code, [a, w.T if transposed else w], f"--set=matrix.size={size}")
    expected = 2 * a.astype(np.int32) @ w.astype(np.int32)
    np.testing.assert_array_equal(result.view(np.int32)[: 3 * n], expected.ravel())


LANES = 150
A, B, OLD = (draw(LANES, np.int32, seed) for seed in range(3))
SMALL = np.arange(-75, 75, dtype=np.int8)
TABLE = draw(256)
OPERANDS = {
    "weight.i32[600]": A,
    "weight.i32[1200]": B,
    "weight.i8[1800]": SMALL,
    "weight.i8.broadcast[1803]": [SMALL[3]] * LANES,
    "weight.i32.broadcast[608]": [A[2]] * LANES,
    "-77": [-77] * LANES,
}


def wrap(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def shift(a, b):
    return a >> b if b >= 0 else a << min(-b, 32)


def requantize(value, bias, multiplier, amount):
    amount = min(max(amount, 0), 62)
    scaled = (wrap(value + bias, 32) * multiplier + (1 << amount >> 1)) >> amount
    return min(max(scaled - 5, -100), 120)


def vector_result(npuc, op, destination, sources):
    code = f"""
        load activation[0] dram[0] width=600
        load weight[600] dram[600] width=1606 push=vector
        {op} activation.{destination}[0] {sources} width={LANES} pop=load push=store
        store dram[{RESULT}] activation[0] width=600 pop=vector
    """
    result = executed(npuc, code, [OLD, A, B, SMALL, TABLE])
    return result.view(np.int32 if destination == "i32" else np.int8)[:LANES].tolist()


@pytest.mark.parametrize(
    ("op", "formula"),
    [
        ("add", operator.add),
        ("subtract", operator.sub),
        ("multiply", operator.mul),
        ("min", min),
        ("max", max),
        ("shift", shift),
    ],
)
def test_binary_vector_ops(npuc, op, formula):
    names = list(OPERANDS)
    for a, b, bits in [(0, 1, 32), (0, 2, 32), (2, 5, 8), (3, 0, 32), (4, 2, 8)]:
        pairs = zip(OPERANDS[names[a]], OPERANDS[names[b]], strict=True)
        expected = [wrap(formula(int(x), int(y)), bits) for x, y in pairs]
        assert vector_result(npuc, op, f"i{bits}", f"{names[a]} {names[b]}") == expected


def test_other_vector_ops(npuc):
    assert vector_result(npuc, "fill", "i32", "-77") == [-77] * LANES
    assert vector_result(npuc, "copy", "i32", "weight.i8[1800]") == SMALL.tolist()
    assert vector_result(npuc, "copy", "i8", "weight.i32[600]") == A.astype(np.int8).tolist()
    twice = vector_result(npuc, "mac", "i32", "weight.i32[600] weight.i8[1800] loops=2")
    assert twice == (OLD + 2 * A * SMALL).tolist()
    looked_up = vector_result(npuc, "lookup", "i32", "weight.i32[600] weight.i8[1950]")
    assert looked_up == TABLE[A & 255].tolist()
    # A step reads all that it needs before it writes.
    widened = vector_result(npuc, "copy", "i32", "activation.i8[0]")
    assert widened == OLD.view(np.int8)[:LANES].tolist()


@pytest.mark.parametrize(
    "sources",
    [
        "weight.i32[600] weight.i32[1200] weight.i32.broadcast[608] weight.i8[1800]",
        "weight.i32[600] -77 weight.i32[1200] 55",
        "weight.i8[1800] 0 1 1",
        "weight.i8[1800] 3 2 0",
    ],
)
def test_requantize(npuc, sources):
    columns = [OPERANDS[name] if "[" in name else [int(name)] * LANES for name in sources.split()]
    expected = [requantize(*map(int, lane)) for lane in zip(*columns, strict=True)]
    options = " zero_point=-5 min=-100 max=120"
    assert vector_result(npuc, "requantize", "i8", sources + options) == expected


def test_sram_starts_as_garbage(npuc):
    result = executed(npuc, f"store dram[{RESULT}] weight[0] width=1024", [A])
    assert len(set(result[:1024])) > 200


def pipeline(tiles):
    """Load, multiply, requantise and store, with two buffers between each two engines."""
    lines = ["load weight[0] dram[0] width=256"]
    for tile in range(tiles):
        half = tile % 2
        x, total, y = f"{half * 512}:16", f"{half * 2048}:64", 4096 + half * 512

        def tokens(before, after, tile=tile):
            pops = [before, tile >= 2 and after]
            pushes = [after, tile + 2 < tiles and before]
            return f"pop={','.join(filter(None, pops))} push={','.join(filter(None, pushes))}"

        lines += [
            f"load activation[{x}] dram[{256 + tile * 512}:16] loops=32 width=16 "
            + tokens(None, "matrix"),
            f"matmul accumulator[{total}] activation[{x}] weight[0] loops=32 row_stride=16 "
            f"overwrite {tokens('load', 'vector')}",
            f"requantize activation.i8[{y}:16] accumulator.i32[{total}] 0 1 9 loops=32 width=16 "
            + tokens("matrix", "store"),
            f"store dram[{RESULT + tile * 512}] activation[{y}] width=512 {tokens('vector', None)}",
        ]
    return "\n".join(lines) + "\n"


def test_the_verifier_misses_no_removed_token(npuc):
    text = DRAM + pipeline(4)
    tokens = tokens_of(npuc, text)
    assert len(tokens) == 18
    assert_removals_are_caught(npuc, text, tokens)


def test_random_timing_changes_the_result_only_without_a_token(npuc):
    code, w, x = pipeline(3), draw((16, 16)), draw((96, 16), seed=1)
    expected = np.clip((x.astype(np.int32) @ w + 256) >> 9, -128, 127).ravel()

    def is_right(code, seed):
        result = executed(npuc, code, [w, x], f"--timing-seed={seed}")
        return np.array_equal(result[: x.size], expected)

    assert all(is_right(code, seed) for seed in range(10))
    for token in tokens_of(npuc, DRAM + code):
        mutant = without(DRAM + code, token)
        assert not all(is_right(mutant, seed) for seed in range(100)), token


LOAD = "load weight[0] dram[0] width=64"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            f"layer l\n{LOAD}\nstore dram[64] weight[48] width=32",
            'race (read after write) on weight bytes 48 to 63: instruction 0 (load, in layer "l") '
            'writes them and instruction 1 (store, in layer "l") reads them',
        ),
        (
            f"{LOAD} push=store\nstore dram[64] weight[0] width=8 pop=load\n{LOAD}",
            "(write after read) on weight bytes 0 to 7: instruction 1 (store) reads them and "
            "instruction 2 (load) writes",
        ),
        (f"{LOAD}\nfill weight.i8[63] 0 width=9", "(write after write) on weight bytes 63 to 63"),
        (f"{LOAD}\nstore dram[60] activation[0] width=8", "read) on dram bytes 60 to 63"),
        (f"store dram[64] weight[0] width=8\n{LOAD}", "(write after read) on weight bytes 0 to 7"),
        (
            f"{LOAD} push=store\nstore dram[0] weight[0] width=5000 pop=load",
            "instruction 1 (store) reads weight bytes 64 to 4999, which nothing has written",
        ),
        ("mac weight.i8[0] 1 1 width=4", "reads weight bytes 0 to 3, which nothing"),
        (
            "sync load pop=store push=store\nsync store pop=load push=load",
            "deadlock: instruction 0 (sync) waits for a token from the store engine; "
            "instruction 1 (sync) waits for a token from the load engine",
        ),
        (
            "sync load push=store\n" * 17
            + "sync load push=matrix\nsync matrix pop=load push=store\nsync store pop=matrix\n"
            + "sync store pop=load\n" * 17,
            "instruction 16 (sync) waits for room in the token queue to the store engine",
        ),
        (
            "sync load pop=store\n" + "sync load\n" * 32 + "sync store push=load",
            "instruction 33 (sync) waits for its fetch, behind the full instruction queue of the "
            "load engine",
        ),
        ("sync load push=store", "left over: instruction 0 (sync) pushes it, and the store engine"),
        (
            "data address=8 00ff\nfill weight.i8[0] 0 width=16 push=store\n"
            "store dram[0] weight[0] width=16 pop=vector",
            "writes dram bytes 8 to 9, which hold the stream's data",
        ),
    ],
)
def test_the_verifier_refuses(npuc, code, message):
    assert message in verifier_complaint(npuc, DRAM + code)


@pytest.mark.parametrize(
    "code",
    [
        "",
        "load weight[0:32] dram[0] loops=9 width=16\nfill weight.i8[16:32] 0 loops=9 width=16",
        f"{LOAD} push=matrix\nsync matrix pop=load push=store\n"
        "store dram[0] weight[0] width=64 pop=matrix",
        f"store dram[0] weight[0] width=64 pop=load\n{LOAD} push=store",
        "sync load pop=store\n" + "sync load\n" * 31 + "sync store push=load",
    ],
)
def test_the_verifier_accepts(npuc, code):
    assert verifier_complaint(npuc, DRAM + code) is None


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("load weight[131071] dram[0] width=2", "weight bytes 131071 to 131072, but weight has"),
        ("load weight[131071] dram[0] width=1 after=1", "instruction 0 (load) is illegal"),
        ("store dram[0:65536] weight[0] loops=2 width=1", "but dram has 65536"),
        ("copy weight.i32[2] 0 width=1", "must be multiples of 4"),
        ("matmul accumulator[0] activation[0] weight[0] row_stride=8", "multiples of 16"),
        ("lookup weight.i8[0] 0 weight.i8[130817] width=1", "operand 2 spans weight bytes"),
        ("machine vector.ops=add\ncopy weight.i8[0] 0 width=1", "vector.ops has no copy"),
        ("fill weight.i8[0] 0 loops=0xffffffffff,0xffffffffff width=1", "at most 2^32"),
        ("sync matrix pop=load", "deadlock: instruction 0 (sync) waits for a token from the load"),
        ("mutmul", "line 2: unknown mnemonic 'mutmul'; did you mean 'matmul'?"),
        ("load weight[0] dram[0]", "line 2: width is missing"),
        ("load weight[0] width=1", "takes 2 operands"),
        ("load weight[0:1] dram[0] width=1", "needs a stride for each of the 0 loops"),
        ("load weight[0] dram[0] width=1 width=2", "'width' is given too often"),
        ("load dram[0] weight[0] width=1", "a load goes to an SRAM from dram"),
        ("load wait[0] dram[0] width=1", "unknown memory 'wait'"),
        ("requantize weight.i8[0] 0 0 1 0 width=1", "writes i8 to the activation SRAM"),
        ("sync load push=load", "token queues only to the other engines"),
        ("input x address=65536 bytes=1", 'binding "x": its 1 bytes at 65536 lie outside'),
        ('layer "open', "no closing quote"),
        ("machine matrix.size=12", "matrix.size"),
    ],
)
def test_a_faulty_stream_does_not_run(npuc, code, message):
    stream, image = save(npuc, DRAM + code), npuc.fresh_path("image")
    result = npuc.call("npu-sim", "run", stream, "-o", image)
    assert result.returncode == 1
    assert message in result.stderr
    assert stream.name in result.stderr
    assert not image.exists()


def assembled(npuc, text, *flags):
    path = npuc.fresh_path("binary", ".stream")
    npuc.succeed("npu-sim", "assemble", save(npuc, text), "-o", path, *flags)
    return path


def test_text_comes_back_as_the_same_bytes(npuc):
    tables = [
        r'input "a \"b\" #\\ \x0a\xff é" address=0 bytes=256',
        'output "" address=0x8000 bytes=16',
        "data address=60000 " + bytes(range(70)).hex(),
        'layer one macs=7 weight_bytes=256 node="/conv=1" node=relu',
    ]
    text = "\ufeff" + DRAM + "\r\n".join(tables) + "\n" + pipeline(2) + "layer empty"
    binary = assembled(npuc, text, "--set=queues.tokens=3")
    listing = npuc.succeed("npu-sim", "disassemble", binary)
    for part in [tables[0], "queues.tokens=3", 'node="/conv=1" node="relu"', 'layer "empty"']:
        assert part in listing
    assert assembled(npuc, listing).read_bytes() == binary.read_bytes()


@pytest.mark.parametrize(
    ("code", "encoding"),
    [
        ("sync store pop=load push=vector", "00 41 03 00" + " 00" * 12),
        (
            "load weight[16] dram[4096] width=256 push=matrix",
            "20200001 0001 10000000 00100000 0000",
        ),
        (
            "matmul accumulator[64:0,64] activation[0:16,32] weight[0:256,0] loops=2,7 "
            "row_stride=16 transposed",
            "62000901 0200 0700 1000 0200 40000000 4000 0300 00000000 1000 2000 0100 00000000 0001"
            + " 00" * 12,
        ),
        (
            "add accumulator.i32[4] activation.i8.broadcast[9] -2 width=65536",
            "81002201 00000100 0e00 04000000 2500 09000000 0300 feffffff" + " 00" * 6,
        ),
    ],
)
def test_the_encoding_is_as_documented(npuc, code, encoding):
    assert assembled(npuc, code).read_bytes()[192:-8] == bytes.fromhex(encoding)


def test_the_data_section_is_in_dram(npuc):
    code = f"""
        data address=700 01ff7f
        load weight[0] dram[700] width=3 push=store
        store dram[{RESULT}] weight[0] width=3 pop=load
    """
    assert executed(npuc, code, [TABLE] * 4)[:3].tolist() == [1, -1, 127]


def test_a_target_replaces_the_recorded_machine(npuc):
    binary = assembled(npuc, DRAM + LOAD, "--set=dram.latency_cycles=0")
    assert npuc.succeed("npu-sim", "run", binary).startswith("8 modelled cycles")
    assert npuc.succeed("npu-sim", "run", binary, "--target=npu").startswith("208 modelled cycles")
    assert "instruction set 'npu'" in npuc.call("npu-sim", "run", binary, "--target=vta").stderr


def test_wrong_usage_and_wrong_files(npuc):
    stream = assembled(npuc, "dram bytes=4")
    for arguments in [[], ["run"], ["walk", stream], ["verify", stream, "--json"]]:
        assert npuc.call("npu-sim", *arguments).returncode == 2
    assert npuc.call("npu-sim", "run", stream, "-o", "-").returncode == 2
    assert "dram bytes=4" in npuc.succeed("npu-sim", "disassemble", stream, "-o", "-")
    short, image = npuc.fresh_path("short"), npuc.fresh_path("image")
    short.write_bytes(stream.read_bytes()[:50])
    for like_another_file in b"\x80\4", b"\x1f\x8b", b"text":
        image.write_bytes(like_another_file)
        npuc.succeed("npu-sim", "run", stream, "--dram", image)
    image.write_bytes(bytes(5))
    for arguments, message in [
        ([short], "truncated"),
        ([image], "not a command stream"),
        (["missing"], "missing"),
        ([stream, "--dram", image], "the image has 5 bytes, but the stream's DRAM has 4"),
        ([stream, "--dram", npuc.save_array([1])], "a NumPy array, not a DRAM image"),
        ([stream, "--dram", stream], "a command stream, not a DRAM image"),
        ([stream, "-o", stream], "would replace the stream"),
    ]:
        result = npuc.call("npu-sim", "run", *arguments)
        assert result.returncode == 1
        assert message in result.stderr


def test_the_manuals_example(npuc):
    page = (ROOT / "docs/npu/streams.md").read_text(encoding="utf-8")
    text, complaint = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    assert verifier_complaint(npuc, text) is None
    cycles = npuc.succeed("npu-sim", "run", assembled(npuc, text)).split()[0]
    assert f"counters: {cycles} cycles" in page
    broken = without(text, tokens_of(npuc, text)[1])
    assert " ".join(complaint.split()) in verifier_complaint(npuc, broken)
