"""The client, against real servers. `make test-live` runs these on version 2 of the SDK as well."""

import os
import signal
import sys
from pathlib import Path

import pytest

from crewq.mcp.connections import Connections
from crewq.mcp.declared import filled
from crewq.mcp.server import McpFailure, NotSent, Result, Server
from tests.support import until
from tests.support.mcp_server import COMMAND, HttpTill

STDIO = Server("stdio", (COMMAND["command"], *COMMAND["args"]), (("TILL", "front"),))
PATIENCE = 60


@pytest.fixture
def connections():
    yield (connections := Connections())
    connections.close()


@pytest.fixture(params=["streamable-http", "sse"])
def till(request):
    with HttpTill(request.param) as till:
        till.server = Server(request.param, (till.url,), (("Authorization", "Bearer of-the-till"),))
        yield till


def call(connections, server, tool, seconds=PATIENCE, **arguments):
    return connections.call(server, tool, arguments, seconds, "key-1")


def process_of(connections):
    return Path("/proc", call(connections, STDIO, "receipt").result().text.split()[0])


def until_the_end_is_noticed(caplog):
    """A call that is sent sooner counts as one that the server may have got, and is not sent again."""
    until(lambda: "closed the connection" in caplog.text)


def test_tools_are_listed_and_called(till, connections):
    charge = connections.tools(till.server).result()[0]
    assert (charge["description"], charge["inputSchema"]["required"]) == ("Charges an amount.", ["amount"])
    assert call(connections, till.server, "charge", amount=5).result() == Result("Charged 5", is_error=False)
    refused = call(connections, till.server, "charge", amount=500).result()
    assert (refused.is_error, "Over the limit" in refused.text, till.tokens) == (True, True, {"Bearer of-the-till"})


def test_call_that_takes_too_long_is_not_sent_again(till, connections):
    connections.tools(till.server).result()
    with pytest.raises(McpFailure, match="no answer within 1 s") as raised:
        connections.call(till.server, "stall", {"seconds": 99}, 1, "").result()
    assert "may have taken effect" in raised.value.as_result().text
    assert not call(connections, till.server, "charge", amount=1).result().is_error
    assert until(lambda: len(till.seen) > 1 and sorted(till.seen)) == ["charge 1", "stall"]


def test_server_that_restarts_is_found_again(till, connections, caplog):
    call(connections, till.server, "charge", amount=1).result()
    with till.stopped(), pytest.raises(McpFailure) as raised:
        call(connections, till.server, "charge", amount=2).result()
    assert raised.value.may_pass
    call(connections, till.server, "charge", amount=3).result()
    caplog.clear()
    with till.stopped():
        # Over streamable HTTP, the new server itself says that it does not know the session.
        if till.server.transport == "sse":
            until_the_end_is_noticed(caplog)
    call(connections, till.server, "charge", amount=4).result()
    assert till.seen == ["charge 1", "charge 3", "charge 4"]


def test_server_that_stops_in_mid_call_keeps_nobody_waiting(till, connections):
    stalled = connections.call(till.server, "stall", {"seconds": 999}, 999, "")
    until(lambda: till.seen)
    with till.stopped():
        assert "may have taken effect" in stalled.exception(PATIENCE).as_result().text
    assert till.seen == ["stall"]


@pytest.mark.parametrize("till", ["streamable-http"], indirect=True)
def test_refused_request_spares_the_others_on_its_connection(till, connections):
    connections.tools(till.server).result()
    stalled = connections.call(till.server, "stall", {"seconds": 1}, PATIENCE, "")
    until(lambda: till.seen)
    till.statuses.append(429)
    with pytest.raises(McpFailure, match="429 Too Many Requests"):
        call(connections, till.server, "charge", amount=1).result()
    assert stalled.result().text == "Stalled"


@pytest.mark.parametrize("till", ["streamable-http"], indirect=True)
def test_wrong_key_is_no_passing_trouble(till, connections):
    till.statuses += [401] * 3
    failure = connections.tools(till.server).exception()
    assert (str(failure), failure.may_pass) == ("answered 401 Unauthorized", False)


def test_one_process_serves_all_calls_is_replaced_and_is_ended(connections, caplog):
    receipts = [call(connections, STDIO, "receipt") for _ in range(3)]
    first = process_of(connections)
    assert {receipt.result().text for receipt in receipts} == {f"{first.name} front key-1\n[image: image/png]"}
    assert not isinstance(call(connections, STDIO, "crash").exception(), NotSent | None)
    second = process_of(connections)
    caplog.clear()
    os.kill(int(second.name), signal.SIGKILL)
    until_the_end_is_noticed(caplog)
    third = process_of(connections)
    connections.close()
    assert (len({first, second, third}), third.exists()) == (3, False)
    assert caplog.text.count("closed the connection") == 1


def test_server_is_named_without_the_values_of_its_variables(connections, caplog, monkeypatch):
    monkeypatch.setenv("PAT", "sesame")
    server = filled(Server("stdio", (*STDIO.target, "--pat", "${PAT}")))
    assert call(connections, server, "crash").exception()
    until_the_end_is_noticed(caplog)
    assert ("--pat '${PAT}'" in caplog.text, "sesame" in caplog.text) == (True, False)


def test_value_that_a_server_repeats_in_its_error_is_masked(connections, caplog, monkeypatch):
    caplog.set_level("DEBUG", "worker.mcp")
    monkeypatch.setenv("PAT", "open-sesame")
    server = filled(Server("stdio", ("sh", "-c", 'echo "No option $0" >&2', "${PAT}")))
    assert str(connections.tools(server).exception()).endswith("It last wrote: No option ${PAT}")
    assert ("wrote: No option ${PAT}" in caplog.text, "sesame" in caplog.text) == (True, False)


def test_address_that_is_all_a_variable_is_named_so(monkeypatch):
    monkeypatch.setenv("TILL", "https://till.example/sesame")
    assert str(filled(Server("sse", ("${TILL}/sse",)))) == "${TILL}/sse"


def test_idle_server_is_ended():
    process = process_of(Connections(idle_seconds=0.1))
    until(lambda: not process.exists())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (("no-such-program",), "cannot be started .No such file"),
        ((sys.executable, "-c", "exit('No licence')"), "It last wrote: No licence"),
    ],
)
def test_command_that_does_not_serve_is_explained(connections, command, cause):
    with pytest.raises(McpFailure, match=cause):
        connections.tools(Server("stdio", command)).result()


def test_command_that_never_answers_is_given_up(connections):
    with pytest.raises(McpFailure, match=r"no answer within 0\.2 s"):
        connections.tools(Server("stdio", ("sh", "-c", "while read line; do :; done"), connect_seconds=0.2)).result()
