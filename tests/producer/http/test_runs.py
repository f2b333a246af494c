import base64
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from crewq.testing import Reply
from tests.support import marker, output_of, task, until


@pytest.fixture(scope="module")
def brief(session_server):
    about = task("b", description=marker("b") + " About {topic}.")
    return session_server.publish(task("a"), about)


@pytest.fixture
def submit(server, brief):
    def post(*, wait=60, headers=None, client=server.client, **body):
        body.setdefault("inputs", {"topic": "tea"})
        return client.post(f"/v1/crews/{brief}/runs", params={"wait": wait}, json=body, headers=headers)

    return post


def test_a_run_is_what_the_command_prints_whatever_its_id(server, submit):
    run = "orders/17 ü%2F?#+"
    made = submit(id=run, labels={"customer": 7})
    assert (made.status_code, made.json()["raw"]) == (201, output_of("b"))
    assert made.headers["Location"] == f"/v1/runs/{quote(run, safe='')}"
    assert server.client.get(made.headers["Location"]).json() == made.json() == server.site.status(run).json
    assert server.client.delete(made.headers["Location"]).status_code == 204
    assert server.client.get(made.headers["Location"]).json()["code"] == "no_such_run"


def test_an_idempotency_key_starts_one_run_for_each_token(server, submit):
    key = {"Idempotency-Key": str(uuid.uuid4())}
    with ThreadPoolExecutor(5) as pool:
        replies = list(pool.map(lambda _: submit(headers=key), range(5)))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 200, 201]
    assert len({reply.json()["id"] for reply in replies}) == len(server.site.calls("a")) == 1
    other = submit(headers=key, inputs={"topic": "rye"})
    assert (other.status_code, "Idempotency-Key" in other.json()["detail"]) == (409, True)
    assert submit(headers=key, client=server.client_with(server.new_token("operator"))).status_code == 201


def test_an_input_that_the_crew_does_not_use_is_noticed(server, submit):
    reply = submit(inputs={"topic": "tea", "t\u00f6pic\r\n": "rye"})
    assert reply.headers.get_list("Crewq-Notice") == ["the crew has no placeholder {t\\xf6pic }. Did you mean 'topic'?"]
    body = {"inputs": {"topik": 1}, "rerun": None, "id": f"{reply.json()['id']}-fork"}
    for status in (201, 200):
        fork = server.client.post(f"{reply.headers['Location']}/fork?wait=60", json=body)
        assert (fork.status_code, "{topik}" in fork.headers["Crewq-Notice"]) == (status, True)


def test_notices_fit_a_proxys_buffer_for_headers(submit):
    reply = submit(inputs={"topic": "tea"} | {"\N{TEACUP WITHOUT HANDLE}" * (300 + it): 1 for it in range(9)})
    assert [(len(notice), notice[-3:]) for notice in reply.headers.get_list("Crewq-Notice")] == [(300, "...")] * 5


def test_a_file_reaches_the_model(server, submit):
    wrapped = base64.encodebytes(b"The tide turns at noon. " * 9).decode()
    assert submit(files={"notes": {"filename": "/etc/notes.txt", "base64": wrapped}}).status_code == 201
    assert "The tide turns at noon." in server.site.prompt("a")


@pytest.mark.parametrize(
    ("query", "body", "code", "mention"),
    [
        ("", "", "missing_inputs", "topic"),
        ("", "{'inputs': 1}", "invalid_json", "column 2"),
        ("", b'{"id": "caf\xe9"}', "invalid_json", "utf-8"),
        pytest.param("", "[" * 100_000, "invalid_json", "nested", id="deep"),
        pytest.param("", '{"inputs": {"topic": ' + "[" * 900 + "]" * 900 + "}}", "invalid_inputs", "64", id="nested"),
        pytest.param("", '{"inputs": {"topic": "' + "x" * 5_000_000 + '"}}', "invalid_inputs", "5,000,000", id="long"),
        ("", '{"inputs": {"topic": NaN}}', "invalid_inputs", "nan"),
        ("", '{"inputs": {"topic": "\\ud83d"}}', "invalid_inputs", "Unicode"),
        ("", '{"\\ud83d": 1}', "invalid_request", "unicode"),
        ("", '{"model": "openai/gpt-4o"}', "invalid_request", "model: is not a field"),
        ("", "[]", "invalid_request", "body"),
        ("", '{"id": " x"}', "bad_input", "no space"),
        ("", '{"labels": {"a b": "c"}}', "bad_label", "a b"),
        ("", '{"files": {"f": {"path": "notes.txt"}}}', "invalid_request", "files.f.path"),
        ("", '{"files": {"f": {"base64": "data:text/plain;base64,eA=="}}}', "bad_file", "base64"),
        ("", '{"id": ".."}', "bad_input", "No URL"),
        ("?wait=1&wait=2", "{}", "invalid_request", "more than once"),
        ("?wait=301", "{}", "invalid_request", "300"),
        ("?wait=nan", "{}", "invalid_request", "wait"),
        ("?wiat=3", "{}", "invalid_request", "Did you mean 'wait'?"),
    ],
)
def test_a_bad_submit_is_told_why(server, brief, query, body, code, mention):
    reply = server.client.post(f"/v1/crews/{brief}/runs{query}", content=body)
    assert (reply.status_code, reply.headers["Content-Type"]) == (422, "application/problem+json")
    assert reply.json()["code"] == code
    assert mention in reply.json()["detail"]


