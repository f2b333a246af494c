"""Checks the order of a run's log: one owner at a time, and one commit for each task, after its dependencies."""

from typing import NamedTuple

from crewq.spec.nodes import is_item, node_of

_COMMITS = ("task_completed", "task_skipped")
ENDS_OF_ATTEMPTS = (
    *_COMMITS,
    "task_failed",
    "task_released",
    "lease_lost",
    "review_requested",
    "items_started",
)


class Violation(NamedTuple):
    rule: str
    where: str

    def __str__(self):
        return f"{self.rule}: {self.where}"


def order_violations(run, events, dependencies, most_active_items=None):
    yield from _item_violations(run, events, most_active_items or {})
    yield from _flow_violations(run, events)
    yield from _fallback_violations(run, events)
    yield from _repeats(run, events)
    owned, committed = set(), set()
    has_completed = False
    for event in events:
        task, where = event.task, f"{run}@{event.position} {event.type} of task {event.task} {event.step}"
        if has_completed:
            yield Violation("written after the run's end", where)
        if event.type == "run_cancelled":
            owned.clear()
        elif event.type == "run_completed":
            has_completed = True
            if not committed >= set(dependencies):
                yield Violation("completed with a task uncommitted", where)
        elif event.type == "task_started":
            if task in owned or task in committed:
                yield Violation("started while owned or committed", where)
            if not dependencies[node_of(task)] <= committed:
                yield Violation("started before its dependencies", where)
            owned.add(task)
        elif task is not None and _owner_of(event) not in (*owned, None):
            yield Violation("written with no lease", where)

        if event.type in ENDS_OF_ATTEMPTS:
            owned.discard(task)
        if event.type in _COMMITS:
            if task in committed:
                yield Violation("committed twice", where)
            committed.add(task)


def _repeats(run, events):
    """An embedding's event holds only its cost, so one is made again if the search or save around it was cut short."""
    steps, unfinished = set(), set()
    for event in events:
        task = event.task
        if event.type == "task_failed":
            # A resume checks the last draft again.
            steps = {it for it in steps if it[0] != task or "/guardrail" not in it[1]}
        elif event.type == "task_started":
            steps -= {it for it in unfinished if it[0] == task}
        elif event.is_step and event.type not in _COMMITS:
            if (step := (task, event.step, event.type)) in steps:
                yield Violation("recorded twice", f"{run}@{event.position} {event.type} of task {task} {event.step}")
            steps.add(step)
            unfinished = {it for it in unfinished if it[0] != task or not it[1].startswith(f"{event.step}/")}
            if event.type == "texts_embedded":
                unfinished.add(step)


def _owner_of(event):
    """The task whose lease it takes to write the event, if any."""
    if event.type == "review_answered" or getattr(event, "code", None) == "worker_lost":
        return None
    return node_of(event.task) if event.type == "item_added" else event.task


def _item_violations(run, events, most_active):
    """A workload has one task with `for_each` at most."""
    unsettled, active, is_fanned_out = set(), set(), False
    for event in events if most_active else ():
        where = f"{run}@{event.position}"
        if event.type == "item_added":
            unsettled.add(event.task)
        elif event.type == "items_started":
            is_fanned_out = True
        elif event.type in _COMMITS:
            unsettled.discard(event.task)
            active.discard(event.task)
        elif event.type == "task_started" and is_item(event.task):
            active.add(event.task)
            if len(active) > most_active[node_of(event.task)]:
                yield Violation("more items active than allowed", where)
        elif event.type == "task_started" and event.task in most_active and is_fanned_out and unsettled:
            yield Violation("gathered before its items", where)


def _flow_violations(run, events):
    saved = set()
    for event in events:
        if event.type == "state_saved" and not event.repeats:
            saved |= {*event.after, event.place.removesuffix(".state")}
        elif event.type == "method_started" and event.place in saved:
            yield Violation("saved method ran again", f"{run}@{event.position} {event.step}")


def _fallback_violations(run, events):
    given_up = set()
    for event in events:
        if event.type == "task_failed":
            # A resume starts again from the first model.
            given_up.clear()
        elif event.type == "provider_failed":
            if (model := (event.task, event.step, event.fallback)) in given_up:
                yield Violation("called a model that was given up", f"{run}@{event.position} {event.step}")
            if not event.will_retry:
                given_up.add(model)
