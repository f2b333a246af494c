import asyncio
import time

import pytest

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
