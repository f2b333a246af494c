"""A fleet of the release is replaced one worker at a time, while old and new producers use it."""

import os
import re
import signal
from collections import Counter

import pytest

from crewq.testing import HttpError, Reply, ToolCall
from tests.cluster.servers import CLUSTER_VARIABLE
from tests.support import RunningCommand, marker, output_of, task, until, verdict

pytestmark = pytest.mark.skipif(CLUSTER_VARIABLE in os.environ, reason="The release refuses a cluster")

ROWS = 30
CODE = '''
from crewq import Agent, Crew, Task


def tide(port: str) -> str:
    """Look up the tide."""
    with open("tides.log", "a") as log:
        log.write(port + "\\n")
    return f"High at {port}"


def consult() -> str:
    """Ask the pilot."""
    pilot = Agent(role="Pilot", goal="Guide", backstory="Knows the coast", llm="openai/gpt-4o-mini")
    job = Task(name="advice", description="Do job (advice).", expected_output="Text", agent=pilot)
    return Crew(agents=[pilot], tasks=[job]).kickoff().raw
'''


class Fleet:
    def __init__(self, site, python):
        self.site, self._python = site, python

    def old(self, *arguments):
        site = self.site
        where = {"cwd": site.project.root, "env": site.env, "logs": site.folder / "logs"}
        return self._checked(RunningCommand("producer", (*arguments, "--json"), python=self._python, **where).wait())

    def new(self, *arguments):
        return self._checked(self.site.producer(*arguments, "--json"))

    def old_worker(self):
        return self.site.start_worker("--lease", "2", "--concurrency", "6", python=self._python)

    def new_worker(self):
        return self.site.start_worker("--lease", "2", "--concurrency", "6")

    def field(self, run, name):
        with self.site.redis.client(decode_responses=True) as redis:
            return redis.hget(self.site.redis.key("run", run), name)

    def until(self, status, *runs):
        until(lambda: all(self.field(run, "status") == status for run in runs))

    def workers_of(self, run):
        return {event.worker for event in self.site.runs.events(run, "task_started")}

    @staticmethod
    def _checked(result):
        assert "Traceback" not in result.stderr, result.stderr
        return result


