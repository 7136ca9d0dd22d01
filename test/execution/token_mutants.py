"""Removes tokens from the text form of a command stream, to test that the verifier notices."""

import json
import re
from collections import defaultdict, deque
from typing import NamedTuple

TOKENS = re.compile(r" (pop|push)=([a-z,]+)")
DIRECTIVES = {"version", "machine", "dram", "input", "output", "data", "layer"}


class Token(NamedTuple):
    """The lines that push and pop it, and their engines."""

    push_line: int
    pop_line: int
    giver: str
    taker: str


def save(npuc, text):
    path = npuc.fresh_path("stream", ".txt")
    path.write_text(text, encoding="utf-8")
    return path


def engines_by_line(npuc, text):
    events = json.loads(npuc.succeed("npu-sim", "run", save(npuc, text), "--events"))["events"]
    lines = enumerate(line.partition("#")[0].split() for line in text.splitlines())
    numbers = [number for number, words in lines if words and words[0] not in DIRECTIVES]
    return {number: event["engine"] for number, event in zip(numbers, events, strict=True)}


def tokens_of(npuc, text):
    """Every token of a stream in which each push stands before its pop."""
    lines = text.splitlines()
    queues, tokens = defaultdict(deque), []
    for number, engine in engines_by_line(npuc, text).items():
        for key, others in TOKENS.findall(lines[number]):
            for other in others.split(","):
                if key == "push":
                    queues[engine, other].append(number)
                else:
                    tokens.append(Token(queues[other, engine].popleft(), number, other, engine))
    return tokens


def without(text, token, *, push=True, pop=True):
    """The stream without that token's push, its pop, or both."""
    lines = text.splitlines()

    def remove(number, key, engine):
        def rewrite(match):
            rest = [name for name in match[2].split(",") if (match[1], name) != (key, engine)]
            return f" {match[1]}={','.join(rest)}" if rest else ""

        lines[number] = TOKENS.sub(rewrite, lines[number])

    if push:
        remove(token.push_line, "push", token.taker)
    if pop:
        remove(token.pop_line, "pop", token.giver)
    return "\n".join(lines) + "\n"


def verifier_complaint(npuc, text):
    """What `npu-sim verify` says of a stream that it refuses, or None."""
    result = npuc.call("npu-sim", "verify", save(npuc, text))
    assert result.returncode in {0, 1}, result.stderr
    return result.stderr if result.returncode else None


def assert_removals_are_caught(npuc, text, tokens):
    """Each token must be needed, so that its loss is a race."""
    assert tokens
    assert verifier_complaint(npuc, text) is None
    for token in tokens:
        assert verifier_complaint(npuc, without(text, token, pop=False)), token
        assert verifier_complaint(npuc, without(text, token, push=False)), token
        assert "race" in (verifier_complaint(npuc, without(text, token)) or ""), token
