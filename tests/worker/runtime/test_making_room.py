"""A worker that must be idle before it can run a suspect."""

import threading
from types import SimpleNamespace

from crewq.store.claims import Fetched
from crewq.testing import Reply
from tests.support import marker, output_of, task, until
from worker.runtime.delivery import Slots


def test_a_worker_takes_no_more_while_its_event_loop_is_behind():
    slots = Slots(10_000)
    claims = [SimpleNamespace(is_entry=False, alone=False)] * 150
    slots.fill("default", lambda *_: Fetched(claims, must_drain=False, met_newer_format=False, messages_set_aside=0))
    assert slots.free("default") == 0
    for _ in claims:
        slots.begin()
    assert slots.free("default") == 9850


def test_making_room_for_one_queue_stops_the_others_too():
    slots = Slots(10)
    slots.fill("gpu", lambda *_: Fetched([], must_drain=True, met_newer_format=False, messages_set_aside=0))
    assert (slots.free("gpu"), slots.free("default")) == (10, 0)
    slots.fill("gpu", lambda *_: Fetched([], must_drain=False, met_newer_format=False, messages_set_aside=0))
    assert slots.free("default") == 10


def test_a_lone_worker_hands_back_between_steps_and_reopens_once_the_suspect_is_cleared(site, gate):
    key = site.redis.key
    site.model.on(marker("long"), Reply("short", hold=gate), "long enough")
    site.model.on(marker("suspect"), "short", Reply("never", hold=threading.Event()))
    site.start_worker()
    two_words = {"type": "words", "min": 2}
    long = site.runs.start(task("long", guardrail=two_words))
    until(lambda: site.calls("long"))

    # A task that has lost two leases comes back from a delay.
    suspect = site.runs.start(task("suspect", guardrail=two_words), queue="elsewhere")
    site.redis.command("HSET", key("run", suspect), "queue", "default", "losses:0", 2)
    site.redis.command("HSET", key("open", suspect), 0, "delayed")
    site.redis.command("ZADD", key("timers"), 1, f"0:{suspect}")
    # A second time shows that the worker has had the first answer.
    for _ in range(2):
        until(lambda: site.redis.command("DEL", key("volunteer", "default")))
    assert not site.calls("suspect")
    gate.set()

    assert site.runs.finish(long).raw == "long enough"
    assert site.runs.result(task("new")).raw == output_of("new")
    assert site.runs.state(suspect).tasks[0].status == "running"
    assert [event.data["reason"] for event in site.runs.events(long, "task_released")] == ["making_room"]
