import pytest

from tests.live.llama_server import LlamaServer
from tests.support import RedisServer, Site

WORKERS = 2


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    with LlamaServer(tmp_path_factory.mktemp("llama")) as server:
        yield server


@pytest.fixture(scope="session")
def live_site(tmp_path_factory, llama):
    folder = tmp_path_factory.mktemp("live")
    with RedisServer(folder / "redis") as redis, Site(folder, llama, redis) as site:
        yield site


@pytest.fixture
def live(live_site):
    """A fleet of two workers with one slot each, so that branches have to run on both."""
    for _ in range(WORKERS - sum(worker.running for worker in live_site.workers)):
        live_site.start_worker("--concurrency", 1, "--lease", 5, "--provider-retries", 1, wait=False)
    for worker in live_site.workers:
        if worker.running:
            worker.wait_until_ready()
    return live_site
