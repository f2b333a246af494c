"""What the transport does on a cluster, one command at a time."""

from functools import partial
from zlib import crc32

import pytest
import redis

from crewq.errors import NoSuchRun, NotFound, RedisUnavailable
from crewq.service.fleet.diagnosis import diagnose
from crewq.service.session import Session
from crewq.store import Address, Store
from crewq.store.server import UNSHARDED_RUNS
from crewq.store.transport import routing
from crewq.store.transport.connection import Connection
from tests.cluster.servers import RedisCluster, slot_of
from tests.crewq.store.rig import RUN, Rig, chain, crew
from tests.support import until

MOVING = "moving this namespace's slot"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    home = shared_cluster.home
    yield shared_cluster
    shared_cluster.home = home


@pytest.fixture
def namespace(request):
    """The same on every run, and in a slot that no other test here has moved."""
    return f"test-{crc32(request.node.name.encode())}"


@pytest.fixture
async def rig(cluster, namespace):
    rig = Rig(Address(cluster.url, namespace))
    rig.key = partial(cluster.key, namespace=namespace)
    yield rig
    await rig.store.close()


@pytest.fixture
async def connection(cluster, namespace):
    connection = Connection(Address(cluster.url, namespace))
    yield connection
    await connection.close()


def dumps(cluster, slot):
    found = {}
    for node in cluster.nodes:
        with node.client() as client:
            for key in node.keys_in(slot):
                if ":wake:" not in key:
                    client.execute_command("ASKING")
                    # The dump of a hash table follows its order in memory, which even a read can change.
                    read = {b"hash": client.hgetall, b"set": client.smembers}.get(client.type(key), client.dump)
                    client.execute_command("ASKING")
                    found[key] = read(key)
    return found


async def test_a_namespace_lives_in_one_slot_whatever_its_runs_are_called(rig, cluster, namespace):
    before = set(cluster.command("KEYS", "*"))
    await (await rig.start(crew("a"), run="{other}")).commit()
    assert await rig.statuses("{other}") == ["completed", "completed"]
    written = set(cluster.command("KEYS", "*")) - before
    assert rig.key("run", "{other}") in written
    assert written <= set(cluster.keys_in(slot_of(namespace))) | {rig.key("wake", "default")}


async def test_callers_see_plain_keys_and_a_text_that_looks_like_one_is_kept(connection):
    first, second, hint = connection.key("log", "1"), connection.key("log", "2"), connection.key("wake", "q")
    await connection.pipeline([("XADD", key, "0-1", "text", key) for key in (first, second)], atomic=True)
    streams = await connection.call("XREAD", "BLOCK", 10, "STREAMS", first, second, 0, 0, blocks=True)
    assert streams == [[key, [["0-1", ["text", key]]]] for key in (first, second)]
    await connection.call("LPUSH", hint, second)
    assert await connection.call("BLPOP", hint, 1, blocks=True) == [hint, second]


@pytest.mark.parametrize("moved", ["none", "run", "open", "definition", "all but the run", "all"])
async def test_while_a_slot_is_split_reads_are_right_and_no_script_runs(rig, cluster, namespace, moved, monkeypatch):
    monkeypatch.setattr(routing, "MIGRATION_PATIENCE_SECONDS", 0)
    store, slot = rig.store, slot_of(namespace)
    attempt = await rig.start()
    await rig.submit(crew("c"), run="queued")
    cluster.begin_migration(slot, cluster.spare)
    goes = {"none": lambda _: False, "all": lambda _: True, "all but the run": lambda key: ":run:" not in key}
    cluster.move_keys(
        list(filter(goes.get(moved, lambda key: f":{moved}:" in key), cluster.keys_in(slot))), cluster.spare
    )
    before = dumps(cluster, slot)

    assert await rig.statuses() == ["running", "running", "pending"]
    assert await store.logs.next_events(RUN, None) == await store.logs.events(RUN)
    with pytest.raises(NoSuchRun):
        await store.logs.record("absent")
    for script in (
        lambda: store.attempts.renew([attempt.claim], 1),
        lambda: store.runs.cancel(RUN),
        lambda: rig.submit(chain()),
        store.fleet.sweep,
        rig.claim,
        attempt.record,
    ):
        with pytest.raises(RedisUnavailable, match=MOVING):
            await script()
    assert dumps(cluster, slot) == before

    cluster.finish_migration(slot, cluster.spare)
    await attempt.commit()
    assert sorted(each.claim.run for each in await rig.claim()) == ["queued", RUN]
    assert await rig.statuses() == ["running", "completed", "running"]


