"""npu-lsp-server, spoken to as an editor does."""

import json
import os
import re
import subprocess

from harness import BIN_DIR, HANG_SECONDS, ROOT, assert_refused

KERNEL = (ROOT / "examples/schedules/vector_add.mlir").read_text(encoding="utf-8")
DOCUMENT = {"uri": "file:///kernel.mlir"}
START = {"id": "start", "method": "initialize", "params": {"capabilities": {}}}
END = [{"id": "end", "method": "shutdown"}, {"method": "exit"}]


def framed(messages):
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in messages]
    return "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)


def converse(npuc, messages, *flags):
    """What the server sends between the start and the end of a session."""
    printed = npuc.succeed("npu-lsp-server", *flags, input=framed([START, *messages, *END]))
    return [json.loads(body) for body in re.split(r"Content-Length: \d+\s+", printed)[2:-1]]


def opening(text, document=DOCUMENT):
    item = document | {"languageId": "mlir", "version": 1, "text": text}
    return {"method": "textDocument/didOpen", "params": {"textDocument": item}}


def place(text, before):
    """The position just after the first `before`."""
    lines = text[: text.index(before) + len(before)].split("\n")
    return {"line": len(lines) - 1, "character": len(lines[-1])}


def ask(npuc, text, method, before):
    params = {"textDocument": DOCUMENT, "position": place(text, before)}
    question = {"id": 1, "method": f"textDocument/{method}", "params": params}
    return converse(npuc, [opening(text), question])[-1]["result"]


def diagnostics(npuc, texts, *flags):
    messages = [opening(text, {"uri": f"file:///{i}.mlir"}) for i, text in enumerate(texts)]
    return [answer["params"]["diagnostics"] for answer in converse(npuc, messages, *flags)]


def test_what_the_compiler_prints_has_no_diagnostic(npuc):
    digits = ROOT / "examples/digits/digits.onnx"
    texts = [KERNEL, *(npuc.emit(digits, level) for level in ["graph", "loop"])]
    texts.append(npuc.emit(ROOT / "examples/npu/relu.mlir", "npu", "--target", "npu"))
    assert diagnostics(npuc, texts, "--stdio") == [[]] * len(texts)


def test_a_verifier_reports_at_its_op(npuc):
    wrong = KERNEL.replace("%A[%i]", "%A[%i, %i]")
    [[found]] = diagnostics(npuc, [wrong])
    assert "te.read" in found["message"]
    assert found["range"]["start"]["line"] == place(wrong, "%A[")["line"]


def test_hover_names_the_op_that_defines_a_value(npuc):
    text = ask(npuc, KERNEL, "hover", "arith.addf %")["contents"]["value"]
    assert "te.read" in text and "f32" in text


def test_a_loop_variable_leads_to_its_definition(npuc):
    [found] = ask(npuc, KERNEL, "definition", "%B[%")
    assert found["range"]["start"] == place(KERNEL, '"C" (')


def test_completion_offers_dialects_ops_and_values(npuc):
    def offered(before):
        typed = KERNEL[: KERNEL.index(before) + len(before)]
        return {item["label"] for item in ask(npuc, typed, "completion", before)["items"]}

    assert offered("%C = ") >= {"graph", "te", "schedule", "loop", "npu"}
    assert offered("%thread = schedule.") >= {"split", "tensorize"}
    assert offered("te.read %") >= {"%A", "%B"}


def test_a_plugin_adds_its_ops(npuc):
    text = (ROOT / "examples/plugin/matmul.mlir").read_text(encoding="utf-8")
    [[found]] = diagnostics(npuc, [text])
    assert "schedule.acme_lanes" in found["message"]
    plugin = BIN_DIR.parent / "test/unit/libexample_plugin.so"
    assert diagnostics(npuc, [text], "--plugin", plugin) == [[]]
    assert_refused(npuc.call("npu-lsp-server", "--plugin", "absent.so", input=""), "absent.so")


def test_deep_text_is_an_error_and_the_session_goes_on(npuc):
    brackets = "\n" + "module {" * 100_000
    aliases = "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(2000))

    def change(version, text):
        params = {
            "textDocument": DOCUMENT | {"version": version},
            "contentChanges": [{"text": text}],
        }
        return {"method": "textDocument/didChange", "params": params}

    answers = converse(npuc, [opening(brackets), change(2, aliases), change(3, KERNEL)])
    latest = {answer["params"]["version"]: answer["params"]["diagnostics"] for answer in answers}
    [first], [second] = latest[1], latest[2]
    assert "brackets are nested more than 256 deep" in first["message"]
    assert first["range"]["start"] == {"line": 1, "character": 2055}
    assert "types or locations are nested more than 256 deep" in second["message"]
    assert latest[3] == []


def test_a_deep_message_is_ignored(npuc):
    deep = "Content-Length: 200000\r\n\r\n" + "[" * 100_000 + "]" * 100_000
    result = npuc.call("npu-lsp-server", input=framed([START]) + deep + framed(END))
    assert result.returncode == 0 and "a message is ignored" in result.stderr


def test_bytecode_is_shown_unless_it_is_damaged(npuc):
    whole, damaged = npuc.folder / "a kernel.mlirbc", npuc.folder / "damaged.mlirbc"
    npuc.succeed("npu-opt", "--emit-bytecode", "-o", whole, input=KERNEL)
    damaged.write_bytes(whole.read_bytes()[:-9])
    questions = [
        {"id": i, "method": "mlir/convertFromBytecode", "params": {"uri": path.as_uri()}}
        for i, path in enumerate([damaged, whole])
    ]
    refused, shown = converse(npuc, questions)
    assert refused["id"] == 0 and "the bytecode cannot be read" in refused["error"]["message"]
    assert "te.compute" in shown["result"]["output"]


def test_an_editor_that_goes_away_is_no_crash(npuc):
    assert_refused(npuc.call("npu-lsp-server", input=framed([START])), "'shutdown'")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run(
            [str(BIN_DIR / "npu-lsp-server")],
            input=framed([START, *END]),
            stdout=closed,
            stderr=subprocess.PIPE,
            text=True,
            timeout=HANG_SECONDS,
            check=False,
        )
    assert_refused(result, "the session ended")
