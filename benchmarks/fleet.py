"""A Redis and workers that last for one measurement."""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crewq import RunFailed
from crewq.runs.state import RunState
from crewq.service.runs import following, reading, submitting
from crewq.service.runs.batches import submit_batch
from crewq.service.runs.submitting import new_run_id
from crewq.service.session import Session
from crewq.spec.definition import Definition
from crewq.testing import ScriptedModel
from tests.support.environment import isolate_environment
from tests.support.redis_server import RedisServer

_REPOSITORY = Path(__file__).parent.parent


@dataclass(frozen=True)
class Fleet:
    """`env` points a command at this fleet."""

    session: Session
    folder: Path
    env: dict[str, str]
    workers: Sequence[subprocess.Popen[bytes]]
    redis: RedisServer

    async def run(self, definition: Definition, inputs: dict[str, Any] | None = None) -> RunState:
        """Follows the log as a waiting `producer` does, until the run has completed."""
        run = new_run_id()
        await submitting.submit(self.session, definition, run, inputs or {}, self.folder)
        replay = await reading.replay(self.session, run)
        while replay.state.status == "running":
            self.require_workers()
            for event in await following.next_events(self.session, replay):
                replay.apply(event)
        if replay.state.status != "completed":
            raise RunFailed(replay.state)
        return replay.state

    async def run_rows(self, definition: Definition, count: int) -> list[RunState]:
        """Runs a batch from this process, which leaves a command's start-up out of the time."""
        batch = await submit_batch(
            self.session, new_run_id(), definition, ({} for _ in range(count)), count, self.folder
        )
        runs = [replay.state async for replay in batch.run()]
        if failed := next((run for run in runs if run.status != "completed"), None):
            raise RunFailed(failed)
        return runs

    def require_workers(self) -> None:
        if any(worker.poll() is not None for worker in self.workers):
            raise RuntimeError("A worker has exited. Its error is above.")


def stub_fleet(workers: int = 1, slots: int | None = None) -> AbstractAsyncContextManager[Fleet]:
    return _fleet("benchmarks.stub_worker", workers, slots, {"OPENAI_API_KEY": "unused"})


def real_fleet(model: ScriptedModel, slots: int | None = None) -> AbstractAsyncContextManager[Fleet]:
    """One worker as it is shipped."""
    return _fleet("worker", 1, slots, model.env)


@asynccontextmanager
async def _fleet(module: str, workers: int, slots: int | None, model_env: Mapping[str, str]) -> AsyncIterator[Fleet]:
    isolate_environment()  # type: ignore[no-untyped-call]
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crewq-benchmark-")))
        redis = stack.enter_context(RedisServer(folder / "redis", fsync="everysec"))  # type: ignore[no-untyped-call]
        env = {**os.environ, **model_env, "CREWQ_REDIS_URL": redis.url, "CREWQ_PROJECT": str(folder)}
        settings = {"CREWQ_LOG_LEVEL": "warning"} | ({"CREWQ_CONCURRENCY": str(slots)} if slots else {})
        processes = [_start_worker(module, env | settings, stack) for _ in range(workers)]
        fleet = Fleet(await stack.enter_async_context(Session.open(redis.url)), folder, env, processes, redis)
        while len((await fleet.session.store.fleet.state()).workers) < workers:
            fleet.require_workers()
            await asyncio.sleep(0.05)
        yield fleet


def _start_worker(module: str, env: dict[str, str], stack: AsyncExitStack) -> subprocess.Popen[bytes]:
    worker = subprocess.Popen([sys.executable, "-m", module], cwd=_REPOSITORY, env=env)
    stack.enter_context(worker)
    stack.callback(worker.kill)
    return worker
