import contextlib
import os
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import BIN
from tests.support.ports import unused_port
from tests.support.waiting import until

MODEL_FILE = Path(sys.prefix) / "live" / "model.gguf"
# Small, so that filling it takes seconds.
WINDOW_TOKENS = 512


class LlamaServer:
    """llama.cpp serving SmolLM2, one request at a time and with no cache, so that a prompt always gets one reply."""

    def __init__(self, folder):
        self._log = folder / "log"
        self._port = unused_port()
        self.env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{self._port}/v1", "OPENAI_API_KEY": "not-needed"}

    def __enter__(self):
        program = shutil.which("llama-server", path=f"{BIN}{os.pathsep}{os.environ['PATH']}")
        assert program, "These tests need llama-server; `make test-live` installs it"
        assert MODEL_FILE.exists(), f"These tests need {MODEL_FILE}; `make test-live` makes it"
        settings = {"model": MODEL_FILE, "host": "127.0.0.1", "port": self._port, "ctx-size": WINDOW_TOKENS}
        settings |= {"parallel": 1, "threads": 1}
        options = [str(word) for name, value in settings.items() for word in (f"--{name}", value)]
        with self._log.open("wb") as log:
            command = [program, *options, "--jinja", "--metrics", "--no-cache-prompt"]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            until(self._is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    @property
    def tokens_written(self):
        """By the server's own count."""
        families = text_string_to_metric_families(self._get("/metrics")[1])
        (count,) = (s.value for family in families for s in family.samples if "tokens_predicted_total" in s.name)
        return count

    def _is_ready(self):
        assert self._process.poll() is None, self._log.read_text(errors="replace")
        with contextlib.suppress(ConnectionError):
            return self._get("/health")[0] == 200

    def _get(self, path):
        with contextlib.closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
