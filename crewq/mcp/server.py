"""An MCP server as a client reaches it, what it offers, and the ways in which that fails."""

import shlex
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict
from urllib.parse import urlsplit

from crewq.errors import CrewqError

INSTALL = "Install it beside crewq, with: pip install 'mcp>=1.30,<3'"
# A shorter value, such as a port or "true", would be found in unrelated words.
_SHORTEST_MASKED = 8


@dataclass(frozen=True)
class Server:
    """`target` is an address, or a command and its arguments. `settings` are the headers, or the environment."""

    transport: Literal["streamable-http", "sse", "stdio"]
    target: tuple[str, ...] = field(repr=False)
    settings: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    folder: str | None = None
    connect_seconds: float = field(default=30, compare=False)
    # How it read before its variables were filled in. Any of their values may be a secret.
    declared_as: str = field(default="", compare=False)
    variables: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        return self.declared_as or (shlex.join(self.target) if self.transport == "stdio" else self.address)

    @property
    def address(self) -> str:
        """Without the user and the query, which may hold a key."""
        parts = urlsplit(self.target[0])
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".removeprefix("://")

    def masked(self, text: str) -> str:
        """With ${NAME} for each variable's value. A server's errors often repeat its arguments or its path."""
        for name, value in sorted(self.variables, key=lambda it: -len(it[1])):
            if len(value) >= _SHORTEST_MASKED:
                text = text.replace(value, f"${{{name}}}")
        return text


class ListedTool(TypedDict):
    name: str
    description: str
    inputSchema: dict[str, Any]


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool


class McpFailure(CrewqError):
    """The text continues "The MCP server X ". `may_pass` if the same request could work a little later."""

    @property
    def may_pass(self) -> bool:
        return bool(self.facts.get("may_pass"))

    def as_result(self) -> Result:
        outcome = "The call was not made." if isinstance(self, NotSent) else "The call may have taken effect."
        return Result(f"the tool's server {str(self).rstrip('.')}. {outcome}", is_error=True)


class NotSent(McpFailure):
    """The server cannot have acted on the request, so it is safe to send it on a new connection."""


class Broken(McpFailure):
    """The connection ended, and the server may have acted on the request."""
