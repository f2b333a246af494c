"""A Redis behind a name, as a managed service has it: it can restart, or give way to a replica."""

import asyncio
from contextlib import ExitStack, asynccontextmanager
from itertools import count

from tests.chaos.fleet.waiting import until
from tests.cluster.servers import redis_for_tests
from tests.support import waiting

_OPTIONS = ("--auto-aof-rewrite-min-size", "8mb", "--repl-diskless-sync-delay", 0)


class ManagedRedis:
    """Whoever holds `changing` is the only one to break it, and finds it up."""

    def __init__(self, folder):
        self.changing = asyncio.Lock()
        self._folders = (folder / f"redis-{number}" for number in count())
        self._servers, self._demoted = ExitStack(), None
        self._may_forget, self._relying = False, 0

    def __enter__(self):
        self.primary = self._new_server()
        return self

    def __exit__(self, *_):
        self._servers.close()

    @property
    def port(self):
        return self.primary.port

    @asynccontextmanager
    async def forgetting_nothing(self):
        """What is read or written in the block will not be taken back by a failover."""
        await until(lambda: not self._may_forget)
        self._relying += 1
        try:
            yield
        finally:
            self._relying -= 1

    async def restart(self, seconds_away):
        async with self.changing:
            self._end_demoted()
            self.primary.kill()
            await asyncio.sleep(seconds_away)
            await asyncio.to_thread(self.primary.start)

    async def switch_over(self):
        """The old primary keeps its connections, and answers them as a replica."""
        async with self._replica() as replica:
            await self._hand_over(replica)
            self._demoted, self.primary = self.primary, replica

    async def fail_over(self, seconds_away):
        """The primary dies when its replica has everything."""
        async with self._replica() as replica:
            await self._hand_over(replica)
            self.primary.kill()
            await asyncio.sleep(seconds_away)
            self.primary = replica

    async def fail_over_with_loss(self, seconds_lost, on_loss):
        """The primary goes on without its replica, and then dies. `on_loss` is told which runs that sets back."""
        async with self._replica() as replica:
            self._may_forget = True
            await until(lambda: not self._relying)
            await asyncio.to_thread(self._split_from, replica)
            await asyncio.sleep(seconds_lost)
            self.primary.command("CLIENT", "PAUSE", 600_000, "WRITE")
            on_loss({run for run, _ in _progress_on(self.primary).items() ^ _progress_on(replica).items()})
            self.primary.kill()
            self.primary, self._may_forget = replica, False

    @asynccontextmanager
    async def _replica(self):
        def is_ready():
            info = replica.command("INFO")
            is_rewriting = info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]
            is_online = self.primary.command("INFO").get("slave0", {}).get("state") == "online"
            return info["master_link_status"] == "up" and is_online and not is_rewriting

        async with self.changing:
            self._end_demoted()
            replica = await asyncio.to_thread(self._new_server)
            replica.command("REPLICAOF", "127.0.0.1", self.port)
            await asyncio.to_thread(waiting.until, is_ready)
            yield replica

    async def _hand_over(self, replica):
        def is_done():
            return self.primary.command("INFO")["master_failover_state"] == "no-failover"

        self.primary.command("FAILOVER", "TO", "127.0.0.1", replica.port)
        await asyncio.to_thread(waiting.until, is_done)
        assert replica.command("INFO")["role"] == "master"

    def _split_from(self, replica):
        written = self.primary.command("INFO")["master_repl_offset"]
        waiting.until(lambda: replica.command("INFO")["slave_repl_offset"] >= written)
        replica.command("REPLICAOF", "NO", "ONE")

    def _new_server(self):
        return self._servers.enter_context(redis_for_tests(next(self._folders), *_OPTIONS))

    def _end_demoted(self):
        if self._demoted:
            self._demoted.kill()
            self._demoted = None


def _progress_on(server):
    """How many events and memories each run has."""
    with server.client(decode_responses=True) as client:
        runs = client.zrange(server.key("runs"), 0, -1)
        return {run: (client.xlen(server.key("log", run)), client.zcard(server.key("remembered", run))) for run in runs}
