"""The one module that imports the `mcp` SDK, of version 1 or 2. All of it runs on the connections' event loop."""

import json
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any, TextIO

import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from crewq.limits import MAX_TEXT_BYTES
from crewq.mcp.server import Broken, ListedTool, McpFailure, NotSent, Result, Server

_IS_2 = hasattr(mcp, "Client")
# The SDK brings these.
_anyio: Any = import_module("anyio")
_http: Any = import_module("httpx2" if _IS_2 else "httpx")
_ProtocolError: type[Exception] = mcp.MCPError if _IS_2 else mcp.McpError
# JSON-RPC codes: the SDK's for a closed connection, and those with which `_HttpClient` answers in a server's place.
_CLOSED, _NOT_SENT, _BUSY, _REFUSED = -32000, -31001, -31002, -31003
# Version 2 would end a connection at a smaller event than a result may be. Escapes and images make one longer.
_EVENT_LIMIT = {"max_sse_event_size": 8 * MAX_TEXT_BYTES} if _IS_2 else {}

# It logs whole messages, and each failure that it logs also reaches a caller.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class Session:
    def __init__(self, session: Any, incoming: "_Incoming") -> None:
        self._session, self._incoming = session, incoming

    async def tools(self) -> list[ListedTool]:
        found: list[ListedTool] = []
        page: dict[str, Any] = {}
        while not page or page.get("nextCursor"):
            params = mcp.types.PaginatedRequestParams(cursor=page["nextCursor"]) if page else None
            with _as_failures():
                page = _as_sent(await self._session.list_tools(params=params))
            found += [
                {"name": it["name"], "description": it.get("description", ""), "inputSchema": it["inputSchema"]}
                for it in page["tools"]
            ]
        return found

    async def call(self, tool: str, arguments: dict[str, Any], meta: dict[str, str] | None) -> Result:
        if self._incoming.has_ended:
            raise NotSent("closed the connection", may_pass=True)
        with _as_failures():
            result = _as_sent(await self._session.call_tool(tool, arguments, meta=meta))
        text = "\n".join(map(_text_of, result["content"]))
        if not text and "structuredContent" in result:
            text = json.dumps(result["structuredContent"], ensure_ascii=False)
        return Result(text, result.get("isError", False))


@asynccontextmanager
async def connected(server: Server, stderr: TextIO, on_end: Callable[[], None]) -> AsyncIterator[Session]:
    """One task must both enter and leave it. `on_end` is called once no more can be read, whichever side closed."""
    with _as_failures():
        async with AsyncExitStack() as stack:
            read, write, *_ = await stack.enter_async_context(await _transport(server, stderr, stack))
            incoming = _Incoming(read, on_end)
            if _IS_2:
                # Only this finds out whether the server still has the handshake.
                session = (await stack.enter_async_context(mcp.Client(nullcontext((incoming, write))))).session
            else:
                session = await stack.enter_async_context(mcp.ClientSession(incoming, write))
                await session.initialize()
            yield Session(session, incoming)


