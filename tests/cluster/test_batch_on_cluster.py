"""A batch on three primaries, while its slot moves and its primary dies."""

import json
import re
import threading

from crewq.testing import Reply
from tests.cluster.servers import RedisCluster, slot_of
from tests.support import Site, task, until

ROWS, WINDOW = 30, 10


def test_batch_outlives_a_slot_migration_and_a_failover(tmp_path, model):
    migrating, failing_over = threading.Event(), threading.Event()

    def answer(call):
        row = int(re.search(r"Row <(\d+)>", call.prompt)[1])
        return Reply(str(row), hold=migrating if row <= WINDOW else failing_over)

    model.otherwise(answer)
    with RedisCluster(tmp_path / "redis") as cluster, Site(tmp_path, model, cluster) as site:
        # The slot moves to the node that the URL names, so that the failover takes that address away too.
        slot, target = slot_of("default"), cluster.entry
        replica = cluster.add_replica(target)
        site.project.crew(task("a", description="Row <{n}>"))
        site.project.write("rows.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(1, ROWS + 1)))
        workers = [site.start_worker() for _ in range(2)]
        flags = ("--each", "rows.jsonl", "--max-active", WINDOW, "--json")
        producer = site.start_producer("submit", "crew.json", *flags)

        until(lambda: len(model.calls) == WINDOW)
        cluster.begin_migration(slot, target)
        cluster.move_keys(sorted(cluster.keys_in(slot))[::2], target)
        migrating.set()
        until(lambda: all("moving this namespace's slot" in worker.log for worker in workers))
        cluster.finish_migration(slot, target)

        until(lambda: len(model.calls) == 2 * WINDOW)
        # A worker logs one cause for each outage, and the other worker may have taken all those rows.
        until(lambda: all(it.log.rfind("Redis is back") > it.log.rfind("until it is back") for it in workers))
        written = target.command("INFO")["master_repl_offset"]
        until(lambda: replica.command("INFO")["slave_repl_offset"] >= written)
        target.kill()
        failing_over.set()
        until(lambda: all("cannot be reached" in worker.log for worker in workers))
        replica.cluster("FAILOVER", "TAKEOVER")

        result = producer.wait()
        outputs = [json.loads(line)["raw"] for line in result.stdout.splitlines()]
        assert (result.code, outputs, len(model.calls)) == (0, [str(n) for n in range(1, ROWS + 1)], ROWS)
        until(lambda: sum(worker.metric("crewq_runs_total", outcome="completed") or 0 for worker in workers) == ROWS)
        assert "Traceback" not in result.stderr + "".join(worker.log for worker in workers)
        doctor = site.producer("doctor", "--redis", cluster.spare.url)
        assert (doctor.code, "in cluster mode" in doctor.stdout) == (0, True)
