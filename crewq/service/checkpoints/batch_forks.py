"""Forks every row of a batch from its newest checkpoint, as the same row of a new batch."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from crewq.errors import BadInput, InvalidCrew, NoSuchRun, NotFound
from crewq.runs.fork_reuse import Edits, Fork
from crewq.runs.history import RunRecord
from crewq.service.checkpoints import forking
from crewq.service.runs import control, reading
from crewq.service.runs.batch_window import Batch, row_id
from crewq.service.session import Session
from crewq.text import digest

_ROWS_READ_AT_ONCE = 16


@dataclass(frozen=True)
class BatchPlan:
    """`actions` counts for each task the rows that `reuse`, `set` or `run` it. `first` is the first row's fork."""

    rows: int
    actions: dict[str, Counter[str]]
    first: Fork
    notices: list[str]


@dataclass(frozen=True)
class BatchFork:
    """`source` has `count` rows, and `name` is the new batch. A row that has no run in the source gets none."""

    session: Session
    source: str
    count: int
    name: str
    edits: Edits
    project: Path | None = None

    async def plan(self) -> BatchPlan:
        """Checks every row, so that none is paid for if another would be refused. Nothing is stored."""
        if self.name == self.source or await reading.exists(self.session, self.name):
            raise BadInput(f"'{self.name}' already exists. Give the fork another id.", code="id_taken", run=self.name)
        if await self.session.store.batches.edits(self.name) not in (None, self._edits_digest):
            message = f"Batch '{self.name}' already exists, and was forked with other edits. Choose another id."
            raise BadInput(message, code="id_taken", run=self.name)
        rows, first, actions = 0, None, defaultdict[str, Counter[str]](Counter)
        notices: set[str] = set()
        for start in range(1, self.count + 1, _ROWS_READ_AT_ONCE):
            numbers = range(start, min(start + _ROWS_READ_AT_ONCE, self.count + 1))
            for prepared in filter(None, await asyncio.gather(*map(self._prepare, numbers), return_exceptions=True)):
                # In their order, so that the first row to be refused is named, and not the quickest.
                if isinstance(prepared, BaseException):
                    raise prepared
                fork, _ = prepared
                rows, first = rows + 1, first or fork
                notices.update(fork.notices)
                for decision in fork.decisions:
                    actions[decision.task][decision.action] += 1
        if first is None:
            raise NotFound(f"No row of batch {self.source} has a run to fork.", code="no_rows", batch=self.source)
        return BatchPlan(rows, dict(actions), first, sorted(notices))

    async def open(self, budget: Mapping[str, float] | None = None) -> Batch:
        """A row that was forked before is not forked again, but carries on if it was cancelled. `budget` is a row's."""
        await self.session.store.server.require_room()
        batches = self.session.store.batches
        await batches.open(self.name, self.count, await batches.source(self.source), self._edits_digest)
        starts = (partial(self._start, row, budget) for row in range(1, self.count + 1))
        return Batch(self.session, self.name, self.count, starts)

    async def _start(self, row: int, budget: Mapping[str, float] | None) -> bool:
        if (prepared := await self._prepare(row)) is None:
            return False
        fork, exists = prepared
        run = fork.history.record.id
        if not exists:
            await forking.start_prepared(self.session, fork, budget, self._project_of(fork))
            return True
        is_cancelled = any(it.status == "cancelled" for it in await reading.summaries(self.session, [run]))
        return is_cancelled and await control.resume(self.session, run, budget, self.project)

    @property
    def _edits_digest(self) -> str:
        """Of those that a row's record does not show."""
        edits = self.edits
        return digest(json.dumps([dict(edits.outputs), sorted(edits.rerun), dict(edits.state)], sort_keys=True))

    def _project_of(self, fork: Fork) -> Path:
        return self.project or self.session.project_of(fork.parent.definition)

    async def _prepare(self, row: int) -> tuple[Fork, bool] | None:
        """The row's fork, and whether it has been made already."""
        try:
            parent = await self.session.store.logs.history(row_id(self.source, row))
        except NoSuchRun:
            return None
        if parent.record.batch != self.source or not parent.checkpoints:
            return None
        run = row_id(self.name, row)
        try:
            fork = await forking.prepare_fork(
                self.session, parent, parent.checkpoints[0], self.edits, run=run, project=self.project
            )
        except InvalidCrew as error:
            raise InvalidCrew(error.problems, heading=f"Row {row} cannot be forked:") from None
        except NotFound as error:
            raise NotFound(f"Row {row} cannot be forked. {error.message}", code=error.code, **error.facts) from None
        record = replace(fork.history.record, batch=self.name)
        fork = replace(fork, history=replace(fork.history, record=record))
        if not await reading.exists(self.session, run):
            return fork, False
        if _identity(await reading.record(self.session, run)) != _identity(record):
            message = f"Run '{run}' already exists, and is not this fork of {parent.record.id}. Choose another id."
            raise BadInput(message, code="id_taken", run=run)
        return fork, True


def _identity(record: RunRecord) -> object:
    return (record.parent or "").rpartition("@")[0], record.batch, record.definition, record.inputs
