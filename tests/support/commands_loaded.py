"""For the fork server: what `producer` and `worker` would each load, but neither CrewAI nor litellm."""

import sys
from functools import cache

import typer.main

from producer.cli.app import app
from tests.support.fork_server import preload

# The first two import CrewAI.
_LEFT_OUT = ("crewq.compat.knowledge_storage", "crewq.compat.mcp_tool", "producer.__main__", "producer.ui.")

for name in ("crewq.*", "producer.*", "worker.runtime.*", "worker.recall.*", "worker.cli"):
    preload(name, _LEFT_OUT)
assert not {"crewai", "litellm"} & sys.modules.keys(), "Add the module that imports it to _LEFT_OUT"

# Typer reads the signature of every command, which is most of what a short one takes.
typer.main.get_command = cache(typer.main.get_command)
typer.main.get_command(app)
