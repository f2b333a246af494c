"""A pytest plugin with the fork servers. Under `-n`, the first process starts them and the others share them."""

import os
import sys
import tempfile
from contextlib import ExitStack

import pytest

from tests.support import RunningCommand, Worker
from tests.support.forks import Forks, fork_server

_FOLDERS = pytest.StashKey[dict]()
_COMMANDS, _CREWAI = "tests.support.commands_loaded", "tests.support.crewai_loaded"


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    config = session.config
    if hasattr(config, "workerinput"):
        config.stash[_FOLDERS] = config.workerinput["fork_servers"]
        return
    config.add_cleanup((stack := ExitStack()).close)
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="crewai-home-"))
    crewai_env = os.environ | {"HOME": home, "XDG_DATA_HOME": home, "CREWAI_DISABLE_VERSION_CHECK": "true"}
    config.stash[_FOLDERS] = {
        "commands": str(stack.enter_context(fork_server([_COMMANDS], os.environ)).folder),
        "crewai": str(stack.enter_context(fork_server([_COMMANDS, _CREWAI], crewai_env)).folder),
    }


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["fork_servers"] = node.config.stash[_FOLDERS]


@pytest.fixture(scope="session", autouse=True)
def forked_commands(pytestconfig):
    forks = Forks(pytestconfig.stash[_FOLDERS]["commands"], os.environ)
    # crewq starts its own processes with `sys.executable`.
    forks.executable = str(forks.python)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunningCommand, "forks", forks)
        yield forks


@pytest.fixture
def unforked(monkeypatch):
    """For a test of how a process ends. A fork skips Python's teardown, and a forked worker is no command's child."""
    monkeypatch.setattr(RunningCommand, "forks", None)


@pytest.fixture(scope="session")
def crewai_forks(pytestconfig):
    # By Python's version and not by a failed import, so that a broken install of CrewAI fails its tests.
    if sys.version_info >= (3, 14):
        pytest.skip("CrewAI needs Python 3.13 or earlier")
    return Forks(pytestconfig.stash[_FOLDERS]["crewai"], os.environ)


@pytest.fixture(scope="session")
def crewai_python(crewai_forks):
    """A program to use in place of the interpreter, which starts with CrewAI imported."""
    return str(crewai_forks.python)


@pytest.fixture
def preloaded_crewai(forked_commands, crewai_forks, crewai_python, monkeypatch):
    monkeypatch.setattr(forked_commands, "executable", crewai_python)
    monkeypatch.setattr(sys, "executable", crewai_python)
    monkeypatch.setattr(Worker, "forks", crewai_forks)
