"""An entry: a flow, a function or a job that a run calls in place of a list of tasks."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from crewq.errors import Problem, suggestion
from crewq.limits import MAX_NAME_LENGTH
from crewq.spec.base import Dotted, Spec
from crewq.spec.llm import ModelName
from crewq.text import one_line

# The input that a lone agent answers, and CrewAI's name for it.
MESSAGE, MESSAGES = "message", "messages"
EXAMPLE_TEXT = "tea"
# How the `wiring_text` of a method with @human_feedback ends.
ASKS = "asks a person"

# A method's name or a label, or {"and": [...]} or {"or": [...]} of those.
Condition = str | dict[str, Any]
JobKind = Literal["backtest", "estimate", "prompts"]


class MethodSpec(Spec):
    """How a flow's method is wired, as it was at submit."""

    start: bool | Condition = False
    listen: Condition | None = None
    router: bool = False
    labels: list[str] = []
    """Those that it is known to return, if it is a router."""
    asks: bool = False
    """Whether a person reviews its result."""


class JobSpec(Spec):
    """crewq's own work on stored runs, which needs a worker because it needs the project's code."""

    kind: JobKind
    crew: str
    """The text of the definition whose code it uses."""
    tasks: list[str] = []
    """Those of a whole backtest, whichever queues they have."""
    own_tasks: list[str] = []
    """Those of them that this job's queue checks."""


class EntrySpec(Spec):
    """A flow has `flow` or `file`, and a function has `function`. With both, the flow runs if there are inputs."""

    function: Dotted | None = None
    flow: Dotted | None = None
    file: str | None = None
    """A declarative flow, by its path in the project."""
    job: JobSpec | None = None
    """In place of them all, work of crewq's own."""
    methods: dict[str, MethodSpec] = {}
    required: list[str] = []
    examples: dict[str, Any] = {}
    """A value for each required input that is not text."""
    inputs: list[str] = []
    """The function's parameters, or the fields of the flow's state."""
    other_inputs: Literal["taken", "ignored", "refused", "for a crew"] = "taken"
    model: ModelName | None = None
    """Replaces every model that the code calls."""
    without: list[str] = []
    """Fields to leave out of every crew and agent that the code starts."""

    @property
    def references(self) -> list[str]:
        return [name for name in (self.function, self.flow) if name]

    def input_problems(self, inputs: Mapping[str, Any]) -> Iterator[Problem]:
        for name in inputs if self.other_inputs == "refused" else ():
            if name not in self.inputs:
                hint = suggestion(name, self.inputs) if self.inputs else "It takes no inputs."
                yield Problem(("inputs", name), f"is not a parameter of {self.function}. {hint}", code="unknown_input")


def events_of(condition: Condition | bool | None) -> list[str]:
    if isinstance(condition, dict):
        return [event for branches in condition.values() for branch in branches for event in events_of(branch)]
    return [condition] if isinstance(condition, str) else []


def condition_text(condition: Condition, *, is_nested: bool = False) -> str:
    if isinstance(condition, str):
        return condition
    ((word, branches),) = condition.items()
    text = f" {word} ".join(condition_text(branch, is_nested=True) for branch in branches)
    return f"({text})" if is_nested and len(branches) > 1 else text


def wiring_text(method: MethodSpec) -> str:
    """All that decides when it runs. A run that finds this changed cannot go on, so the wording is a stored format."""
    start = method.start if isinstance(method.start, bool) else condition_text(method.start)
    words = (
        "starts" if start is True else start and f"starts on {start}",
        method.listen and f"listens to {condition_text(method.listen)}",
        method.router and "routes",
        method.asks and ASKS,
    )
    return ", ".join(word for word in words if isinstance(word, str) and word)


def wiring_change(then: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """The first difference between two flows, of which each method has its `wiring_text`."""
    for name in {**then, **now}:
        if name not in now or name not in then:
            return f"the method '{name}' is {'new' if name in now else 'gone'}"
        if then[name] != now[name]:
            return f"'{name}' now {now[name]}, and then it {then[name]}"
    return None


def conversation_of(inputs: Mapping[str, Any]) -> list[dict[str, str]]:
    """What a lone agent is told, as messages. Raises `ValueError` with the problem."""
    given = inputs.get(MESSAGE, inputs.get(MESSAGES))
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
    if not isinstance(messages, list) or not all(map(_is_message, messages)):
        raise ValueError('should be text, or a list of {"role": "user", "content": TEXT}')
    if not any(message["role"] == "user" and message["content"].strip() for message in messages):
        raise ValueError("is empty. Give the text that the agent is to answer")
    return [{"role": message["role"], "content": message["content"]} for message in messages]


def lone_agent_document(name: str, agent: dict[str, Any], schema: Any = None) -> dict[str, Any]:
    """A lone agent runs as a crew with one task, whose text is the input `message`."""
    shown, fields = one_line(name, MAX_NAME_LENGTH) or "agent", dict(agent)
    task = {"name": shown, "description": "", "expected_output": "", "agent": name, "output_pydantic": schema}
    crew = {"name": shown, "lone_agent": True, "checkpoint": fields.pop("checkpoint", None)}
    return {**crew, "agents": {name: fields}, "tasks": [task]}


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and value.get("role") in ("system", "user", "assistant")
        and isinstance(value.get("content"), str)
    )
