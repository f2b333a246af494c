"""The life of a worker process: it starts, runs attempts until it is told to stop, and hands back what is left."""

import asyncio
import gc
import logging
import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from crewq.compat.mcp import take_over_adapter
from crewq.compat.runtime import silence_crewai
from crewq.errors import RedisUnavailable
from crewq.open_files import allow_open_files
from crewq.project.source_files import project_digest
from crewq.redaction import Redactor
from crewq.spec.definition import Definition
from crewq.store import Address, Store
from crewq.store.claims import Claim, Claims
from crewq.store.fleet import WorkerInfo
from crewq.tracing import asks_for_traces, obstacle_to_traces
from worker.kinds.loaded_crew import LoadedCrew
from worker.kinds.resolving import Resolver
from worker.models.access import ModelAccess
from worker.models.model import Provider
from worker.runtime.attempt import MISSING_CODE_DELAY, SHUTDOWN, Attempt, Services
from worker.runtime.delivery import Slots, start_delivery
from worker.runtime.heartbeat import BEAT_SECONDS, Heartbeat
from worker.runtime.loaded_crews import Crews
from worker.runtime.redis_link import RedisLink
from worker.runtime.reloading import Reloader
from worker.runtime.retention import delete_expired_runs
from worker.runtime.status_server import serve_status
from worker.runtime.webhook_attempts import WebhookAttempts
from worker.settings import Settings
from worker.steps.endings import Deferred
from worker.steps.project_code import Project
from worker.steps.user_code import UserCode
from worker.telemetry.logs import configure_logs
from worker.telemetry.loop_lag import measure_lag
from worker.telemetry.metrics import Metrics
from worker.tools.mcp.access import McpAccess
from worker.webhooks.signing import AUTHORIZATION_VARIABLE

if TYPE_CHECKING:
    from worker.runtime.trace_sender import TraceSender

