"""What a crew remembers of its accepted outputs, and who gets to recall it."""

import json
import uuid

import pytest

from crewq import LLM, BadInput, Client, Memory
from crewq.redaction import Redactor
from crewq.spec.crew import CrewSpec
from crewq.spec.definition import Definition
from crewq.testing import HttpError, Reply, ToolCall
from tests.support import AGENT, marker, output_of, task, until
from worker.models.access import ModelAccess
from worker.models.calls import Caller
from worker.recall.resolving import RecallResolver

EXTRACTION = "worth remembering"
WHOLE = {"extract": False}
NO_FOG = {"type": "regex", "pattern": "^[^f]*$"}


@pytest.fixture
def name():
    """Of a crew, and so of a scope, that no other test has."""
    return uuid.uuid4().hex


@pytest.fixture
def client(fleet):
    with Client(fleet.redis.url) as client:
        yield client


def remembered(client, **filters):
    return sorted(memory.text for memory in client.memories(**filters))


def facts(*texts):
    return json.dumps({"memories": texts})


def use(tool, **arguments):
    return Reply(tool_calls=[ToolCall(tool, arguments)])


def test_facts_of_the_accepted_output_reach_the_next_run_of_that_crew_alone(fleet, client, name):
    extraction = fleet.model.on(EXTRACTION, facts("The lamp is lit at six."), facts())
    fleet.model.on(marker("a"), "In fog", "Lit at six")
    first = fleet.runs.result(task("a", guardrail=NO_FOG), memory=True, name=name)
    fleet.runs.result(task("b"), memory=True, name=name)
    fleet.runs.result(task("c"), memory=True, name=f"{name}-other")

    assert "Lit at six" in extraction.calls[0].prompt
    assert "In fog" not in extraction.calls[0].prompt
    assert "The lamp is lit at six." in fleet.calls("b")[0].prompt
    assert "The lamp" not in fleet.calls("c")[0].prompt
    (memory,) = client.memories(crew=name)
    assert (memory.scope, memory.run, memory.task) == (f"/crew/{name}", first.id, "a")
    assert first.usage.model_calls == 4


@pytest.mark.parametrize("answer", ["No JSON", '{"memories": "one"}', HttpError(400)])
def test_output_is_kept_whole_if_no_facts_can_be_had(fleet, client, name, answer):
    fleet.model.on(EXTRACTION, answer)
    assert fleet.runs.result(task("a"), memory=True, name=name).status == "completed"
    assert remembered(client, crew=name) == [output_of("a")]


def test_memory_that_could_not_be_embedded_is_saved_and_the_next_search_embeds_it(fleet, name):
    rule = fleet.model.on_embedding(output_of("a"), HttpError(400), Reply())
    for job in "abc":
        assert fleet.runs.result(task(job), memory=WHOLE, name=name).status == "completed"
    assert output_of("a") in fleet.prompt("b")
    assert len(rule.calls) == 2


def test_nothing_is_remembered_until_a_person_has_accepted_it(fleet, client, name):
    fleet.model.on(marker("a"), use("save_to_memory", contents=["Wrong"]), "Wrong")
    run = fleet.runs.result(task("a", human_input=True), memory=WHOLE, name=name)
    assert (run.status, remembered(client, crew=name)) == ("waiting", [])

    client.run(run.id).reply("a", edit="Right")
    fleet.runs.finish(run.id)
    assert remembered(client, crew=name) == ["Right"]


def test_agent_notes_facts_that_are_saved_only_with_their_draft_and_searches_them(fleet, client, name):
    notes = use("save_to_memory", contents=["From the first"]), use("save_to_memory", contents="Oil is in the shed")
    fleet.model.on(marker("a"), notes[0], "In fog", notes[1], "Clear")
    fleet.model.on(marker("b"), use("search_memory", queries=["Where is the oil?"]), "Found")
    fleet.runs.result(task("a", guardrail=NO_FOG), memory=WHOLE, name=name)
    fleet.runs.result(task("b"), memory={"read_only": True, "results_limit": 1}, name=name)

    assert remembered(client, crew=name) == ["Clear", "Oil is in the shed"]
    assert fleet.calls("b")[0].tools == ["search_memory"]
    assert fleet.calls("b")[1].messages[-1]["content"].endswith(") Oil is in the shed")


def test_scope_keeps_customers_apart_whatever_their_ids_hold(fleet, client, name):
    memory = WHOLE | {"root_scope": f"/{name}/{{customer}}"}

    def serve(customer, job):
        fleet.project.crew(task(job), agents={"keeper": AGENT | {"memory": True}}, memory=memory)
        return fleet.submit(*(["-i", f"customer={customer}"] if customer is not None else []))

    for customer, job in (("7", "a"), ("7/", "b"), ("7", "c")):
        assert serve(customer, job).code == 0
    assert output_of("a") not in fleet.prompt("b")
    assert (output_of("a") in fleet.prompt("c"), output_of("b") in fleet.prompt("c")) == (True, False)
    assert remembered(client, scope=f"/{name}/7") == [output_of("a"), output_of("c")]
    assert len(client.memories(scope=f"/{name}")) == 3
    serve(None, "d").assert_refused("customer")
    assert (serve(" ", "d").json["error_code"], fleet.calls("d")) == ("bad_scope", [])


