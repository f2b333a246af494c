"""One coroutine of the project's that blocks, beside others."""

import asyncio
import threading

import pytest

from tests.support.waiting import PATIENCE
from worker.steps import user_loops
from worker.steps.endings import Failed
from worker.steps.user_code import UserCode, UserCodeError


@pytest.fixture
def blocker(monkeypatch):
    """Until it begins, a loop whose thread is only short of CPU does not count as blocked."""
    monkeypatch.setattr(user_loops, "_BLOCKED_SECONDS", PATIENCE)

    async def blocks():
        user_loops._BLOCKED_SECONDS = 0.2
        blocks.began.set()
        blocks.may_end.wait()

    blocks.began, blocks.may_end = threading.Event(), threading.Event()
    yield blocks
    blocks.may_end.set()


async def own_loop():
    return asyncio.get_running_loop()


async def start(code, what, function, began):
    call = asyncio.create_task(code.run(what, None, function))
    await asyncio.to_thread(began.wait)
    return call


def waiter_for(event):
    async def waits():
        waits.calls += 1
        waits.began.set()
        while not event.is_set():  # noqa: ASYNC110 - it must need its loop to turn
            await asyncio.sleep(0.01)
        return "done"

    waits.began, waits.calls = threading.Event(), 0
    return waits


async def test_a_call_starts_elsewhere_while_the_loop_is_blocked_and_the_log_names_it(blocker, caplog, monkeypatch):
    code = UserCode(600)
    shared = await code.run("tool first", None, own_loop)
    blocked = await start(code, "tool stuck", blocker, blocker.began)
    assert await code.run("tool quick", None, own_loop) is not shared
    assert ["tool stuck" in record.message for record in caplog.records] == [True]
    blocker.may_end.set()
    await blocked
    # The loop counts as blocked until its next turn, which may come after the blocker's result.
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(own_loop(), shared))
    # Where the call starts is the point, so it must not be moved for being slow to start.
    monkeypatch.setattr(user_loops, "_LOOK_SECONDS", PATIENCE)
    assert await code.run("tool quick", None, own_loop) is shared


async def test_a_call_under_way_is_not_charged_for_the_wait(blocker):
    code, waits = UserCode(2), waiter_for(blocker.may_end)
    waiting = await start(code, "tool waits", waits, waits.began)
    with pytest.raises(Failed, match="tool stuck took over"):
        await code.run("tool stuck", None, blocker)
    assert code.overdue_threads == 1
    blocker.may_end.set()
    assert (await waiting, waits.calls) == ("done", 1)


async def test_a_call_is_made_again_if_the_loop_never_turns(blocker, monkeypatch):
    monkeypatch.setattr(user_loops, "_SECONDS_TO_GIVE_LOOP_UP", 0.4)
    code, waits = UserCode(600), waiter_for(blocker.began)
    waiting = await start(code, "tool waits", waits, waits.began)
    blocked = asyncio.create_task(code.run("tool stuck", None, blocker))
    assert (await waiting, waits.calls, blocked.done()) == ("done", 2, False)
    blocked.cancel()


async def test_a_function_that_keeps_blocking_gets_loops_of_its_own(blocker, monkeypatch):
    monkeypatch.setattr(user_loops, "_SECONDS_TO_BE_SET_APART", 0.1)
    code = UserCode(600)
    blocked = await start(code, "tool stuck", blocker, blocker.began)
    await code.run("tool quick", None, own_loop)
    blocker.may_end.set()
    await blocked
    assert await code.run("tool stuck", None, own_loop) is not await code.run("tool quick", None, own_loop)


@pytest.mark.parametrize("error", [SystemExit(3), asyncio.CancelledError(), TimeoutError(), KeyboardInterrupt()])
async def test_whatever_a_coroutine_raises_is_its_own_error(error):
    async def raises():
        raise error

    with pytest.raises(UserCodeError) as raised:
        await UserCode(600).run("tool raises", None, raises)
    assert raised.value.error is error
