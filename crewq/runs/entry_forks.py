"""The steps that the fork of a flow or a function starts with: its parent's up to the checkpoint, and then an edit."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from crewq.errors import BadInput, suggestion
from crewq.json_values import value_problems
from crewq.limits import MAX_TEXT_BYTES
from crewq.runs.events import Event
from crewq.runs.events.flows import FeedbackApplied, MethodReturned, StateEdited
from crewq.runs.history import History, Replay, RunRecord
from crewq.runs.inner_work import OutermostFlow
from crewq.spec.definition import Definition
from crewq.spec.entry import ASKS, EntrySpec

_NAMES_THE_WORK = ("function", "flow", "file", "model", "without")


def entry_steps(
    parent: History,
    position: int,
    definition: Definition,
    record: RunRecord,
    state: Mapping[str, Any],
    *,
    starts_over: bool,
) -> tuple[list[Event], str, list[str]]:
    """The steps, why they are those, and notices. `definition` and `record` are the new run's."""
    old, new = Definition.parse(parent.definition).crew.entry, definition.crew.entry
    assert new
    events = parent.events[:position]
    if starts_over:
        events, reason = [], "it was asked to run again"
    elif old is None or any(getattr(old, name) != getattr(new, name) for name in _NAMES_THE_WORK):
        events, reason = [], "its definition has changed"
    # A function's calls are matched by their requests, so other inputs cost it only the calls that they reach.
    elif new.methods and record.inputs != parent.record.inputs:
        events, reason = [], "a flow starts from its inputs, which have changed"
    else:
        reason = "it carries on from the checkpoint" + (", with its state edited" if state else "")
    steps = [replace(event, reused=True) for event in events if event.is_step]
    notices = []
    if state:
        flow = Replay(parent.record, events).flow
        if flow.started is None and not new.methods and parent.replay().flow.started is None:
            raise BadInput("Only a flow has a state to edit, and this run has started none.", code="no_state")
        steps.append(_state_edit(state, flow, new, record.created_at))
        if method := _under_review(events, flow):
            notices.append(
                f"The review will still show what '{method}' returned before the edit. For a draft that has the "
                "edit, fork the run from a checkpoint before the method that reads the field."
            )
    return steps, reason, notices


def _under_review(events: Sequence[Event], flow: OutermostFlow) -> str | None:
    """A method that has returned, and has not yet had the feedback that it asks for."""
    if (started := flow.started) is None:
        return None
    endings = (it for it in events if isinstance(it, MethodReturned | FeedbackApplied))
    newest = {it.method: it for it in endings if it.kickoff == started.kickoff}
    waiting = (name for name, it in newest.items() if isinstance(it, MethodReturned))
    return next((name for name in waiting if started.methods.get(name, "").endswith(ASKS)), None)


def _state_edit(values: Mapping[str, Any], flow: OutermostFlow, entry: EntrySpec, at: int) -> StateEdited:
    """`flow` is the parent's at the checkpoint. Before it has started, the edit waits for it."""
    if problem := next(value_problems(dict(values), ("state",)), None):
        raise BadInput(f"{problem}.")
    if len((text := json.dumps(dict(values), ensure_ascii=False)).encode()) > MAX_TEXT_BYTES:
        raise BadInput(f"The edit of the state is over the limit of {MAX_TEXT_BYTES:,} bytes.")
    is_typed = flow.started.typed if flow.started else entry.other_inputs == "ignored"
    fields = list(flow.state() or entry.inputs)
    if unknown := next((name for name in values if is_typed and name not in fields), None):
        raise BadInput(f"The state has no field '{unknown}'. {suggestion(unknown, fields)}", code="no_such_field")
    return StateEdited(step=f"{flow.started.kickoff}/edit" if flow.started else "edit", text=text, task=0, at=at)
