"""A script that imports some modules once, and then forks a process for each request, which starts with them loaded.

Usage: fork_server.py LISTENING_DESCRIPTOR MODULE...

It ends when its stdin closes. A process that it forked is killed when the connection that asked for it closes.
"""

import atexit
import contextlib
import fcntl
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path

_MOST_DESCRIPTORS = 16
_SPARE_DESCRIPTORS_FROM = 512
_exit_status = []


def _serve(listener):
    """Answers each request with a process's id, and later with its exit status. Returns only in that process."""
    connections = {}
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    abandoned = set()
    while True:
        watched = {connection: pid for pid, connection in connections.items() if pid not in abandoned}
        ready = select.select([sys.stdin, listener, woken, *watched], [], [])[0]
        for pid in connections if sys.stdin in ready else [watched[it] for it in ready if it in watched]:
            abandoned.add(pid)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
        if sys.stdin in ready:
            os._exit(0)
        if woken in ready:
            woken.recv(4096)
            abandoned -= _report_ends(connections)
        if listener in ready:
            connection, _ = listener.accept()
            _, descriptors, _, _ = socket.recv_fds(connection, 1, _MOST_DESCRIPTORS)
            with connection.makefile("rb") as stream:
                request = stream.readline()
            if request.endswith(b"\n"):  # or else the one who asked was killed
                if not (pid := os.fork()):
                    _leave_server(connection, [listener, woken, waker, *connections.values()])
                    return json.loads(request), descriptors
                connections[pid] = connection
            for descriptor in descriptors:
                os.close(descriptor)


def _report_ends(connections):
    ended = set()
    while connections and (child := os.waitpid(-1, os.WNOHANG))[0]:
        ended.add(child[0])
        with connections.pop(child[0]) as connection, contextlib.suppress(OSError):
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(child[1]))
    return ended


def _leave_server(connection, other_sockets):
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    connection.sendall(b"%d\n" % os.getpid())
    for each in (connection, *other_sockets):
        each.close()


def _renumber(descriptors, numbers):
    # By way of spare numbers, since one descriptor may have arrived where another is to go.
    spares = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, _SPARE_DESCRIPTORS_FROM) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for spare, number in zip(spares, numbers, strict=True):
        os.dup2(spare, number)
        os.close(spare)


def _reopened(stream, by_line):
    return os.fdopen(stream.fileno(), "w", 1 if by_line else -1, stream.encoding, stream.errors, closefd=False)


def _interpret(arguments):
    """As `python` does with `-P -m MODULE`, `-c CODE` or a script."""
    match arguments:
        case ["-P", "-m", module, *rest]:
            sys.argv[1:] = rest
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.argv[:] = ["-c", *rest]
            sys.path.insert(0, "")
            exec(code, {"__name__": "__main__"})
        case [script, *_]:
            sys.argv[:] = arguments
            sys.path.insert(0, str(Path(script).resolve().parent))
            runpy.run_path(str(Path(script).absolute()), run_name="__main__")


def _run(request, descriptors):
    _renumber(descriptors, request["descriptors"])
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    # The server's own streams remember whether they could seek.
    sys.stdout = sys.__stdout__ = _reopened(sys.stdout, by_line=bool(os.environ.get("PYTHONUNBUFFERED")))
    sys.stderr = sys.__stderr__ = _reopened(sys.stderr, by_line=True)
    sys.executable = request["executable"]
    try:
        _interpret(request["arguments"])
    except SystemExit as end:
        if not isinstance(end.code, int | None):
            raise
        _exit_status.append(end.code or 0)
        raise
    _exit_status.append(0)


def _skip_teardown():
    """Taking the modules apart would copy every page that they share with the server."""
    if _exit_status:
        with contextlib.suppress(OSError, ValueError):  # the interpreter then reports it, as it would have
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(_exit_status[0])


def preload(name, left_out=()):
    """A name that ends in .* is a package with all its modules, but those whose names begin with one of `left_out`."""
    module = import_module(name.removesuffix(".*"))
    if name.endswith(".*"):
        for inner in pkgutil.walk_packages(module.__path__, name.removesuffix("*")):
            # One that needs an extra may be missing it. Whoever uses it then meets the error.
            with contextlib.suppress(ModuleNotFoundError):
                if not inner.name.startswith(left_out):
                    import_module(inner.name)


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    # Until the first request, so that a server which no test needs costs nothing.
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        return
    # The first to be registered runs last.
    atexit.register(_skip_teardown)
    gc.disable()
    for name in sys.argv[2:]:
        preload(name)
    gc.freeze()
    # A fork lives for seconds, and would spend a fifth of each import on looking for garbage.
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    _run(*_serve(listener))


if __name__ == "__main__":
    main()
