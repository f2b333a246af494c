"""Works out what a fork can reuse, and builds the log that it starts from."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate
from typing import Any, Literal

from crewq.errors import BadInput, NotFound, suggestion
from crewq.figures import counted
from crewq.json_values import value_problems
from crewq.limits import MAX_TEXT_BYTES
from crewq.runs.entry_forks import entry_steps
from crewq.runs.events import GIVEN_STEP, Event, OutputGiven, TaskCompleted, TaskFailed, TaskSkipped
from crewq.runs.history import History, RunRecord
from crewq.runs.input_names import unused_input_notices
from crewq.runs.items.reuse import ItemEdits, ParentItems, events_by_task
from crewq.runs.planner_view import tasks_to_plan
from crewq.runs.state import TaskState
from crewq.spec.definition import Definition
from crewq.spec.entry import MESSAGE, MESSAGES
from crewq.spec.nodes import NodeKind, split_item_name
from crewq.spec.placeholders import RUN_ID, possible_names
from crewq.text import digest, well_formed

_ENDINGS = (TaskCompleted, TaskSkipped)
_NOT_FINISHED = "it had not finished"
_RERUN_A_PART = "For a part of it, fork from the checkpoint before that part."


@dataclass(frozen=True)
class Edits:
    """What a fork changes. `definition` replaces the crew, whose tasks are matched by name."""

    outputs: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, Any] = field(default_factory=dict)
    rerun: Collection[str] = ()
    definition: Definition | None = None
    # JSON values for keys of a flow's state.
    state: Mapping[str, Any] = field(default_factory=dict)
    # NAME@VERSION, if `definition` is a published one.
    published: str | None = field(default=None, kw_only=True)
    model: str | None = None
    no_callbacks: bool = False

    @property
    def change_anything(self) -> bool:
        return bool(self.outputs or self.inputs or self.rerun or self.definition or self.state or self.model)

    def definition_from(self, parent: History) -> Definition:
        """The fork's."""
        definition = self.definition or Definition.parse(parent.definition)
        if self.model is not None:
            definition = definition.with_model(self.model)
        if self.no_callbacks:
            definition = Definition(definition.crew.model_copy(update={"no_callbacks": True}))
        return definition


@dataclass(frozen=True)
class Decision:
    task: str
    action: Literal["reuse", "set", "run"]
    reason: str


@dataclass(frozen=True)
class Fork:
    definition: Definition
    history: History
    decisions: list[Decision]
    parent: RunRecord
    notices: list[str]


def plan_fork(parent: History, position: int, edits: Edits, definition: Definition, record: RunRecord) -> Fork:
    """`definition` and `record` are those of the new run."""
    names = [node.name for node in definition.outline if node.kind.is_task]
    if edits.state and not definition.crew.entry:
        raise BadInput("Only a flow has a state to edit, and this run is a crew's.", code="no_state")
    if edits.outputs and definition.crew.entry:
        raise BadInput("A flow or a function has no task whose output can be set.", code="no_outputs")
    for name in (*edits.outputs, *edits.rerun):
        if name not in names and not _is_item_of(definition, name):
            message = f"The crew has no task '{name}'. {suggestion(name, names)}"
            if definition.crew.entry:
                message = f"Only the whole of '{names[0]}' can be run again by name. {_RERUN_A_PART}"
            raise NotFound(message, code="no_such_task", task=name)
    for name in (*edits.outputs, *edits.rerun):
        if name not in names and (task := name.rpartition("[")[0]) in edits.outputs:
            raise BadInput(f"The output of '{task}' is given whole, so '{name}' cannot be changed too. Choose one.")
    for name, text in edits.outputs.items():
        if name in edits.rerun:
            raise BadInput(f"Task '{name}' cannot both be given an output and run again. Choose one.")
        if len(well_formed(text).encode()) > MAX_TEXT_BYTES:
            raise BadInput(f"The output for '{name}' is over the limit of {MAX_TEXT_BYTES:,} bytes.")

    if definition.crew.entry:
        again = bool(edits.rerun)
        kept, reason, notices = entry_steps(parent, position, definition, record, edits.state, starts_over=again)
        decisions = {0: Decision(names[0], "run", reason)}
    else:
        planner = _Planner(parent, position, edits, definition, record)
        decisions = {index: planner.decide(index) for index in definition.graph.in_order()}
        kept, notices = planner.events, []
    notices += unused_input_notices(definition, edits.inputs)
    events = [replace(event, position=place) for place, event in enumerate(kept, 1)]
    # A limit that was raised on the parent stays raised, unless the crew is a new one.
    budget = definition.crew.budget.model_dump(exclude_none=True) if edits.definition else parent.budget
    in_file_order = [decisions[index] for index in sorted(decisions)]
    return Fork(definition, History(record, definition.text, budget, events), in_file_order, parent.record, notices)


