"""ssh:// through OpenSSH's own client and server.

The server has its keys, its configuration and its one account in a temporary folder, and listens on
loopback. It never runs as root, where it would need the system's user and folder for sshd.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from boards import run_remotely

from harness import (
    BIN_DIR,
    HANG_SECONDS,
    ROOT,
    assert_all_close,
    assert_refused,
    random_array,
    reference,
)

USER = "board"
NOBODY = 65534
DIGITS = ROOT / "examples/digits/digits.onnx"


def find_sshd(folder):
    installed = Path("/usr/sbin/sshd")
    if installed.exists():
        return installed
    unpacked = ROOT / "build/openssh-server/usr/sbin/sshd"
    assert unpacked.exists(), "run scripts/test, which unpacks OpenSSH's server"
    return shutil.copy(unpacked, folder)


def furnish(folder, user, group):
    """The programs are copied, since the account may not be allowed into the repository."""
    shutil.copy(BIN_DIR / "npu-rpc", folder)
    for key in ("host_key", "user_key"):
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(command, check=True)
    (folder / "passwd").write_text(f"{USER}:x:{user}:{group}::{folder}:/bin/sh\n")
    (folder / "group").write_text(f"{USER}:x:{group}:\n")
    (folder / "known_hosts").write_text(f"board {(folder / 'host_key.pub').read_text()}")
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1
        HostKey "{folder}/host_key"
        AuthorizedKeysFile "{folder}/user_key.pub"
        AuthenticationMethods publickey
        DisableForwarding yes
        PermitUserRC no
        PidFile none
        StrictModes no
        UsePAM no
    """)
    (folder / "ssh_config").write_text(f"""
        BatchMode yes
        GlobalKnownHostsFile /dev/null
        HostKeyAlias board
        IdentitiesOnly yes
        IdentityAgent none
        IdentityFile "{folder}/user_key"
        KexAlgorithms curve25519-sha256
        StrictHostKeyChecking yes
        UpdateHostKeys no
        UserKnownHostsFile "{folder}/known_hosts"
    """)
    for path in (folder, folder / "host_key"):
        os.chown(path, user, group)
    for name in ("npu-rpc", "passwd", "group", "sshd_config", "user_key.pub"):
        (folder / name).chmod(0o755)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def comes_to_listen(server, log):
    deadline = time.monotonic() + HANG_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if "Server listening" in log.read_text():
            return True
        time.sleep(0.02)
    return False


@contextmanager
def listening_sshd(folder):
    """Gives its port."""
    is_root = os.geteuid() == 0
    account = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if is_root else {}
    furnish(folder, account.get("user", os.getuid()), account.get("group", os.getgid()))
    environment = {
        "LD_PRELOAD": "libnss_wrapper.so",
        "NSS_WRAPPER_PASSWD": str(folder / "passwd"),
        "NSS_WRAPPER_GROUP": str(folder / "group"),
    }
    options = {"cwd": folder, **account}
    sshd, log = find_sshd(folder), folder / "log"
    # Another process may take the port before the server does.
    for _ in range(5):
        port = free_port()
        command = [sshd, "-D", "-e", "-f", folder / "sshd_config", "-p", str(port)]
        with log.open("w") as errors:
            server = subprocess.Popen(command, env=environment, stderr=errors, **options)
        with server:
            try:
                if comes_to_listen(server, log):
                    yield port
                    return
            finally:
                server.terminate()
    pytest.fail(f"sshd did not start:\n{log.read_text()}")


def ssh_environment(home, *options):
    command = shlex.join(["ssh", "-F", str(home / "ssh_config"), *options])
    environment = os.environ | {"NPUC_SSH_COMMAND": command}
    environment.pop("NPUC_RPC_COMMAND", None)
    return environment


def test_a_network_through_sshd(npuc):
    artifact = npuc.compile(DIGITS)
    inputs = [random_array(1, 1, 8, 8)]
    # Only their owner can enter pytest's folders.
    with tempfile.TemporaryDirectory() as name, listening_sshd(home := Path(name)) as port:
        url = f"ssh://{USER}@127.0.0.1:{port}{home}/npu-rpc"
        sent = []
        for _ in range(2):
            outputs, report = run_remotely(npuc, url, artifact, inputs, env=ssh_environment(home))
            assert_all_close(outputs, reference(DIGITS, inputs))
            sent.append(report["remote"]["sent_bytes"])
        assert sent[1] < sent[0] / 4, "the second session has the weights already"
        assert (home / "log").read_text().count(f"Accepted publickey for {USER}") == 2

        flags = "-o", "a.jsonl", "--trials", 1, "--remote", url, "--json"
        template = ROOT / "examples/tuning/matmul.mlir"
        tuned = json.loads(npuc.succeed("npu-tune", template, *flags, env=ssh_environment(home)))
        assert tuned["devices"] == [{"url": url, "trials": 1, "lost": None}]

        stranger = ssh_environment(home, "-o", "HostKeyAlias=stranger")
        result = npuc.call("npu-run", artifact, "--random-inputs", "--remote", url, env=stranger)
        assert_refused(result, "Host key verification failed")
