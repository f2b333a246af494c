"""The client of `fork_server`.

As a script it stands in for the interpreter: `forked_process.py SOCKET STAND_IN PYTHON ARGUMENT...` runs
`-P -m MODULE`, `-c CODE` or a script in a fork, whose `sys.executable` is STAND_IN, and anything else in PYTHON. It
imports only the standard library, so that it starts at once.
"""

import contextlib
import json
import os
import selectors
import signal
import socket
import subprocess
import sys


def is_readable(file, timeout):
    """Not by `select`, which refuses the high descriptors of a long test run."""
    with selectors.DefaultSelector() as selector:
        selector.register(file, selectors.EVENT_READ)
        return bool(selector.select(timeout))


class ForkedProcess:
    """As much of `subprocess.Popen` as the tests use. The process leads a session of its own.

    `arguments` are the interpreter's. `descriptors` maps each number that it is to have open to a descriptor of ours.
    """

    def __init__(self, server, arguments, *, cwd, env, descriptors, executable):
        self.args = list(map(str, arguments))
        self.returncode = None
        request = {"arguments": self.args, "cwd": str(cwd), "descriptors": list(descriptors)}
        request |= {"env": {name: str(value) for name, value in env.items()}, "executable": executable}
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.connect(str(server))
        socket.send_fds(self._connection, [b"."], list(descriptors.values()))
        self._connection.sendall(f"{json.dumps(request)}\n".encode())
        self.pid = self._read_number()

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not is_readable(self._connection, timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
            # Closing any sooner would take along the children that the process has left.
            self._connection.recv(1)
            self._connection.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        with self._connection.makefile("rb", buffering=0) as stream:
            line = stream.readline()
        assert line, f"The fork server ended before {self.args} did"
        return int(line)


def _open_descriptors():
    for number in map(int, os.listdir("/dev/fd")):  # noqa: PTH208 - pathlib takes longer to import than this runs
        with contextlib.suppress(OSError):  # the listing's own, which is closed by now
            os.fstat(number)
            yield number


def main(server, stand_in, python, *arguments):
    first = next(iter(arguments), "")
    if not (arguments[:2] == ("-P", "-m") or first == "-c" or first.endswith(".py")):
        os.execv(python, [python, *arguments])
    descriptors = {number: number for number in _open_descriptors()}
    cwd = os.getcwd()  # noqa: PTH109
    options = {"cwd": cwd, "env": os.environ, "descriptors": descriptors, "executable": stand_in}
    process = ForkedProcess(server, arguments, **options)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(process.pid, number))
    status = process.wait()
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main(*sys.argv[1:])
