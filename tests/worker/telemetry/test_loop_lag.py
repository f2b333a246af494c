import asyncio
import time

import pytest

from crewq.testing import Reply
from tests.support import marker, task, until
from worker.telemetry.loop_lag import measure_lag
from worker.telemetry.metrics import Metrics


@pytest.mark.parametrize("was_idle", [False, True])
async def test_a_stall_in_the_first_step_of_a_task_shows_as_lag(was_idle):
    async def stall():
        time.sleep(0.15)  # noqa: ASYNC251

    metrics, has_work = Metrics(cap=1), asyncio.Event()
    if not was_idle:
        has_work.set()
    measuring = asyncio.create_task(measure_lag(metrics.loop_lag, has_work))
    await asyncio.sleep(0)
    has_work.set()
    await asyncio.create_task(stall())
    await asyncio.sleep(0.01)
    measuring.cancel()
    assert metrics.registry.get_sample_value("crewq_worker_loop_lag_seconds_sum") >= 0.1


def test_a_worker_samples_often_with_a_task_and_seldom_after_it(site, gate):
    worker = site.start_worker()

    def wait_for_samples(more):
        wanted = worker.metric("crewq_worker_loop_lag_seconds_count") + more
        until(lambda: worker.metric("crewq_worker_loop_lag_seconds_count") >= wanted)

    site.model.on(marker("a"), Reply("done", hold=gate))
    run = site.runs.start(task("a"))
    until(lambda: site.calls("a"))
    # At an idle worker's pace, these would outlast the test's patience.
    wait_for_samples(100)

    gate.set()
    site.runs.finish(run)
    until(lambda: worker.metric("crewq_worker_busy_slots") == 0)
    idle_since = time.monotonic()
    wait_for_samples(2)
    assert time.monotonic() - idle_since >= 0.9
