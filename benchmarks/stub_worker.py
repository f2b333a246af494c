"""A real worker, but for its model: `python -m benchmarks.stub_worker`. Its settings come from the environment."""

import asyncio
import json
import re
import secrets
import time

from worker.cli import serve
from worker.models.model import UNCACHED, Cached, Model, Reply, Request

_DURATION = re.compile(r"Take ([\d.]+) seconds")
_SIZE = re.compile(r"Write (\d+) bytes")


class StubProvider:
    """Writes as much as the prompt says. Or it takes as long, and answers with when the call began and returned."""

    async def load_what_every_call_needs(self) -> None:
        """There is nothing to load."""

    async def prepare(self, model: Model, request: Request) -> None:
        """Likewise."""

    async def complete(self, model: Model, request: Request) -> Reply:
        entered = time.monotonic()
        if size := _SIZE.search(request.messages[-1]["content"]):
            return Reply(secrets.token_hex(int(size[1]) // 2), 100, 20, 0.0)
        if (duration := _DURATION.search(request.messages[-1]["content"])) and float(duration[1]):
            await asyncio.sleep(float(duration[1]))
        return Reply(json.dumps({"entered": entered, "returned": time.monotonic()}), 100, 20, 0.0)

    def price(self, model: Model, prompt_tokens: int, completion_tokens: int, cached: Cached = UNCACHED) -> float:
        return 0

    def has_price(self, model: Model) -> bool:
        return True


if __name__ == "__main__":
    serve({}, lambda _: StubProvider())
