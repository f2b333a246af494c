import shutil
import subprocess

import redis

from tests.support.ports import unused_port
from tests.support.waiting import until


class RedisServer:
    """An append-only Redis. `start()` after `kill()` brings it back on the same port with the same data.

    Under Redis's default, "everysec", a slow disk holds writes back, and a kill would lose some that were acknowledged.
    """

    def __init__(self, folder, *options, fsync="no"):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = unused_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.process = None
        self._options = [str(option) for option in (*options, "--appendfsync", fsync)]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        assert program, "The tests need redis-server on PATH; `make test` installs it"
        settings = {"bind": "127.0.0.1", "port": str(self.port), "appendonly": "yes", "save": "", "logfile": "log"}
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        command = [program, *self._options, *options]
        self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL)
        try:
            until(self._answers_ping)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def key(self, kind, name=None, namespace="default"):
        """As this server has it."""
        return f"crewq:{namespace}:{kind}" + ("" if name is None else f":{name}")

    def client(self, **options):
        return redis.Redis.from_url(self.url, **options)

    def command(self, *words):
        with self.client(decode_responses=True) as client:
            return client.execute_command(*words)

    def everything_written(self):
        """The append-only file, which also has what was deleted again."""
        return b"".join(path.read_bytes() for path in self.folder.rglob("*.aof")).decode(errors="replace")

    def _answers_ping(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        # An open port is not enough: Redis refuses commands while it loads its data.
        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False
