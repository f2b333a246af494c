"""Agents with MCP servers, on real workers."""

from pathlib import Path

import pytest
import yaml

from crewq.mcp.server import Server
from crewq.testing import Reply, ToolCall
from tests.support import AGENT, RedisServer, Site, marker, task, until
from tests.support.crewai_support import needs_crewai
from tests.support.mcp_server import COMMAND, COMMAND_LINE, HttpTill
from worker.steps.endings import Failed
from worker.tools.mcp.access import McpAccess

TOKEN = "till-0123456789abcdefghij"


@pytest.fixture(scope="module")
def session_till():
    with HttpTill() as till:
        yield till


@pytest.fixture
def till(session_till):
    session_till.seen.clear()
    return session_till


@pytest.fixture(scope="module")
def session_shop(tmp_path_factory, session_model, session_till):
    folder = tmp_path_factory.mktemp("mcp")
    with RedisServer(folder / "redis") as redis, Site(folder, session_model, redis) as site:
        site.env["TILL_PASS"] = TOKEN
        site.start_worker("--allow-endpoint", session_till.url, "--allow-mcp-env", "TILL_PASS", "--provider-retries", 1)
        yield site


@pytest.fixture
def shop(session_shop, model):
    return session_shop


def use(till, tool, **arguments):
    return Reply(tool_calls=[ToolCall(f"mcp_127_0_0_1_{till.port}_mcp_{tool}", arguments)])


def results(call):
    return [message["content"] for message in call.messages if message["role"] == "tool"]


def test_filtered_tools_are_called_with_the_workers_key_which_is_not_stored(shop, till):
    calls = [use(till, "charge", amount=5), use(till, "charge", amount=500), use(till, "refund_all")]
    turns = shop.model.on(marker("a"), *calls, f"Done with {TOKEN}")
    rule = {"type": "static", "blocked_tool_names": ["refundAll", "wipe"]}
    server = {"url": till.url, "headers": {"Authorization": "Bearer ${TILL_PASS}"}, "tool_filter": rule}
    done = shop.runs.result(task("a"), agent={"mcps": [server]})
    charged, over, blocked = results(turns.calls[3])
    assert (charged, "Over the limit" in over, "there is no tool" in blocked) == ("Charged 5", True, True)
    assert (till.seen, f"Bearer {TOKEN}" in till.tokens) == (["charge 5", "charge 500"], True)
    assert TOKEN not in shop.redis.everything_written()
    assert "names tools that it lacks: wipe" in shop.producer("log", done.id).stdout


def test_function_filters_the_tools(shop, till):
    rules = shop.project.module("""
        async def by_role(context, tool):
            return tool["original_name"] == "refundAll" and context.agent.role == "Clerk"

        def by_name(tool):
            return tool["name"] == "charge"
    """)
    servers = [{"url": till.url, "tool_filter": rules(name)} for name in ("by_role", "by_name")]
    shop.runs.result(task("a"), agent={"role": "Clerk", "mcps": servers})
    assert [name.partition("_mcp_")[2] for name in shop.calls("a")[0].tools] == ["refund_all", "charge"]


def test_server_that_is_missing_fails_the_task_until_it_is_back_or_left_out(shop, till):
    agent = {"mcps": [{"url": till.url}]}
    with till.stopped():
        failed = shop.runs.result(task("a"), agent=agent)
        assert (failed.error_code, shop.calls("a")) == ("mcp_unavailable", [])
        assert all(words in failed.error for words in (till.url, "cannot be reached", "--without mcps"))
        shop.project.crew(task("b"), agents={"keeper": AGENT | agent})
        assert shop.submit("--without", "mcps").code == 0
    assert shop.runs.resume(failed.id).status == "completed"


def test_later_tasks_server_is_refused_before_any_model_is_paid(shop):
    agents = {"keeper": AGENT, "clerk": AGENT | {"mcps": [COMMAND]}}
    failed = shop.runs.result(task("a"), task("b", agent="clerk"), agents=agents)
    assert (failed.error_code, shop.model.calls) == ("mcp_not_allowed", [])
    assert f"--allow-mcp-command '{COMMAND_LINE}'" in failed.error


@pytest.mark.parametrize(
    ("server", "fix"),
    [
        (Server("stdio", ("till", "--safe")), None),
        (Server("stdio", ("till", "--safe"), (("TILL", "${TILL}"),)), None),
        (Server("sse", ("https://till.example/mcp/v1?x=1",)), None),
        (Server("stdio", ("till",)), "--allow-mcp-command till."),
        (Server("stdio", ("till", "--safe", "x")), "--allow-mcp-command 'till --safe x'"),
        (Server("stdio", ("till", "--safe"), (("NODE_OPTIONS", "x"),)), "--allow-mcp-env NODE_OPTIONS"),
        (Server("stdio", ("till", "--safe"), (("TILL", "${HOME}"),)), "--allow-mcp-env HOME"),
        (Server("sse", ("https://till.example/mcp?x=${HOME}",)), "--allow-mcp-env HOME"),
        (Server("sse", ("https://till.example/other?key=${TILL}",)), "--allow-endpoint https://till.example/other."),
        (Server("sse", ("https://till.example/${TILL}/sse",)), "--allow-endpoint https://till.example/."),
        (Server("sse", ("https://till.example/mcp",), (("A", "${UNSET}"),)), "needs UNSET"),
    ],
)
def test_worker_allows_only_what_its_operator_listed(server, fix, monkeypatch):
    monkeypatch.setenv("TILL", "front")
    access = McpAccess(endpoints=["https://till.example/mcp"], commands=["till --safe"], variables=["TILL", "UNSET"])
    if fix is None:
        assert all(value == "front" for _, value in access.allowed(server, is_from_code=False).settings)
    else:
        with pytest.raises(Failed) as raised:
            access.allowed(server, is_from_code=False)
        assert fix in raised.value.cause


