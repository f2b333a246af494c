"""Turns a crew's document into a `CrewSpec`, or reports every problem with it. It runs no project code."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from crewq.errors import BadInput, FieldPath, InvalidCrew, Problem, near_match
from crewq.json_values import value_problems
from crewq.limits import MAX_TASKS
from crewq.project.files import output_path
from crewq.spec import crewai_fields
from crewq.spec.base import CodeRef, QueueName, Spec
from crewq.spec.briefing.fields import PlanningSpec
from crewq.spec.briefing.skills import read_skills
from crewq.spec.briefing.task_files import read_task_files
from crewq.spec.control.fields import ForEach, When
from crewq.spec.crew import AgentSpec, Budget, CheckpointSpec, CrewSpec, ReviewSpec, TaskSpec, spec_class
from crewq.spec.guardrails import GUARDRAIL_FORMS
from crewq.spec.links import link_problems
from crewq.spec.mcp import MCP_FORMS
from crewq.spec.normalize import Normalizer
from crewq.spec.recall.embedders import EmbedderSpec
from crewq.spec.recall.fields import KnowledgeConfig, KnowledgeSource, MemorySpec, RecallFields
from crewq.spec.recall.sources import read_knowledge

_RULES = {CrewSpec: crewai_fields.CREW, AgentSpec: crewai_fields.AGENT, TaskSpec: crewai_fields.TASK}
_SMALL_PARTS: dict[str, type[Spec]] = {
    **GUARDRAIL_FORMS,
    **MCP_FORMS,
    "<source>": KnowledgeSource,
    "<memory>": MemorySpec,
    "<embedder>": EmbedderSpec,
    "knowledge_config": KnowledgeConfig,
    "budget": Budget,
    "planning_config": PlanningSpec,
    "for_each": ForEach,
    "when": When,
    "checkpoint": CheckpointSpec,
    "<review>": ReviewSpec,
}
# What other tools call a field, which no likeness of spelling would find.
_SYNONYMS = {
    "model": "llm",
    "async": "async_execution",
    "if": "when",
    **dict.fromkeys(("map", "loop", "with_items"), "for_each"),
    "retries": "guardrail_max_retries",
    **dict.fromkeys(("depends_on", "dependencies", "needs", "after"), "context"),
    **dict.fromkeys(("prompt", "instructions"), "description"),
    **dict.fromkeys(("schema", "output_schema"), "output_json"),
}
_QUEUE_RULE = "should be up to 64 letters, digits, '_' and '-', and start with a letter"
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "should be an object",
    "dict_type": "should be an object",
    "list_type": "should be a list, in [ ]",
    "string_type": "should be text",
    **dict.fromkeys(("float_parsing", "float_type"), "should be a number"),
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "should be a whole number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "should be true or false"),
    "too_short": "should not be empty",
}


def validate(document: dict[str, Any], project: Path) -> tuple[CrewSpec, list[Problem]]:
    """Returns the spec, and notices about what in the document has no effect."""
    if isinstance(tasks := document.get("tasks"), list) and len(tasks) > MAX_TASKS:
        message = f"has {len(tasks):,} tasks, and the limit is {MAX_TASKS:,}"
        raise InvalidCrew([Problem(("tasks",), message, code="too_many_tasks")])
    if problems := list(value_problems(document)):
        raise InvalidCrew(problems)

    normalizer = Normalizer()
    crew = normalizer.crew(document)
    problems = [
        *normalizer.problems,
        *link_problems(crew),
        *read_knowledge(crew, project),
        *_file_problems(crew, project),
    ]
    problems += [*read_task_files(crew, project), *read_skills(crew, project, normalizer.notices)]
    try:
        spec = spec_class(crew).model_validate(crew)
    except ValidationError as error:
        raise InvalidCrew([*field_problems(error), *problems]) from None
    if problems:
        raise InvalidCrew(problems)
    return spec, normalizer.notices


def validated_recall(document: dict[str, Any], project: Path) -> tuple[RecallFields, list[Problem]]:
    """As `validate`, for knowledge and memory that a crew file names as code, and that only a worker gets to see."""
    normalizer = Normalizer()
    fields = normalizer.crew(document)
    if problems := [*normalizer.problems, *read_knowledge(fields, project)]:
        raise InvalidCrew(problems)
    try:
        return RecallFields.model_validate(fields), normalizer.notices
    except ValidationError as error:
        raise InvalidCrew(field_problems(error)) from None


def checked_budget(**limits: float | None) -> dict[str, float]:
    try:
        return Budget.model_validate(limits).model_dump(exclude_none=True)
    except ValidationError as error:
        raise BadInput(f"The budget's {field_problems(error)[0]}.", code="bad_budget") from None


def checked_queue(name: str) -> str:
    try:
        return TypeAdapter[str](QueueName).validate_python(name)
    except ValidationError:
        raise BadInput(f"A queue's name {_QUEUE_RULE}.", code="bad_queue") from None


def field_problems(error: ValidationError) -> list[Problem]:
    return [
        Problem(tuple(part for part in detail["loc"] if not _is_tag(part)), _message(detail))
        for detail in error.errors(include_url=False)
    ]


def _is_tag(part: str | int) -> bool:
    return isinstance(part, str) and part.startswith("<") and part.endswith(">")


def _message(detail: ErrorDetails) -> str:
    kind, location = detail["type"], detail["loc"]
    if kind == "extra_forbidden":
        return f"is not a known field. {_instead_of(str(location[-1]), _model_at(location[:-1]))}"
    if location[-1:] == ("guardrail",) and isinstance(detail["input"], list):
        return "takes one guardrail. For a list, write guardrails"
    if kind == "model_type" and detail.get("ctx", {}).get("class_name") == CodeRef.__name__:
        return 'should be {"python": "module.name"}'
    if kind == "string_pattern_mismatch" and location[-1] == "queue":
        return _QUEUE_RULE
    if kind == "string_pattern_mismatch" and location[-1] == "api_key_env":
        return "should be the name of an environment variable, not the key itself"
    return _PLAIN_WORDS.get(kind) or detail["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _model_at(location: FieldPath) -> type[Spec] | None:
    match location:
        case ():
            return CrewSpec
        case ("agents", _) | ("manager_agent",):
            return AgentSpec
        case ("tasks", _):
            return TaskSpec
        case (*_, "<python>") if not {"guardrail", "guardrails"} & set(location):
            return None
    return _SMALL_PARTS.get(str(location[-1]))


def _instead_of(name: str, model: type[Spec] | None) -> str:
    if model and (match := nearest_field(name, model)):
        return f"Did you mean '{match}'?"
    if model is None or model in _RULES:
        return "Remove it."
    return f"Choose from: {', '.join(field for field in known_fields(model) if field not in ('part', 'passages'))}."


@lru_cache(maxsize=1024)
def nearest_field(name: str, model: type[Spec]) -> str | None:
    """Cached, since a generated crew repeats one mistake in thousands of tasks."""
    fields = known_fields(model)
    return _SYNONYMS[name] if _SYNONYMS.get(name) in fields else near_match(name, fields)


def known_fields(model: type[Spec]) -> list[str]:
    fields = [field.alias or name for name, field in model.model_fields.items()]
    if rules := _RULES.get(model):
        fields += [*rules.no_effect, *rules.refused, *sorted(rules.rewritten)]
    return fields


def _file_problems(crew: dict[str, Any], project: Path) -> Iterator[Problem]:
    for index, task in enumerate(crew["tasks"] if isinstance(crew.get("tasks"), list) else ()):
        if not isinstance(task, dict):
            continue
        try:
            if isinstance(relative := task.get("output_file"), str) and relative:
                output_path(project, relative)
        except ValueError as error:
            yield Problem(("tasks", index, "output_file"), str(error))
