"""How soon a killed worker's task is taken over, a cancelled call is hung up on, and oversized input is refused."""

import argparse
import asyncio
import json
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.report import print_hardware, print_timings
from crewq.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_TASKS, MAX_TEXT_BYTES
from crewq.store import Address
from crewq.testing import Reply, ScriptedModel, ToolCall
from tests.support import RedisServer, Site, marker, task, until
from tests.support.environment import isolate_environment
from worker.runtime.heartbeat import BEAT_SECONDS

HANG = Reply("never", hold=threading.Event())


@contextmanager
def fresh_site() -> Iterator[Site]:
    with (
        tempfile.TemporaryDirectory(prefix="crewq-benchmark-") as folder,
        ScriptedModel() as model,
        RedisServer(Path(folder, "redis"), fsync="everysec") as redis,
        Site(Path(folder), model, redis) as site,
    ):
        yield site


def takeover(site: Site, lease: float) -> float:
    """From kill -9 to the same call arriving from another worker. The lease is new, which is the worst case."""
    site.model.reset()
    rule = site.model.on(marker("a"), HANG, "done")
    workers = [site.start_worker("--lease", lease) for _ in range(2)]
    # Nothing is taken over until Redis is one lease old.
    until(lambda: site.redis.command("INFO")["uptime_in_seconds"] > lease + 1, timeout=lease + 45)
    run = site.runs.start(task("a"))
    until(lambda: rule.calls)
    owner = site.runs.state(run).tasks[0].worker
    next(worker for worker in workers if f"-{worker.process.pid}-" in owner).kill()
    killed = time.monotonic()
    until(lambda: len(rule.calls) == 2, timeout=lease + 45)
    site.runs.finish(run)
    for worker in workers:
        worker.kill()
    return rule.calls[1].started - killed


def hang_up(site: Site) -> float:
    """From sending the cancellation to the provider seeing the connection close."""
    site.model.reset()
    rule = site.model.on(marker("a"), HANG)
    run = site.runs.start(task("a"))
    (call,) = until(lambda: rule.calls)
    # Otherwise every sample would meet the worker's heartbeat at the same point.
    time.sleep(random.uniform(0, BEAT_SECONDS))
    cancelled = time.monotonic()
    site.runs.cancel(run)
    return float(until(lambda: call.ended)) - cancelled


def refusal_by_command(site: Site, write_crew: Callable[[], object], *options: str) -> float:
    """The whole of `producer submit`, its start-up included."""
    write_crew()
    started = time.monotonic()
    command = site.start_producer("submit", "crew.json", *options)
    command.process.wait()
    seconds = time.monotonic() - started
    command.wait().assert_refused()
    return seconds


def refusal_by_worker(site: Site, reply: Reply, event: str, **fields: object) -> float:
    """From the model's answer to the refusal being in the log."""
    site.model.reset()
    site.model.on(marker("a"), reply, "done")
    refusal = site.runs.events(site.runs.result(task("a", **fields)).id, event)[0]
    assert "over the limit" in refusal.text, refusal
    return float(refusal.at / 1000 - (time.time() - time.monotonic()) - site.model.calls[0].ended)


def refusals(site: Site) -> dict[str, Callable[[], float]]:
    crew, too_long = site.project.crew, "x" * (MAX_TEXT_BYTES + 1)
    many = [task(f"t{number}") for number in range(MAX_TASKS + 1)]
    deep = json.loads("[" * MAX_DEPTH + "]" * MAX_DEPTH)
    site.project.write("inputs.json", json.dumps({"text": too_long}))
    dump = site.project.module(f"def dump() -> str: return 'x' * {len(too_long)}")("dump")
    return {
        "crew file": lambda: refusal_by_command(site, lambda: crew(task("a", description="x" * MAX_FILE_BYTES))),
        "tasks": lambda: refusal_by_command(site, lambda: crew(*many)),
        "nesting": lambda: refusal_by_command(site, lambda: crew(task("a"), inputs={"deep": deep})),
        "inputs": lambda: refusal_by_command(site, lambda: crew(task("a")), "--inputs", "inputs.json"),
        "model reply": lambda: refusal_by_worker(site, Reply(too_long), "provider_failed"),
        "tool result": lambda: refusal_by_worker(
            site, Reply(tool_calls=[ToolCall("dump")]), "tool_returned", tools=[dump]
        ),
    }


def measure(leases: list[float], samples: int) -> None:
    isolate_environment()
    with fresh_site() as site:
        taken = {f"lease {lease:g} s": [takeover(site, lease) for _ in range(samples)] for lease in leases}
        print_timings("Takeover after kill -9", taken)
    with fresh_site() as site:
        site.start_worker()
        print()
        print_timings("Cancel", {"to hang-up": [hang_up(site) for _ in range(samples * 10)]})
        refused = {case: [refuse() for _ in range(samples)] for case, refuse in refusals(site).items()}
        print()
        print_timings("Refusal past a limit", refused)
        asyncio.run(print_hardware(Address(site.redis.url)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--lease", type=float, nargs="+", default=[2, 10], metavar="SECONDS", help="leases to try")
    parser.add_argument(
        "--samples", type=int, default=5, metavar="N", help="of each case, and ten times that of cancel"
    )
    options = parser.parse_args()
    if options.samples < 1 or min(options.lease) < 1:
        parser.error("each case needs at least one sample, and a lease is at least 1 s")
    measure(options.lease, options.samples)
