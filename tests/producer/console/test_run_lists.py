from playwright.sync_api import expect

from crewq.testing import HttpError, Reply
from producer.console.pages import runs
from tests.producer.console.articles import HOSTILE, definition_of, start, start_batch, unique
from tests.support import marker, task, until


def listed(tab):
    return tab.page.locator(".run-table .run-link")


def test_empty_lists_say_how_to_fill_them(new_tab, screen, empty_console):
    tab = new_tab(screen, on=empty_console)
    page = tab.open("/runs")
    tab.sees("No runs yet")
    tab.check("runs-empty")
    tab.press(page.get_by_role("link", name="Batches"))
    tab.sees("--each rows.csv")
    tab.check("batches-empty")


def test_the_list_is_live_and_its_filters_are_in_the_address(tab, console, gate):
    crew = unique("notes")
    console.model.on(marker("slow"), Reply(HOSTILE, hold=gate))
    console.model.on(marker("broken"), HttpError(400, "The prompt was refused"))
    failed = start(console, definition_of(console, task("broken"), name=crew), labels={"customer": "7"})
    console.runs.finish(failed)
    page = tab.open(f"/runs?crew={crew}")
    slow = start(console, definition_of(console, task("slow"), name=crew))
    tab.refresh()
    expect(listed(tab)).to_have_text([slow, failed])
    gate.set()
    console.runs.finish(slow)
    tab.refresh()
    tab.sees("<img src=")
    tab.check("runs")

    page.get_by_label("Status").select_option("completed")
    expect(page).to_have_url(f"{tab.url}/runs?status=completed&crew={crew}")
    expect(listed(tab)).to_have_text([slow])
    page.get_by_label("Label").fill("customer=7")
    tab.press("Filter")
    tab.sees("No run matches")

    page.get_by_label("Go to a run").fill(failed)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text(failed)


def test_older_runs_are_on_the_next_page_and_any_id_is_a_link(tab, console, monkeypatch):
    monkeypatch.setattr(runs, "_RUNS_A_PAGE", 1)
    definition = definition_of(console, task("a"), name=(crew := unique("paged")))
    odd, newer = (start(console, definition, run=unique(it)) for it in ('../a b?#"%2F', "newer"))
    page = tab.open(f"/runs?crew={crew}")
    expect(listed(tab)).to_have_text([newer])
    tab.press(page.get_by_role("link", name="Older runs"))
    tab.press(page.get_by_role("link", name=odd))
    expect(page.get_by_role("heading", level=1)).to_contain_text(odd)


def test_a_batch_shows_its_progress_and_is_cancelled_resumed_and_deleted(tab, console, gate):
    console.model.on(marker("bad"), HttpError(400, "No such invoice"), "Found after all")
    console.model.on(marker("slow"), Reply("In the end", hold=gate))
    definition = definition_of(console, task("read", description=marker("{row}")), name="invoices")
    batch = start_batch(console, definition, [{"row": it} for it in ("good", "bad", "slow", "fine")])
    for row in (1, 2, 4):
        console.runs.finish(f"{batch}-{row}")
    page = tab.open("/runs")
    counts = page.get_by_role("article").filter(has_text=batch).get_by_role("listitem")
    expect(counts).to_have_text(["2 completed", "1 failed", "1 running"])
    tab.check("runs-with-batch")
    tab.open("/batches")
    tab.check("batches")
    tab.open(f"/runs/{batch}")
    expect(listed(tab)).to_have_count(4)
    expect(page.locator("#figures")).to_contain_text("2202 model calls")
    tab.check("batch")
    tab.press(page.get_by_role("link", name="Failed"))
    expect(listed(tab)).to_have_text([f"{batch}-2"])

    tab.press("Cancel")
    tab.press("Cancel the batch")
    tab.sees("Cancelled 1 run.")
    gate.set()
    tab.press("Resume")
    tab.press("Resume the rows")
    tab.sees("The rows that had stopped go on.")
    until(lambda: all(console.runs.state(f"{batch}-{row}").status == "completed" for row in (2, 3)))
    tab.refresh()

    def answer_after_polls(route):
        """A page that loaded again on finding the batch gone would lose this answer."""
        answer = route.fetch()
        for _ in range(3):
            tab.refresh()
        route.fulfill(response=answer)

    tab.allow(404)
    page.route("**/delete", answer_after_polls)
    tab.press("Delete")
    tab.press("Delete the batch")
    tab.sees(f"Deleted batch {batch} and its 4 runs.")
