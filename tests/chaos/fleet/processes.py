"""The workers and the HTTP server, each with its own wire to Redis."""

import asyncio
import os
import shutil
import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from crewq.compat.runtime import QUIET
from tests.chaos.checks.executions import read_effects
from tests.chaos.checks.order import Violation
from tests.chaos.fleet.managed_redis import ManagedRedis
from tests.chaos.fleet.services import Services
from tests.chaos.fleet.waiting import until
from tests.chaos.fleet.wires import Wire
from tests.chaos.mutations import ROOT
from tests.chaos.workload.crews import PROJECT
from tests.support.forked_process import ForkedProcess
from tests.support.forks import fork_server
from tests.support.ports import accepts_connections, unused_port
from tests.support.receivers import SECRET

_RELEASES = 3
_SERVER_MODULES = ("producer.main", "producer.cli.*", "producer.http.*")
# What each kind of workload would have every new process import. litellm's is first, since it sets litellm's variables.
_MODULES = {
    "litellm": ("tests.chaos.fleet.litellm_loaded",),
    "flow": ("crewai", "crewai.flow", "crewai.llms.providers.openai.completion", *_SERVER_MODULES),
    "review": _SERVER_MODULES,
    "mcp": ("crewq.mcp.sdk",),
    "memory": ("worker.recall.*", *_SERVER_MODULES),
}


def forks_for(kinds, packages, home):
    """A fork is a whole process, which dies of a signal like any other. It has only been spared its imports."""
    modules = [name for kind, names in _MODULES.items() if kind in kinds for name in names]
    return fork_server(
        [*modules, "worker.cli", "worker.runtime.*", "worker.kinds.*", "crewq.api.*"],
        _environment(home) | {"PYTHONPATH": f"{packages}{os.pathsep}{ROOT}"},
    )


def _environment(home):
    return os.environ | QUIET | {"HOME": str(home), "XDG_DATA_HOME": str(home), "OPENBLAS_NUM_THREADS": "1"}


@dataclass(eq=False)
class Member:
    name: str
    process: ForkedProcess
    wire: Wire
    release: int


class Fleet:
    def __init__(self, folder, forks, lease):
        self.folder, self.lease = folder, lease
        self.redis = ManagedRedis(folder)
        self.workers, self.server, self.release = [], None, 0
        self.violations = []
        self._forks, self._server_port, self._pids = forks, unused_port(), {}
        self.server_url = f"http://127.0.0.1:{self._server_port}"
        self._started = 0

    @classmethod
    @asynccontextmanager
    async def open(cls, folder, forks, services_port, *, lease, workers, serves):
        fleet = cls(folder, forks, lease)
        async with AsyncExitStack() as stack:
            stack.enter_context(fleet.redis)
            fleet.services = await stack.enter_async_context(Services.open(services_port))
            fleet.users_wire = await Wire(fleet.redis).open()
            stack.push_async_callback(fleet.users_wire.close)
            stack.push_async_callback(fleet.stop_all, signal.SIGKILL)
            for _ in range(workers):
                await fleet.start_worker()
            if serves:
                await fleet.start_server()
            yield fleet

    def executed(self):
        """Whole once the workers have been stopped."""
        seen = self.services.provider.calls + self.services.mcp.calls
        calls = Counter({(identity, self._pids[name]): times for (identity, name), times in seen.items()})
        return calls + read_effects(self.folder / "effects")

    async def start_worker(self):
        port, url = unused_port(), self.services.url
        flags = {"project": self._project(), "output-dir": self.folder / "outputs", "lease": self.lease}
        flags |= {"metrics-port": port, "allow-endpoint": url, "allow-mcp-env": "CHAOS_WORKER", "log-level": "warning"}
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        return await self._start("worker", arguments, port, self.workers.append)

    async def start_server(self):
        port = self._server_port
        await self._start("producer", ["serve", "--port", port], port, lambda it: setattr(self, "server", it))

    async def stop(self, member, signal_number):
        member.process.send_signal(signal_number)
        await until(lambda: member.process.poll() is not None)
        if (status := member.process.returncode) != (0 if signal_number == signal.SIGTERM else -signal_number):
            self.violations.append(Violation("process crashed", f"{member.process.pid} exited with status {status}"))
        await member.wire.close()
        if member is self.server:
            self.server = None
        else:
            self.workers.remove(member)

    async def stop_all(self, signal_number):
        await asyncio.gather(*(self.stop(it, signal_number) for it in (*self.workers, self.server) if it))

    async def _start(self, module, arguments, port, keep):
        self._started += 1
        name, release = f"{module}{self._started}", self.release
        # A process that starts while Redis is away exits, as it should.
        async with self.redis.changing:
            wire = await Wire(self.redis).open()
            env = _environment(self.folder) | {"CREWQ_REDIS_URL": wire.url, "CREWQ_WEBHOOK_SECRET": SECRET}
            env |= {"OPENAI_API_KEY": "sk-for-the-harness-only", "OPENAI_BASE_URL": f"{self.services.url}/{name}"}
            env |= {"CHAOS_WORKER": name, "CHAOS_EFFECTS": self.folder / "effects", "CHAOS_WORK_SECONDS": 0.01}
            with (self.folder / "processes.log").open("ab") as log:
                # The first waits for the fork server's imports.
                process = self._forks.start(module, arguments, cwd=self.folder, env=env, stdout=log, stderr=log)
            self._pids[name] = process.pid
            keep(member := Member(name, process, wire, release))
            await until(lambda: process.poll() is not None or accepts_connections(port))
            assert process.poll() is None, f"{name} did not start. See {self.folder}/processes.log."
        return member

    def _project(self):
        release = self.release % _RELEASES
        if not (project := self.folder / f"release-{release}").exists():
            shutil.copytree(PROJECT, project, ignore=shutil.ignore_patterns("__pycache__"))
            shop = project / "shop.py"
            shop.write_text(shop.read_text().replace("RELEASE = 0", f"RELEASE = {release}"))
        return project
