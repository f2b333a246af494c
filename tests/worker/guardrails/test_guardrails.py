"""Drafts, verdicts and retries, and the provider's failures in between."""

import json

import pytest

from crewq.testing import HttpError, Reply, ToolCall
from tests.support import PERSONA, marker, output_of, task, until, verdict

CRITERION = "The tone is calm"
AT_ONCE = {"Retry-After": "0"}


def judge(site, *answers):
    """Script the judge of CRITERION. Call it first: the judge's prompt may quote the task's description."""
    return site.model.on(CRITERION, *answers, unless=PERSONA)


def test_retry_prompt_has_the_task_the_draft_and_the_feedback_word_for_word(fleet):
    checks = fleet.project.module("""
        def picky(output):
            return (True, output) if output.raw == "second" else (False, 'Use "{topic}" & <b>茶</b>\\nat 100%s')
    """)
    drafts = fleet.model.on(marker("a"), 'first {topic} "try"', "second")
    fleet.project.crew(task("a", expected_output="About {topic}", guardrail=checks("picky")))
    assert fleet.submit("-i", "topic=tea").json["raw"] == "second"
    for text in ("About tea", 'first {topic} "try"', 'Use "{topic}" & <b>茶</b>\nat 100%s'):
        assert text in drafts.calls[1].prompt


def test_exhausted_guardrail_fails_the_run_with_its_last_feedback(fleet):
    checks = fleet.project.module("""
        def never(output):
            return False, f"disliked {output.raw}"
    """)
    drafts = fleet.model.on(marker("a"), "alpha", "beta", "gamma")
    fleet.project.crew(task("a", guardrail=checks("never"), guardrail_max_retries=2), task("b"))
    result = fleet.submit()
    assert (result.code, result.json["error_code"]) == (1, "guardrail_exhausted")
    assert "disliked gamma" in result.json["error"]
    assert result.statuses == {"a": "failed", "b": "pending"}
    assert result.task("a")["usage"]["model_calls"] == len(drafts.calls) == 3


def test_async_guardrail_and_changed_task_output_both_replace_the_output(fleet):
    checks = fleet.project.module("""
        import asyncio

        async def shout(output):
            await asyncio.sleep(0)
            return True, output.raw.upper()

        def sign(output):
            output.raw += " -k"
            return True, output
    """)
    fleet.model.on(marker("a"), "ahoy")
    fleet.project.crew(task("a", guardrails=[checks("shout"), checks("sign")]))
    assert fleet.submit().json["raw"] == "AHOY -k"


def test_dict_result_reaches_the_next_guardrail_as_json(fleet):
    checks = fleet.project.module("""
        def wrap(output):
            return True, {"note": output.raw}
    """)
    has_note = {"type": "regex", "pattern": '"note"'}
    fleet.project.crew(task("a", guardrails=[checks("wrap"), has_note]))
    assert json.loads(fleet.submit().json["raw"]) == {"note": output_of("a")}


@pytest.mark.parametrize("body", ["return True", "return True, None", "return 'yes', 'x', 3", "raise SystemExit(0)"])
def test_misbehaving_guardrail_is_named_and_not_retried(fleet, body):
    checks = fleet.project.module(f"def wayward(output):\n    {body}\n")
    fleet.project.crew(task("a", guardrail=checks("wayward")))
    result = fleet.submit()
    assert result.code == 1
    assert "wayward" in result.json["error"]
    assert len(fleet.model.calls) == 1
    assert fleet.workers[0].running


def test_blocking_guardrail_does_not_hold_up_other_tasks(fleet, tmp_path):
    release = tmp_path / "release"
    checks = fleet.project.module(f"""
        import os, time

        def blocks(output):
            give_up_at = time.monotonic() + 60
            while not os.path.exists({str(release)!r}) and time.monotonic() < give_up_at:
                time.sleep(0.01)
            return True, output
    """)
    fleet.project.crew(task("stuck", guardrail=checks("blocks")))
    stuck = fleet.detach()
    until(lambda: fleet.calls("stuck"))
    fleet.project.crew(task("free"))
    assert fleet.submit().code == 0
    assert fleet.status(stuck).statuses == {"stuck": "running"}
    release.touch()
    assert fleet.watch(stuck).code == 0


def test_word_limits_are_inclusive(fleet):
    fleet.model.on(marker("low"), "one", "one\n  two")
    fleet.model.on(marker("high"), "one two three four", "one two three")
    words = {"type": "words", "min": 2, "max": 3}
    fleet.project.crew(task("low", guardrail=words), task("high", guardrail=words))
    result = fleet.submit()
    assert [(t["raw"], t["guardrail_retries"]) for t in result.json["tasks"]] == [
        ("one\n  two", 1),
        ("one two three", 1),
    ]


def test_rejected_draft_never_reaches_a_later_judge_or_a_dependant(fleet):
    judged = judge(fleet, verdict())
    fleet.model.on(marker("a"), "undated scribble", "dated 1999")
    fleet.project.crew(task("a", guardrails=[{"type": "regex", "pattern": r"\d{4}"}, CRITERION]), task("b"))
    assert fleet.submit().code == 0
    (call,) = judged.calls
    for prompt in (call.prompt, fleet.prompt("b")):
        assert "dated 1999" in prompt
        assert "undated scribble" not in prompt


