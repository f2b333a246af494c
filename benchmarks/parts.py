"""Runs a benchmark that is made of parts, each of which starts its own fleet."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from benchmarks.fleet import stub_fleet
from benchmarks.options import Options, parse_options
from benchmarks.report import print_hardware


def run_parts(name: str, description: str | None, parts: Mapping[str, Callable[[Options], Awaitable[None]]]) -> None:
    async def measure(options: Options) -> None:
        for part in options.parts:
            await parts[part](options)
        async with stub_fleet(workers=0) as fleet:
            await print_hardware(fleet.session.store.address)

    asyncio.run(measure(parse_options(name, description, parts)))