def test_missing_package_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(Failed, match=r"pip install 'mcp.*--without mcps"):
        McpAccess(commands=["*"]).allowed(Server("stdio", ("till",)), is_from_code=False)


def test_next_worker_sends_the_same_prompt_and_needs_no_server(site, till, gate):
    options = ("--allow-endpoint", till.url, "--lease", 1)
    victim = site.start_worker(*options)
    turns = site.model.on(marker("a"), use(till, "charge", amount=5), Reply("Stale", hold=gate), "Done")
    run = site.runs.start(task("a"), agent={"mcps": [{"url": till.url}]})
    until(lambda: len(turns.calls) == 2)
    victim.kill()
    with till.stopped():
        site.start_worker(*options)
        assert site.runs.finish(run).raw == "Done"
    assert (turns.calls[2].body, results(turns.calls[2]), till.seen) == (
        turns.calls[1].body,
        ["Charged 5"],
        ["charge 5"],
    )


def test_embedded_mode_starts_the_server_of_a_yaml_crew_and_ends_it(embedded):
    server = COMMAND | {"env": {"TILL": "back"}, "tool_filter": {"allowed_tool_names": ["receipt"]}}
    embedded.project.write("config/agents.yaml", yaml.dump({"keeper": AGENT | {"mcps": [server]}}))
    embedded.project.write("config/tasks.yaml", yaml.dump({"a": task("a")}))
    turns = embedded.model.on(marker("a"), lambda call: Reply(tool_calls=[ToolCall(*call.tools)]), "Done")
    assert embedded.producer("submit", ".").code == 0
    process, place, *_ = results(turns.calls[1])[0].split()
    assert place == "back"
    until(lambda: not Path("/proc", process).exists())


CLASS = """
    from crewai import Agent, Crew, Task
    from crewai.mcp import MCPServerStdio
    from crewai.project import CrewBase, crew
    from mcp import StdioServerParameters

    @CrewBase
    class Shop:
        mcp_server_params = [StdioServerParameters(**{command})]

        @crew
        def crew(self):
            server = MCPServerStdio(**{command}, env={{"TILL": "own"}}, tool_filter=lambda it: it["name"] == "receipt")
            clerk = Agent(**{agent}, tools=self.get_mcp_tools("charge"), mcps=[server])
            return Crew(agents=[clerk], tasks=[Task(description="{job}", expected_output="A sale", agent=clerk)])
"""


@needs_crewai
def test_servers_of_a_crewai_class(fleet):
    module = fleet.project.module(CLASS.format(command=COMMAND, agent=AGENT, job=marker("a")))("Shop")["python"]

    def sell(call):
        charges = [ToolCall("charge", {"amount": amount}) for amount in (5, 500)]
        return Reply(tool_calls=[*charges, ToolCall(call.tools[1])])

    turns = fleet.model.on(marker("a"), sell, "Done")
    result = fleet.producer("submit", module.replace(".", ":"))
    assert result.code == 0, result.stderr
    charged, over, receipt = results(turns.calls[1])
    assert (charged, over.startswith("Error: "), receipt.split()[1]) == ("Charged 5", True, "own")
    assert [tool["function"]["parameters"].get("required") for tool in turns.calls[0].body["tools"]] == [
        ["amount"],
        None,
    ]


ADAPTED = """
    from pathlib import Path

    from crewai import Agent, Crew, Task
    from crewai_tools import MCPServerAdapter

    def build():
        server = {command!r} if Path(__file__).with_suffix(".up").exists() else dict(command="no-such-server")
        clerk = Agent(**{agent}, tools=MCPServerAdapter(server, "charge").tools)
        return Crew(agents=[clerk], tasks=[Task(description="{job}", expected_output="A sale", agent=clerk)])

    def run():
        return build().kickoff().raw
"""


@needs_crewai
def test_adapter_is_left_out_of_a_run_without_mcps_and_of_no_other(fleet):
    module = fleet.project.module(ADAPTED.format(command=COMMAND, agent=AGENT, job=marker("a")))("x")["python"][:-2]
    refused = fleet.producer("submit", f"{module}:build")
    assert (refused.code, "no-such-server" in refused.stderr, "--without mcps" in refused.stderr) == (2, True, True)
    for name in ("build", "run"):
        result = fleet.producer("submit", f"{module}:{name}", "--without", "mcps")
        assert result.code == 0, result.stderr

    fleet.project.write(f"{module}.up", "")
    assert fleet.producer("submit", f"{module}:build").code == 0
    assert [call.tools for call in fleet.calls("a")] == [[], [], ["charge"]]
