import shutil
import subprocess
from pathlib import Path

from httpx_sse import connect_sse
from playwright.sync_api import expect

from crewq.service.runs import reading, reviews
from crewq.testing import HttpError, Reply
from tests.producer.console.articles import ARTICLE, HOSTILE, SHORT, finished_article
from tests.support import marker, task, until
from tests.support.server import Server
from tests.worker.kinds.control import fanned


def test_a_run_shows_each_draft_verdict_tool_call_and_prompt(tab, console):
    page = tab.open(f"/runs/{finished_article(console, labels={'customer': '7'})}")
    expect(page.locator(".node.completed")).to_have_count(3)
    expect(page.locator("#result strong")).to_have_text("more black tea")
    rejected, accepted = page.locator(".draft-section").all()
    expect(rejected.locator("summary")).to_contain_text("rejected by length")
    expect(rejected).to_contain_text(SHORT)
    expect(accepted.locator("summary")).to_contain_text("accepted")
    expect(page.locator("#timeline .legend").last).to_contain_text("Rejected drafts")
    expect(page.get_by_role("row", name="write").locator("rect.is-rejected")).to_have_count(1)
    tab.check("run")

    tab.press(accepted.get_by_role("link", name="Prompt"))
    tab.sees("matches what was sent")
    sent = console.site.calls("write")[-1].messages
    assert page.locator(".message pre").all_text_contents() == [message["content"] for message in sent]
    tab.check("prompt")
    tab.press(page.locator(".back"))
    tab.press(page.locator("#graph").get_by_role("link", name="research"))
    expect(page.locator("#task")).to_contain_text('look_up({"query": "tea"})')
    expect(page.locator("#task")).to_contain_text("Three reports mention tea.")


def test_text_arrives_as_it_is_written_and_stays_text(tab, console, gate):
    text = f"{HOSTILE}\n\n{ARTICLE}"
    console.model.on(marker("write"), Reply(text, head_start=len(HOSTILE) + 20, hold=gate))
    run = console.runs.start(task("plan"), task("write"), task("check"), stream=True)
    until(lambda: console.site.calls("write"))
    page = tab.open(f"/runs/{run}?task=write")
    expect(page.locator("#writing")).to_have_text(text[: len(HOSTILE) + 20])
    expect(page.locator(".node.running")).to_contain_text("write")
    tab.check("run-writing")
    gate.set()
    expect(page.locator(".draft-section strong").last).to_have_text("more black tea")
    expect(page.locator("#writing")).to_be_empty()
    expect(page.locator(".node.completed")).to_have_count(3)
    expect(page.locator("main img")).to_have_count(0)


def test_a_stream_starts_with_the_text_so_far_and_ends_when_the_server_stops(console, gate):
    console.model.on(marker("a"), Reply("Calm today", head_start=4, hold=gate))
    run = console.runs.start(task("a"), stream=True)
    with Server(console.site) as server:
        client, path = server.client_with(None), f"/runs/{run}/writing?task=a"
        client.cookies["crewq_sign_in"] = console.cookie("viewer")
        until(lambda: console.site.calls("a"))
        with connect_sse(client, "GET", f"{path}&after={console.call(reading.replay, run).position}") as source:
            assert next(messages := source.iter_sse()).json()["text"] == "Calm"
            server.command.process.terminate()
            # A stream that the server had to cut off would raise here.
            assert list(messages) == []
        assert server.command.wait().code == 0
    gate.set()


def test_a_run_is_cancelled_resumed_with_a_budget_and_deleted(tab, console):
    tab.allow(422)
    run = console.runs.start(task("write", human_input=True), task("send"), budget={"max_tokens": 100})
    console.runs.finish(run)
    page = tab.open(f"/runs/{run}")
    expect(page.get_by_role("link", name="Review write")).to_have_attribute("href", f"../inbox/{run}/write")
    tab.check("run-waiting")
    tab.press("Cancel")
    tab.press("Cancel the run")
    tab.sees("The run is cancelled.")
    tab.press("Resume")
    tab.press("Resume the run")
    tab.sees("The run goes on.")
    console.runs.finish(run)
    console.call(reviews.reply, run, "write", "approve", "")
    assert console.runs.finish(run).status == "failed"

    tab.refresh()
    tab.sees("To carry on, resume it with a higher one.")
    expect(page.locator("main")).not_to_contain_text("producer")
    tab.press("Resume")
    page.get_by_label("Token limit").fill("lots")
    tab.press("Resume the run")
    tab.sees("The token limit should be a whole number")
    tab.check("run-failed")
    page.get_by_label("Token limit").fill("5000")
    with page.expect_navigation():
        tab.press("Resume the run")
    assert console.runs.finish(run).status == "completed"
    tab.refresh()
    tab.press("Delete")
    tab.press("Delete the run")
    tab.sees(f"Run {run} is deleted.")
    assert not console.call(reading.exists, run)