def _is_item_of(definition: Definition, name: str) -> bool:
    index = definition.graph.index_of.get((split_item_name(name) or [""])[0])
    return index is not None and definition.crew.tasks[index].for_each is not None


class _Planner:
    """Takes nodes in an order in which each comes after those that it starts after."""

    def __init__(self, parent: History, position: int, edits: Edits, new: Definition, record: RunRecord) -> None:
        self.events: list[Event] = []
        self._edits, self._new, self._record = edits, new, record
        self._old = Definition.parse(parent.definition)
        self._then = parent.replay(position)
        self._old_indexes = {
            (self._old.outline[it].kind, self._old.outline[it].name): it for it in self._old.graph.after
        }
        self._old_prints, self._new_prints = _fingerprints(self._old), _fingerprints(new)
        self._old_events: dict[int, list[Event]] = {}
        for event in parent.events[:position]:
            if event.task is not None and (event.is_step or isinstance(event, _ENDINGS)):
                self._old_events.setdefault(event.task, []).append(event)
        self._had_failed = {event.task for event in parent.events[:position] if isinstance(event, TaskFailed)}
        self._skipped_later = {event.task for event in parent.events[position:] if isinstance(event, TaskSkipped)}
        self._with_items = events_by_task(parent.events[:position])
        self._unfinished: set[int] = set()
        self._changed_outputs: list[int] = []

    def decide(self, index: int) -> Decision:
        name, _, _, kind = self._new.outline[index]
        old = self._old_indexes.get((kind, name))
        was = None if old is None else self._then.nodes[old]
        items = ParentItems(was, self._with_items.get(-1 if old is None else old, []))
        item_edits = (
            ItemEdits.of(name, self._edits.rerun, self._edits.outputs, items) if kind == NodeKind.FOR_EACH else None
        )
        if kind.is_task and name in self._edits.outputs:
            self._set_output(index, well_formed(self._edits.outputs[name]), was)
            return Decision(name, "set", "its output is given")

        if old is None or was is None:
            reason = "it is new"
        elif (text := self._output_still_given(name, old, was)) is not None:
            self._set_output(index, text, was)
            return Decision(name, "set", "its output was given in the run that this comes from")
        elif item_edits is not None and (change := self._why_list_again(index, old, items, item_edits)):
            reason = self._offer_items(index, old, items, item_edits, change)
        elif (change := self._what_changed(index, old)) is not None:
            reason = change if was.is_finished else _NOT_FINISHED
        elif items.have_started and not was.is_finished:
            self.events += items.in_place(index, with_failures=False)
            reason = f"{_NOT_FINISHED}, and carries on with the items that had not"
        elif was.is_finished:
            self.events += items.in_place(index, with_failures=True) if items.have_started else ()
            self._reuse(index, old)
            return Decision(name, "reuse", "nothing that it depends on has changed")
        else:
            reason = self._keep_steps(index, old)
        if reason == _NOT_FINISHED and old in self._skipped_later:
            # A skip makes no checkpoint, so that of a last task lies after even the newest.
            reason = "it was skipped after this checkpoint, so whether it runs is decided again"
        self._unfinished.add(index)
        return Decision(name, "run", reason)

    def _why_list_again(self, index: int, old: int, items: ParentItems, edits: ItemEdits) -> str | None:
        is_finished = self._then.nodes[old].is_finished
        if edits.rerun or edits.outputs:
            return "one of its items is to run again or has its output given"
        if change := self._what_changed(index, old):
            return change if is_finished else _NOT_FINISHED
        return None if is_finished or items.have_started else _NOT_FINISHED

    def _offer_items(self, index: int, old: int, items: ParentItems, edits: ItemEdits, reason: str) -> str:
        task = self._new.crew.tasks[index]
        is_same = (
            _work_in(self._new_prints[index]) == _work_in(self._old_prints[old]) and task.name not in self._edits.rerun
        )
        given = {
            position: TaskCompleted(text=text, structured=task.output_schema is not None and _is_json(text))
            for position, text in edits.outputs.items()
        }
        offers = items.offers(index, edits.rerun, given, with_outputs=is_same)
        self.events += (replace(offer, at=offer.at or self._record.created_at) for offer in offers)
        return f"{reason}; of {counted(len(offers), 'finished item')}, it reuses the unchanged" if offers else reason

    def _output_still_given(self, name: str, old: int, was: TaskState) -> str | None:
        """A set output holds until it has taken effect, and after that until a fork's edits reach it."""
        if name in self._edits.rerun or (was.is_finished and self._edits.change_anything):
            return None
        return self._given_output(old)

    def _given_output(self, old: int) -> str | None:
        for event in self._old_events.get(old, ()):
            if isinstance(event, OutputGiven) or (isinstance(event, TaskCompleted) and event.given):
                return event.text
        return None

    def _what_changed(self, index: int, old: int) -> str | None:
        graph, outline = self._new.graph, self._new.outline
        if outline[index].kind.is_task and outline[index].name in self._edits.rerun:
            return "it was asked to run again"
        if self._new_prints[index] != self._old_prints[old]:
            return "its definition has changed"
        if earlier := [other for other in graph.after[index] if other in self._unfinished]:
            return f"it starts after '{outline[earlier[0]].name}', which runs"
        if name := self._changed_input(index):
            return f"it uses the input '{name}', which has changed"
        if changed := [other for other in self._changed_outputs if self._receives(index, other)]:
            return f"it receives the output of '{outline[changed[0]].name}', which has changed"
        return None

    def _changed_input(self, index: int) -> str | None:
        new, parent, kind = self._new, self._then, self._new.outline[index].kind
        if kind == NodeKind.BEFORE_KICKOFF:
            # The callbacks may read any input, and must supply those that a changed crew has come to need.
            then, now = parent.record.inputs, self._record.inputs
            names = [*now, *then]
            if parent.nodes[self._old.graph.before_kickoff].is_finished and (
                missing := new.missing_inputs(parent.state.inputs)
            ):
                return missing[0]
        elif kind == NodeKind.AFTER_KICKOFF:
            return None
        else:
            now = parent.state.inputs if new.crew.before_kickoff_callbacks else self._record.inputs
            then, now = {RUN_ID: parent.record.id, **parent.state.inputs}, {RUN_ID: self._record.id, **now}
            names = _names_used(new, index)
        return next((name for name in names if _as_filled(then, name) != _as_filled(now, name)), None)

    def _receives(self, index: int, other: int) -> bool:
        graph, kind = self._new.graph, self._new.outline[index].kind
        if not kind.is_task:
            return kind == NodeKind.AFTER_KICKOFF
        return (
            other in graph.context[index]
            or other in graph.reads[index]
            or (bool(self._new.crew.tasks[index].condition) and other == graph.previous(index))
        )

    def _set_output(self, index: int, text: str, was: TaskState | None) -> None:
        task, at = self._new.crew.tasks[index], self._record.created_at
        structured = (task.output_schema is not None or task.for_each is not None) and _is_json(text)
        if self._unfinished.intersection(self._new.graph.after[index]):
            # It keeps its place in the graph, so that what starts after it still waits for what comes before.
            self.events.append(OutputGiven(step=GIVEN_STEP, structured=structured, text=text, task=index, at=at))
            self._unfinished.add(index)
            return
        self.events.append(TaskCompleted(structured=structured, given=True, reused=True, text=text, task=index, at=at))
        if was is None or was.raw != text:
            self._changed_outputs.append(index)

    def _reuse(self, index: int, old: int) -> None:
        ending = self._old_events[old][-1]
        text = self._then.nodes[old].raw or ""
        if isinstance(ending, TaskCompleted) and self._given_output(old) is not None:
            ending = replace(ending, given=True)
        self.events.append(replace(ending, task=index, source=None, spent=None, reused=True, text=text))

    def _keep_steps(self, index: int, old: int) -> str:
        """A task that had failed starts over, since its steps would only lead it to the same failure."""
        steps = self._old_events.get(old, [])
        if not steps or old in self._had_failed:
            return _NOT_FINISHED
        self.events += [replace(event, task=index, reused=True) for event in steps]
        return f"{_NOT_FINISHED}, and carries on from the steps that it had taken"


