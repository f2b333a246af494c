"""All that one agent can look up and remember, as the task loop uses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from crewq.runs.events import Intent
from crewq.runs.events.recall import FactsNoted, MemorySearched
from crewq.runs.memories import MemoryRecord
from crewq.text import well_formed
from worker.recall import prompts
from worker.recall.embedding import Query
from worker.recall.knowledge import Knowledge, search_knowledge
from worker.recall.memory import Memory
from worker.recall.remembering import remember
from worker.tools.tool import Action
from worker.workspace import Workspace

_Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Search(BaseModel):
    queries: _Texts = Field(description="What to look for", min_length=1, max_length=10)


class _Note(BaseModel):
    contents: _Texts = Field(description="Statements that each make sense by themselves", min_length=1, max_length=25)


@dataclass(frozen=True)
class AgentRecall:
    """`notices` are about knowledge and memory that the crew names as code, which no producer has seen."""

    knowledge: Sequence[Knowledge]
    memory: Memory | None
    notices: Sequence[str]

    async def look_up(self, workspace: Workspace, text: str, prefix: str = "") -> dict[str, str]:
        """What goes into the prompt for a task with this description, by its heading."""
        for notice in self.notices:
            workspace.notice(notice)
        query, found = Query(workspace, text), {}
        if self.knowledge:
            found[prompts.KNOWLEDGE] = await search_knowledge(workspace, f"{prefix}knowledge", self.knowledge, query)
        if self.memory:
            found[prompts.MEMORIES] = await self.memory.recall(workspace, f"{prefix}memory", query)
        return {heading: text for heading, text in found.items() if text}

    def actions(self, workspace: Workspace) -> list[Action]:
        """With CrewAI's names and arguments."""
        if (memory := self.memory) is None:
            return []

        async def search(step: str, request: _Search, _: Intent) -> str:
            found: dict[str, MemoryRecord] = {}
            for place, text in enumerate(request.queries):
                found |= {it.id: it for it in await memory.search(workspace, f"{step}/{place}", Query(workspace, text))}
            return prompts.memories(found.values()) or prompts.NOTHING_REMEMBERED

        async def note(step: str, request: _Note, _: Intent) -> str:
            if not workspace.journal.recall(own_step := f"{step}/note", FactsNoted):
                facts = [workspace.redactor.content(well_formed(fact)) for fact in request.contents]
                workspace.journal.add(FactsNoted(step=own_step, facts=facts))
            return prompts.NOTED

        saving = [] if memory.spec.read_only else [Action("save_to_memory", prompts.SAVE_TOOL, _Note, note)]
        return [Action("search_memory", prompts.SEARCH_TOOL, _Search, search), *saving]

    async def remember(self, workspace: Workspace, draft: str, task: str, output: str) -> None:
        """A scope that took part in the task gets its output once, however many agents share it."""
        if (memory := self.memory) is None or memory.spec.read_only or "memories" in workspace.skipped:
            return
        searches = (it for it in workspace.journal.events if isinstance(it, MemorySearched))
        scopes = list(dict.fromkeys(it.scope for it in searches))
        if (scope := memory.scope_in(workspace)) in scopes:
            await remember(memory, workspace, f"{draft}/memory{scopes.index(scope)}", draft, task, output)
