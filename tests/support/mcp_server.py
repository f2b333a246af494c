"""An MCP server for tests, on either version of the SDK. Run with no arguments, it speaks on stdin and stdout."""

import asyncio
import contextlib
import os
import shlex
import socket
import sys
import threading

COMMAND = {"command": sys.executable, "args": ["-P", __file__]}
COMMAND_LINE = shlex.join([sys.executable, "-P", __file__])


def till(seen):
    """Each call that has an effect is added to `seen`."""
    try:
        from mcp.server.mcpserver import Context, Image, MCPServer
        from mcp.server.mcpserver.exceptions import ToolError
    except ImportError:
        from mcp.server.fastmcp import Context, Image
        from mcp.server.fastmcp import FastMCP as MCPServer
        from mcp.server.fastmcp.exceptions import ToolError

    server = MCPServer("till", log_level="CRITICAL")

    @server.tool()
    def charge(amount: int) -> str:
        """Charges an amount."""
        seen.append(f"charge {amount}")
        if amount > 100:
            raise ToolError("Over the limit")
        return f"Charged {amount}"

    @server.tool(name="refundAll")
    def refund_all() -> str:
        """Refunds everyone."""
        seen.append("refund")
        return "Refunded"

    @server.tool()
    def receipt(context: Context):
        """Shows who is serving."""
        key = dict(context.request_context.meta or {}).get("crewq/idempotency_key")
        return [f"{os.getpid()} {os.environ.get('TILL')} {key}", Image(data=b"\x89PNG", format="png")]

    @server.tool()
    async def stall(seconds: float) -> str:
        """Takes its time."""
        seen.append("stall")
        await asyncio.sleep(seconds)
        return "Stalled"

    @server.tool()
    def crash() -> str:
        """Ends the server."""
        os._exit(1)

    return server


class HttpTill:
    """Serves in a thread. `statuses` answer the next requests in the server's place."""

    def __init__(self, transport="streamable-http"):
        # As a program, this file cannot import its neighbours.
        from tests.support.ports import unused_port

        self.seen, self.tokens, self.statuses, self.port = [], set(), [], unused_port()
        self._transport = transport

    def __enter__(self):
        import uvicorn

        listener = socket.create_server(("127.0.0.1", self.port))
        is_sse = self._transport == "sse"
        self.url = f"http://127.0.0.1:{self.port}/{'sse' if is_sse else 'mcp'}"
        self._app = till(self.seen).sse_app() if is_sse else till(self.seen).streamable_http_app()
        options = {"log_config": None, "log_level": "critical", "timeout_graceful_shutdown": 0, "interface": "asgi3"}
        self._server = uvicorn.Server(uvicorn.Config(self._serve, **options))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()

    @contextlib.contextmanager
    def stopped(self):
        self.__exit__()
        yield
        self.__enter__()

    async def _serve(self, scope, receive, send):
        self.tokens |= {value.decode() for name, value in scope.get("headers", ()) if name == b"authorization"}
        if scope.get("method") == "POST" and self.statuses:
            await send({"type": "http.response.start", "status": self.statuses.pop(0)})
            await send({"type": "http.response.body"})
        else:
            await self._app(scope, receive, send)


if __name__ == "__main__":
    till([]).run()
