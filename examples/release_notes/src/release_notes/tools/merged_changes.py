import json
from pathlib import Path

from crewai.tools import BaseTool
from pydantic import BaseModel, Field

CHANGES = Path(__file__).parents[1] / "changes.json"


class MergedChangesInput(BaseModel):
    version: str = Field(description="A version, such as 1.0")


class MergedChanges(BaseTool):
    name: str = "merged_changes"
    description: str = "Lists the number and title of each change that was merged for a version."
    args_schema: type[BaseModel] = MergedChangesInput

    def _run(self, version: str) -> str:
        changes = json.loads(CHANGES.read_bytes())
        if version not in changes:
            return f"There is no version {version}. The versions are {', '.join(changes)}."
        return "\n".join(f"{number} {title}" for number, title in changes[version].items())