def test_verdict_that_is_not_a_boolean_is_asked_for_again(fleet):
    judged = judge(fleet, '{"feedback": "fine"}', '{"valid": "perhaps"}', verdict())
    fleet.project.crew(task("a", guardrail=CRITERION))
    result = fleet.submit()
    assert (result.code, result.task("a")["guardrail_retries"], len(judged.calls)) == (0, 0, 3)


def test_judge_that_stays_down_is_neither_a_pass_nor_a_rejection(site):
    # The default of six retries would back off for half a minute.
    site.start_worker("--provider-retries", 2)
    judged = judge(site, HttpError(503, headers=AT_ONCE))
    drafts = site.model.on(marker("a"), "only draft")
    site.project.crew(task("a", guardrail=CRITERION))
    result = site.submit()
    assert (result.code, result.task("a")["guardrail_retries"]) == (1, 0)
    assert result.json["error_code"] != "guardrail_exhausted"
    assert (len(drafts.calls), len(judged.calls)) == (1, 3)


def test_outages_and_empty_replies_spend_no_guardrail_retry(fleet):
    fleet.model.on(
        marker("a"), HttpError(529, headers=AT_ONCE), HttpError(409, headers=AT_ONCE), Reply(None), "at last"
    )
    fleet.project.crew(task("a", guardrail={"type": "words", "min": 2}, guardrail_max_retries=0))
    result = fleet.submit()
    assert (result.json["raw"], result.task("a")["guardrail_retries"]) == ("at last", 0)


def test_exhausted_quota_fails_at_once(fleet):
    message = "You exceeded your current quota, please check your plan and billing details."
    fleet.model.on(marker("a"), HttpError(429, message, code="insufficient_quota"))
    fleet.project.crew(task("a"))
    result = fleet.submit()
    assert (result.code, len(fleet.model.calls)) == (1, 1)
    assert "quota" in result.json["error"]


def test_key_that_the_provider_echoes_is_shown_nowhere(fleet):
    key = fleet.env["OPENAI_API_KEY"]
    fleet.model.on(marker("a"), HttpError(401, f"Incorrect API key provided: {key}"))
    fleet.project.crew(task("a"))
    result = fleet.submit()
    log = fleet.producer("log", result.json["id"])
    assert result.code == 1
    assert key not in result.stdout + result.stderr + log.stdout + fleet.workers[0].log


def test_lone_surrogate_in_a_reply_is_replaced(fleet):
    fleet.model.on(marker("a"), "left \ud83d right")
    fleet.project.crew(task("a"), task("b"))
    result = fleet.submit()
    assert result.code == 0
    assert result.task("a")["raw"] in ("left \ufffd right", "left ? right")


def test_counters_label_each_guardrail_and_start_at_zero(observed):
    checks = observed.project.module("""
        def lenient(output):
            return True, output
    """)
    judge(observed, verdict())
    observed.model.on(marker("a"), "short", "long enough")
    no_links = {"type": "regex", "pattern": "://", "forbid": True, "name": "no_links"}
    guardrails = [checks("lenient"), {"type": "words", "min": 2}, no_links, CRITERION]
    observed.project.crew(task("a", guardrails=guardrails), name="counted")
    assert observed.submit().code == 0

    (worker,) = observed.workers
    until(lambda: worker.metric("crewq_runs_total", crew="counted", outcome="completed") == 1)

    def checks_of(guardrail):
        labels = {"crew": "counted", "task": "a", "guardrail": guardrail}
        return [worker.metric("crewq_guardrail_checks_total", **labels, result=r) for r in ("pass", "fail", "error")]

    assert [checks_of(name) for name in ("lenient", "words", "no_links")] == [[2, 0, 0], [1, 1, 0], [1, 0, 0]]
    assert worker.metric("crewq_guardrail_checks_total", crew="counted", result="pass") == 5
    assert worker.metric("crewq_guardrail_exhausted_total", crew="counted") == 0
    assert worker.metric("crewq_retries_total", crew="counted", reason="guardrail") == 1
    assert worker.metric("crewq_tasks_total", crew="counted", outcome="failed") == 0


def test_a_judge_sees_the_sources_only_if_the_rule_asks_for_them(fleet, model):
    code = fleet.project.module("def tide() -> str:\n    return 'High at noon'")
    blind, informed = model.on("Is polite", verdict()), model.on("Is supported", verdict())
    model.on(marker("b"), Reply(tool_calls=[ToolCall("tide")]), "A draft")
    rules = ["Is polite", {"type": "text", "rule": "Is supported", "context": True}]
    assert fleet.runs.result(task("a"), task("b", tools=[code("tide")], guardrails=rules)).raw == "A draft"
    sources = (marker("b"), output_of("a"), "High at noon")
    assert [text in blind.calls[0].prompt for text in sources] == [False] * 3
    assert [text in informed.calls[0].prompt for text in (*sources, PERSONA)] == [True, True, True, False]
