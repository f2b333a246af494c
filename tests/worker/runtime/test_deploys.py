"""Runs that wait while the project's code changes."""

from crewq.project.source_files import project_digest
from tests.support import output_of, task, until

SHOP = """
from pydantic import BaseModel
from crewq import Agent, Crew, Task

class Tide(BaseModel):
    height: int

def stamped(output):
    return True, f"{output.raw} STAMP"

def other(output):
    return False, "Never"

def sign(output):
    return f"{output.raw} at {output.tasks_output[0]['height']}"

keeper = Agent(role="Keeper", goal="g", backstory="b", llm="openai/gpt-4o-mini")

def job(name, **fields):
    return Task(name=name, description=f"Do job ({name}).", expected_output="e", agent=keeper, **fields)

def build():
    return Crew(name="shop", agents=[keeper], tasks=[TASKS], after_kickoff_callbacks=[sign])
"""


def deploy(site, tasks):
    site.project.write("shop.py", SHOP.replace("TASKS", tasks))


def digests(site):
    return [worker["project"] for worker in site.producer("workers", "--json").json if not worker["draining"]]


def test_a_parked_run_outlives_a_deploy_that_validate_passed(site):
    site.model.on("Do job (a).", '{"height": 3}')
    deploy(
        site, 'job("a", output_pydantic=Tide, callback=other), job("b", human_input=True), job("c", guardrail=stamped)'
    )
    site.start_worker("--reload")
    assert site.producer("submit", "shop:build", "--id", "parked").code == 3
    (before,) = digests(site)

    deploy(site, 'job("a"), job("b"), job("c", guardrail=other)')
    checked = site.producer("validate", "shop:build", "--open-runs", "--json")
    cause = "the task 'c' no longer has the stamped in its guardrail"
    assert (checked.code, checked.json["stranded"]) == (
        1,
        [{"run": "parked", "status": "waiting", "task": "c", "cause": cause}],
    )

    deploy(site, 'job("new"), job("a", guardrail=other), job("b"), job("c", guardrails=[other, stamped])')
    checked = site.producer("validate", "shop:build", "--open-runs", "--json")
    assert (checked.code, checked.json["open_runs"]) == (0, 1)
    until(lambda: digests(site) == [project_digest(site.project.root)] != [before])
    site.producer("reply", "parked", "b", "--approve")
    assert site.watch("parked").json["raw"] == f"{output_of('c')} STAMP at 3"


def test_open_runs_of_a_crew_file_need_the_code_of_their_unfinished_tasks(site):
    site.project.write("checks.py", "def tidy(output): ...")
    site.project.write("tools/sound.py", "def sound(): ...")
    site.project.crew(task("a", guardrail={"python": "checks.tidy"}), name="unrelated", queue="elsewhere")
    site.detach()
    site.project.crew(task("a", guardrail={"python": "checks.tidy"}), name="old name")
    renamed = site.detach()
    site.project.crew(task("a", tools=["custom:sound"]))
    tooled = site.detach()

    site.project.write("checks.py", "def neat(output): ...")
    (site.project.root / "tools/sound.py").unlink()
    site.project.crew(task("a", guardrail={"python": "checks.neat"}))
    checked = site.producer("validate", ".", "--open-runs")
    assert checked.code == 1
    assert checked.stdout.splitlines() == [
        f"{tooled} (running) needs to run 'a', but there is no tools/sound.py",
        f"{renamed} (running) needs to run 'a', but checks.py does not define 'tidy'",
    ]


def test_doctor_says_when_the_workers_of_a_queue_have_different_code(site):
    def finding():
        return next(it for it in site.producer("doctor", "--json").json if it["check"] == "project")

    site.project.write("checks.py", "")
    site.start_worker()
    site.project.write("output/made.py", "")
    site.start_worker()
    assert finding()["status"] == "ok"
    site.project.write("checks.py", "LIMIT = 1")
    site.start_worker()
    assert finding()["status"] == "warning"
    assert f"{project_digest(site.project.root)} on 1 worker" in finding()["detail"]


def test_a_task_waits_for_a_worker_that_has_its_code_and_then_fails_with_advice(site, tmp_path_factory):
    site.project.write("checks.py", "def tidy(output):\n    return True, output")
    site.project.crew(task("a", guardrail={"python": "checks.tidy"}))
    site.start_worker("--project", tmp_path_factory.mktemp("another"))
    failed = site.producer("submit", ".", "--id", "astray", "--json")
    assert (failed.json["error_code"], site.model.calls) == ("missing_code", [])
    assert "checks.py, which is not in this worker's project" in failed.stderr
    assert "of each a `--queue`" in failed.stderr
    assert {event.reason for event in site.runs.events("astray", "task_released")} == {"missing_code"}
