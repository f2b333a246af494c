"""Starts processes by forking one that has already imported what they need, since imports are most of their cost."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.forked_process import ForkedProcess

PYTHON = sys.executable
# The interpreter reads these as it starts, so a fork cannot be given others.
_START_UP_VARIABLES = ("PYTHON", "LC_", "LANG", "TZ")
_HERE = Path(__file__).parent


def _start_up_variables(env):
    return {name: value for name, value in env.items() if name.startswith(_START_UP_VARIABLES)}


def _write_program(path, *words):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o700)


class Forks:
    """The way to a fork server that was started with `env`, from any process.

    `python` is a program to use in place of the interpreter. The folder `commands` has a `producer` and a `worker` for
    a shell's PATH.
    """

    def __init__(self, folder, env):
        self.folder, self._env = Path(folder), dict(env)
        self.socket, self.python, self.commands = (self.folder / name for name in ("socket", "python", "bin"))
        # The `sys.executable` of what `start` forks.
        self.executable = PYTHON

    def can_give(self, env):
        return _start_up_variables(env) == _start_up_variables(self._env)

    def start(self, module, arguments, *, cwd, env, stdout, stderr):
        """Like `python -P -m module`, with nothing on its stdin."""
        with Path(os.devnull).open("rb") as stdin:
            descriptors = {number: file.fileno() for number, file in enumerate((stdin, stdout, stderr))}
            options = {"cwd": cwd, "env": env, "descriptors": descriptors, "executable": self.executable}
            return ForkedProcess(self.socket, ["-P", "-m", module, *arguments], **options)


@contextmanager
def fork_server(modules, env):
    """Gives its `Forks`. It imports `modules`, as `preload` takes them, when it is first asked for a process."""
    # Not pytest's temporary folder, since a socket's path may be only about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="forks-") as folder:
        forks = Forks(folder, env)
        forks.commands.mkdir()
        stand_in = (PYTHON, "-I", "-S", _HERE / "forked_process.py", forks.socket, forks.python, PYTHON)
        _write_program(forks.python, *stand_in)
        for name in ("producer", "worker"):
            _write_program(forks.commands / name, *stand_in, "-P", "-m", name)
        with socket.create_server(str(forks.socket), family=socket.AF_UNIX) as listener:
            process = subprocess.Popen(
                [PYTHON, "-P", _HERE / "fork_server.py", str(listener.fileno()), *modules],
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        with process:
            yield forks
