"""Turns a server as a crew declares it into one that a client can reach."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from crewq.mcp.server import McpFailure, Server
from crewq.spec.mcp import VARIABLE, McpAddress, McpCommand, secrets_in, secrets_of
from crewq.spec.validate import field_problems

# Settings of the SDK's clients that the worker's --step-timeout stands in for.
_TIME_OUTS = ("timeout", "sse_read_timeout")


def as_declared(spec: McpAddress | McpCommand) -> Server:
    """With each ${NAME} still in it."""
    if isinstance(spec, McpAddress):
        return Server(spec.transport, (spec.url,), tuple(sorted(spec.headers.items())))
    return Server("stdio", (spec.command, *spec.args), tuple(sorted(spec.env.items())))


def from_code(fields: dict[str, Any]) -> tuple[McpAddress | McpCommand, Server]:
    """Code may also choose the folder that a command runs in."""
    kind = McpAddress if "url" in fields else McpCommand
    try:
        spec = kind.model_validate({name: it for name, it in fields.items() if name not in ("cwd", *_TIME_OUTS)})
    except ValidationError as error:
        raise McpFailure(f"is not declared as one can be: {field_problems(error)[0]}") from None
    return spec, replace(as_declared(spec), folder=str(fields["cwd"]) if "cwd" in fields else None)


def variables_read(server: Server) -> list[str]:
    texts = (*server.target, *(value for _, value in server.settings))
    return list(dict.fromkeys(name for text in texts for name in VARIABLE.findall(text)))


def filled(server: Server) -> Server:
    names = variables_read(server)
    if missing := [name for name in names if name not in os.environ]:
        raise McpFailure(f"needs {', '.join(missing)}, which the worker's environment lacks. Set it there")
    values = {name: os.environ[name].strip() for name in names}
    fill = partial(VARIABLE.sub, lambda found: values[found[1]])
    settings = tuple((name, fill(value)) for name, value in server.settings)
    target, variables = tuple(map(fill, server.target)), tuple(values.items())
    return replace(server, target=target, settings=settings, declared_as=str(server), variables=variables)


def secrets(server: Server) -> Iterator[str]:
    yield from secrets_in(list(server.target))
    for name, value in server.settings:
        yield from secrets_of(name, value)
