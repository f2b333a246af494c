"""litellm is loaded only for a call that needs it, off the event loop, and before the call's clock starts."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from crewq.spec.llm import LlmSpec
from crewq.testing import Reply, ScriptedModel, ToolCall
from tests.support import task, until
from tests.worker.models import first_calls
from tests.worker.models.routes import MODELS, only
from worker.models import router
from worker.models.model import Model


@pytest.fixture(scope="module")
def report(services):
    with ScriptedModel() as model:
        model.otherwise("Calm")
        models = [("openai/gpt-4o-mini", model.url, "key"), ("openai/o3", model.url, "key")]
        for name, path in (("anthropic", ""), ("gemini", "/v1beta"), ("azure", ""), ("ollama", "")):
            services[name].answer("Calm")
            models.append((MODELS[name], services[name].url + path, getattr(services[name], "key", None)))
        command = [sys.executable, "-m", first_calls.__name__, json.dumps(models)]
        printed = subprocess.check_output(command, cwd=Path(__file__).parents[3])
        return json.loads(printed) | {
            "requests": len(model.calls) + sum(len(services[n].paths) for n in MODELS if n in services)
        }


def test_only_a_call_that_needs_litellm_loads_it(report):
    assert [call["has_litellm"] for call in report["calls"]] == [False, *[True] * 5]


def test_nothing_is_imported_on_the_event_loop(report):
    assert report["on_loop"] == []


def test_nothing_is_imported_in_the_models_time(report):
    assert [(call["content"], call["timed"]) for call in report["calls"]] == [("Calm", [])] * 6


def test_rehearsals_send_nothing(report):
    assert report["requests"] == 6


def test_litellm_logs_only_through_the_workers_redacting_handler(report):
    assert report["litellm_log_handlers"] == 0


@pytest.mark.parametrize("is_direct", [True, False])
def test_a_worker_with_no_direct_route_has_litellm_before_its_first_task(site, is_direct):
    code = site.project.module("import sys\n\ndef look(inputs):\n    return {'loaded': 'litellm' in sys.modules}")
    site.start_worker("--direct-calls", str(is_direct))
    site.runs.result(task("a", description="Loaded: {loaded}"), before_kickoff_callbacks=[code("look")])
    assert f"Loaded: {not is_direct}" in site.model.calls[0].prompt


def test_a_worker_that_is_stopped_while_it_loads_exits_in_order(site):
    worker = site.start_worker("--direct-calls", "false", wait=False)
    until(lambda: "Loading litellm" in worker.log)
    worker.process.terminate()
    assert worker.wait().code == 0


async def test_loading_outlasts_a_cancelled_task_and_a_time_out(model, monkeypatch):
    model.otherwise("Calm")
    may_load, load = threading.Event(), router._load_litellm
    monkeypatch.setattr(router, "_load_litellm", lambda installed: may_load.wait() and load(installed))
    provider = router.Router(direct_calls=False)
    hasty = Model(LlmSpec(model="gpt-4o", base_url=model.url, timeout=0.001), "openai/gpt-4o", "key")
    cancelled, waiting = (asyncio.create_task(provider.complete(hasty, first_calls.REQUEST)) for _ in range(2))
    await asyncio.sleep(0)
    cancelled.cancel()
    try:
        assert (await asyncio.wait([waiting], timeout=0.05))[1] == {waiting}
    finally:
        may_load.set()
    waiting.cancel()
    patient = Model(LlmSpec(model="gpt-4o", base_url=model.url), "openai/gpt-4o", "key")
    assert (await provider.complete(patient, first_calls.REQUEST)).content == "Calm"


@only("anthropic")
@pytest.mark.parametrize("name", ["tokenizers", "fastuuid"])
def test_project_and_litellm_each_get_their_own_module_of_a_name(route, name):
    route.complete(Reply(tool_calls=[ToolCall("count")]), "Calm", tools=[{"python": f"{name}.count"}])
    assert route.requests[1].results == [("count", {}, f"Counted by our {name}")]
