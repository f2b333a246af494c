"""The client's arguments for backtests and forks of batches, turned into calls of the service."""

from collections.abc import Collection, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from crewq.api.compiling import Compiled, log
from crewq.errors import BadInput, NotFound
from crewq.runs.analysis.backtests import Backtest
from crewq.runs.filters import RunFilter
from crewq.runs.fork_reuse import Edits
from crewq.runs.labels import Labels
from crewq.service.checkpoints.batch_forks import BatchFork
from crewq.service.fleet.workers import holdups, watching_holdups
from crewq.service.improving.backtesting import Backtester
from crewq.service.runs.batch_window import DEFAULT_MAX_ACTIVE
from crewq.service.runs.batches import batch_rows
from crewq.service.runs.control import checked_budget
from crewq.service.runs.submitting import checked_run_id
from crewq.service.session import Session


class BacktestArguments(TypedDict, total=False):
    tasks: Collection[str]
    since: str | None
    labels: Labels | None
    limit: int | None
    runs_of: str | None
    queue: str | None
    max_cost: float | None
    dry_run: bool


class ForkArguments(TypedDict, total=False):
    id: str | None
    model: str | None
    no_callbacks: bool
    inputs: Mapping[str, Any]
    rerun: Collection[str]
    max_active: int
    max_tokens: int | None
    max_cost: float | None
    max_seconds: float | None


async def backtest(
    session: Session,
    crew: Compiled,
    *,
    tasks: Collection[str] = (),
    since: str | None = None,
    labels: Labels | None = None,
    limit: int | None = None,
    runs_of: str | None = None,
    queue: str | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
) -> Backtest:
    where = RunFilter.checked(crew=runs_of, labels=labels, since=since)
    tester = Backtester(
        session,
        crew.definition,
        crew.project,
        where,
        tasks=tasks,
        limit=limit,
        queue=queue,
        max_cost=max_cost,
        tell=log.warning,
    )
    if (estimate := await tester.estimate()).model_calls:
        log.info("The judges of this backtest are expected to use %s.", estimate)
    if dry_run:
        return tester.totals
    async with aclosing(tester.changes()) as pages:
        changes = [change async for page in pages for change in page]
    return replace(tester.totals, changes=changes)


async def fork_batch(
    session: Session,
    batch: str,
    crew: Compiled | None,
    project: Path | None,
    *,
    id: str | None = None,
    model: str | None = None,
    no_callbacks: bool = False,
    inputs: Mapping[str, Any] | None = None,
    rerun: Collection[str] = (),
    max_active: int = DEFAULT_MAX_ACTIVE,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_seconds: float | None = None,
) -> list[str]:
    """The ids of the forks, once each has ended or needs a person."""
    if max_active < 1:
        raise BadInput("max_active should be at least 1.")
    budget = checked_budget(max_tokens=max_tokens, max_cost=max_cost, max_seconds=max_seconds)
    if not (rows := await batch_rows(session, batch)):
        raise NotFound(f"There is no batch '{batch}'.", code="no_such_batch", batch=batch)
    edits = Edits(
        inputs=inputs or {},
        rerun=[rerun] if isinstance(rerun, str) else rerun,
        definition=crew.definition if crew else None,
        model=model,
        no_callbacks=no_callbacks,
    )
    fork = BatchFork(session, batch, rows, checked_run_id(id), edits, crew.project if crew else project)
    plan = await fork.plan()
    for notice in plan.notices:
        log.warning("%s", notice)
    queues = {node.queue for node in plan.first.definition.outline}
    with watching_holdups(partial(holdups, session, queues), log.warning):
        return [replay.record.id async for replay in (await fork.open(budget)).run(max_active, keeps_all=True)]
