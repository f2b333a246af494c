"""Forks a run from a checkpoint, says first what that would run again, and compares a fork with its parent."""

import asyncio
from collections import Counter
from typing import Any

from fastapi import APIRouter
from starlette.responses import Response

from crewq.errors import BadInput, NotFound
from crewq.runs.fork_reuse import Edits, Fork
from crewq.runs.history import History
from crewq.runs.state import Checkpoint, split_checkpoint_id
from crewq.service.checkpoints import forking
from crewq.service.checkpoints.locations import RedisLocation
from crewq.service.improving.comparing import compare
from crewq.service.runs import reading
from crewq.service.runs.submitting import new_run_id
from producer.console.access import Operator, Viewer, Visit
from producer.console.rendering import done, render
from producer.console.run_views import queries
from producer.console.run_views.comparison import changes_between
from producer.console.run_views.fork_form import ForkForm
from producer.console.urls import path

router = APIRouter()

_TASKS_SHOWN = 40


@router.get("/runs/{run:name}/fork")
async def fork_form(visit: Operator, run: str, at: int | None = None, task: str = "") -> Response:
    """`task` starts out chosen to run again."""
    history = await RedisLocation(visit.session).history(run)
    point = _checkpoint(history, at)
    form, new_id = ForkForm(history.replay(point.position), task), new_run_id()
    rerun = [it.name for it in form.outputs if it.name == task]
    fork = await forking.prepare_fork(visit.session, history, point, Edits(rerun=rerun), run=new_id)
    return render(
        visit,
        "runs/fork.html",
        record=history.record,
        checkpoints=history.checkpoints,
        point=point,
        form=form,
        new_id=new_id,
        **_preview(fork),
    )


@router.post("/runs/{run:name}/fork/preview")
async def preview(visit: Operator, run: str, at: int, task: str = "") -> Response:
    """Half-typed JSON is no failure here, so it comes back as the preview."""
    try:
        _, fork = await _prepared(visit, run, at, task)
    except BadInput as error:
        return render(visit, "runs/fork_preview.html", problem=error.message)
    return render(visit, "runs/fork_preview.html", **_preview(fork))


@router.post("/runs/{run:name}/fork")
async def start(visit: Operator, run: str, at: int, task: str = "") -> Response:
    history, fork = await _prepared(visit, run, at, task)
    started = await forking.start_fork(visit.session, history, fork, queries.budget(visit))
    return done(visit, path("runs", started), f"Forked from {fork.history.record.parent}.")


@router.get("/runs/{run:name}/compare")
async def comparison(visit: Viewer, run: str, changes: int | None = None) -> Response:
    fork = await reading.status(visit.session, run)
    if not (checkpoint := split_checkpoint_id(fork.parent or "")):
        raise NotFound(f"Run {run} is no fork, so it has no parent to compare it with.", code="not_a_fork", run=run)
    has_parent = await reading.exists(visit.session, checkpoint[0])
    parent = await reading.status(visit.session, checkpoint[0]) if has_parent else None
    # Its id may have been used again since.
    if parent is None or parent.created_at > fork.created_at:
        raise NotFound(f"Its parent, {checkpoint[0]}, has been deleted.", code="parent_gone", run=run)
    tasks = (await compare(visit.session, parent.id, run)).tasks
    return render(
        visit,
        "runs/compare.html",
        parent=parent,
        fork=fork,
        figures=tasks if len(tasks) <= _TASKS_SHOWN else [it for it in tasks if not it.b.reused][:_TASKS_SHOWN],
        task_count=len(tasks),
        changes=await asyncio.to_thread(changes_between, parent, fork, changes),
    )


def _checkpoint(history: History, position: int | None) -> Checkpoint:
    if found := next((it for it in history.checkpoints if position in (None, it.position)), None):
        return found
    name = f"{history.record.id}@{position}"
    raise NotFound(f"There is no checkpoint {name}. It may have been pruned.", code="no_such_checkpoint", name=name)


async def _prepared(visit: Visit, run: str, position: int, task: str) -> tuple[History, Fork]:
    history = await RedisLocation(visit.session).history(run)
    point = _checkpoint(history, position)
    edits = ForkForm(history.replay(position), task).edits(lambda key: visit.field(key) if key in visit.form else None)
    new_id = visit.field("new-id").strip() or None
    return history, await forking.prepare_fork(visit.session, history, point, edits, run=new_id)


def _preview(fork: Fork) -> dict[str, Any]:
    decisions = fork.decisions
    if len(decisions) > _TASKS_SHOWN:
        decisions = [it for it in decisions if it.action != "reuse"][:_TASKS_SHOWN]
    actions = Counter(it.action for it in fork.decisions)
    return {"problem": "", "decisions": decisions, "actions": actions, "fork_notices": fork.notices}
