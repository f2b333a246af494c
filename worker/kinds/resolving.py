"""A task with every reference resolved, so that nothing is found missing after a model has been paid."""

import inspect
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from crewq.redaction import Redactor
from crewq.spec.base import CodeRef
from crewq.spec.code_places import CodePlaces, NotBuilt
from crewq.spec.crew import AgentSpec, TaskSpec
from crewq.spec.crew import Tool as ToolSpec
from crewq.spec.definition import Definition
from crewq.spec.guardrails import FunctionGuardrail, Guardrail, JsonSchemaGuardrail, guardrail_name, is_judged
from crewq.spec.llm import Llm
from crewq.spec.nodes import NodeKind
from worker.agent.resolved import ResolvedAgent
from worker.guardrails.verdicts import ResolvedGuardrail
from worker.models.access import ModelAccess
from worker.models.calls import Caller
from worker.models.model import Model
from worker.recall.resolving import RecallResolver, require_recall
from worker.steps.endings import Failed
from worker.steps.output_schemas import Schema
from worker.steps.project_code import MissingCode, Project
from worker.steps.user_code import Hook
from worker.tools.loading import make_tools
from worker.tools.mcp.access import McpAccess
from worker.tools.mcp.loading import check_later_servers, mcp_toolsets


@dataclass(frozen=True)
class ResolvedTask:
    spec: TaskSpec
    agent: ResolvedAgent
    coworkers: list[ResolvedAgent]
    schema: Schema | None
    guardrails: list[ResolvedGuardrail]
    condition: Hook | None
    callbacks: list[Hook]


