"""Tasks a second and the time from one task to the next, in chains of five with no model call, beside the peers.

Every rate is from the first submission to the last result, after a warm-up.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.crews import chain
from benchmarks.fleet import Fleet, stub_fleet
from benchmarks.latency import gaps
from benchmarks.options import Options, parse_options
from benchmarks.peer_process import PEERS_PYTHON, run_peer, version_of
from benchmarks.report import print_at_least, print_at_most, print_hardware, print_table, print_timings
from tests.support.redis_server import RedisServer

LENGTH = 5
TIMED_RUNS = 60


class Figures(NamedTuple):
    rate: float
    gaps: list[float]


async def measure_crewq(fleet: Fleet, options: Options) -> Figures:
    definition, runs = chain(LENGTH), options.scaled(1000)
    await fleet.run_rows(definition, options.scaled(50))
    samples = [gap for _ in range(options.scaled(TIMED_RUNS)) for gap in gaps(await fleet.run(definition))]
    started = time.perf_counter()
    await fleet.run_rows(definition, runs)
    return Figures(runs * LENGTH / (time.perf_counter() - started), samples)


def measure_celery(options: Options) -> dict[str, Figures]:
    size = {"runs": options.scaled(200), "length": LENGTH, "timed_runs": options.scaled(TIMED_RUNS)}
    name, figures = f"Celery {version_of(PEERS_PYTHON, 'celery')} + Redis", {}
    for pool in ("prefork", "solo"):
        with (
            tempfile.TemporaryDirectory(prefix="crewq-benchmark-") as folder,
            RedisServer(Path(folder), fsync="everysec") as redis,
        ):
            env = {"CELERY_BROKER_URL": redis.url, "CELERY_RESULT_BACKEND": redis.url}
            figures[f"{name}, {pool} pool"] = Figures(**run_peer(PEERS_PYTHON, "celery_chains", env, pool=pool, **size))
    return figures


def measure_in_process(name: str, package: str, options: Options) -> dict[str, float]:
    rates = run_peer(PEERS_PYTHON, f"{package}_chains", {}, runs=options.scaled(100), length=LENGTH)
    return {f"{name} {version_of(PEERS_PYTHON, package)} + SQLite, {setup}": rate for setup, rate in rates.items()}


async def measure(options: Options) -> None:
    async with stub_fleet() as fleet:
        ours, celery = await measure_crewq(fleet, options), measure_celery(options)
        peers = {name: figures.rate for name, figures in celery.items()}
        peers |= measure_in_process("LangGraph", "langgraph", options) | measure_in_process("DBOS", "dbos", options)
        rows = [[name, f"{rate:,.0f}"] for name, rate in ({"crewq": ours.rate} | peers).items()]
        print_table(["One worker, no model call", "tasks/s"], rows)
        print_at_least("against the best peer", ours.rate / max(peers.values()), 5)
        print()
        print_timings("From one task to the next", {name: it.gaps for name, it in ({"crewq": ours} | celery).items()})
        best = min(statistics.median(figures.gaps) for figures in celery.values())
        print_at_most("median against Celery's best", statistics.median(ours.gaps) / best, 1)
        await print_hardware(fleet.session.store.address)


if __name__ == "__main__":
    asyncio.run(measure(parse_options("throughput", __doc__)))
