"""What ten times the tasks or rows cost, whether a worker grows with use, and how long a run waits behind a batch."""

import json
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.batch_command import submit_each
from benchmarks.crews import Document, chain, chain_document, defined, layered_document, wide_document
from benchmarks.fleet import Fleet, stub_fleet
from benchmarks.options import Options
from benchmarks.parts import run_parts
from benchmarks.processes import descriptors, resident_mb
from benchmarks.redis_usage import RedisUsage
from benchmarks.report import print_at_most, print_table, print_timings

SHAPES = {"wide": wide_document, "deep": chain_document, "layered": layered_document}
HEADING = ["seconds", "Redis MB", "slowest command ms"]
SAMPLES = 10
# How much memory or how many descriptors may be gained and still count as flat.
FLAT = 1.1


class Cost(NamedTuple):
    seconds: float
    redis_mb: float
    slowest_ms: float
    slowest_name: str

    def cells(self) -> list[str]:
        slowest = f"{self.slowest_name} {self.slowest_ms:.1f}" if self.slowest_ms else "under 1"
        return [f"{self.seconds:.2f}", f"{self.redis_mb:.2f}", slowest]


class Sample(NamedTuple):
    tasks: int
    worker_mb: float
    descriptors: int


def print_growth(name: str, small: Cost, large: Cost) -> None:
    print_at_most(f"{name}, time", large.seconds / small.seconds, 12, " times")
    print_at_most(f"{name}, Redis memory", large.redis_mb / small.redis_mb, 12, " times")
    print_at_most(f"{name}, slowest command", max(small.slowest_ms, large.slowest_ms), 50, " ms")


async def cost_of_graph(shape: Callable[[int], Document], tasks: int) -> Cost:
    async with stub_fleet() as fleet:
        await fleet.run(chain(20))
        document, usage, started = shape(tasks), RedisUsage(fleet.redis), time.perf_counter()
        await fleet.run(defined(document))
        return Cost(time.perf_counter() - started, *usage.finish())


async def graphs(options: Options) -> None:
    small = options.scaled(1000, 10)
    sizes = small, small * 10
    costs = {name: [await cost_of_graph(shape, tasks) for tasks in sizes] for name, shape in SHAPES.items()}
    rows = [
        [f"{name}, {tasks:,} tasks", *cost.cells()]
        for name, pair in costs.items()
        for tasks, cost in zip(sizes, pair, strict=True)
    ]
    print_table(["One graph", *HEADING], rows)
    for name, pair in costs.items():
        print_growth(name, *pair)


async def cost_of_batch(rows: int) -> tuple[Cost, float, list[Sample]]:
    """Also gives the producer's peak memory, and the worker's state after each tenth of the rows."""
    samples: list[Sample] = []
    async with stub_fleet() as fleet:
        await fleet.run(chain(20))
        worker = fleet.workers[0].pid

        async def watch(printed: int) -> None:
            if printed * SAMPLES >= (len(samples) + 1) * rows:
                samples.append(Sample(printed, resident_mb(worker), descriptors(worker)))

        usage = RedisUsage(fleet.redis)
        batch = await submit_each(fleet, chain_document(1), rows, watch=watch)
        await watch(rows)
        return Cost(batch.seconds, *usage.finish()), batch.peak_mb, samples


async def batches(options: Options) -> None:
    rows = options.scaled(10_000, 10)
    small, small_mb, _ = await cost_of_batch(rows)
    large, large_mb, samples = await cost_of_batch(rows * 10)
    print_table(
        ["producer submit --each, one task a row", *HEADING, "producer peak MB"],
        [
            [f"{rows:,} rows", *small.cells(), f"{small_mb:.0f}"],
            [f"{rows * 10:,} rows", *large.cells(), f"{large_mb:.0f}"],
        ],
    )
    print_growth("rows", small, large)
    print_at_most("producer memory", large_mb / small_mb, FLAT, " times")

    cells = [[f"{it.tasks:,}", f"{it.worker_mb:.1f}", str(it.descriptors)] for it in samples]
    print_table(["Tasks through one worker", "MB", "descriptors"], cells)
    warm = samples[0]
    print_at_most("memory after the first sample", max(it.worker_mb for it in samples) / warm.worker_mb, FLAT, " times")
    print_at_most("descriptors", max(it.descriptors for it in samples) / warm.descriptors, FLAT, " times")


async def seconds_to_start(fleet: Fleet) -> float:
    definition, submitted = chain(1), time.monotonic()
    return float(json.loads((await fleet.run(definition)).raw or "")["entered"] - submitted)


async def behind_a_batch(options: Options) -> None:
    """The batch is detached, so that all of its rows are queued, and they keep every slot busy."""
    rows, task_seconds = options.scaled(10_000, 1000), 0.5
    async with stub_fleet(slots=20) as fleet:
        await submit_each(fleet, chain_document(1, task_seconds), rows, "--detach")
        waits = [await seconds_to_start(fleet) for _ in range(options.scaled(8, 2))]
        queued = sum(queue.depth for queue in (await fleet.session.store.fleet.state()).queues)
    print()
    print_timings("From submitting a run to its model call", {f"behind {queued:,} rows of {task_seconds} s": waits})
    print_at_most("the longest wait", max(waits), 1, " s")


PARTS = {"graphs": graphs, "rows": batches, "wait": behind_a_batch}


if __name__ == "__main__":
    run_parts("growth", __doc__, PARTS)
