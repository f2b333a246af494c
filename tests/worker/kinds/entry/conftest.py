import json
import shutil
import subprocess

import pytest

from crewq.service.runs import reviews, submitting
from crewq.spec.definition import Definition
from crewq.spec.options import Options
from crewq.spec.validate import validate
from tests.support import RedisServer, Site
from tests.support.mcp_server import HttpTill
from tests.worker.kinds.entry.cases import PROJECT, scripted


class FlowSite(Site):
    """One worker and one other process, both with CrewAI imported, on the project beside this file."""

    def start(self, python, till):
        self.till = till
        shutil.copytree(PROJECT, self.project.root, dirs_exist_ok=True)
        self.env |= {"HOME": str(self.folder), "XDG_DATA_HOME": str(self.folder), "CREWAI_DISABLE_TELEMETRY": "true"}
        self.env["FLOW_TOKEN"] = "tok-0123456789abcdef0123"
        self.worker = self.start_worker("--max-flows", "3", "--allow-endpoint", till.url, python=python)
        command = [python, "-P", "-m", "tests.worker.kinds.entry.on_crewai"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.crewai = subprocess.Popen(command, cwd=self.project.root, env=self.env, text=True, **pipes)

    def on_crewai(self, function, *arguments):
        print(json.dumps([function, *arguments]), file=self.crewai.stdin, flush=True)
        answer = json.loads(self.crewai.stdout.readline())
        assert "value" in answer, answer["raised"]
        return answer["value"]

    def start_entry(self, entry, inputs=None, module="compared", **options):
        """Gives the run's id."""
        Options(**options).edit(document := self.on_crewai("document", entry, module))
        root, run = self.project.root, submitting.new_run_id()
        definition = Definition(validate(document, root)[0])
        checked = definition.checked_inputs(inputs or {}, run, root)
        self.runs.in_session(lambda session: submitting.submit(session, definition, run, checked, root))
        return run

    def reply(self, review, action, text=""):
        """Gives the run once it has stopped moving again."""
        self.runs.in_session(lambda session: reviews.reply(session, review.run, review.task, action, text))
        return self.runs.finish(review.run)

    def take_effects(self):
        (log := self.project.root / "effects.log").touch()
        lines = log.read_text().splitlines()
        for file in (log, *self.project.root.glob("tally.db*")):
            file.unlink()
        return lines


@pytest.fixture(scope="package")
def shared_flows(tmp_path_factory, session_model, crewai_python):
    folder = tmp_path_factory.mktemp("flows")
    with RedisServer(folder / "redis") as redis, FlowSite(folder, session_model, redis) as site, HttpTill() as till:
        site.start(crewai_python, till)
        with site.crewai:
            yield site
            site.crewai.kill()


@pytest.fixture
def flows(shared_flows, model):
    model.otherwise(scripted)
    shared_flows.take_effects()
    return shared_flows
