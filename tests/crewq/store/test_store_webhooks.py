"""Deliveries of webhooks, one transition at a time."""

import pytest

from crewq.errors import BadInput, NotFound
from crewq.limits import MAX_WEBHOOKS
from crewq.runs.events import FORMAT
from crewq.runs.webhooks.webhook import Webhook
from crewq.service import webhooks
from crewq.service.runs import deleting, reading
from crewq.service.session import Session
from crewq.store.webhooks.deliveries import Delivery, Failure
from tests.crewq.store.rig import LEASE, RUN, crew

REFUSED = Failure("The receiver answered 500.")


async def add(rig, name="a", types=(), **fields):
    await rig.store.webhooks.add(webhook := Webhook.checked(f"https://example.com/{name}", types, **fields))
    return webhook


async def claim(rig, slots=100, per_receiver=100, busy=None):
    return await rig.store.deliveries.claim(slots, per_receiver, busy or {}, LEASE)


async def complete_a_run(rig, run=RUN, **fields):
    await (await rig.start(crew("a", **fields), run=run)).commit()


@pytest.fixture
def session(rig):
    return Session(rig.store)


@pytest.fixture
async def delivery(rig):
    await add(rig)
    await complete_a_run(rig)
    (claimed,) = await claim(rig)
    return claimed


async def fire(rig, delivery):
    return await rig.fire(delivery.task, Delivery.run)


async def assert_put_off(rig, delivery, failure, seconds):
    """For those seconds and up to a fifth more, however long the call takes."""
    before = await rig.store.server.now()
    assert await rig.store.deliveries.fail(delivery, failure) == "failed"
    after = await rig.store.server.now()
    assert before + seconds * 1000 <= rig.timer(delivery.task, Delivery.run) <= after + seconds * 1200


async def types_queued(rig):
    events = await rig.store.logs.events_at([(it.about_run, it.position) for it in await claim(rig)])
    return [event.type for event in events]


async def test_each_default_type_is_queued_by_the_script_that_logs_it(rig):
    attempt = await rig.start(crew("a"))
    await add(rig)
    await attempt.park()
    await rig.store.runs.cancel(RUN)
    await rig.resume()
    await (await rig.claim_one()).fail()
    await rig.resume()
    await (await rig.claim_one()).commit()
    assert await types_queued(rig) == ["review_requested", "run_cancelled", "run_failed", "run_completed"]


async def test_a_webhook_gets_only_its_types_and_its_crew(rig):
    await add(rig, "a", ["task_completed"], crew="sample")
    await add(rig, "b", crew="another")
    await complete_a_run(rig)
    assert await types_queued(rig) == ["task_completed"]


async def test_a_run_without_callbacks_queues_nothing(rig):
    await add(rig)
    await complete_a_run(rig, no_callbacks=True)
    assert await claim(rig) == []


async def test_a_hidden_job_queues_nothing(rig):
    attempt = await rig.start(crew("a"))
    rig.redis.hset(rig.key("run", RUN), "job", 1)
    await add(rig)
    await attempt.commit()
    assert await claim(rig) == []


async def test_a_namespace_with_no_webhook_stores_nothing_for_them(rig):
    await complete_a_run(rig)
    assert not (await rig.store.fleet.sweep()).has_deliveries
    assert [key for key in rig.contents() if "deliver" in key or "receiver" in key or "webhook" in key] == []


async def test_delays_double_from_a_second_up_to_an_hour_under_one_id(rig, delivery):
    first = delivery.id
    for attempt in range(14):
        await assert_put_off(rig, delivery, REFUSED, min(2**attempt, 3600))
        assert await claim(rig) == []
        assert (await fire(rig, delivery)).has_deliveries
        (delivery,) = await claim(rig)
    assert delivery.id == first


async def test_a_receiver_may_ask_for_a_longer_delay(rig, delivery):
    await assert_put_off(rig, delivery, Failure("Busy", retry_after=600), 600)


async def test_after_a_day_it_is_given_up_until_someone_retries_it(rig, session, delivery):
    rig.redis.hincrby(rig.key("delivery", str(delivery.task)), "since", -86_400_000)
    assert await rig.store.deliveries.fail(delivery, REFUSED) == "given_up"
    (failed,) = await webhooks.failed_deliveries(session)
    assert (failed.id, failed.status, failed.error, failed.run) == (delivery.id, "given_up", REFUSED.error, RUN)
    assert rig.timer(delivery.task, Delivery.run) is None

    for _ in range(2):
        assert await webhooks.retry_deliveries(session, [failed.id])
    (again,) = await claim(rig)
    assert (again.id, await rig.store.deliveries.fail(again, REFUSED)) == (delivery.id, "failed")
    await webhooks.retry_deliveries(session)
    await rig.store.deliveries.complete(*await claim(rig))
    assert await webhooks.failed_deliveries(session) == []
    assert await rig.store.deliveries.pending_for([RUN]) == {}


