"""Measures how late the event loop runs. Whatever holds it delays every task of the worker, and their leases."""

import asyncio
import logging
import time
from contextlib import suppress

from prometheus_client import Histogram

_INTERVAL_SECONDS = 0.02
# At the pace above, this timer would be three quarters of an idle worker's CPU.
_IDLE_INTERVAL_SECONDS = 1
_WORTH_A_WARNING_SECONDS = 2

log = logging.getLogger(__name__)


async def measure_lag(lag: Histogram, has_work: asyncio.Event) -> None:
    while True:
        if has_work.is_set():
            due = time.monotonic() + _INTERVAL_SECONDS
            await asyncio.sleep(_INTERVAL_SECONDS)
        else:
            due = time.monotonic() + _IDLE_INTERVAL_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_INTERVAL_SECONDS):
                    await has_work.wait()
        lag.observe(late := max(0.0, time.monotonic() - due))
        if late >= _WORTH_A_WARNING_SECONDS:
            log.warning("The worker stood still for %.1f s: it lacked CPU, or some code held Python's GIL.", late)
