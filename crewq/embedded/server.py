"""Starts, or joins, the Redis of a `.crewq` folder."""

import fcntl
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from crewq.errors import RedisUnavailable

FOLDER = ".crewq"
# A socket's path may be only about 100 bytes, so the socket cannot be in a folder that may be deep.
_LONGEST_TEMPORARY_PATH = 70
_OPTIONS = ("--port", "0", "--unixsocketperm", "700", "--appendonly", "yes", "--save", "")
_NO_SERVER = (
    "Without CREWQ_REDIS_URL crewq starts its own Redis, but neither redis-server nor valkey-server is on PATH. "
    "Install one (`apt install redis-server`, `brew install redis` or `dnf install valkey`), "
    "or set CREWQ_REDIS_URL."
)


class EmbeddedRedis:
    """Making one blocks until Redis answers. It keeps running for as long as any process has one open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
            self._use = (folder / "users.lock").open("a")
        except OSError as error:
            raise RedisUnavailable(
                f"Cannot keep runs in {folder}: {error.strerror}. Work in another folder, or set CREWQ_REDIS_URL."
            ) from None
        fcntl.flock(self._use, fcntl.LOCK_SH)
        try:
            with (folder / "socket").open("a+", encoding="utf-8") as note:
                fcntl.flock(note, fcntl.LOCK_EX)
                note.seek(0)
                path, keeper = note.read(), None
                if _ping(path) is None:
                    path, keeper = self._start()
                    # It may outlive this process. If it does not, it must not be left a zombie.
                    threading.Thread(target=keeper.wait, name="crewq-redis", daemon=True).start()
                    note.truncate(0)
                    note.write(path)
                    note.flush()
                self._wait_until_ready(path, keeper)
        except BaseException:
            self.close()
            raise
        self.url = f"unix://{quote(path)}"

    def close(self) -> None:
        self._use.close()

    def _start(self) -> tuple[str, subprocess.Popen[bytes]]:
        if not (server := shutil.which("redis-server") or shutil.which("valkey-server")):
            raise RedisUnavailable(_NO_SERVER)
        is_short = len(tempfile.gettempdir().encode()) <= _LONGEST_TEMPORARY_PATH
        private = tempfile.mkdtemp(prefix="crewq-", dir=None if is_short else "/tmp")
        path = f"{private}/redis.sock"
        redis = [str(Path(server).absolute()), "--unixsocket", path, *_OPTIONS, "--auto-aof-rewrite-min-size", "4mb"]
        keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py")), "users.lock", private]
        with (self.folder / "redis.log").open("wb") as log:
            return path, subprocess.Popen(
                [*keeper, *redis],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until_ready(self, path: str, keeper: subprocess.Popen[bytes] | None) -> None:
        while not (is_loaded := _ping(path)):
            if is_loaded is None and (keeper is None or keeper.poll() is not None):
                log = self.folder / "redis.log"
                last_words = " ".join(log.read_text(errors="replace").splitlines()[-2:])
                raise RedisUnavailable(f"The embedded Redis did not start: {last_words} ({log})")
            time.sleep(0.005)


def _ping(path: str) -> bool | None:
    """None if nothing listens there, and False while Redis is loading its data."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.connect(path)
        probe.sendall(b"PING\r\n")
        return probe.recv(64).startswith(b"+PONG")
    return None
