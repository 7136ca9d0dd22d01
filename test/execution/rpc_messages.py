"""The messages of docs/protocol.md, for tests that play a client or a server."""

import struct

DEVICE, JOB, NEED, PIECE, ALIVE, DATA, FILE, DONE, FAILED = range(1, 10)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def frame(kind, payload=b""):
    return struct.pack("<II", kind, len(payload)) + payload


def greeting(value=bytes(32), version=1):
    return b"NPUC-RPC" + struct.pack("<II", version, 0) + value
