"""The subcommands of `producer checkpoint` that set a run moving."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crewq.errors import BadInput
from producer.cli import terminal
from producer.cli.commands.checkpoints import CheckpointId, LocationFlag, archive_at, location_in, newest_by_default
from producer.cli.commands.common import (
    Detach,
    Inputs,
    Json,
    MaxCost,
    MaxSeconds,
    MaxTokens,
    Model,
    Project,
    Redis,
    in_session,
    require_fleet,
)

if TYPE_CHECKING:
    from crewq.runs.history import History
    from crewq.service.session import Session
    from producer.loading.crews import LoadedCrew

app = typer.Typer()


@app.command(epilog="Example: producer checkpoint resume order-17 --max-tokens 500000")
def resume(
    context: typer.Context,
    name: Annotated[str | None, newest_by_default("ID|RUN")] = None,
    crew: Annotated[str | None, typer.Option("--crew", metavar="CREW", help="For a checkpoint of CrewAI's.")] = None,
    error_code: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Of a batch, only rows with this error_code, or `cancelled`."),
    ] = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    detach: Detach = False,
    project: Project = None,
    location: LocationFlag = None,
    as_json: Json = False,
    redis: Redis = None,
) -> None:
    """Carry a run on, repeating nothing. From an older checkpoint, this starts a branch."""
    from crewq.service.checkpoints import forking
    from crewq.service.checkpoints.locations import find
    from crewq.service.runs.batches import batch_rows
    from crewq.service.runs.control import checked_budget

    budget = checked_budget(max_tokens=max_tokens, max_cost=max_cost, max_seconds=max_seconds)
    archive, loaded = archive_at(context, location), _loaded(crew)
    if detach:
        require_fleet("--detach")

    async def carry_on(session: Session) -> int:
        if name and archive is None and (rows := await batch_rows(session, name)):
            from producer.cli.batches import watch_batch

            if loaded:
                raise BadInput("A batch keeps its crew.", code="crew_is_fixed", checkpoint=name)
            return await watch_batch(
                session,
                name,
                rows,
                project,
                resume_with=budget,
                error_codes=error_code or (),
                detach=detach,
                as_json=as_json,
            )
        if error_code:
            raise BadInput("--error-code chooses among the rows of a batch. Name one, or leave the flag out.")
        history, point = await find(location_in(session, archive), name)
        since = 0
        if loaded:
            run = await forking.adopt(session, history, point, loaded.definition, budget, loaded.project)
        else:
            _notice_edits(project or session.project_of(history.record.definition), history)
            run = await forking.resume(session, history, None if name == point.run else point, budget, project)
        if run == history.record.id:
            since = len(history.events)
        else:
            terminal.tell(f"Run {run} branches from {point.id}.")
        return await _see_through(session, run, loaded, project, since, detach=detach, as_json=as_json)

    in_session(carry_on, only_looks=archive is None)


@app.command(epilog='Example: producer checkpoint fork order-17 --set-output outline="1. Costs" -i tone=dry')
def fork(
    context: typer.Context,
    name: CheckpointId,
    set_output: Annotated[list[str] | None, typer.Option(metavar="TASK=TEXT", help="Replace a task's output.")] = None,
    set_state: Annotated[list[str] | None, typer.Option(metavar="KEY=JSON", help="Edit a flow's state.")] = None,
    inputs: Inputs = None,
    rerun: Annotated[list[str] | None, typer.Option(metavar="TASK", help="Run this task again.")] = None,
    crew: Annotated[str | None, typer.Option("--crew", metavar="CREW", help="A changed crew to go on with.")] = None,
    id: Annotated[str | None, typer.Option(metavar="KEY", help="The new run's or batch's id.")] = None,
    model: Model = None,
    no_callbacks: Annotated[
        bool,
        typer.Option(
            "--no-callbacks", help="Skip callbacks, webhooks, output files and writes to memory. Tools do run."
        ),
    ] = False,
    max_active: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Of a batch, rows under way at once. [default: 1000]")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be reused and what run.")] = False,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    max_seconds: MaxSeconds = None,
    detach: Detach = False,
    project: Project = None,
    location: LocationFlag = None,
    as_json: Json = False,
    redis: Redis = None,
) -> None:
    """Start a new run from a checkpoint, or from each row of a batch. What no edit reaches is reused."""
    from dataclasses import asdict

    from crewq.runs.fork_reuse import Edits
    from crewq.service.checkpoints import forking
    from crewq.service.checkpoints.batch_forks import BatchFork
    from crewq.service.checkpoints.locations import find
    from crewq.service.runs.batches import batch_rows
    from crewq.service.runs.control import checked_budget
    from crewq.service.runs.submitting import checked_run_id
    from producer.cli.batch_forks import fork_batch, tell_of_effects
    from producer.cli.local_project import LocalProject
    from producer.cli.views.checkpoints import decisions_text
    from producer.loading.inputs import assignments, json_assignments

    budget = checked_budget(max_tokens=max_tokens, max_cost=max_cost, max_seconds=max_seconds)
    archive, loaded = archive_at(context, location), _loaded(crew)
    outputs = assignments(set_output, "--set-output", "TASK=TEXT")
    edits = Edits(
        outputs,
        assignments(inputs, "-i"),
        rerun or (),
        loaded.definition if loaded else None,
        json_assignments(set_state, "--set-state"),
        published=loaded.published_as if loaded else None,
        model=model,
        no_callbacks=no_callbacks,
    )
    folder = loaded.project if loaded else project
    if detach:
        require_fleet("--detach")

    async def start(session: Session) -> int:
        rows = await batch_rows(session, name) if archive is None else None
        if max_active and (detach or not rows):
            raise BadInput("--max-active goes with a batch, and needs the command to wait. Leave it or --detach out.")
        if rows:
            whole = BatchFork(session, name, rows, checked_run_id(id), edits, folder)
            local = LocalProject.of_crew(loaded) if loaded else None
            return await fork_batch(whole, budget, local, max_active, dry_run=dry_run, detach=detach, as_json=as_json)
        history, point = await find(location_in(session, archive), name)
        planned = await forking.prepare_fork(session, history, point, edits, run=id, project=folder)
        terminal.notices(planned.notices)
        if dry_run and as_json:
            terminal.result_json({"parent": point.id, "tasks": list(map(asdict, planned.decisions))})
        else:
            (terminal.result if dry_run else terminal.tell)(decisions_text(planned.decisions, whole=dry_run))
        tell_of_effects(edits, is_batch=False)
        if dry_run:
            return 0
        run = await forking.start_fork(session, history, planned, budget, folder)
        terminal.tell(f"Run {run} is forked from {point.id}.")
        since = len(planned.history.events)
        return await _see_through(session, run, loaded, project, since, detach=detach, as_json=as_json)

    in_session(start, only_looks=archive is None or dry_run)


def _notice_edits(project: Path, history: History) -> None:
    from crewq.runs.state import moment
    from producer.loading.crews import files_changed_since

    if edited := files_changed_since(project, moment(history.record.created_at)):
        fork = f"producer checkpoint fork {shlex.quote(history.record.id)} --crew CREW"
        terminal.notices([f"a run keeps its crew, so later edits to {', '.join(edited)} apply only with `{fork}`."])


def _loaded(crew: str | None) -> LoadedCrew | None:
    if crew is None:
        return None
    from producer.cli.published import named_crew

    loaded = named_crew(crew)
    terminal.notices(loaded.notices)
    return loaded


async def _see_through(
    session: Session,
    run: str,
    crew: LoadedCrew | None,
    project: Path | None,
    since: int,
    *,
    detach: bool,
    as_json: bool,
) -> int:
    from producer.cli.local_project import LocalProject
    from producer.cli.waiting import report_detached, wait_and_report

    if detach:
        return await report_detached(session, run, as_json=as_json)
    local = LocalProject.of_crew(crew) if crew else await LocalProject.of_run(session, run, project)
    return await wait_and_report(session, run, local, as_json=as_json, since=since)
