"""Run a command isolated from the network and the machine: `python -m tests.clients.isolation COMMAND...`.

The command has a network of its own with only loopback, sees none of the clients' machine-wide settings, and is not
root. Any process that it leaves running is killed when it exits.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

MACHINE_SETTINGS = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/github-copilot", "/etc/opencode")
_UNSHARE = ("unshare", "--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child")
_INSIDE = "--inside"


def is_isolated():
    interfaces = [name for _, name in socket.if_nameindex()]
    # Some kernels put idle tunnel devices into every network namespace.
    connected = [name for name in interfaces if name != "lo" and _interface_flags(name) & 1]
    return not connected and not any(os.path.isdir(it) and os.listdir(it) for it in MACHINE_SETTINGS)


def _interface_flags(interface, set_to=None):
    get_flags, set_flags = 0x8913, 0x8914
    with socket.socket() as handle:
        request = struct.pack("16sH22x", interface.encode(), set_to or 0)
        return struct.unpack("16sH22x", fcntl.ioctl(handle, set_flags if set_to else get_flags, request))[1]


def _enter_namespaces(command):
    if not shutil.which("unshare") or subprocess.run([*_UNSHARE, "true"]).returncode:
        sys.exit(
            "The clients run only in Linux namespaces, and `unshare` cannot make them here. Allow user namespaces."
        )
    os.execvp("unshare", [*_UNSHARE, sys.executable, "-m", __spec__.name, _INSIDE, *command])


def _run_inside(command):
    _interface_flags("lo", set_to=_interface_flags("lo") | 1)
    for folder in filter(os.path.isdir, MACHINE_SETTINGS):
        subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    child = subprocess.Popen(["unshare", "--map-user=1000", "--map-group=1000", *command])
    # As process 1, this must reap every orphan. Otherwise a stopped daemon would stay a zombie and seem to be running.
    while (ended := os.wait())[0] != child.pid:
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    _run_inside(sys.argv[2:]) if sys.argv[1] == _INSIDE else _enter_namespaces(sys.argv[1:])
