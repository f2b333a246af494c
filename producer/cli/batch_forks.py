"""What `producer checkpoint fork` does for a batch."""

from collections.abc import Mapping

from crewq.figures import counted
from crewq.runs.fork_reuse import Edits
from crewq.service.checkpoints.batch_forks import BatchFork, BatchPlan
from producer.cli import terminal
from producer.cli.batches import see_batch_through
from producer.cli.local_project import LocalProject

_MOST_TASKS_SHOWN = 40
_ACTIONS = ("reuse", "set", "run")


def tell_of_effects(edits: Edits, *, is_batch: bool) -> None:
    if edits.no_callbacks:
        terminal.tell("Callbacks, webhooks, output files and writes to memory are skipped. Tools do run.")
    elif is_batch:
        terminal.tell("A task that runs again calls its tools and callbacks again. --no-callbacks skips the callbacks.")


async def fork_batch(
    fork: BatchFork,
    budget: Mapping[str, float],
    local: LocalProject | None,
    max_active: int | None,
    *,
    dry_run: bool,
    detach: bool,
    as_json: bool,
) -> int:
    plan = await fork.plan()
    terminal.notices(plan.notices)
    if dry_run and as_json:
        tasks = [{"task": task, **{it: counts[it] for it in _ACTIONS}} for task, counts in plan.actions.items()]
        terminal.result_json({"parent": fork.source, "rows": plan.rows, "tasks": tasks})
    else:
        (terminal.result if dry_run else terminal.tell)(_plan_text(plan, whole=dry_run))
    tell_of_effects(fork.edits, is_batch=True)
    if dry_run:
        return 0
    batch = await fork.open(budget)
    terminal.tell(f"Batch {fork.name} is forked from {counted(plan.rows, 'row')} of {fork.source}.")
    local = local or await LocalProject.of_run(fork.session, plan.first.parent.id, fork.project)
    return await see_batch_through(
        fork.session, batch, local, max_active, detach=detach, as_json=as_json, rows=plan.rows
    )


def _plan_text(plan: BatchPlan, *, whole: bool) -> str:
    lines = [
        f"{task}: "
        + ", ".join(f"{action} in {counted(counts[action], 'row')}" for action in _ACTIONS if counts[action])
        for task, counts in plan.actions.items()
    ]
    rest = 0 if whole else max(len(lines) - _MOST_TASKS_SHOWN, 0)
    return "\n".join([*lines[: len(lines) - rest], *([f"and {counted(rest, 'more task')}"] if rest else [])])
