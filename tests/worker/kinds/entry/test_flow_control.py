"""Stopping, resuming and forking a flow, and what a run shows of one."""

import asyncio
import json

import pytest

from crewq import RunFailed
from crewq.service.runs import reading
from crewq.service.session import Session
from crewq.testing import HttpError, Reply
from tests.producer.ui.driver import browsing
from tests.support import marker, output_of, task, until
from tests.support.crewai_support import needs_crewai


def started(flows, entry, inputs=None, **options):
    return flows.start_entry(entry, inputs, "controlled", **options)


def finished(flows, entry, inputs=None, **options):
    return flows.runs.finish(started(flows, entry, inputs, **options))


def checkpoints(flows, run):
    return {point.task: point.id for point in flows.runs.in_session(lambda it: it.store.checkpoints.of_run(run))}


def test_cancelling_unwinds_every_branch_even_past_a_bare_except(flows, gate):
    def effects():
        return set((flows.project.root / "effects.log").read_text().split())

    flows.model.on(marker("second"), Reply("Late", hold=gate), "In time")
    run = started(flows, "Stubborn")
    until(lambda: flows.calls("second") and "asleep" in effects())
    flows.runs.cancel(run)
    until(lambda: {"swallowed", "woken"} <= effects())

    flows.project.write("awake", "")
    assert flows.runs.resume(run).result == "In time"
    assert sorted(flows.take_effects()) == ["asleep", "asleep", "first", "swallowed", "third", "woken", "woken"]


def test_a_budget_covers_the_calls_inside_and_cannot_be_caught(flows):
    stopped = finished(flows, "Essay", max_tokens=50)
    assert (stopped.error_code, stopped.usage.model_calls) == ("budget_exceeded", 1)
    assert RunFailed(stopped).facts["budget"] == "max_tokens"
    assert flows.runs.resume(stopped.id, max_tokens=5000).usage.model_calls == 2


def test_a_resume_tries_afresh_the_calls_that_the_code_did_not_get_past(flows):
    flows.model.on(marker("flaky"), HttpError(400), HttpError(400), "At last")
    failed = finished(flows, "Retrying")
    assert failed.error_code == "flow_error"
    assert "method 'only' raised RuntimeError: gave up (controlled.py:" in failed.error
    assert (flows.runs.resume(failed.id).result, flows.take_effects()) == ("At last", ["provider_error"] * 2)


def test_a_back_off_is_waited_out_in_place(flows):
    flows.model.on(marker("slow"), HttpError(503, headers={"Retry-After": "2"}), "Up again")
    run = finished(flows, "Slow")
    assert (run.result, len(flows.runs.events(run.id, "task_started"))) == ("Up again", 1)


def test_an_inner_task_fails_resumes_and_counts_as_any_task_does(flows):
    failed = finished(flows, "Guarded")
    assert failed.error_code == "guardrail_exhausted"
    assert "in method 'only', task 'b' failed: guardrail 'never'" in failed.error
    assert flows.worker.metric("crewq_guardrail_checks_total", crew="Guarded", task="b", result="fail") == 2

    flows.project.write("lenient", "")
    assert flows.runs.resume(failed.id).result == "Fine."
    assert (len(flows.calls("a")), len(flows.calls("b"))) == (1, 2)
    (reported,) = flows.producer("report", "--crew", "Guarded", "--json").json["guardrails"]
    assert (reported["task"], reported["checks"]) == ("b", {"pass": 1, "fail": 2, "error": 0})


def test_other_wiring_is_refused_and_a_mended_body_is_not(flows):
    def declare(expression, **wiring):
        methods = {"a": {"start": True, "do": {"call": "expression", "expr": "1"}}}
        methods["b"] = {"listen": "a", "do": {"call": "expression", "expr": expression}, **wiring}
        flows.project.write("mended.yaml", json.dumps({"schema": "crewai.flow/v1", "name": "M", "methods": methods}))

    declare("state.missing")
    run = finished(flows, "mended.yaml")
    assert run.error_code == "flow_error"
    declare("outputs.a + 1", router=True)
    changed = flows.runs.resume(run.id)
    assert (changed.error_code, "'b' now listens to a, routes" in changed.error) == ("flow_changed", True)
    declare("outputs.a + 1")
    assert flows.runs.resume(run.id).result == 2


def test_a_fork_edits_the_state_also_from_an_archive(flows):
    parent = finished(flows, "Essay").id
    points = checkpoints(flows, parent)
    assert list(points) == ["write", "research", None]
    flows.producer("checkpoint", "fork", points["research"], "--set-state", "tone=dry").assert_refused("JSON")
    flows.producer("checkpoint", "fork", points["research"], "--set-state", "ton=1").assert_refused("'tone'?")

    assert flows.producer("checkpoint", "export", parent, "essays").code == 0
    assert flows.producer("checkpoint", "prune", "--run", parent, "--keep", "0").code == 0
    edits = ("--set-state", 'tone="dry"', "--set-state", 'brief={"title": "T", "score": "4"}')
    fork = flows.producer("checkpoint", "fork", points["research"], "--location", "essays", *edits, "--json").json
    assert (fork["result"], fork["usage"]["model_calls"]) == ([output_of("write"), "dry", 4], 1)
    assert flows.take_effects() == ["research", "write", "write"]
    assert checkpoints(flows, parent) == points
    assert flows.producer("checkpoint", "diff", parent, fork["id"], "--json").json["state"]["tone"] == ["warm", "dry"]

    from_the_start = flows.producer("checkpoint", "fork", points[None], "--set-state", 'tone="curt"', "--json").json
    assert (from_the_start["result"][1], from_the_start["usage"]["model_calls"]) == ("curt", 2)


