"""What a search over much knowledge takes, in time, calls and memory."""

import asyncio
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.neighbours import worst_lag
from benchmarks.options import Options
from benchmarks.parts import run_parts
from benchmarks.processes import resident_mb
from benchmarks.report import print_at_most, print_table, print_timings
from crewq.service.runs import submitting
from crewq.spec.definition import Definition
from crewq.spec.validate import validate
from crewq.testing import ScriptedModel
from tests.support import AGENT, RedisServer, Site, task
from tests.support.environment import isolate_environment
from worker.recall.ranking import best, cosines

DIMENSIONS, CHUNK_CHARACTERS, SEARCHES = 1536, 1000, 40
# A served model would spend the minute on writing numbers as JSON.
EMBEDDER = f"""
    import numpy

    def embed(texts):
        return numpy.random.default_rng(len(texts[0])).random((len(texts), {DIMENSIONS}), "float32")
"""


def ranking_seconds(chunks: int) -> tuple[list[float], list[float]]:
    """On the clock and of CPU, which differ on a busy machine."""
    vectors, clock, cpu = np.random.default_rng(0).random((chunks, DIMENSIONS), "float32"), [], []
    for query in vectors[:SEARCHES]:
        started, used = time.perf_counter(), time.thread_time()
        best((1 + cosines(vectors, query)) / 2, 5)
        clock.append(time.perf_counter() - started)
        cpu.append(time.thread_time() - used)
    return clock, cpu


def measure(site: Site, chunks: int) -> None:
    text = "".join(f"Passage {number}".ljust(CHUNK_CHARACTERS, ".") for number in range(chunks))
    site.project.write("knowledge/all.txt", text)
    source = {"source_type": "text_file", "file_paths": ["all.txt"], "chunk_size": CHUNK_CHARACTERS, "chunk_overlap": 0}
    keeper = AGENT | {"knowledge_sources": [source], "embedder": site.project.module(EMBEDDER)("embed")}
    definition = Definition(validate({"agents": {"keeper": keeper}, "tasks": [task("a")]}, site.project.root)[0])

    def run() -> tuple[float, int]:
        """The seconds from the task's start to its recorded search, and the texts that it embedded."""
        name = submitting.new_run_id()
        site.runs.in_session(lambda session: submitting.submit(session, definition, name, {}, site.project.root))
        while (state := site.runs.state(name)).status == "running":
            time.sleep(0.1)
        if state.status != "completed":
            raise RuntimeError(state.error)
        (started,), (searched,) = (site.runs.events(name, kind) for kind in ("task_started", "knowledge_searched"))
        return (searched.at - started.at) / 1000, sum(call.texts for call in site.runs.events(name, "texts_embedded"))

    rows = []
    for case in ("the fleet's first run", "another worker's first run"):
        if site.workers:
            site.workers[-1].kill()
        worker = site.start_worker()
        idle = resident_mb(worker.process.pid)
        lag, (seconds, embedded) = worst_lag(worker, run)
        grown = resident_mb(worker.process.pid) - idle
        rows.append([case, f"{seconds:.1f}", f"{embedded:,}", f"{lag:,.0f}", f"{grown:,.0f}"])
    print_table(
        [f"{chunks:,} chunks of {DIMENSIONS:,}", "seconds", "texts embedded", "lag, up to ms", "worker MB"], rows
    )
    with site.redis.client() as client:
        print(f"Redis holds {client.info('memory')['used_memory'] / 1e6:,.0f} MB.\n")

    lag, later = worst_lag(worker, partial(list, (run() for _ in range(SEARCHES))))
    times = [seconds for seconds, _ in later]
    alone, cpu = ranking_seconds(chunks)
    cases = {"from a task's start to its recorded search": times, "the ranking alone": alone, "its CPU": cpu}
    print_timings("Once loaded", cases)
    print_at_most("a task's search, with its query and its record", statistics.median(times) * 1000, 50, " ms")
    print_at_most("the ranking alone", statistics.median(alone) * 1000, 50, " ms")
    print_at_most("texts that a later run embeds", max(embedded for _, embedded in later), 1)
    print_at_most("the event loop's lag meanwhile, up to", lag, 25, " ms")


async def search(options: Options) -> None:
    def in_a_fleet() -> None:
        isolate_environment()
        with (
            tempfile.TemporaryDirectory(prefix="crewq-benchmark-") as folder,
            ScriptedModel() as model,
            RedisServer(Path(folder) / "redis", fsync="everysec") as redis,
            Site(Path(folder), model, redis) as site,
        ):
            model.otherwise("Done")
            measure(site, options.scaled(50_000))

    await asyncio.to_thread(in_a_fleet)


if __name__ == "__main__":
    run_parts("recall", __doc__, {"search": search})
