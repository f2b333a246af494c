import gc
import os
import signal
import threading

import pytest

from crewq.errors import BadInput
from crewq.testing import ScriptedModel
from producer.loading.crews import load_crew
from tests.cluster.servers import CLUSTER_VARIABLE, redis_for_tests
from tests.support import Project, Site
from tests.support.environment import isolate_environment
from tests.support.mcp_server import COMMAND_LINE
from tests.support.projects import default_answer

pytest_plugins = ["tests.support.fork_fixtures"]

WORKER_LOG_CHARS = 4000


def pytest_addoption(parser):
    parser.addoption("--through-litellm", action="store_true", help="Run workers with CREWQ_DIRECT_CALLS=false.")
    parser.addoption("--cluster", action="store_true", help="Give the fixtures a Redis Cluster of three nodes.")


def pytest_configure(config):
    # The process comes to hold every library that any test uses, and looking through that for garbage is slow.
    gc.set_threshold(50_000, 20, 20)
    isolate_environment()
    if config.getoption("through_litellm"):
        os.environ["CREWQ_DIRECT_CALLS"] = "false"
    if config.getoption("cluster"):
        os.environ[CLUSTER_VARIABLE] = "true"
    # A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that need the same slow import or program go to one process, to spare the others."""
    for item in items:
        if "shared_flows" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("flows"))
        elif "crewai_forks" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("crewai"))
        elif item.nodeid.startswith("tests/worker/models/"):
            item.add_marker(pytest.mark.xdist_group("litellm"))
        elif item.nodeid.startswith("tests/producer/console/"):
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        sites = {value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Site)}
        report.sections += [("worker log", worker.log[-WORKER_LOG_CHARS:]) for s in sites for worker in s.workers]
    return report


@pytest.fixture(scope="session")
def session_redis(tmp_path_factory):
    """A Redis that no worker listens to, shared by the tests of one pytest process."""
    with redis_for_tests(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_url(session_redis):
    return session_redis.url


@pytest.fixture(scope="session")
def session_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(session_model):
    """Has no rules yet, and answers each `task(name)` with `output_of(name)`."""
    session_model.reset()
    session_model.otherwise(default_answer)
    return session_model


@pytest.fixture
def gate():
    """For `Reply(hold=gate)`. It stays shut after a failure, so that the stuck run cannot reach into the next test."""
    return threading.Event()


@pytest.fixture(scope="session")
def session_fleet(tmp_path_factory, session_model):
    folder = tmp_path_factory.mktemp("fleet")
    with redis_for_tests(folder / "redis") as redis, Site(folder, session_model, redis) as site:
        site.start_worker("--allow-mcp-command", COMMAND_LINE)
        yield site


def cancel_leftovers(site):
    """A run that a test leaves going, say in a back-off, would call the model in the middle of a later test."""
    for run in site.redis.command("ZRANGE", site.redis.key("status", "running"), 0, -1):
        site.runs.cancel(run)


@pytest.fixture
def fleet(session_fleet, model):
    """Shares one Redis and one worker between tests. Break neither."""
    env = session_fleet.env.copy()
    yield session_fleet
    session_fleet.env = env
    cancel_leftovers(session_fleet)


@pytest.fixture
def site(tmp_path, model):
    """A Redis for this test alone, with no worker yet."""
    with redis_for_tests(tmp_path / "redis") as redis, Site(tmp_path, model, redis) as site:
        yield site


@pytest.fixture
def embedded(tmp_path, model):
    """No CREWQ_REDIS_URL: each command starts what it needs."""
    with Site(tmp_path, model) as site:
        yield site


@pytest.fixture(scope="module")
def module_observed(tmp_path_factory, session_model):
    folder = tmp_path_factory.mktemp("operations")
    with redis_for_tests(folder / "redis") as redis, Site(folder, session_model, redis) as site:
        # A library's own variable must not be able to put prompts in the log.
        site.env |= {"LITELLM_LOG": "DEBUG", "OPENAI_LOG": "debug"}
        site.start_worker("--log-format", "json", "--log-level", "debug")
        yield site


@pytest.fixture
def observed(module_observed, model):
    """As `fleet`, but the crews of other folders' tests cannot use up this worker's cap on series."""
    yield module_observed
    cancel_leftovers(module_observed)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def refusal():
    def message(name="."):
        with pytest.raises(BadInput) as raised:
            load_crew(name)
        return str(raised.value)

    return message