async def test_the_ui_shows_a_flow_and_forks_it_with_an_edited_state(flows):
    parent = (await asyncio.to_thread(finished, flows, "Essay")).id
    point = (await asyncio.to_thread(checkpoints, flows, parent))["research"]
    async with Session.open(flows.redis.url) as session, browsing(session) as ui:
        await ui.go_to(point)
        await ui.sees("◆ tone", "warm", output_of("research"))
        await ui.highlight("tone")
        await ui.press("e")
        await ui.write("dry")
        await ui.press("f")
        await ui.sees("with its state edited")
        await ui.press("y")
        await ui.until(lambda: ui.shown and ui.shown.state.parent == point)
        assert (await ui.reaches("completed")).result[1] == "dry"


@pytest.mark.parametrize(("status", "outcome"), [(0, ("completed", None)), (3, ("failed", "flow_error"))])
def test_exit_ends_the_run_and_not_the_worker(flows, status, outcome):
    run = finished(flows, "Exiting", {"status": status})
    assert ((run.status, run.error_code), flows.worker.running) == (outcome, True)


def test_what_is_not_supported_is_refused_by_name(flows):
    for entry, feature in {"Chat": "conversational", "Streamed": "streaming", "Learning": "learn=True"}.items():
        assert feature in flows.on_crewai("refusal", entry)
    for entry, feature in {"Recalling": "Flow.recall", "SharingMemory": "a flow's memory"}.items():
        run = finished(flows, entry)
        assert (run.error_code, feature in run.error) == ("unsupported", True)


def test_a_flows_checkpoint_field_is_the_runs(flows):
    assert flows.on_crewai("document", "Archived", "controlled")["checkpoint"] is True


def test_a_factory_that_could_not_be_told_from_its_source_still_runs_its_crew(flows):
    assert finished(flows, "hidden_factory", {"port": "Oslo"}).raw == output_of("Oslo")


def test_flows_beyond_the_cap_stay_queued_and_let_a_crew_pass(flows, gate):
    flows.model.on(marker("slow"), Reply("Done", hold=gate))
    runs = [started(flows, "Slow") for _ in range(5)]
    until(lambda: len(flows.calls("slow")) == 3)
    assert flows.runs.result(task("passing")).raw == output_of("passing")
    assert sorted(flows.runs.state(run).tasks[0].status for run in runs) == ["queued"] * 2 + ["running"] * 3
    gate.set()
    assert [flows.runs.finish(run).result for run in runs] == ["Done"] * 5


def test_a_lone_agent_answers_a_message_that_is_no_template(flows):
    flows.project.write("agents/clerk.jsonc", '{"role": "Clerk", "goal": "Help", "backstory": "Helps"} // alone')
    run = flows.producer("submit", "agents/clerk.jsonc", "-i", f"message={marker('lone')} {{run_id}}", "--json").json
    assert (run["result"], run["state"]) == (output_of("lone"), None)
    assert flows.calls("lone")[0].messages[-1]["content"] == f"{marker('lone')} {{run_id}}"
    flows.producer("submit", "agents/clerk.jsonc").assert_refused("message")


@needs_crewai
def test_the_project_that_crewai_creates_runs_unedited(flows, embedded):
    flows.on_crewai("create_flow", "blog")
    (flows.project.root / "blog").rename(embedded.project.root)
    flows.model.otherwise("A post.")
    embedded.env |= {"HOME": str(embedded.folder), "XDG_DATA_HOME": str(embedded.folder)}

    graph = embedded.producer("validate", ".", "--graph", "mermaid")
    assert 'm0(["plan_content"])' in graph.stdout
    assert "m1 --> m2" in graph.stdout
    run = embedded.producer("submit", ".", "--json").json
    assert (run["status"], run["result"], run["state"]["final_post"]) == ("completed", None, "A post.")
    assert (embedded.project.root / "output/post.md").read_text() == "A post."


def test_a_fork_shows_each_reused_crew_inside_its_method(flows):
    def tree(run):
        (work,) = flows.runs.in_session(lambda session: reading.replay(session, run)).inner.values()
        return [(row.depth, row.work.name, row.work.status) for row in work.rows()]

    parent = flows.runs.finish(flows.start_entry("Collecting", module="equipped")).id
    fork = flows.producer("checkpoint", "fork", checkpoints(flows, parent)["itself"], "--json").json["id"]
    assert [row[:2] for row in tree(fork)] == [(1, "itself"), (2, "first"), (1, "by_a_callback"), (2, "second")]
    assert tree(fork) == tree(parent)