@dataclass(frozen=True)
class Resolver:
    """Its methods import modules, and so belong in a thread."""

    definition: Definition
    project: Project
    model_access: ModelAccess
    redactor: Redactor
    mcp: McpAccess = field(default_factory=McpAccess)

    def task(self, index: int) -> ResolvedTask:
        definition, task = self.definition, self.definition.crew.tasks[index]
        agent = definition.agent_of(task)
        require_recall(definition, task)
        # As in CrewAI, a manager gets the tools of the agent that the task names.
        assigned = definition.crew.agents[task.agent] if task.agent else agent
        coworkers = definition.coworkers_of(task).items()
        callbacks = self.hooks([task.callback, definition.crew.task_callback])
        resolved = ResolvedTask(
            spec=task,
            guardrails=[self._guardrail(place, *pair) for place, pair in enumerate(definition.guardrails_of(task), 1)],
            schema=self._schema(task.output_schema),
            condition=next(iter(self.hooks([task.condition])), None),
            # As in CrewAI, a function that is both the task's callback and the crew's runs once.
            callbacks=callbacks[:1] if len({id(hook.function) for hook in callbacks}) == 1 else callbacks,
            agent=self._agent(definition.agent_name(task), agent, task.tools or assigned.tools),
            coworkers=[self._agent(name, coworker, coworker.tools) for name, coworker in coworkers],
        )
        if index == 0:
            check_later_servers(definition, self.mcp)
        # A module may have loaded a .env file of its own.
        self.redactor.learn_from(os.environ)
        return resolved

    def planner(self) -> Caller:
        """Unless the crew names one it is the first task's agent, so that planning needs no further key."""
        crew = self.definition.crew
        if crew.planning_llm:
            return Caller(NodeKind.PLAN.value, [self._model(crew.planning_llm)])
        agent = self.definition.agent_of(crew.tasks[0])
        models = [self._model(llm) for llm in (agent.llm, *agent.fallback_llms)]
        return Caller(self.definition.agent_name(crew.tasks[0]), models, agent.max_rpm)

    def checks(self, index: int) -> ResolvedTask:
        """Only what checking a draft needs: no tool and no callback, and a model only if there is a judge."""
        definition, task = self.definition, self.definition.crew.tasks[index]
        agent, declared = definition.agent_of(task), definition.guardrails_of(task)
        llms = (agent.llm, *agent.fallback_llms) if any(is_judged(guardrail) for guardrail, _ in declared) else ()
        caller = Caller(definition.agent_name(task), [self._model(llm) for llm in llms], agent.max_rpm)
        resolved = ResolvedTask(
            spec=task,
            guardrails=[self._guardrail(place, *pair) for place, pair in enumerate(declared, 1)],
            schema=self._schema(task.output_schema),
            condition=None,
            callbacks=[],
            agent=ResolvedAgent(agent, caller, {}, None),
            coworkers=[],
        )
        self.redactor.learn_from(os.environ)
        return resolved

    def hooks(self, references: Sequence[CodeRef | None]) -> list[Hook]:
        hooks = [Hook(str(reference), self._resolve(reference)) for reference in references if reference]
        if unusable := next((hook for hook in hooks if not callable(hook.function)), None):
            raise Failed("bad_code", f"{unusable.name} is not a function.")
        return hooks

    def finished_schema(self, index: int) -> Schema | None:
        """For reading the output of a task that has finished, whose code may have changed since."""
        source = self.definition.crew.tasks[index].output_schema
        if not (isinstance(source, CodeRef) and source.part) or self.project.live_code:
            return self._schema(source)
        part = self._places.schema_now(source.part)
        return self._model_schema(source.model_copy(update={"part": part})) if part else Schema({})

    def _schema(self, source: CodeRef | dict[str, Any] | None) -> Schema | None:
        if isinstance(source, CodeRef):
            return self._model_schema(self._as_built(source)[0])
        return None if source is None else Schema(source)

    def _model_schema(self, source: CodeRef) -> Schema:
        model = self.project.resolve(source, self.definition.crew.factory)
        if not (inspect.isclass(model) and issubclass(model, BaseModel)):
            raise Failed("bad_code", f"{source} is not a pydantic model class.")
        return Schema(model)

    @cached_property
    def _places(self) -> CodePlaces:
        if (factory := self.definition.crew.factory) is None:
            raise Failed("bad_code", "a reference has a part, and no class or function built this crew.")
        return CodePlaces(self.definition.crew, self.project.built(factory).document)

    def _as_built(self, reference: CodeRef) -> list[CodeRef]:
        """Where this worker's build of the crew has the code. Only a tool may have become several."""
        if reference.part is None or self.project.live_code:
            return [reference]
        try:
            return [reference.model_copy(update={"part": part}) for part in self._places.now(reference.part)]
        except NotBuilt as cause:
            fix = "If the code has changed since this worker started, restart it"
            raise MissingCode(f"in the crew that {reference.python} builds on this worker, {cause}. {fix}") from None

    def _resolve(self, reference: CodeRef) -> Any:
        return self.project.resolve(self._as_built(reference)[0], self.definition.crew.factory)

    def _guardrail(self, place: int, spec: Guardrail, retries: int) -> ResolvedGuardrail:
        function = self.hooks([spec])[0].function if isinstance(spec, FunctionGuardrail) else None
        schema = Schema(spec.json_schema) if isinstance(spec, JsonSchemaGuardrail) else None
        return ResolvedGuardrail(guardrail_name(spec, place), retries, spec, function, schema)

    def _agent(self, name: str, agent: AgentSpec, tools: Sequence[ToolSpec]) -> ResolvedAgent:
        built = [it for tool in tools for it in (self._as_built(tool) if isinstance(tool, CodeRef) else [tool])]
        made = make_tools(built, self.project, self.definition.crew.factory)
        callbacks = self.hooks([agent.step_callback or self.definition.crew.step_callback])
        models = [self._model(llm) for llm in (agent.llm, *agent.fallback_llms)]
        toolsets = mcp_toolsets(agent, self.mcp, self._resolve)
        resolved = ResolvedAgent(
            agent, Caller(name, models, agent.max_rpm), made, next(iter(callbacks), None), toolsets
        )
        recall = RecallResolver(self.definition, self._resolve, self.model_access).agent(agent, resolved.caller)
        planning_llm = agent.planning_config and agent.planning_config.llm
        planner = Caller(name, [self._model(planning_llm)], agent.max_rpm) if planning_llm else None
        return replace(resolved, recall=recall, planner=planner)

    def _model(self, llm: Llm | None) -> Model:
        return self.model_access.find(llm, self._resolve)