async def test_a_lost_lease_is_a_failed_attempt_and_fences_its_worker(rig, session, delivery):
    assert await rig.store.attempts.renew([delivery], LEASE) == []
    await fire(rig, delivery)
    assert await rig.store.attempts.renew([delivery], LEASE) == [delivery.token]
    before = rig.contents()
    await rig.store.deliveries.fail(delivery, Failure("Late", is_final=True))
    assert rig.contents() == before
    (failed,) = await webhooks.failed_deliveries(session)
    assert (failed.status, failed.error) == ("retrying", "Its worker was lost before the receiver answered.")


async def test_a_lease_gets_its_grace_after_an_outage(rig, delivery):
    rig.make_due(delivery.task, Delivery.run)
    await rig.store.fleet.sweep(grace_seconds=LEASE)
    assert await rig.store.attempts.renew([delivery], LEASE) == []


async def test_timers_name_a_run_that_older_workers_leave_alone(rig, delivery):
    uid, stored_format = rig.redis.hmget(rig.key("run", Delivery.run), "uid", "format")
    assert uid is not None
    assert int(stored_format) > FORMAT
    assert await rig.store.deletions.delete([Delivery.run]) != {Delivery.run: "deleted"}
    assert not await rig.store.runs.cancel(Delivery.run)
    with pytest.raises(NotFound):
        await rig.store.logs.record(Delivery.run)
    assert [run.id for run in await reading.list_runs(Session(rig.store))] == [RUN]


async def test_a_receiver_with_a_backlog_does_not_keep_another_waiting(rig):
    slow = await add(rig, "slow")
    for run in "abc":
        await complete_a_run(rig, run)
    quick = await add(rig, "quick")
    await complete_a_run(rig, "d")
    claimed = await claim(rig, per_receiver=2, busy={slow.receiver: 1})
    assert {(it.webhook.id, it.about_run) for it in claimed} == {(slow.id, "a"), (quick.id, "d")}


@pytest.mark.parametrize("state", ["queued", "running", "delayed", "given_up"])
async def test_deleting_a_run_takes_its_deliveries_and_says_so(rig, session, delivery, state, caplog):
    if state == "queued":
        await rig.store.deliveries.hand_back(delivery)
    elif state != "running":
        await rig.store.deliveries.fail(delivery, Failure("No", is_final=state == "given_up"))
    assert [run async for runs in deleting.delete(session, [RUN]) for run in runs] == [RUN]
    assert ("1 webhook" in caplog.text) == (state != "given_up")
    assert await claim(rig) == []
    assert {key for key in rig.contents() if not key.startswith("receipt")} == {"webhooks", "queues", "run: deliveries"}


async def test_retention_and_pruning_wait_for_a_delivery(rig):
    await add(rig)
    await complete_a_run(rig, retention="1s")
    rig.redis.zadd(rig.key("expiries"), {RUN: 1})
    assert await rig.store.deletions.expire() == 0
    assert await rig.store.deletions.needed([RUN]) == {RUN}
    rig.redis.hincrby(rig.key("run", RUN), "since", -1000)
    await rig.store.deliveries.complete(*await claim(rig))
    assert await rig.store.deletions.expire() == 1


async def test_removing_a_webhook_drops_what_it_had_yet_to_get(rig, session, delivery):
    await rig.store.deliveries.fail(delivery, REFUSED)
    await complete_a_run(rig, "later")
    await webhooks.remove_webhooks(session, "https://EXAMPLE.com:443/a")
    assert await claim(rig) == []
    assert (await rig.store.deliveries.backlog())[1:3] == (0, 0)
    with pytest.raises(NotFound):
        await webhooks.retry_deliveries(session, [delivery.id])


async def test_every_failure_is_listed_once_when_one_sweep_finds_many(rig, session):
    for name in range(MAX_WEBHOOKS):
        await add(rig, name, ["run_started", "task_started", "run_completed"])
    with pytest.raises(BadInput, match="Remove one first"):
        await add(rig, "more")
    await complete_a_run(rig)
    claimed = await claim(rig, slots=200)
    for delivery in claimed:
        rig.make_due(delivery.task, Delivery.run)
    await rig.store.fleet.sweep()
    assert len(claimed) == 150
    assert sorted(it.id for it in await webhooks.failed_deliveries(session)) == sorted(it.id for it in claimed)
    assert len(await webhooks.drop_deliveries(session, [claimed[0].webhook.id])) == 3