def test_a_reviewer_is_offered_no_action(new_tab, console):
    tab, run = new_tab(role="reviewer"), console.runs.result(task("a")).id
    page = tab.open(f"/runs/{run}")
    expect(page.locator("main button, main a[href*=fork]")).to_have_count(0)


def test_a_run_that_no_worker_serves_says_so(desktop, console):
    run = console.runs.start(task("a"), queue="nowhere")
    page = desktop.open(f"/runs/{run}")
    expect(page.locator(".notice.warn")).to_contain_text("nowhere")
    desktop.sees("It is waiting for a worker.")
    console.runs.cancel(run)


def test_a_fan_out_lists_its_items_and_opens_on_the_one_that_failed(tab, console):
    fanned.searching(console, *(f"firm {number}" for number in range(30)))
    console.model.on(marker("firm 27"), HttpError(400, "No such firm"))
    run = console.runs.result(*fanned.tasks()).id
    page = tab.open(f"/runs/{run}")
    expect(page.locator(".task-name")).to_contain_text("profile[27]")
    expect(page.locator("#task")).to_contain_text("No such firm")
    tab.press(page.locator(".task-name").get_by_role("link", name="profile"))
    expect(page.locator(".items tbody tr")).to_have_count(25)
    tab.check("run-items")
    tab.press(page.get_by_role("link", name="Next items"))
    tab.press(page.locator(".items").get_by_role("link", name="profile[25]"))
    expect(page.locator(".item-value")).to_contain_text("firm 25")


def test_a_long_run_opens_on_the_page_of_its_timeline_that_has_the_task(desktop, console):
    console.model.on(marker("t43"), "word " * 2000)
    run = console.runs.result(*(task(f"t{number}", context=[]) for number in range(45)), process="graph").id
    page = desktop.open(f"/runs/{run}?task=t43")
    expect(page.locator(".squares .completed")).to_have_count(45)
    expect(page.locator("#timeline")).to_contain_text("26–45 of 45")
    desktop.check("run-long")
    desktop.press(page.get_by_role("link", name="Show all"))
    expect(page.locator("pre").last).to_have_text("word " * 2000)


def test_an_address_of_nothing_in_a_run_is_not_found(console):
    fanned.searching(console, "x")
    run = console.runs.result(*fanned.tasks()).id
    with console.client("operator") as client:
        for rest in ("?task=b", "?task=profile[3]", "/steps/999", "/compare", "/fork?at=2", "/writing?task=b", "x"):
            assert client.get(f"/runs/{run}{rest}").status_code == 404, rest


def test_a_flow_shows_its_methods_and_state_and_is_forked_with_an_edit(new_tab, console, crewai_python):
    site, model = console.site, console.model
    shutil.copy(Path(__file__).parents[3] / "examples/triage/triage.py", site.project.root)
    model.on("a complaint or a question", "Complaint.")
    model.on("formal apology", "We regret the damage.")
    model.on("warm apology", "A new lamp will arrive tomorrow.", "So sorry about your lamp.")
    site.env |= {"HOME": str(site.folder), "XDG_DATA_HOME": str(site.folder), "CREWAI_DISABLE_TELEMETRY": "true"}
    worker = site.start_worker("--queue", "flows", python=crewai_python)
    submit = [
        "submit",
        "triage:Triage",
        "-i",
        "message=My lamp broke",
        "--queue",
        "flows",
        "--detach",
        "--id",
        run := "lamp",
    ]
    command = [crewai_python, "-P", "-m", "producer", *submit]
    with (site.folder / "submit.log").open("w") as log:
        subprocess.run(command, cwd=site.project.root, env=site.env, stdout=log, stderr=log, check=True)
    assert console.runs.finish(run).status == "waiting"

    for tab in (new_tab("phone"), new_tab("desktop")):
        page = tab.open(f"/runs/{run}")
        expect(page.locator(".node.waiting")).to_contain_text("apologise")
        expect(page.locator("#state")).to_contain_text("complaint")
        tab.check("run-flow")
        tab.press(page.locator("#timeline").get_by_role("link", name="letter"))
        expect(page.locator(".draft-section").first).to_contain_text("Do not promise a date.")
        expect(page.get_by_role("link", name="Prompt")).to_have_count(0)
        expect(page.locator(".node[aria-current]")).to_contain_text("apologise")
    tab.press(page.locator(".checkpoint").filter(has_text="classify").get_by_role("link"))
    page.get_by_label("tone").fill("formal")
    tab.sees("with its state edited")
    tab.check("fork-flow")
    tab.press("Start the fork")
    tab.sees("We regret the damage.")
    console.cancel_all()
    worker.kill()