def _names_used(definition: Definition, index: int) -> list[str]:
    if definition.outline[index].kind == NodeKind.PLAN:
        return [name for task in tasks_to_plan(definition) for text in task.templates for name in possible_names(text)]
    task = definition.crew.tasks[index]
    names = [*definition.inputs_in_prompts(task), *definition.inputs_read_by(task)]
    names += [MESSAGE, MESSAGES] if definition.crew.lone_agent else []
    # A file named after the run is no reason to pay for its text again.
    spared = (RUN_ID, *definition.item_names(task))
    return names + [name for name in possible_names(task.output_file or "") if name not in spared]


def _as_filled(inputs: Mapping[str, Any], name: str) -> str | None:
    return str(inputs[name]) if name in inputs else None


def _chained(so_far: str, name: str) -> str:
    return digest(f"{so_far}\n{name}")


def _fingerprints(definition: Definition) -> dict[int, str]:
    """For each node, a digest of all in the definition that can change its output."""
    crew, graph = definition.crew, definition.graph
    # A digest of each prefix keeps "every earlier task" linear.
    earlier = list(accumulate((task.name for task in crew.tasks), _chained, initial=""))
    shared = crew.model_dump_json(
        include={"planning", "skills", "task_callback", "step_callback", "knowledge_sources", "embedder", "memory"}
    )
    prints = {
        graph.before_kickoff: crew.model_dump_json(include={"before_kickoff_callbacks"}),
        graph.after_kickoff: crew.model_dump_json(include={"after_kickoff_callbacks"}) + earlier[-1],
    }
    if crew.planning:
        planner = definition.agent_of(crew.tasks[0]).model_dump_json(include={"llm"})
        planner = crew.model_dump_json(include={"planning_llm"}) if crew.planning_llm else planner
        prints[graph.plan] = digest(json.dumps([planner, tasks_to_plan(definition)]))
    for index, task in enumerate(crew.tasks):
        context = graph.context[index]
        named = (crew.tasks[other].name for other in context)
        parts = [
            task.model_dump_json(exclude={"queue", "context", "async_execution", "agent", "for_each", "when"}),
            *(agent.model_dump_json(exclude={"max_rpm", "max_execution_time"}) for agent in definition.agents_of(task)),
        ]
        placement = [
            task.model_dump_json(include={"when": True, "for_each": {"path", "max_failures"}}),
            earlier[len(context)] if isinstance(context, range) else reduce(_chained, named, ""),
            crew.tasks[graph.previous(index)].name if task.condition else "",
        ]
        prints[index] = f"{digest(json.dumps([shared, *parts]))} {digest(json.dumps(placement))}"
    return prints


def _work_in(fingerprint: str) -> str:
    """Leaves out the task's place among the others. What an item gets from them is in its own key."""
    return fingerprint.partition(" ")[0]


def _is_json(text: str) -> bool:
    try:
        return not any(value_problems(json.loads(text)))
    except (ValueError, RecursionError):
        return False
