"""A flow's questions, which wait in the inbox."""

import pytest

from crewq.errors import BadInput
from crewq.service.runs import review_context
from crewq.testing import Reply, ToolCall
from tests.support import marker, output_of, task, until
from tests.support.server import Server


def waiting(flows, entry, inputs=None):
    (review,) = flows.runs.finish(flows.start_entry(entry, inputs, "controlled")).reviews
    return review


def test_other_branches_go_on_and_questions_are_asked_in_turn(flows):
    flows.model.on(marker("busy"), Reply("Done", delay=0.5))
    run, asked = flows.runs.finish(flows.start_entry("Crowd", module="controlled")), []
    assert run.usage.model_calls == 3
    while run.reviews:
        asked.append((review := run.reviews[0]).question)
        run = flows.reply(review, "answer", f"to {review.question}")
    assert sorted(asked) == [*(f"{number}?" for number in range(7)), "On the loop?"]
    assert run.state["answers"] == [f"to {number}?" for number in range(7)]
    assert len(flows.model.calls) == 3


def test_an_answer_fits_only_its_question(flows):
    failed = flows.reply(waiting(flows, "Restless"), "answer", "Yes")
    assert failed.error_code == "not_repeatable"


def test_ask_gives_none_once_its_time_is_up(flows):
    run = flows.start_entry("Hurried", module="controlled")
    until(lambda: flows.runs.state(run).status == "completed")
    assert flows.runs.state(run).result == [None]


def test_approving_takes_the_label_with_no_model_call_and_a_rejection_can_be_resumed(flows):
    review = waiting(flows, "Approved")
    assert (review.task, review.draft, review.question) == ("draft", "A draft", "Publish it?")
    assert flows.reply(review, "reject", "Not today").error_code == "review_rejected"
    (again,) = flows.runs.resume(review.run).reviews
    assert again.review != review.review
    assert (flows.reply(again, "approve").result, flows.model.calls) == ("A draft", [])
    assert [event.outcome for event in flows.runs.events(review.run, "feedback_applied")] == ["approved"]


@pytest.mark.parametrize(("action", "message"), [("approve", "north, south"), ("edit", "cannot be edited")])
def test_a_reply_that_names_no_way_on_is_refused(flows, action, message):
    with pytest.raises(BadInput, match=message):
        flows.reply(waiting(flows, "Labelled"), action, "Text" * (action == "edit"))


def test_a_reply_under_another_name_is_told_which_one_waits(flows):
    flows.producer("reply", waiting(flows, "Approved").run, "Approved/draft", "--approve").assert_refused("'draft' is")


def test_a_fork_says_when_its_edit_comes_too_late_for_the_draft_under_review(flows):
    def fork(point, *options):
        return flows.producer("checkpoint", "fork", point, "--set-state", 'text="New"', *options)

    review, notice = waiting(flows, "Published"), "still show what 'draft' returned before the edit"
    for point, draft in ((review.run, "Old"), (f"{review.run}@1", "New")):
        forked = fork(point, "--json")
        (shown,) = flows.runs.state(forked.json["id"]).reviews
        assert (shown.draft, notice in forked.stderr) == (draft, draft == "Old")
    flows.reply(review, "approve")
    plan = fork(review.run, "--dry-run")
    assert (plan.code, "Notice" in plan.stderr) == (0, False)


def test_a_fork_over_http_says_so_too(flows):
    run = waiting(flows, "Published").run
    with Server(flows) as server:
        forked = server.client.post(f"/v1/runs/{run}/fork?wait=60", json={"state": {"text": "New"}})
    assert "returned before the edit" in forked.headers["Crewq-Notice"]


def test_the_fork_of_a_batch_says_so_once(flows):
    rows = flows.project.write("unreviewed.jsonl", '{"text": "One"}\n{"text": "Two"}\n')
    flows.producer("submit", "controlled:Published", "--each", rows, "--id", "unreviewed")
    plan = flows.producer("checkpoint", "fork", "unreviewed", "--set-state", 'text="New"', "--dry-run")
    assert plan.stderr.count("before the edit") == 1


def test_a_method_cannot_be_run_again_by_name(flows):
    refused = flows.producer("checkpoint", "fork", waiting(flows, "Approved").run, "--rerun", "draft")
    refused.assert_refused("whole of 'Approved'", "checkpoint before")


def test_an_inner_tasks_review_goes_by_that_tasks_name(flows):
    review = waiting(flows, "reviewed_crew", {"port": "Oslo", "copies": "2"})
    assert (review.task, review.draft) == ("reviewed", output_of("reviewed"))
    shown = flows.runs.in_session(lambda session: review_context.context(session, review.run, review.task))
    assert (shown.description, shown.expected_output) == ("Do job (reviewed). Oslo", "Text")
    assert flows.reply(review, "edit", "Mine.").result == "Mine.Mine."


def test_a_secret_in_the_state_is_not_stored_and_its_method_runs_again(flows):
    run = flows.reply(waiting(flows, "Secretive"), "answer", "Yes")
    assert (run.result, run.state["header"]) == (len(f"Bearer {flows.env['FLOW_TOKEN']}"), "<secret>")
    assert flows.take_effects() == ["sign in", "sign in"]
    (notice,) = flows.runs.events(run.id, "notice_given")
    assert notice.text.startswith("sign_in: state.header holds a secret")
    assert flows.env["FLOW_TOKEN"] not in flows.producer("log", run.id, "--json").stdout


def test_a_tool_of_a_plain_crew_runs_an_agent_and_a_crew_inline_and_can_wait(flows):
    flows.model.on(marker("outer"), Reply(tool_calls=[ToolCall("consult")]), "Done")
    (review,) = flows.runs.result(task("outer", tools=[{"python": "controlled.consult"}])).reviews
    assert (review.task, review.draft) == ("outer", output_of("asked"))

    run = flows.reply(review, "approve")
    assert (run.raw, run.usage.model_calls, run.tasks[0].draft) == ("Done", 4, 1)
    assert output_of("aside") + output_of("asked") in flows.calls("outer")[1].prompt
    assert flows.take_effects() == ["consult", "consult"]
