"""Whatever a script says, the answer stays the same or the step is refused."""

import os
import re
from collections import Counter

import numpy as np
import pytest
from te_programs import PROGRAMS

CASES = int(os.environ.get("NPUC_SCHEDULE_CASES", "12"))
FIRST_SEED = int(os.environ.get("NPUC_SCHEDULE_SEED", "0"))
STEPS = 16
RESHAPING = ["split", "split", "fuse", "reorder", "tile"]
MOVING = ["compute_at", "compute_at", "reverse_compute_at", "reverse_compute_at"]
REPLACING = ["compute_inline", "cache_read", "cache_write"]
MARKING = ["vectorize", "vectorize", "unroll", "parallel"]


def loop_depths(text):
    """How many loops stand around each stage of printed IR."""
    stages = re.findall(r'^( *)loop\.stage "(\w+)"', text, re.MULTILINE)
    return {name: len(indent) // 2 - 2 for indent, name in stages}


def draw_step(rng, number, primitive, depths):
    stage, other = (str(name) for name in rng.choice(list(depths), 2))
    loops = [f"%l{number}_{i}" for i in range(depths[stage])]
    first = int(rng.integers(len(loops)))
    run = loops[first : first + int(rng.integers(2, 4))]
    factors = [str(factor) for factor in rng.integers(1, 9, 3)]
    operands = {
        "split": f"{loops[first]} [{', '.join(factors[: rng.integers(1, 3)])}]",
        "fuse": ", ".join(run),
        "reorder": ", ".join(rng.permutation(loops[first:])),
        "tile": f"{', '.join(run)} [{', '.join(factors[: len(run)])}]",
        "compute_at": f"%t{number}, {loops[first]}",
        "reverse_compute_at": f"%t{number}, {loops[first]}",
        "compute_inline": f"%s{number}",
        "cache_read": f'%s{number} [{rng.integers(2)}] "local"',
        "cache_write": f'%s{number} "local"',
    }.get(primitive, loops[first])
    return f"""
  %s{number} = schedule.stage "{stage}"
  %t{number} = schedule.stage "{other}"
  {", ".join(loops)} = schedule.loops %s{number}
  schedule.{primitive} {operands}"""


def with_script(program, steps):
    return f"{program.text}schedule.script @main {{{steps}\n}}\n"


def draw_script(npuc, rng, program, accepted):
    def apply(steps):
        source = npuc.save(with_script(program, steps))
        return npuc.call("npu-opt", source, "--convert-te-to-loop", "--loop-apply-schedule")

    steps, depths = "", loop_depths(apply("").stdout)
    for number in range(STEPS):
        choices = MARKING if number >= STEPS - 4 else RESHAPING + MOVING + MOVING + REPLACING
        primitive = str(rng.choice(choices))
        step = draw_step(rng, number, primitive, depths)
        result = apply(steps + step)
        if result.returncode == 0:
            steps, depths = steps + step, loop_depths(result.stdout)
            accepted[primitive] += 1
        else:
            assert result.returncode == 1, with_script(program, steps + step)
            assert f"'schedule.{primitive}'" in result.stderr, result.stderr
    return steps


def assert_exact(npuc, text, program):
    actual = npuc.evaluate(text, program.inputs, threads=2)
    for got, expected in zip(actual, program.expected, strict=True):
        np.testing.assert_array_equal(got, expected, err_msg=text)


@pytest.mark.parametrize("make_program", PROGRAMS)
def test_random_scripts_keep_the_answer(npuc, make_program):
    accepted = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + CASES):
        rng = np.random.default_rng(seed)
        program = make_program(rng)
        assert_exact(npuc, with_script(program, draw_script(npuc, rng, program, accepted)), program)
    # Refusing everything would keep every answer too.
    assert accepted.total() >= 4 * CASES, accepted
    assert len(accepted) >= 9, accepted


@pytest.mark.parametrize("make_program", PROGRAMS)
def test_default_rules_keep_the_answer(npuc, make_program):
    for seed in range(FIRST_SEED, FIRST_SEED + CASES // 2):
        program = make_program(np.random.default_rng(seed))
        assert_exact(npuc, program.text, program)
