"""What the model says when there is no provider key. Each rule needs the step before it to be in the prompt."""

import re

from crewq.testing import Reply, ScriptedModel, ToolCall

SORTED = """\
Breaking: #421 removes /v1/reports
Features: #412 exports reports as CSV
Fixes: #415 corrects due dates"""

NOTES = """\
## Breaking changes
- `/v1/reports` is gone. Call `/v2/reports` instead. (#421)

## Features
- Reports can be exported as CSV. (#412)

## Fixes
- Due dates no longer show a day early west of UTC. (#415)"""


def script(model: ScriptedModel) -> None:
    model.on(["Write the release notes", "ends with its number"], NOTES)
    model.on(["Write the release notes", SORTED], re.sub(r" \(#\d+\)", "", NOTES))
    model.on("#418 chore: bump linter", SORTED)
    model.on("changes of version 2.4", Reply(tool_calls=[ToolCall("merged_changes", {"version": "2.4"})]))
