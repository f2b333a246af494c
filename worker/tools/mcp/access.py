"""Decides which MCP servers a worker may start or call, and with which of its variables."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urljoin

from crewq.api.step import CURRENT_STEP
from crewq.mcp import declared
from crewq.mcp.blocking import BlockingClient
from crewq.mcp.connections import Connections, require_sdk
from crewq.mcp.server import McpFailure, Server
from crewq.redaction import Redactor
from worker.models.access import covers
from worker.steps.endings import Failed

ANY = "*"
_OR_WITHOUT = "To run without its tools, submit with --without mcps."


@dataclass(frozen=True)
class McpAccess:
    redactor: Redactor = field(default_factory=Redactor)
    endpoints: Sequence[str] = ()
    commands: Sequence[str] = ()
    variables: Sequence[str] = ()
    call_seconds: float = 600
    connections: Connections = field(default_factory=Connections)

    def allowed(self, server: Server, *, is_from_code: bool) -> Server:
        """The server with its variables filled in. The project's own code could read and set any of them anyway."""
        if server.transport == "stdio" and not any(_is_command(allowed, server) for allowed in self.commands):
            self.redactor.learn(*declared.secrets(server))
            flag = f"--allow-mcp-command {shlex.quote(str(server))}"
            raise _refusal("mcp_not_allowed", f"starts the MCP server {server}", flag)
        names = [
            *declared.variables_read(server),
            *(name for name, _ in server.settings if server.transport == "stdio"),
        ]
        if not is_from_code and ANY not in self.variables and (others := sorted({*names} - {*self.variables})):
            flags = " ".join(f"--allow-mcp-env {shlex.quote(name)}" for name in others)
            raise _refusal("mcp_not_allowed", f"gives the MCP server {server} {', '.join(others)}", flags)
        with _as_unavailable(server):
            reached = declared.filled(server)
            require_sdk()
        self.redactor.learn(*declared.secrets(reached))
        if reached.transport != "stdio" and not any(covers(allowed, reached.address) for allowed in self.endpoints):
            # A path that a variable fills may hold a key.
            endpoint = server.address if reached.address == server.address else urljoin(reached.address, "/")
            raise _refusal("endpoint_not_allowed", f"calls the MCP server {server}", f"--allow-endpoint {endpoint}")
        return reached

    def open_for_code(self, fields: dict[str, Any], connect_seconds: float) -> BlockingClient:
        with _as_unavailable("of MCPServerAdapter"):
            _, server = declared.from_code(fields)
        server = replace(self.allowed(server, is_from_code=True), connect_seconds=connect_seconds)
        # Sooner than the step around it, so that it is the model that hears of a time-out.
        return BlockingClient(self.connections, server, self.call_seconds * 0.95, _current_key)


def unavailable(server: Server | str, cause: object) -> Failed:
    return Failed("mcp_unavailable", f"the MCP server {server} {str(cause).rstrip('.')}. {_OR_WITHOUT}")


@contextmanager
def _as_unavailable(server: Server | str) -> Iterator[None]:
    try:
        yield
    except McpFailure as failure:
        raise unavailable(server, failure) from None


def _is_command(allowed: str, server: Server) -> bool:
    """A path with a space in it needs no quotes if it has no arguments."""
    return allowed == ANY or server.target in (tuple(shlex.split(allowed)), (allowed,))


def _refusal(code: str, deed: str, flags: str) -> Failed:
    return Failed(code, f"the crew {deed}. If that is right, start the workers with {flags}. {_OR_WITHOUT}")


def _current_key() -> str:
    return step.idempotency_key if (step := CURRENT_STEP.get(None)) else ""
