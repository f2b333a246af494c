"""The tables in docs/crewai.md cover the installed CrewAI's fields, and say what crewq does with each."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from crewq.errors import InvalidCrew
from crewq.spec import crewai_fields
from crewq.spec.validate import validate
from tests.crewq.compat.field_effects import EFFECTS, PROVIDER_EFFECTS, SYNONYMS
from tests.support import AGENT, task
from tests.support.crewai_support import needs_crewai

PAGE = (Path(__file__).parents[3] / "docs/crewai.md").read_text(encoding="utf-8")
PARTS = {"Crew": crewai_fields.CREW, "Agent": crewai_fields.AGENT, "Task": crewai_fields.TASK, "LLM": crewai_fields.LLM}
# In a process of its own, since importing CrewAI changes the environment and the signal handlers.
SURVEY = """
import json
from crewai import LLM, Agent, Crew
from crewai.tasks.conditional_task import ConditionalTask
from crewq.compat.llms import llm_document

llms = {
    "native": LLM(model="gpt-4o", temperature=0, extra_body={"cache": False}),
    "litellm": LLM(model="groq/llama3", top_k=3),
    "local": LLM(model="ollama/llama3"),
    "compatible": LLM(model="dashscope/qwen-plus", api_key="unused", base_url="http://localhost:1/v1"),
}
kinds = {"Crew": [Crew], "Agent": [Agent], "Task": [ConditionalTask], "LLM": list(map(type, llms.values()))}
fields = {part: [name for kind in kinds[part] for name in kind.model_fields] for part in kinds}
print(json.dumps({"fields": fields, "llms": {name: llm_document(llm) for name, llm in llms.items()}}))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory, crewai_python):
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "CREWAI_DISABLE_VERSION_CHECK": "true"}
    printed = subprocess.check_output([crewai_python, "-c", SURVEY], cwd=tmp_path_factory.mktemp("survey"), env=env)
    return json.loads(printed.splitlines()[-1])


def table(part):
    section = PAGE.partition(f"### {part}\n")[2].partition("###")[0]
    rows = re.findall(r"^\| (`.*?`) \| (honoured|noticed|refused) \|(.*)\|$", section, re.MULTILINE)
    return [(name, status, why.strip()) for names, status, why in rows for name in re.findall("`(.+?)`", names)]


def crew_with(part, fields):
    agent = AGENT | {"Agent": fields, "LLM": {"llm": {"model": "gpt-4o"} | fields}}.get(part, {})
    crew = {"agents": {"keeper": agent}, "tasks": [task("a") | (fields if part == "Task" else {})]}
    return crew | (fields if part == "Crew" else {})


@needs_crewai
@pytest.mark.parametrize("part", PARTS)
def test_every_field_is_listed_once(installed, part):
    listed, rules = [name for name, _, _ in table(part)], PARTS[part]
    assert len(listed) == len(set(listed))
    assert {*installed["fields"][part], *rules.no_effect, *rules.refused} - set(listed) == set()


@pytest.mark.parametrize("part", PARTS)
def test_each_field_is_treated_as_listed(part, tmp_path):
    shown_to_work = {*EFFECTS[part], *SYNONYMS[part], *(PROVIDER_EFFECTS if part == "LLM" else ())}
    assert {name for name, status, _ in table(part) if status == "honoured"} == shown_to_work
    for name, status, why in table(part):
        if status == "noticed":
            (notice,) = validate(crew_with(part, {name: "set"}), tmp_path)[1]
            assert (notice.path[-1], notice.message) == (name, f"has no effect: {why}")
        elif status == "refused":
            with pytest.raises(InvalidCrew, match=f"{name}: is not (supported: {re.escape(why)}|a known field)"):
                validate(crew_with(part, {name: "set"}), tmp_path)


@needs_crewai
def test_each_kind_of_llm_object_keeps_its_address_and_settings(installed, tmp_path):
    def read(name):
        llm = validate(crew_with("Agent", {"llm": installed["llms"][name]}), tmp_path)[0].agents["keeper"].llm
        return llm.route, llm.base_url, llm.temperature, llm.additional_params

    assert read("native") == ("openai/gpt-4o", None, 0, {"cache": False})
    assert read("litellm") == ("groq/llama3", None, None, {"top_k": 3})
    assert read("local") == ("ollama/llama3", "http://localhost:11434/v1", None, {})
    assert read("compatible") == ("openai/qwen-plus", "http://localhost:1/v1", None, {})
    assert installed["llms"]["compatible"]["api_key_env"] == "DASHSCOPE_API_KEY"