def missing(old, new, path=""):
    """The places where the new JSON lacks a value of the old one."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [it for key in old for it in missing(old[key], new.get(key, "(absent)"), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [it for at, pair in enumerate(zip(old, new, strict=True)) for it in missing(*pair, f"{path}[{at}]")]
    return [] if old == new else [f"{path}: {old!r} is now {new!r}"]


def assert_read_alike(fleet, *commands):
    for command in commands:
        old, new = fleet.old(*command), fleet.new(*command)
        assert (command, new.code, missing(old.json, new.json)) == (command, old.code, [])
        assert old.code != 2, old.stderr


def write_project(site, gate):
    project, model = site.project, site.model
    project.write("harbour.py", CODE)
    tide, consult = {"python": "harbour.tide"}, {"python": "harbour.consult"}
    project.crew(task("before"), task("slow", tools=[tide]), file="running.json")
    project.crew(task("reviewed", human_input=True), task("consulting", tools=[consult]), file="parked.json")
    project.crew(task("judged", guardrail="Names a port"), task("refused"), file="failed.json")
    project.crew(task("late"), file="queued.json", queue="night")
    project.crew(task("each", for_each={"in": "inputs.ports"}), file="items.json", inputs={"ports": ["a", "b"]})
    steps = [task(name, description=marker(name + " {row}")) for name in ("one", "two")]
    project.crew(*steps, file="load.json")
    for batch in ("old", "new"):
        project.write(f"{batch}.csv", "".join(["row\n", *(f"{batch}{row}\n" for row in range(ROWS))]))

    model.on("The rule:", verdict("Say which port."), verdict())
    model.on(marker("refused"), HttpError(400, "Refused"), HttpError(400, "Refused"), "Accepted")
    model.on(marker("slow"), Reply(tool_calls=[ToolCall("tide", {"port": "Oban"})]), Reply("Slow", hold=gate))
    model.on(marker("consulting"), Reply(tool_calls=[ToolCall("consult")]), "Consulted")


def test_workers_are_replaced_one_at_a_time_under_load(site, model, gate, released_python):
    fleet = Fleet(site, released_python)
    write_project(site, gate)

    def submit(producer, name, run=None):
        assert producer("submit", f"{name}.json", "--id", run or name, "--detach").code == 0

    def load(producer, batch):
        assert producer("submit", "load.json", "--each", f"{batch}.csv", "--id", batch, "--detach").code == 0
        return [f"{batch}-{row}" for row in range(1, ROWS + 1)]

    # The release alone leaves a run in each state.
    first = fleet.old_worker()
    for name in ("running", "parked", "failed", "queued"):
        submit(fleet.old, name)
    submit(fleet.old, "parked", "rejected")
    fleet.until("waiting", "parked", "rejected")
    fleet.until("failed", "failed")
    until(lambda: len(site.calls("slow")) == 2)
    second = fleet.old_worker()
    lists = (("runs",), ("inbox",), ("checkpoint", "list"), ("report",), ("limits",))
    assert_read_alike(
        fleet, *lists, ("log", "failed"), ("validate", "failed.json"), ("checkpoint", "fork", "failed", "--dry-run")
    )
    assert fleet.old("workers").json[0].keys() <= fleet.new("workers").json[0].keys()
    metrics = {(sample.name, *sample.labels) for sample in first.samples()}

    # A new producer that comes too early attaches to old runs, and its own wait for a new worker.
    submit(fleet.new, "running")
    submit(fleet.new, "items")
    until(lambda: "upgrade" in (first.log + second.log).lower())
    assert fleet.workers_of("items") == set()
    assert fleet.old("checkpoint", "export", "failed", "kept").code == fleet.new("delete", "failed").code == 0
    assert fleet.new("checkpoint", "--location", "kept", "resume", "failed").json["error_code"] == "provider_error"
    fleet.new("reply", "rejected", "reviewed", "--reject", "No")
    assert fleet.old("status", "rejected").json["error_code"] == "review_rejected"

    # A row's second call is answered only once both old workers are stopping, so the load outlasts the upgrade.
    held = model.on("Do job (two ", lambda call: Reply("Second", hold=gate, delay=0.05))
    rows = load(fleet.old, "old")
    until(lambda: len(held.calls) == 11)
    third = fleet.new_worker()
    rows += load(fleet.new, "new")
    first.kill()
    until(lambda: site.runs.events("running", "lease_lost"))
    fourth = fleet.new_worker()
    second.process.send_signal(signal.SIGTERM)
    gate.set()
    assert second.wait().code == 0

    # Only new workers are left. They write to the old runs, which the old producer still steers and reads.
    assert fleet.old("reply", "parked", "reviewed", "--approve").code == 0
    assert fleet.old("checkpoint", "resume", "failed").json["raw"] == "Accepted"
    site.start_worker("--queue", "night")
    fleet.until("completed", "running", "parked", "queued", "items", *rows)

    old_workers = {re.search(r"Worker (\S+) serves", worker.log)[1] for worker in (first, second)}
    for run in ("items", *rows):
        assert fleet.field(run, "format") == "1" or not fleet.workers_of(run) & old_workers
    assert any(len({it in old_workers for it in fleet.workers_of(run)}) == 2 for run in rows)
    assert (site.project.root / "tides.log").read_text() == "Oban\n"
    assert [len(site.calls(name)) for name in ("before", "judged", "reviewed", "advice")] == [1, 2, 2, 1]
    assert len(site.runs.events("parked", "inner_completed")) == 1
    # Only the calls that the killed worker had in flight are made again.
    asked = Counter(call.prompt for call in model.calls if "Do job (one " in call.prompt or call in held.calls)
    assert (len(asked), asked.total() - len(asked) <= 5) == (4 * ROWS, True)
    assert metrics <= {(sample.name, *sample.labels) for worker in (third, fourth) for sample in worker.samples()}

    for run in ("running", "parked", "failed", "rejected"):
        assert fleet.old("log", run).code == fleet.old("checkpoint", "info", run).code == 0
        assert_read_alike(fleet, ("status", run))
    assert_read_alike(fleet, ("runs",), ("checkpoint", "info", "failed"))
    assert_read_alike(fleet, ("checkpoint", "diff", "failed", "running"))
    listed = fleet.old("checkpoint", "list", "--limit", "1000").json
    assert [it["id"] for it in listed] == [it["id"] for it in fleet.new("checkpoint", "list", "--limit", "1000").json]
    assert any("each[" in it["trigger"] for it in listed)
    assert "Upgrade crewq" in fleet.old("status", "items").stderr

    # Each reads the other's archive of an old run, and the old producer forks what new workers wrote.
    for writer, reader, folder in ((fleet.new, fleet.old, "by_new"), (fleet.old, fleet.new, "by_old")):
        assert writer("checkpoint", "export", "parked", folder).code == 0
        assert reader("checkpoint", "--location", folder, "info", "parked").task("consulting")["raw"] == "Consulted"
    fork = fleet.old("checkpoint", "fork", "parked", "--set-output", "consulting=Edited").json
    assert [it["raw"] for it in fork["tasks"]] == [output_of("reviewed"), "Edited"]
    assert fleet.old("inbox").json == []


def test_an_old_worker_carries_on_from_what_a_new_one_recorded(site, model, gate, released_python):
    fleet = Fleet(site, released_python)
    write_project(site, gate)
    tools = [{"python": "harbour.tide"}, {"python": "harbour.consult"}]
    site.project.crew(task("shared", tools=tools, guardrail="Names a port", human_input=True), task("after"))
    asks = Reply(tool_calls=[ToolCall("tide", {"port": "Oban"}), ToolCall("consult")])
    model.on(marker("shared"), HttpError(503, "Busy"), asks, "First", "Second", "Third")

    new = fleet.new_worker()
    assert fleet.old("submit", "crew.json", "--id", "shared", "--detach").code == 0
    fleet.until("waiting", "shared")
    new.kill()
    fleet.old_worker()
    assert fleet.new("reply", "shared", "shared", "--feedback", "Shorter").code == 0
    until(lambda: len(site.runs.events("shared", "review_requested")) == 2)
    assert fleet.new("reply", "shared", "shared", "--approve").code == 0
    fleet.until("completed", "shared")

    # The release knows no such event.
    assert len(site.runs.events("shared", "inner_completed")) == 1
    assert [it["raw"] for it in fleet.old("status", "shared").json["tasks"]] == ["Third", output_of("after")]
    assert (site.project.root / "tides.log").read_text() == "Oban\n"
    assert len(site.calls("advice")) == 1
    assert_read_alike(fleet, ("status", "shared"))