def test_crews_with_no_name_share_nothing_unless_their_agents_are_the_same(fleet, name):
    for job, role in (("a", name), ("b", "Another"), ("c", name)):
        fleet.runs.result(task(job), agent={"role": role}, memory=WHOLE, name="crew")
    assert [output_of("a") in fleet.prompt(job) for job in "bc"] == [False, True]


def test_full_scope_forgets_its_oldest_and_repeats_are_recalled_once(fleet, client, name):
    fleet.model.on(EXTRACTION, facts("One", "Two"), facts("Three"), facts("Three"), facts())
    fleet.runs.result(*(task(job, context=[]) for job in "abcd"), memory={"max_memories": 3}, name=name)
    assert remembered(client, crew=name) == ["Three", "Three", "Two"]
    assert fleet.calls("d")[0].prompt.count("Three") == 1


@pytest.mark.parametrize(("weights", "first"), [({}, "new"), ({"recency_weight": 0}, "old")])
def test_rank_weighs_likeness_against_age(fleet, client, name, weights, first):
    fleet.model.on(EXTRACTION, facts(f"old {marker('b')} but not quite", "new job"))
    fleet.runs.result(task("a"), memory=True, name=name)
    (old,) = client.memories(crew=name, containing="OLD")
    fleet.redis.command("HINCRBY", fleet.redis.key("memory", old.id), "created_at", -365 * 86_400_000)
    run = fleet.runs.result(task("b"), memory={"read_only": True, "results_limit": 1, **weights}, name=name)
    assert f") {first} " in fleet.runs.events(run.id, "memory_searched")[0].text


def test_commands_list_and_forget(fleet, client, name):
    fleet.model.on(EXTRACTION, facts("Keep this", "Drop \x1b[2J this", "And this"), facts())
    run = fleet.runs.result(task("a"), memory=True, name=name)
    shown = fleet.producer("memory", "list", "--run", run.id).stdout
    assert "Drop \\x1b[2J this" in shown
    listed = fleet.producer("memory", "list", "--crew", name, "--json").json
    assert [memory["text"][:3] for memory in listed] == ["And", "Dro", "Kee"]

    fleet.producer("memory", "forget").assert_refused("Say what to forget")
    fleet.producer("memory", "forget", listed[0]["id"], "nope").assert_refused("no memory 'nope'")
    assert "Would forget 3" in fleet.producer("memory", "forget", "--crew", name, "--dry-run").stderr
    assert fleet.producer("memory", "forget", listed[0]["id"], "--json").json == listed[:1]
    assert [memory.id for memory in client.forget(crew=name, containing="drop")] == [listed[1]["id"]]
    for scope in ("", "/crew/", "/crew//x"):
        with pytest.raises(BadInput, match="empty"):
            client.forget(scope=scope)

    fleet.runs.result(task("b"), memory=True, name=name)
    assert [text in fleet.calls("b")[0].prompt for text in ("Keep this", "Drop", "And this")] == [True, False, False]


def test_next_worker_sends_the_same_prompt_and_saves_once(site, gate):
    extraction = site.model.on([EXTRACTION, marker("b")], facts("From b"))
    site.model.on(EXTRACTION, facts("From a"))
    drafts = site.model.on(marker("b"), Reply("Stale", hold=gate), "Done")
    saving = site.model.on_embedding("From b", Reply(hold=gate), Reply())
    first = site.start_worker("--lease", 2)
    run = site.runs.start(task("a"), task("b"), memory=True)
    until(lambda: drafts.calls)
    first.kill()

    with Client(site.redis.url) as client:
        assert len(client.forget(crew="sample")) == 1
        second = site.start_worker("--lease", 2)
        until(lambda: saving.calls)
        second.kill()
        site.start_worker()
        assert site.runs.finish(run).raw == "Done"
        assert remembered(client) == ["From b"]
    assert "From a" in drafts.calls[0].prompt
    assert drafts.calls[0].messages == drafts.calls[1].messages
    assert len(extraction.calls) == 1


def test_memory_named_as_code_gets_the_notices_and_refusals_of_one_in_the_file(fleet, name):
    code = fleet.project.module(
        f"weighted = {{'root_scope': '/{name}', 'extract': False, 'importance_weight': 0.9}}\n"
        "sliced = weighted | {'categories': ['billing']}"
    )
    run = fleet.runs.result(task("a"), memory=code("weighted"))
    assert run.status == "completed"
    assert fleet.producer("log", run.id).stdout.count("memory.importance_weight: has no effect") == 1

    refused = fleet.runs.result(task("b"), memory=code("sliced"))
    assert (refused.status, fleet.calls("b")) == ("failed", [])
    assert "memory.categories: is not supported" in refused.error


def test_model_of_a_memory_named_as_code_keeps_its_own_address_and_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-workers")
    memory = Memory(llm=LLM(model="openai/own", base_url="https://models.test/v1", api_key="the-memorys"))
    crew = CrewSpec.model_validate({"agents": {"keeper": AGENT}, "tasks": [task("a")], "memory": {"python": "m.it"}})
    resolver = RecallResolver(Definition(crew), lambda _: memory, ModelAccess([], Redactor()))
    (model,) = resolver.agent(crew.agents["keeper"], Caller("keeper", [])).memory.extractor.models
    assert (model.settings.base_url, model.key) == ("https://models.test/v1", "the-memorys")
