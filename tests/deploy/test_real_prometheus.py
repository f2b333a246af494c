"""A real Prometheus scrapes two real workers and a server, and answers every query that deploy/ holds."""

import math
import re

import pytest
import yaml

from tests.deploy.dashboards import DASHBOARDS, filled, queries, query_variables
from tests.deploy.programs import DEPLOY, program
from tests.deploy.prometheus_server import Prometheus
from tests.support import until, workload
from tests.support.ports import unused_port
from tests.support.server import Server

# no_bad passes 12 drafts and rejects 4. The judge passes 12. Of 13 first drafts, 10 pass.
KINDS = ["sloppy", "hopeless", "flaky", "sloppy", *["tidy"] * 9]
SLOTS = 2
# increase() extrapolates by up to one scrape interval, which with this many samples is under 5%.
SAMPLES = 25


def panel(prometheus, dashboard, title, **chosen):
    """The values of the panel's first query."""
    query = next(query for name, query in queries(DASHBOARDS[dashboard]) if name == title)
    return prometheus.values(filled(DASHBOARDS[dashboard], query, **chosen))


def options(prometheus, dashboard, variable):
    selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", filled(dashboard, variable["query"])).groups()
    return prometheus.api(f"label/{label}/values", **{"match[]": selector})


def test_dashboards_and_rules_show_a_known_workload(site, gate, tmp_path):
    program("prometheus")
    workload.script(site.model, hold=gate)
    workload.write_crew(site, "notes")
    workers = [site.start_worker("--concurrency", SLOTS, wait=False) for _ in range(2)]
    ports = {"worker": [worker.metrics_port for worker in workers], "server": [unused_port()]}
    with (
        Server(site, "--metrics-port", *ports["server"]) as server,
        Prometheus(tmp_path / "prometheus", **ports) as prometheus,
    ):
        for worker in workers:
            worker.wait_until_ready()
        workload.submit(site, *KINDS)
        server.client.get("/v1/runs")
        prometheus.wait_until_ready()
        check_the_backlog_while_every_slot_is_held(prometheus)

        # A rate needs a request that comes after a scrape of its series.
        until(lambda: prometheus.values("crewq_http_requests_total"))
        server.client.get("/v1/runs")
        gate.set()
        until(lambda: prometheus.values("sum(crewq_runs_total)") == [len(KINDS)])
        # One scrape is not a snapshot, but any that follows the last run's end has all of its figures.
        (scrapes,) = prometheus.values("max(count_over_time(crewq_runs_total[10m]))")
        enough = f"min(count_over_time(crewq_runs_total[10m])) > {max(scrapes, SAMPLES)}"
        until(lambda: prometheus.values(enough))

        check_that_every_query_has_data(prometheus)
        check_the_guardrail_figures(prometheus)
        check_the_rules(prometheus)


def check_the_backlog_while_every_slot_is_held(prometheus):
    queued = len(KINDS) - 2 * SLOTS
    until(lambda: prometheus.values("crewq_fleet_queue_depth") == [queued, queued])
    until(lambda: prometheus.values("crewq_worker_busy_slots") == [SLOTS, SLOTS])
    until(lambda: prometheus.values("crewq_fleet_workers") == [2, 2])
    until(lambda: prometheus.values("crewq_guardrail_exhausted_total{guardrail='no_bad'}") == [0, 0])

    until(lambda: panel(prometheus, "fleet", "Queued tasks") == [queued])
    until(lambda: panel(prometheus, "fleet", "Backlog") == [queued])
    until(lambda: panel(prometheus, "fleet", "Workers by queue") == [2])
    until(lambda: panel(prometheus, "fleet", "Saturation") == [1])
    (trigger,) = yaml.safe_load((DEPLOY / "kubernetes/autoscaling.yaml").read_text())["spec"]["triggers"]
    until(lambda: prometheus.values(trigger["metadata"]["query"]) == [len(KINDS)])


def moment_with_every_gauge(prometheus):
    """On a busy machine a scrape can time out, which takes its target's gauges away from the moment that it began."""
    # No scrape that is still under way began as early as this.
    (at,) = prometheus.values("min(timestamp(up))")
    return prometheus.values("sum(up) == 3 and count(crewq_fleet_waiting_reviews) == 2", at) and at


def check_that_every_query_has_data(prometheus):
    at = until(lambda: moment_with_every_gauge(prometheus))
    expected = {"crew": ["notes"], "task": ["note"], "guardrail": ["llm_2", "no_bad"], "queue": ["default"]}
    for dashboard in DASHBOARDS.values():
        for variable in query_variables(dashboard):
            assert options(prometheus, dashboard, variable) == expected[variable["name"]]
        for chosen in ({}, {name: values[-1] for name, values in expected.items()}):
            for title, query in queries(dashboard):
                values = prometheus.values(filled(dashboard, query, **chosen), at)
                assert values, f"The panel '{title}' has no data"
                assert all(map(math.isfinite, values)), f"The panel '{title}' shows {values}"


def check_the_guardrail_figures(prometheus):
    def shown(title, **chosen):
        return sorted(panel(prometheus, "guardrails", title, **chosen))

    assert shown("Failure rate", guardrail="no_bad") == pytest.approx([4 / 16], abs=0.01)
    assert shown("Failure rate") == pytest.approx([4 / 28], abs=0.01)
    assert shown("Failure rate over time") == pytest.approx([0, 4 / 16], abs=0.01)
    assert shown("Worst guardrails") == pytest.approx([0, 4 / 16], abs=0.01)
    assert shown("First-draft pass rate") == pytest.approx([10 / 13], abs=0.01)
    assert shown("Exhausted retries") == pytest.approx([1], rel=0.1)
    assert shown("Spent on rejected drafts") == pytest.approx([4 * workload.REPLY_COST], rel=0.1)
    assert shown("Failure rate", crew="another") == []


def check_the_rules(prometheus):
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    for rule in rules:
        if rule["type"] == "recording":
            until(lambda name=rule["name"]: prometheus.values(name))
    until(lambda: prometheus.values("ALERTS{alertname='CrewqRetriesExhausted', guardrail='no_bad'}") == [1])
