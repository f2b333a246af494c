"""One connection to each server, opened on first use and closed when it is idle.

They live on an event loop of their own, where neither the SDK's import nor a large message can hold up a lease.
"""

import asyncio
import contextvars
import importlib.util
import logging
import os
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from crewq.mcp.server import INSTALL, Broken, ListedTool, McpFailure, NotSent, Result, Server

if TYPE_CHECKING:
    from crewq.mcp.sdk import Session

T = TypeVar("T")

IDLE_SECONDS = 300
_CLOSING_SECONDS = 5
_LAST_LINES = 3

log = logging.getLogger("worker.mcp")


def require_sdk() -> None:
    if not importlib.util.find_spec("mcp"):
        raise McpFailure(f"needs the package mcp, which is crewq's extra of that name. {INSTALL}")


class Connections:
    """Any thread may call its methods. `require_sdk` comes first. Their futures raise `McpFailure`."""

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._current: dict[Server, _Connection] = {}
        self._lives: set[asyncio.Task[None]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()

    def tools(self, server: Server, *, cached: bool = False) -> Future[list[ListedTool]]:
        async def ask(connection: _Connection) -> list[ListedTool]:
            if connection.tools is None or not cached:
                connection.tools = await connection.request(lambda session: session.tools(), server.connect_seconds)
            return connection.tools

        return self._submit(self._on_a_live_connection(server, ask, again_after=(NotSent, Broken)))

    def call(self, server: Server, tool: str, arguments: dict[str, Any], seconds: float, key: str) -> Future[Result]:
        """A call that the server may have got is never sent again. `key` is its idempotency key, if it has one."""
        meta = {"crewq/idempotency_key": key} if key else None

        def ask(connection: _Connection) -> Awaitable[Result]:
            return connection.request(lambda session: session.call(tool, arguments, meta), seconds)

        return self._submit(self._on_a_live_connection(server, ask, again_after=(NotSent,)))

    def close(self) -> None:
        """Blocks until each server that was started has ended."""
        if self._loop:
            self._submit(self._close()).result()

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="mcp", daemon=True).start()
        # A connection outlives the caller that opened it, and must not keep its context.
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, self._loop)

    async def _on_a_live_connection(
        self,
        server: Server,
        ask: Callable[["_Connection"], Awaitable[T]],
        again_after: tuple[type[McpFailure], ...],
    ) -> T:
        """A connection that has been lying open may turn out to have ended."""
        connection = self._connection(server)
        if connection.was_opened:
            with suppress(*again_after):
                return await ask(connection)
            connection = self._connection(server)
        return await ask(connection)

    def _connection(self, server: Server) -> "_Connection":
        self._current = {other: it for other, it in self._current.items() if it.is_usable}
        if server not in self._current:
            self._current[server] = connection = _Connection(server, self._idle_seconds)
            self._lives.add(connection.life)
            connection.life.add_done_callback(self._lives.discard)
        return self._current[server]

    async def _close(self) -> None:
        for connection in self._current.values():
            connection.end()
        if self._lives:
            await asyncio.wait(self._lives, timeout=_CLOSING_SECONDS)


class _Connection:
    def __init__(self, server: Server, idle_seconds: float) -> None:
        self.tools: list[ListedTool] | None = None
        self._server, self._idle_seconds = server, idle_seconds
        self._session: asyncio.Future[Session] = asyncio.Future()
        self._failure: McpFailure = Broken("closed the connection", may_pass=True)
        self._requests = 0
        self._is_retired = False
        self._ending = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        self.life = asyncio.create_task(self._live())

    @property
    def was_opened(self) -> bool:
        return self._session.done()

    @property
    def is_usable(self) -> bool:
        return not (self._is_retired or self.life.done())

    def end(self) -> None:
        self._is_retired = True
        self._ending.set()

    async def request(self, send: Callable[["Session"], Awaitable[T]], seconds: float) -> T:
        self._requests += 1
        if self._idle:
            self._idle.cancel()
        try:
            await self._until_done_or_ended(self._session)
            if not self.was_opened:
                raise NotSent(str(self._failure), may_pass=self._failure.may_pass)
            return await self._answer(asyncio.ensure_future(send(self._session.result())), seconds)
        except McpFailure as failure:
            self._is_retired |= isinstance(failure, NotSent | Broken)
            raise type(failure)(self._server.masked(str(failure)), may_pass=failure.may_pass) from None
        finally:
            self._requests -= 1
            if not self._requests:
                self._idle = asyncio.get_running_loop().call_later(self._idle_seconds * self.is_usable, self.end)

    async def _answer(self, request: asyncio.Future[T], seconds: float) -> T:
        """The SDK leaves a request waiting for ever if its transport fails."""
        try:
            await self._until_done_or_ended(request, seconds)
            if request.done():
                return request.result()
        finally:
            request.cancel()
        # A server that hangs is replaced, once the other requests on this connection have ended.
        raise Broken(str(self._failure) if self.life.done() else f"gave no answer within {seconds:g} s", may_pass=True)

    async def _until_done_or_ended(self, future: asyncio.Future[Any], seconds: float | None = None) -> None:
        await asyncio.wait([future, self.life], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    async def _live(self) -> None:
        from crewq.mcp.sdk import connected

        server, last_lines = self._server, deque[str](maxlen=_LAST_LINES)
        stderr, reader = _logged_pipe(server, last_lines)
        try:
            with stderr:
                async with (
                    asyncio.timeout(server.connect_seconds) as deadline,
                    connected(server, stderr, self._tell_of_end) as session,
                ):
                    deadline.reschedule(None)
                    self._session.set_result(session)
                    await self._ending.wait()
        except TimeoutError:
            self._failure = McpFailure(f"gave no answer within {server.connect_seconds:g} s")
        except McpFailure as failure:
            self._failure = failure
        if server.transport == "stdio" and not self.was_opened:
            await asyncio.to_thread(reader.join, 1)
            said = f". It last wrote: {' | '.join(last_lines)}" if last_lines else ""
            self._failure = McpFailure(f"{self._failure}{said}")

    def _tell_of_end(self) -> None:
        """Or a server that dies between calls would be replaced again and again, with no trace."""
        if self.was_opened and not self._ending.is_set():
            log.warning("The MCP server %s closed the connection. The next call opens a new one.", self._server)


def _logged_pipe(server: Server, last_lines: deque[str]) -> tuple[TextIO, threading.Thread]:
    """For a server's stderr, which would otherwise reach the worker's own with no masking."""
    reading, writing = os.pipe()

    def copy() -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in filter(str.strip, iter(lambda: lines.readline(2000), "")):
                last_lines.append(line.strip())
                log.debug("The MCP server %s wrote: %s", server, server.masked(line.strip()))

    (reader := threading.Thread(target=copy, name="mcp-stderr", daemon=True)).start()
    return os.fdopen(writing, "w"), reader
