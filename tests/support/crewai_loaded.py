"""For the fork server: CrewAI, and what it and a project's workers would import as they go."""

from tests.support.fork_server import preload
from worker.models.through_litellm.variables import set_litellm_defaults

set_litellm_defaults()
for name in ("crewai", "crewai.project", "crewai.llms.providers.openai.completion", "crewai_tools", "mcp", "litellm"):
    preload(name)
