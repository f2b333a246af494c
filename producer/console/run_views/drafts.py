"""The steps of one task, grouped by the draft that they were for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from crewq.runs.analysis.prompts import has_prompt
from crewq.runs.events import (
    Event,
    ModelCall,
    ModelReplied,
    ProviderFailed,
    ReviewAnswered,
    ReviewRequested,
    TaskCompleted,
    TaskFailed,
    ToolReturned,
    VerdictGiven,
)
from crewq.runs.events.flows import MethodFailed, MethodStarted
from crewq.runs.events.inner import InnerCompleted, InnerFailed, InnerStarted, scope_of, unscoped
from crewq.runs.events.items import ItemAdded
from crewq.runs.history import Replay, RunRecord
from crewq.runs.state import TaskState, Usage
from crewq.spec.nodes import node_of
from producer.display.events import in_words
from producer.display.inner_events import place_of

Kind = Literal["draft", "call", "tool", "pass", "fail", "person", "note"]
Outcome = Literal["accepted", "rejected", "sent back", "edited", "in review", "being written", "undecided"]

_DRAFT = re.compile(r"draft(\d+)/")
_SAID_ELSEWHERE = (TaskCompleted, InnerStarted, InnerCompleted, MethodStarted, ItemAdded)


@dataclass(frozen=True)
class Step:
    """A `draft` is a reply that the guardrails are then given, and a `call` any other reply."""

    event: Event
    kind: Kind
    headline: str
    body: str
    has_prompt: bool


@dataclass
class Section:
    """`number` is 0 for the steps before any draft, which are all that a flow's method has."""

    number: int
    steps: list[Step] = field(default_factory=list)
    outcome: Outcome | None = None
    # The guardrail or the person that the outcome is due to.
    by: str = ""
    usage: Usage = field(default_factory=Usage)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        match event := step.event:
            case ModelCall(is_billed=True):
                self.usage.add(event.usage)
            case VerdictGiven(edit=False):
                # A resume checks the last draft again, and the later verdict holds.
                self.outcome, self.by = ("rejected", event.guardrail) if event.result == "fail" else (None, "")
            case ReviewRequested(kind="draft"):
                self.outcome, self.by = "in review", ""
            case ReviewAnswered(action="feedback" | "reject" | "edit" | "approve" as action):
                self.outcome, self.by = _BY_REPLY[action], event.by or ""


_BY_REPLY: dict[str, Outcome] = {"feedback": "sent back", "reject": "rejected", "edit": "edited", "approve": "accepted"}


def sections_of(
    record: RunRecord, events: Sequence[Event], index: int, work: TaskState, step: str = ""
) -> list[Section]:
    """`work` is the state of the task or item at `index` or, with a `step`, of the method or task inside it."""
    sections = [Section(0)]
    for own in _steps(record, events, index, step):
        found = _DRAFT.match(own.event.step) if scope_of(own.event) == "" else None
        if found and int(found[1]) > sections[-1].number:
            sections.append(Section(int(found[1])))
        sections[-1].add(own)
    for section in sections[1:]:
        if section.outcome is None or (section.outcome == "in review" and work.status != "waiting"):
            by_status: dict[str, Outcome] = {"completed": "accepted", "running": "being written"}
            section.outcome = by_status.get(work.status, "undecided") if section is sections[-1] else "undecided"
    sections[0].outcome = None
    return [section for section in sections if section.steps]


def _steps(record: RunRecord, events: Sequence[Event], index: int, step: str) -> list[Step]:
    replay, worded = Replay(record), []
    for event in events:
        if event.task == index:
            if (words := in_words(event, replay)) and not isinstance(event, _SAID_ELSEWHERE):
                worded.append((event, words.headline.removeprefix(f"{place_of(event, replay)}: "), words.body))
            replay.apply(event)
        elif isinstance(event, ItemAdded) and event.task is not None and node_of(event.task) == node_of(index):
            replay.apply(event)
    inner, steps = replay.inner.get(index), list[Step]()
    for event, headline, body in worded:
        holder = inner.holder_of(event.step) if inner else None
        # The flow that a run consists of has no row of its own.
        is_the_runs = holder and holder.kind == "flow" and record.is_entry and holder.parent is (inner and inner.root)
        if step in (holder.step if holder else "", "" if is_the_runs else None):
            own = unscoped(event, step) if step and scope_of(event) == step else event
            # The prompt of a call that the project's code made cannot be rebuilt.
            steps.append(Step(own, _kind_of(own), headline, body, has_prompt(event) and not scope_of(event)))
    return steps


def _kind_of(event: Event) -> Kind:
    match event:
        case ModelReplied(purpose="draft", coworker=None, tool_calls=[]) | ToolReturned(is_answer=True):
            return "draft"
        case ModelReplied():
            return "call"
        case ToolReturned(failed=False):
            return "tool"
        case VerdictGiven(result="pass"):
            return "pass"
        case VerdictGiven() | ToolReturned() | ProviderFailed() | TaskFailed() | InnerFailed() | MethodFailed():
            return "fail"
        case ReviewRequested() | ReviewAnswered():
            return "person"
    return "note"