def test_a_wait_runs_out_and_a_cancelled_run_resumes(server, submit, gate):
    server.site.model.on(marker("a"), Reply("Held", hold=gate), "Free")
    made = submit(wait=0.05)
    path, client = made.headers["Location"], server.client
    assert made.json()["status"] == "running"
    until(lambda: server.site.calls("a"))
    assert (client.delete(path).status_code, client.post(f"{path}/cancel").json()["status"]) == (409, "cancelled")
    gate.set()
    stopped = client.post(f"{path}/resume?wait=60", json={"max_tokens": 1}).json()
    assert stopped["error_code"] == "budget_exceeded"
    assert client.post(f"{path}/resume?wait=60", json={"max_tokens": 9999}).json()["status"] == "completed"


def test_a_fork_reuses_what_its_edits_do_not_reach(server, submit):
    path, client = submit().headers["Location"], server.client

    def fork(headers=None, **body):
        return client.post(f"{path}/fork?wait=60", json=body, headers=headers)

    first, again = (fork({"Idempotency-Key": "fork"}, inputs={"topic": "rye"}) for _ in range(2))
    assert (first.status_code, again.status_code, first.json()) == (201, 200, again.json())
    assert [len(server.site.calls(name)) for name in "ab"] == [1, 2]
    oldest = client.get(f"{path}/checkpoints").json()["items"][-1]["id"]
    edited = fork(checkpoint=oldest, outputs={"a": "Mine"}).json()
    assert (edited["parent"], edited["tasks"][0]["raw"]) == (oldest, "Mine")
    assert fork(crew=server.publish(task("a"), task("c"))).json()["raw"] == output_of("c")
    assert len(server.site.calls("a")) == 1
    assert fork(crew="crew.json").json()["code"] == "no_such_crew"
    assert fork(checkpoint=f"{edited['id']}@1").json()["code"] == "no_such_checkpoint"
    assert fork(rerun=["z"]).json()["code"] == "no_such_task"
    assert client.post(f"{path}/fork", content='{"outputs": {"a": "\\ud83d"}}').status_code == 422


@pytest.mark.parametrize("known_by", ["Idempotency-Key", "id"])
def test_a_repeated_fork_finds_the_first_and_a_changed_one_is_refused(server, submit, known_by):
    path, other, name = submit().headers["Location"], submit().headers["Location"], str(uuid.uuid4())
    headers, chosen = ({}, {"id": name}) if known_by == "id" else ({known_by: name}, {})

    def fork(parent=path, **inputs):
        return server.client.post(f"{parent}/fork?wait=60", json={"inputs": inputs, **chosen}, headers=headers)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: fork(topic="rye", tone="dry"), range(4)))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201]
    for refused in (fork(topic="oats"), fork(other, topic="rye", tone="dry"), submit(headers=headers, **chosen)):
        assert (refused.status_code, known_by in refused.json()["detail"]) == (409, True)
    assert server.client.delete(path).status_code == 204
    assert fork(tone="dry", topic="rye").json() == replies[0].json()


def test_a_forks_inputs_cannot_name_an_output_file_that_a_submits_cannot(server):
    crew = server.publish(task("a", output_file="{name}.json"))
    path = server.client.post(f"/v1/crews/{crew}/runs?wait=60", json={"inputs": {"name": "report"}}).headers["Location"]
    for route in (f"/v1/crews/{crew}/runs", f"{path}/fork"):
        assert "part of the crew's definition" in server.client.post(route, json={"inputs": {"name": crew}}).text


def test_pages_hold_each_run_once_while_more_are_made(server, submit, brief):
    runs = [submit(labels={"list": "paged", "by": "me"}).json()["id"] for _ in range(5)]
    seen, query = [], {"crew": brief, "label": ["list=paged", "by=me"], "status": "completed", "limit": 2}
    while True:
        page = server.client.get("/v1/runs", params=query).json()
        seen.append([run["id"] for run in page["items"]])
        if not page["next"]:
            break
        query["cursor"] = page["next"]
        submit(labels={"list": "paged", "by": "me"})
    assert seen == [[runs[4], runs[3]], [runs[2], runs[1]], [runs[0]]]
    assert server.client.get("/v1/runs?cursor=x").json()["code"] == "bad_cursor"


def test_a_review_takes_one_reply_in_the_name_of_its_token(server):
    crew, client = server.publish(task("a", human_input=True)), server.client
    server.site.model.on(marker("a"), "First", "Second")
    run = client.post(f"/v1/crews/{crew}/runs?wait=60").json()["id"]
    reviewer = server.client_with(server.new_token("reviewer", "legal"))

    def reply(review, **body):
        return reviewer.post(f"/v1/runs/{run}/reviews/{review['review']}?wait=60", json=body)

    (first,) = client.get("/v1/inbox", params={"crew": crew}).json()["items"]
    assert reply(first, action="feedback").json()["code"] == "empty_reply"
    assert reply(first, action="answer", text="Yes").json()["code"] == "review_expected"
    assert reply(first, action="feedback", text="Shorter").json()["status"] == "waiting"
    assert reply(first, action="approve").status_code == 409
    (second,) = client.get(f"/v1/runs/{run}/reviews").json()["items"]
    assert reply(second, action="approve").json()["raw"] == "Second"
    assert reply(second, action="approve").status_code == 409
    assert [event.by for event in server.site.runs.events(run, "review_answered")] == ["legal", "legal"]


def test_a_run_joins_the_trace_of_its_request(server, submit):
    parent = f"00-{'a1' * 16}-{'b2' * 8}-01"
    run = submit(headers={"traceparent": parent}).json()["id"]
    fork = server.client.post(f"/v1/runs/{run}/fork?wait=60", headers={"traceparent": parent}).json()["id"]
    redis = server.site.redis
    assert [redis.command("HGET", redis.key("run", it), "traceparent") for it in (run, fork)] == [parent, parent]