_MISSING_CODE_SECONDS = 10
_MOST_OVERDUE_THREADS = 16
_HAND_BACK_SECONDS = 3
_WAITING_THREADS = 64
# For Redis, logs and the project's own files.
_SPARE_FILES = 100

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, provider: Provider) -> None:
        self._settings = settings
        self._id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._version = version("crewq")
        self._queues = [settings.owner] if settings.owner else list(dict.fromkeys(settings.queue))
        self._project = Project(settings.project)
        outputs = [settings.output_dir.resolve()] if settings.output_dir else []
        # Set for as long as the process is to start again once it has stopped.
        self.reloader = Reloader(self._project.root, outputs) if settings.reload and not settings.owner else None
        self._digest = None if settings.owner else project_digest(self._project.root, outputs)
        self._link = RedisLink(Store(Address(settings.redis_url)))
        self._slots = Slots(settings.concurrency, settings.max_flows)
        self._attempts: dict[str, Attempt] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._has_attempts = asyncio.Event()
        self._hurry = asyncio.Event()
        redactor = Redactor()
        self._services = Services(
            link=self._link,
            crews=Crews(self._link, self._load),
            loaded_files=self._project.loaded_files,
            provider=provider,
            user_code=UserCode(settings.step_timeout),
            redactor=redactor,
            metrics=Metrics(settings.metrics_cap),
            draining=asyncio.Event(),
            slots=self._slots,
            code_entrance=asyncio.Lock(),
            output_folder=(settings.output_dir or settings.project).resolve(),
            provider_retries=settings.provider_retries,
            # An embedded worker has no others to leave a task to.
            missing_code_deferrals=0 if settings.owner else round(_MISSING_CODE_SECONDS / MISSING_CODE_DELAY),
            traces=_trace_sender(self._link.store, redactor, settings.lease),
        )
        self._webhooks = WebhookAttempts(self._link, self._services.metrics, settings.lease)
        allowed = (settings.allow_endpoint, settings.allow_mcp_command, settings.allow_mcp_env)
        self._mcp = McpAccess(self._services.redactor, *allowed, settings.step_timeout)

    async def run(self) -> int:
        """Returns the exit status."""
        metrics, lease = self._services.metrics, self._settings.lease
        heartbeat = Heartbeat(self._link, self._attempts, self._webhooks, metrics, lease, self._info)
        self._prepare_process()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        # Or a task that this worker takes over from another would wait seconds for an import.
        if not self._settings.owner:
            await self._services.provider.load_what_every_call_needs()
        if self._services.draining.is_set():
            return 0
        await heartbeat.start()
        beating = asyncio.create_task(heartbeat.run())
        watching = asyncio.create_task(self._watch_code())
        await self._open()
        expiring = asyncio.create_task(delete_expired_runs(self._link.store))
        delivering = asyncio.create_task(self._webhooks.run())
        measuring = asyncio.create_task(measure_lag(metrics.loop_lag, self._has_attempts))
        if traces := self._services.traces:
            traces.start()

        status = 0
        while not await _is_set_within(self._services.draining, BEAT_SECONDS):
            for chore in filter(asyncio.Task.done, (beating, expiring, delivering)):
                chore.result()
            if self._services.user_code.overdue_threads >= _MOST_OVERDUE_THREADS:
                log.error("%d threads of the project's code are stuck, so this worker exits.", _MOST_OVERDUE_THREADS)
                status = 1
                self._stop()
        await self._drain()
        if traces:
            await traces.stop()
        await asyncio.to_thread(self._mcp.connections.close)
        beating.cancel()
        expiring.cancel()
        delivering.cancel()
        measuring.cancel()
        watching.cancel()
        with suppress(RedisUnavailable, TimeoutError):
            async with asyncio.timeout(1):
                await self._link.store.fleet.announce(self._info(), 0)
        if self._settings.owner:
            _end_children()
        return status

    def _prepare_process(self) -> None:
        redactor, settings = self._services.redactor, self._settings
        redactor.learn_from(os.environ)
        redactor.learn(*self._link.store.address.passwords, os.environ.get(AUTHORIZATION_VARIABLE))
        configure_logs(settings.log_level, settings.log_format == "json", redactor)
        if obstacle := obstacle_to_traces(os.environ):
            log.warning(obstacle)
        silence_crewai()
        take_over_adapter(self._mcp.open_for_code)
        self._project.enter()
        # Host names are looked up in these. On two cores there would be six, which a dead name server could all hold.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_WAITING_THREADS, "waiting"))
        # Each call in flight holds a socket.
        if (allowed := allow_open_files(wanted := settings.concurrency + _SPARE_FILES)) < wanted:
            advice = "Raise the hard limit (ulimit -Hn, or LimitNOFILE in systemd), or lower --concurrency."
            log.warning("This worker may open %d files, and its slots may need %d. %s", allowed, wanted, advice)
        # litellm's imports leave a million objects that live for ever, which the collector need not keep visiting.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)

    async def _open(self) -> None:
        settings, loop, metrics = self._settings, asyncio.get_running_loop(), self._services.metrics
        if settings.owner:
            _when_stdin_closes(lambda: loop.call_soon_threadsafe(self._stop_now))
        metrics.slots.set(self._slots.size)
        metrics.busy_slots.set_function(lambda: self._slots.busy)
        if settings.metrics_port:
            await serve_status(settings.metrics_host, settings.metrics_port, metrics, self._link, self._is_ready)

        def hand_over(queue: str, claim: Claim) -> None:
            loop.call_soon_threadsafe(self._begin, queue, claim)

        address = self._link.store.address
        claims = Claims(address, self._id, settings.lease, traces=self._services.traces is not None)
        start_delivery(self._queues, claims, self._slots, self._is_ready, hand_over)
        details = (self._id, ", ".join(self._queues), address, self._project.root, self._slots.size)
        log.info("Worker %s serves %s at %s, from %s, with %d slots.", *details)

    def _is_ready(self) -> bool:
        return self._link.up.is_set() and not self._services.draining.is_set()

    def _info(self) -> WorkerInfo:
        draining = self._services.draining.is_set()
        return WorkerInfo(
            self._id, self._version, self._queues, self._slots.size, self._slots.busy, draining, self._digest
        )

    def _load(self, definition: Definition) -> LoadedCrew:
        services = self._services
        services.metrics.expect(definition)
        access = ModelAccess(self._settings.allow_endpoint, services.redactor)
        return LoadedCrew(Resolver(definition, self._project, access, services.redactor, self._mcp), services.user_code)

    def _begin(self, queue: str, claim: Claim) -> None:
        self._slots.begin()
        metrics = self._services.metrics
        metrics.series(metrics.queue_wait, queue).observe(claim.queued_seconds)
        self._attempts[claim.token] = attempt = Attempt(claim, self._services)
        # Before the task is made, so that the lag is being measured when it takes its first step.
        self._has_attempts.set()
        task = asyncio.create_task(self._see_through(attempt))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _see_through(self, attempt: Attempt) -> None:
        try:
            await attempt.run()
        except Exception:
            log.exception("The attempt broke off. Its lease will run out, and the task will be taken over.")
        finally:
            del self._attempts[attempt.claim.token]
            if not self._attempts:
                self._has_attempts.clear()
            self._slots.release(attempt.claim)

    async def _watch_code(self) -> None:
        if (reloader := self.reloader) is None:
            await self._project.loaded_files.watch()
            return
        changed = await reloader.changed_files()
        if not self._services.draining.is_set():
            log.info("%s changed, so this worker restarts.", ", ".join(changed[:5]))
            self._stop()
            self.reloader = reloader

    def _stop(self) -> None:
        """The first signal lets the steps in flight finish, and a second does not wait for them."""
        self.reloader = None
        if self._services.draining.is_set():
            self._hurry.set()
        self._services.draining.set()
        self._slots.close()
        self._webhooks.close()

    def _stop_now(self) -> None:
        self._stop()
        self._hurry.set()

    async def _drain(self) -> None:
        log.info("Stopping. %d tasks have %g s to finish their steps.", self._slots.busy, self._settings.grace)
        if owner := self._settings.owner:
            with suppress(RedisUnavailable):
                await self._link.store.runs.cancel_owned(owner)
        await _until(lambda: self._is_idle() or self._hurry.is_set(), self._settings.grace)
        for attempt in list(self._attempts.values()):
            attempt.abort(Deferred(SHUTDOWN))
        await self._webhooks.hand_back()
        await _until(lambda: self._slots.is_drained, _HAND_BACK_SECONDS)

    def _is_idle(self) -> bool:
        return self._slots.is_drained and not self._webhooks.leases


def _trace_sender(store: Store, redactor: Redactor, lease: float) -> "TraceSender | None":
    if not asks_for_traces(os.environ) or obstacle_to_traces(os.environ):
        return None
    from worker.runtime.trace_sender import TraceSender

    return TraceSender(store, redactor, lease)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():  # noqa: ASYNC110 - other threads change what it reads
                await asyncio.sleep(0.02)


def _end_children() -> None:
    """An embedded worker leads a process group with whatever its tools started. Its command may be past ending them."""
    if os.getpgrp() == os.getpid():
        sys.stdout.flush()
        os.killpg(0, signal.SIGKILL)


def _when_stdin_closes(then: Callable[[], object]) -> None:
    """The pipe closes however the parent ends. The project's code gets an empty stdin in its place."""
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def watch() -> None:
        os.read(pipe, 1)
        then()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
