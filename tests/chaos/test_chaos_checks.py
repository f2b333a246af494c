"""Each check is shown a true history with one thing made wrong."""

from collections import Counter

import pytest

from crewq.runs.events import ProviderFailed, TaskStarted
from crewq.runs.events.recall import MemorySearched, TextsEmbedded
from crewq.service.runs.deleting import delete
from crewq.service.session import Session
from tests.chaos.checks.audit import keys_left_over
from tests.chaos.checks.executions import Allowance
from tests.chaos.checks.order import order_violations
from tests.chaos.long_way_round import CREW, RUN


def without(kind, task):
    return lambda events: [event for event in events if (event.type, event.task) != (kind, task)]


def doubled(kind):
    return lambda events: [copy for event in events for copy in [event] * (1 + (event.type == kind))]


@pytest.mark.parametrize(
    ("tamper", "rule"),
    [
        (without("task_completed", 0), "started before its dependencies"),
        (without("task_completed", 3), "completed with a task uncommitted"),
        (without("task_started", 1), "written with no lease"),
        (doubled("task_started"), "started while owned or committed"),
        (doubled("task_completed"), "committed twice"),
        (doubled("tool_returned"), "recorded twice"),
        (doubled("run_completed"), "written after the run's end"),
    ],
)
async def test_a_log_out_of_order_is_caught(walk, tamper, rule):
    events = tamper((await walk()).history.events)

    assert rule in {violation.rule for violation in order_violations("run", events, CREW.dependencies())}


@pytest.mark.parametrize(("will_retry", "times"), [(True, 0), (False, 1)])
def test_a_call_to_a_model_that_was_given_up_is_caught(will_retry, times):
    fields = {"status": "503", "code": "provider_unavailable", "will_retry": will_retry, "overflow": False}
    failure = ProviderFailed(task=0, step="draft0", purpose="draft", model="down", seconds=0, fallback=0, **fields)

    rules = [violation.rule for violation in order_violations("run", [failure] * 2, {})]
    assert rules.count("called a model that was given up") == times


@pytest.mark.parametrize(("between", "times"), [([], 1), (["started"], 0), (["searched", "started"], 1)])
def test_only_the_embedding_of_a_search_that_was_cut_short_may_be_recorded_again(between, times):
    embedded = TextsEmbedded(task=0, step="memory/query", purpose="embedding", model="small", seconds=0, texts=1)
    named = {
        "started": TaskStarted(task=0, worker="heir"),
        "searched": MemorySearched(task=0, step="memory", scope="/", memories=[]),
    }

    violations = order_violations("run", [embedded, *map(named.get, between), embedded], {0: set()})
    assert [violation.rule for violation in violations].count("recorded twice") == times


async def test_a_lost_lease_excuses_one_more_execution_of_the_next_step_and_of_no_other(walk):
    stopped = await walk(lambda _, name: name == "after record draft7/callback0")
    allowance = Allowance()
    allowance.add(stopped.history.record, stopped.history.events)

    def rules(executed):
        return [violation.rule for violation in allowance.violations(executed)]

    verdicts = {step: rules(stopped.executed + Counter([step])) for step in stopped.executed}
    (excused,) = [step for step, broken in verdicts.items() if broken != ["executed again"]]
    assert verdicts[excused] == []
    (violation,) = allowance.violations(stopped.executed + Counter([excused] * 2))
    assert "draft7/callback1" in violation.where
    assert rules(stopped.executed - Counter([excused])) == ["recorded more often than executed"]
    assert rules(stopped.executed + Counter([("another", 1)])) == ["executed and never recorded"]


async def test_a_key_that_deleting_leaves_is_caught(walk, session_redis):
    namespace = (await walk()).namespace

    async with Session.open(session_redis.url, namespace) as session:
        assert [RUN] in [runs async for runs in delete(session, [RUN])]
    with session_redis.client(decode_responses=True) as client:
        client.zadd(timers := session_redis.key("timers", namespace=namespace), {"0:run": 1})
        client.set(lasting := session_redis.key("receipt", "lasting", namespace), 1)
    left = keys_left_over(session_redis, namespace)

    assert {violation.where for violation in left} == {timers, lasting}