async def test_half_a_slot_is_not_trusted_after_its_source_fails_over(tmp_path, monkeypatch):
    monkeypatch.setattr(routing, "MIGRATION_PATIENCE_SECONDS", 0)
    with RedisCluster(tmp_path) as cluster:
        replica, slot, rig = cluster.add_replica(cluster.home), slot_of("default"), Rig(Address(cluster.url))
        attempt = await rig.start()
        cluster.begin_migration(slot, cluster.spare)
        cluster.move_keys([gone := cluster.key("open", RUN)], cluster.spare)
        with pytest.raises(RedisUnavailable, match=MOVING):
            await attempt.record()
        until(lambda: (keys := replica.keys_in(slot)) and gone not in keys)
        replica.cluster("FAILOVER", "TAKEOVER")
        until(lambda: all(f"slave {replica.id}" in node.cluster("NODES") for node in cluster.nodes))
        with pytest.raises(RedisUnavailable, match=MOVING):
            await rig.store.attempts.renew([attempt.claim], 1)

        # A node ignores what it hears of a slot that it is importing.
        cluster.spare.cluster("SETSLOT", slot, "NODE", replica.id)
        until(lambda: cluster.spare.is_up)
        cluster.home = replica
        cluster.begin_migration(slot, cluster.spare)
        cluster.finish_migration(slot, cluster.spare)
        await attempt.commit()
        assert await rig.statuses() == ["running", "completed", "queued"]
        await rig.store.close()


async def test_server_facts_are_those_of_the_shard_that_has_the_namespace(rig, cluster):
    cluster.command("CONFIG", "SET", "maxmemory", 10**10)
    info = await rig.store.server.info()
    assert (info.is_cluster, info.max_memory) == (True, 10**10)


async def test_user_that_may_touch_only_its_namespace(cluster, namespace):
    for node in cluster.nodes:
        rules = (f"~crewq:{{{namespace}}}:*", "+@all", "-@dangerous", "+info")
        node.command("ACL", "SETUSER", "crews", "on", ">secret", *rules)
    url = cluster.url.replace("//", "//crews:secret@")
    own, other = Rig(Address(url, namespace)), Store(Address(url, "other"))
    await (await own.start(crew("a"))).commit()
    assert await own.statuses() == ["completed", "completed"]
    with pytest.raises(RedisUnavailable, match=r"ACL rules ~crewq:\{other\}:\*"):
        await other.logs.exists(RUN)
    await own.store.close()
    await other.close()


async def test_another_database_is_refused(cluster):
    # From version 9, a Valkey cluster may have more, and so answers as one server does.
    may_have_more = bool(cluster.nodes[0].command("CONFIG GET", "cluster-databases"))
    with pytest.raises(RedisUnavailable, match="no such database" if may_have_more else "only database 0"):
        await Store(Address(cluster.url.replace("/0", "/1"))).server.info()


async def test_runs_from_before_the_server_was_a_cluster_are_not_missed_in_silence(rig, cluster, namespace):
    async def warnings():
        async with Session.open(cluster.url, namespace=namespace) as session:
            return [finding.detail for finding in await diagnose(session) if finding.check == "keys"]

    await rig.submit(chain())
    assert await warnings() == []
    with redis.RedisCluster.from_url(cluster.url) as client:
        client.zadd(rig.address.key("runs"), {"old": 1})
        client.hset(rig.address.key("run", "old"), "format", 1)
    assert await warnings() == [UNSHARDED_RUNS]
    with pytest.raises(NotFound, match="from before it was one"):
        await rig.store.logs.record("old")
    with pytest.raises(NoSuchRun):
        await rig.store.logs.record("never")
    assert await rig.statuses() == ["running", "queued", "pending"]
