"""Forks of whole batches, and what `compare` makes of them."""

import json
import uuid

import pytest

from crewq import BadInput, Client
from producer import load
from tests.support import marker, task

NO_BAD = {"type": "regex", "pattern": "BAD", "forbid": True}
NOTING = """
    from pathlib import Path
    def note(output):
        with Path(__file__).with_suffix(".log").open("a") as log:
            log.write("called\\n")
"""


@pytest.fixture
def name():
    return f"b{uuid.uuid4().hex[:8]}"


@pytest.fixture
def client(fleet):
    with Client(fleet.redis.url, project=fleet.project.root) as client:
        yield client


def crew_of(fleet, *tasks, **fields):
    return load(fleet.project.crew(*tasks, **fields))


def test_a_trial_fork_pays_for_the_change_alone_and_leaves_the_world_alone(fleet, model, name):
    note = fleet.project.module(NOTING)("note")
    last = task("b", callback=note, output_file=f"{name}/{{run_id}}.txt")
    fleet.project.crew(
        task("a", description=marker("a") + "{n}"), last, step_callback=note, after_kickoff_callbacks=[note]
    )
    fleet.project.write("rows.csv", "n\n1\n2\n3\n")
    assert fleet.submit("--each", "rows.csv", "--id", name).code == 0
    log = fleet.project.root / note["python"].replace(".note", ".log")
    before = log.read_text()
    fleet.producer("checkpoint", "prune", "--keep", "0", "--run", f"{name}-2")

    crew = json.loads((fleet.project.root / "crew.json").read_text())
    crew["tasks"][1]["expected_output"] = "A poem"
    fleet.project.write("crew.json", json.dumps(crew))
    fork = ("checkpoint", "fork", name, "--crew", "crew.json", "--id", f"{name}x", "--no-callbacks", "--json")
    plan = fleet.producer(*fork, "--dry-run").json
    assert [(it["task"], it["reuse"], it["run"]) for it in plan["tasks"][:2]] == [("a", 2, 0), ("b", 0, 2)]
    for _ in range(2):
        forked = fleet.producer(*fork)
        assert (forked.code, "Tools do run" in forked.stderr) == (0, True), forked
        assert [json.loads(line)["id"] for line in forked.stdout.splitlines()] == [f"{name}x-1", f"{name}x-3"]
        assert (len(fleet.calls("a")), len(fleet.calls("b"))) == (3, 5)
    assert log.read_text() == before
    assert len(list((fleet.project.root / name).iterdir())) == 3
    fleet.producer(*fork, "--model", "openai/other").assert_refused("is not this fork")
    fleet.producer(*fork, "--rerun", "a").assert_refused("was forked with other edits")
    fleet.producer("checkpoint", "fork", name, "--rerun", "c").assert_refused("Row 1 cannot be forked. The crew has no")
    fleet.producer("watch", f"{name}x", "--out", "rows.csv").assert_refused("holds the batch's rows")


def test_no_row_starts_if_a_later_one_cannot(fleet, client, model, name):
    client.run_each(crew_of(fleet, task("a")), [{"tone": "dry"}, {}], id=name)
    with pytest.raises(BadInput, match="Row 2 cannot be forked"):
        client.fork_batch(name, crew_of(fleet, task("a", expected_output="{tone}")), id=f"{name}x")
    assert len(model.calls) == 2
    forks = client.fork_batch(name, model="openai/other", id=f"{name}x")
    assert [run.status().status for run in forks] == ["completed"] * 2
    assert [call.body["model"] for call in model.calls[2:]] == ["other"] * 2


def test_a_misspelt_input_is_noticed_once(fleet, client, name, caplog):
    client.run_each(crew_of(fleet, task("a", expected_output="{tone}")), [{"tone": "dry"}] * 2, id=name)
    client.fork_batch(name, inputs={"tones": "warm"}, id=f"{name}x")
    assert caplog.messages.count("the crew has no placeholder {tones}. Did you mean 'tone'?") == 1


@pytest.mark.parametrize(("fixed", "significant"), [(5, False), (6, True)])
def test_a_comparison_pairs_rows_and_a_reused_task_keeps_its_drafts(fleet, client, model, name, fixed, significant):
    model.on("not accepted", "good")
    model.on("BETTER", "fine")
    model.on("<hard>", "BAD")
    first, second = (task(it, description=marker(it) + "<{kind}>", guardrail=NO_BAD, context=[]) for it in "ab")
    client.run_each(crew_of(fleet, first, second), [{"kind": "hard"}] * fixed + [{"kind": "easy"}] * 2, id=name)
    better = crew_of(fleet, first, second | {"expected_output": "BETTER"})
    client.fork_batch(name, better, id=f"{name}x")
    client.fork_batch(f"{name}x", id=f"{name}y")

    for fork in "xy":
        a, b = client.compare(name, name + fork).tasks
        assert (a.changed, a.b.first_draft_passed, a.b.guardrail_retries, a.b.cost, a.p_value) == (0, 2, fixed, 0, 1)
        assert (b.changed, b.a.first_draft_passed, b.b.first_draft_passed) == (fixed + 2, 2, fixed + 2)
        assert (b.better, b.worse, b.significant, b.same_guardrails) == (fixed, 0, significant, True)
        assert b.p_value == pytest.approx(2 / 2**fixed)
    with pytest.raises(BadInput, match="is a batch and the other a run"):
        client.compare(name, f"{name}x-1")


def test_the_items_of_two_runs_are_paired_by_value(fleet, client, model):
    model.on("not accepted", "good")
    model.on("<hard>", "BAD", unless="BETTER")
    each = task("a", description=marker("a") + "<{item}>", for_each={"in": "inputs.all"}, guardrail=NO_BAD)
    a = client.submit(crew_of(fleet, each), {"all": ["hard", "easy", "gone"]})
    b = client.submit(crew_of(fleet, each | {"expected_output": "BETTER"}), {"all": ["easy", "hard"]})
    assert [run.wait().status for run in (a, b)] == ["completed"] * 2
    comparison = client.compare(a.id, b.id)
    (found,) = comparison.tasks
    assert (found.a.first_drafts, found.a.first_draft_passed, found.better, found.worse) == (3, 2, 1, 0)
    assert comparison.other_inputs == 1
