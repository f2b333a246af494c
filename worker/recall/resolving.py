"""Finds an agent's documents, embedders and memory, before any model is paid. It imports, so it belongs in a thread."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crewq.compat.recall import embedding_function, local_embedder, recall_value
from crewq.errors import InvalidCrew
from crewq.extras import install_command, lacks
from crewq.runs.memories import scope_part
from crewq.spec.base import CodeRef
from crewq.spec.crew import AgentSpec, TaskSpec
from crewq.spec.definition import Definition
from crewq.spec.llm import LlmSpec
from crewq.spec.recall.embedders import DEFAULT_BATCH_SIZE, DEFAULT_EMBEDDER, Embedder, piece_size_for
from crewq.spec.recall.fields import CREW_KNOWLEDGE, KnowledgeConfig, MemorySpec, RecallFields
from crewq.spec.validate import validated_recall
from crewq.stored_files import StoredFile
from crewq.text import digest
from worker.models.access import ModelAccess
from worker.models.calls import Caller
from worker.models.model import Model
from worker.steps.endings import Failed
from worker.steps.project_code import IMPORTING

if TYPE_CHECKING:
    from worker.recall.agent_recall import AgentRecall
    from worker.recall.embedding import ResolvedEmbedder
    from worker.recall.memory import Memory


def require_recall(definition: Definition, task: TaskSpec) -> None:
    """A worker that lacks the extra says so at its first task, if it would have to at any."""
    if name := definition.recall_by_queue.get(task.queue or definition.crew.queue):
        _require("recall", name)


@dataclass
class RecallResolver:
    definition: Definition
    find_code: Callable[[CodeRef], Any]
    model_access: ModelAccess
    # The embedder and the model inside a Memory that is code.
    _parts: dict[str, Any] = field(default_factory=dict)
    _notices: list[str] = field(default_factory=list)

    def agent(self, agent: AgentSpec, caller: Caller) -> "AgentRecall | None":
        crew = self.definition.crew
        if not (crew.recall_field or agent.recall_field):
            return None
        with IMPORTING:
            from worker.recall.agent_recall import AgentRecall
            from worker.recall.knowledge import Knowledge

        owners = ((agent, KnowledgeConfig()), (crew, CREW_KNOWLEDGE))
        knowledge = [
            Knowledge(files, agent.knowledge_config or default, self._embedder(owner.embedder or crew.embedder))
            for owner, default in owners
            if (files := self._files(owner))
        ]
        return AgentRecall(knowledge, self._memory(agent, caller), self._notices)

    def _files(self, owner: RecallFields) -> tuple[StoredFile, ...]:
        files: list[StoredFile] = []
        for source in owner.knowledge_sources:
            read = self._from_code("knowledge_sources", source).knowledge_sources if isinstance(source, CodeRef) else []
            files += (file for it in read or [source] if not isinstance(it, CodeRef) for file in it.passages)
        return tuple(dict.fromkeys(files))

    def _memory(self, agent: AgentSpec, caller: Caller) -> "Memory | None":
        from worker.recall.memory import Memory

        crew = self.definition.crew
        own, shared = self._memory_spec(agent), self._memory_spec(crew)
        # An agent that only switches it on must not leave its crew's scope, which may keep customers apart.
        if (spec := shared or own if own in (None, MemorySpec()) else own) is None:
            return None
        scope = spec.root_scope or (shared and shared.root_scope) or self._default_scope()
        embedder = spec.embedder or agent.embedder or (shared and shared.embedder) or crew.embedder
        if spec.llm and spec.extract and not spec.read_only:
            caller = Caller(caller.name, [self.model_access.find(spec.llm, self._code)], caller.max_rpm)
        return Memory(spec, scope, self._embedder(embedder), caller)

    def _memory_spec(self, owner: RecallFields) -> MemorySpec | None:
        memory = self._from_code("memory", owner.memory).memory if isinstance(owner.memory, CodeRef) else owner.memory
        return memory if isinstance(memory, MemorySpec) else MemorySpec() if memory else None

    def _default_scope(self) -> str:
        """Crews that have no name are told apart by their agents' roles."""
        crew = self.definition.crew
        name = scope_part(crew.name).replace("{", "%7B")
        roles = digest("\n".join(sorted(agent.role for agent in crew.agents.values())))[:8]
        return f"/crew/{name}-{roles}" if crew.name == "crew" else f"/crew/{name}"

    def _embedder(self, spec: Embedder | None) -> "ResolvedEmbedder | None":
        from worker.recall.embedding import ResolvedEmbedder

        if isinstance(spec, CodeRef):
            function = embedding_function(code := self._code(spec))
            if not callable(function):
                raise Failed("bad_code", f"the embedder {spec} is not a function from texts to vectors.")
            named = code if hasattr(code, "__qualname__") else type(code)
            origin = f"{spec} {named.__qualname__} {getattr(code, 'model_name', '')}"
            # They differ if the code is a class, or one of CrewAI's providers.
            names = f"{type(function).__name__} {getattr(function, 'model_name', '')} {getattr(code, 'model_name', '')}"
            size = getattr(function, "piece_size", getattr(code, "piece_size", piece_size_for(names)))
            if size is not None and not (type(size) is int and size > 0):
                raise Failed("bad_code", f"the piece_size of the embedder {spec} is not a number of characters.")
            return ResolvedEmbedder(_in_worker("python", str(spec)), origin, DEFAULT_BATCH_SIZE, size, function)
        chosen = spec or DEFAULT_EMBEDDER
        config = chosen.config
        if chosen.is_local:
            _require("crewai", "embedder")
            model = _in_worker(chosen.provider, config.model_name or "default")
            function = local_embedder(chosen.provider, config.model_name, config.device)
            return ResolvedEmbedder(model, model.route, config.batch_size, chosen.piece_size, function)
        if spec is None and chosen.llm.missing_key(os.environ):
            return None
        model, origin = self.model_access.from_crew(chosen.llm), f"{chosen.llm.route} {config.api_base or ''}"
        return ResolvedEmbedder(model, origin, config.batch_size, chosen.piece_size, is_default=spec is None)

    def _from_code(self, name: str, reference: CodeRef) -> RecallFields:
        def refer(value: Any, place: str) -> dict[str, str]:
            self._parts[place] = value
            return {"python": reference.python, "part": place}

        value = self.find_code(reference)
        listed = [value] if name == "knowledge_sources" and not isinstance(value, list) else value
        try:
            document = {name: recall_value(name, listed, str(reference), refer, refer)}
            fields, notices = validated_recall(document, Path.cwd())
        except InvalidCrew as error:
            raise Failed("bad_code", f"{reference} is not usable: {error.problems[0]}.") from None
        self._notices += (f"{reference}: {notice}" for notice in notices)
        return fields

    def _code(self, reference: CodeRef) -> Any:
        return self._parts[reference.part] if reference.part in self._parts else self.find_code(reference)


def _in_worker(provider: str, name: str) -> Model:
    route = f"{provider}/{'_'.join(name.split())}"
    return Model(LlmSpec(model=route, input_cost_per_token=0, output_cost_per_token=0), route)


def _require(extra: str, field: str) -> None:
    if lacks(extra):
        fix = f"On the workers, run `{install_command(extra)}`. Or submit with --without {field}."
        raise Failed("missing_extra", f"the crew's {field} needs an extra that this worker lacks. {fix}")