class _Incoming:
    """The stream of a server's messages. The SDK does not say whether it ended before a request was sent, or after."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream, self._on_end, self.has_ended = stream, on_end, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> Any:
        return await self._stream.__aenter__()

    async def __aexit__(self, *error: object) -> None:
        self.has_ended = True
        self._on_end()
        await self._stream.__aexit__(*error)


async def _transport(server: Server, stderr: TextIO, stack: AsyncExitStack) -> Any:
    (first, *arguments), settings = server.target, dict(server.settings)
    if server.transport == "stdio":
        options = {"env": settings, "cwd": server.folder, "encoding_error_handler": "replace"}
        return stdio_client(mcp.StdioServerParameters(command=first, args=arguments, **options), stderr)
    if server.transport == "sse":
        return sse_client(first, settings, timeout=server.connect_seconds, sse_read_timeout=None, **_EVENT_LIMIT)
    # Callers bound the wait for an answer, and a worker's slots the number of requests.
    timeout, limits = _http.Timeout(None, connect=server.connect_seconds), _http.Limits(max_connections=None)
    client = await stack.enter_async_context(_HttpClient(headers=settings, timeout=timeout, limits=limits))
    return streamable_http_client(first, http_client=client, **_EVENT_LIMIT)


class _HttpClient(_http.AsyncClient):  # type: ignore[misc]
    """Makes a failed request an error of that request alone. The SDK would end the session, which others share."""

    async def send(self, request: Any, **options: Any) -> Any:
        message = json.loads(request.content) if request.method == "POST" else {}
        if not {"id", "method"} <= message.keys():
            return await super().send(request, **options)
        try:
            response = await super().send(request, **options)
        except (_http.ConnectError, _http.ConnectTimeout) as error:
            return _answer(request, _NOT_SENT, f"cannot be reached ({_described(error)})")
        except _http.TransportError as error:
            return _answer(request, _BUSY, f"gave no answer ({_described(error)})")
        status = response.status_code
        if status == 200 and not _IS_2 and response.headers.get("content-type", "").startswith("text/event-stream"):
            headers = {name: it for name, it in response.headers.items() if name != "content-encoding"}
            return _http.Response(status, headers=headers, stream=_AnsweredStream(response), request=request)
        # A 400 may be part of agreeing on a version of the protocol.
        if status < 400 or (status == 400 and message["method"] == "server/discover"):
            return response
        body = (await response.aread()).decode(errors="replace")
        # A server that has restarted no longer knows the session.
        is_forgotten = status in (400, 404) and "mcp-session-id" in request.headers
        code = _NOT_SENT if is_forgotten else _BUSY if status == 429 or status >= 500 else _REFUSED
        return _answer(request, code, f"answered {status} {response.reason_phrase}: {body[:300]}".rstrip(": "))


class _AnsweredStream(_http.AsyncByteStream):  # type: ignore[misc]
    """Ends with an error, which is read only if no answer came before it. Version 1 would wait on for ever."""

    def __init__(self, response: Any) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        can_resume = False
        with suppress(_http.TransportError):
            async for chunk in self._response.aiter_bytes():
                can_resume |= chunk.startswith(b"id:") or b"\nid:" in chunk
                yield chunk
        if not can_resume:
            yield b"\n\nevent: message\ndata: %b\n\n" % _answer(self._response.request, _CLOSED, "closed").content

    async def aclose(self) -> None:
        await self._response.aclose()


def _answer(request: Any, code: int, text: str) -> Any:
    body = {"jsonrpc": "2.0", "id": json.loads(request.content)["id"], "error": {"code": code, "message": text}}
    return _http.Response(200, json=body, request=request)


@contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the SDK lets through whatever its transports and validators raise
        raise _failure(error) from None


def _failure(error: BaseException) -> McpFailure:
    if isinstance(error, BaseExceptionGroup):
        return _failure(error.exceptions[0])
    if isinstance(error, McpFailure):
        return error
    if isinstance(error, _anyio.ClosedResourceError | _anyio.BrokenResourceError):
        return NotSent("closed the connection", may_pass=True)
    if isinstance(error, _http.HTTPStatusError):
        status = error.response.status_code
        return McpFailure(f"answered {status} {error.response.reason_phrase}", may_pass=status == 429 or status >= 500)
    if isinstance(error, _http.TransportError):
        return Broken(f"cannot be reached ({_described(error)})", may_pass=True)
    if isinstance(error, OSError):
        return McpFailure(f"cannot be started ({error.strerror or error})")
    if not isinstance(error, _ProtocolError):
        return McpFailure(f"broke the protocol ({_described(error)})")
    code, text = error.error.code, error.error.message  # type: ignore[attr-defined]
    if code == _NOT_SENT:
        return NotSent(text, may_pass=True)
    # Servers use that code for errors of their own too.
    if code == _CLOSED and ("closed" in text or "ended" in text):
        return Broken("closed the connection", may_pass=True)
    return McpFailure(text if code in (_BUSY, _REFUSED) else f"answered: {text}", may_pass=code == _BUSY)


def _described(error: BaseException) -> str:
    return str(error)[:300] or type(error).__name__


def _as_sent(model: Any) -> dict[str, Any]:
    """The two versions spell their attributes differently, and their JSON alike."""
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))


def _text_of(block: dict[str, Any]) -> str:
    content = block.get("resource", block)
    return str(content.get("text", f"[{block['type']}: {content.get('uri') or content.get('mimeType')}]"))
