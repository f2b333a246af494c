"""Runs each workload once with no faults, and then many times with them."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

import aiohttp

from crewq.runs.webhooks.webhook import Webhook
from crewq.service import tokens, webhooks
from crewq.service.session import Session
from tests.chaos import faults
from tests.chaos.checks.audit import DIFFERS, Audit, Findings, keys_left_over
from tests.chaos.fleet.processes import Fleet, forks_for
from tests.chaos.http_caller import HttpCaller
from tests.chaos.mutations import MUTATIONS, copy_packages
from tests.chaos.users import Users
from tests.chaos.workload import kinds
from tests.support.ports import unused_port

_WORKERS = 4
_LEASE_WITH_FAULTS = 1
# A busy machine must not take a lease away where there should be no fault.
_LEASE_WITHOUT_FAULTS = 600
_MOST_ACTIVE_RUNS = 100
_RUNS_OF_A_WORKLOAD = 20
_LEAST_WORKLOADS = 16
_WORKLOADS_AT_ONCE = 25
_MOST_VIOLATIONS = 20


@dataclass(frozen=True)
class Plan:
    """A run that does not move for `patience` seconds is a violation."""

    seed: int
    runs: int
    faults: int
    fault_kinds: list = field(default_factory=lambda: list(faults.SHARES))
    workload_kinds: list = field(default_factory=lambda: kinds.KINDS)
    mutation: str | None = None
    patience: float = 120

    @classmethod
    def to_catch(cls, name, seed):
        it = MUTATIONS[name]
        return cls(seed, it.runs, it.faults, it.fault_kinds, it.workload_kinds, name, it.patience)


@dataclass
class Report:
    findings: Findings
    faults: Counter
    seconds: float
    model_calls: Counter
    provider_errors: Counter
    http_statuses: Counter

    @property
    def rules_broken(self):
        return Counter(violation.rule for violation in self.findings.violations)


class _Enough(BaseException):
    """There is no use in going on."""


async def experiment(folder, plan, progress=lambda _: None):
    port, count = unused_port(), min(plan.runs, max(_LEAST_WORKLOADS, plan.runs // _RUNS_OF_A_WORKLOAD))
    workloads = kinds.workloads(plan.seed, count, plan.workload_kinds, f"http://127.0.0.1:{port}/mcp")
    serves, expected = any(workload.uses_http for workload in workloads), None
    with forks_for(plan.workload_kinds, copy_packages(folder / "packages", plan.mutation), folder) as forks:
        if plan.mutation is None or MUTATIONS[plan.mutation].rule == DIFFERS:
            calm = {"lease": _LEASE_WITHOUT_FAULTS, "workers": 1, "serves": serves}
            async with Fleet.open(folder / "no-faults", forks, port, **calm) as fleet:
                report = await _trial(fleet, replace(plan, runs=count, faults=0), workloads, None, progress)
            if report.findings.violations:
                return report
            expected = report.findings.results
        rough = {"lease": _LEASE_WITH_FAULTS, "workers": _WORKERS, "serves": serves}
        async with Fleet.open(folder / "faults", forks, port, **rough) as fleet:
            return await _trial(fleet, plan, workloads, expected, progress)


async def _trial(fleet, plan, workloads, expected, progress):
    def on_violation(violation):
        progress(str(violation))
        if violation.rule == sought if sought else len(audit.findings.violations) >= _MOST_VIOLATIONS:
            raise _Enough

    sought, provider = plan.mutation and MUTATIONS[plan.mutation].rule, fleet.services.provider
    (outputs := fleet.folder / "outputs").mkdir()
    audit, started, is_whole = Audit(outputs, expected, provider.whole_replies, on_violation), time.monotonic(), True
    # A short trial has few runs at once, or they would all be submitted before most faults could be made.
    room = asyncio.Semaphore(min(_MOST_ACTIVE_RUNS, plan.runs // 3 + 1) if plan.faults else _MOST_ACTIVE_RUNS)
    try:
        async with _clients(fleet, audit) as (session, http), asyncio.TaskGroup() as group:
            users = Users(session, http, fleet, audit, plan.patience)
            breaker = faults.Faults(plan.seed, plan.fault_kinds, fleet, users, group)
            for number, place in enumerate(_order_of(plan.runs, len(workloads)), 1):
                await room.acquire()
                group.create_task(users.see_through(f"run-{place}-{number}", workloads[place], room.release))
                while breaker.made.total() < plan.faults * number // plan.runs and await breaker.make_next():
                    pass
                if number % 500 == 0:
                    seconds = time.monotonic() - started
                    progress(f"{number:,} runs submitted and {breaker.made.total():,} faults made in {seconds:.0f} s")
    except* _Enough:
        is_whole = False
    seconds = time.monotonic() - started

    await fleet.stop_all(signal.SIGTERM if is_whole else signal.SIGKILL)
    findings = audit.finish(fleet.executed())
    findings.violations += fleet.violations
    if not findings.violations:
        findings.violations += keys_left_over(fleet.redis.primary)
    return Report(findings, breaker.made, seconds, provider.by_route, provider.errors, http.statuses)


def _order_of(runs, workloads):
    """A few workloads are under way at a time, so that a worker need not load a new crew for every task."""
    return sorted((number % workloads for number in range(runs)), key=lambda place: place // _WORKLOADS_AT_ONCE)


@asynccontextmanager
async def _clients(fleet, audit):
    async with Session.open(fleet.users_wire.url) as session:
        await webhooks.add_webhook(session, Webhook.checked(f"{fleet.services.url}/hook", crew=kinds.HOOKED))
        headers = {"Authorization": f"Bearer {await tokens.create(session, 'users', 'operator')}"}
        async with aiohttp.ClientSession(fleet.server_url, headers=headers) as client:
            yield session, HttpCaller(client, audit.report)
