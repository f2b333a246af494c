from playwright.sync_api import expect

from crewq.service.guardrails import trends
from tests.producer.console.articles import HOSTILE, LENGTH, SHORT, finished_article, unique
from tests.support import marker, task


def test_with_no_verdict_it_says_how_to_get_some(new_tab, screen, empty_console):
    tab = new_tab(screen, on=empty_console)
    tab.open("/guardrails")
    tab.sees("No verdicts in this period")
    tab.check("guardrails-empty")
    tab.open("/guardrails/drafts")
    tab.sees("No rejected drafts")
    tab.check("drafts-empty")


def test_rates_and_feedback_lead_to_their_drafts(tab, console):
    crew = unique("articles")
    first, second = finished_article(console, crew), finished_article(console, crew)
    console.model.on(marker("title"), HOSTILE)
    console.runs.result(task("title", guardrail=LENGTH | {"name": "headline"}, guardrail_max_retries=0), name=crew)
    page = tab.open(f"/guardrails?crew={crew}&since=1h")
    expect(page.locator(".stat").first).to_contain_text("60.0%3 of 5 checks")
    expect(page.locator(".trends tbody strong")).to_have_text(["100.0%", "50.0%"])
    expect(page.locator(".chart rect.bad").first).to_be_visible()
    tab.check("guardrails")
    tab.press(page.get_by_role("link", name="Rejected drafts"))
    expect(page.get_by_role("article")).to_have_count(3)
    expect(page.locator("main img")).to_have_count(0)
    tab.check("drafts")

    page.go_back()
    tab.press(page.get_by_role("link", name="By crew"))
    expect(page.locator(".trends tbody strong")).to_have_text(["60.0%"])
    tab.press(page.locator(".feedback").first)
    expect(page.locator("article .run-link")).to_have_text([second, first])
    expect(page.locator(".draft")).to_have_text([SHORT, SHORT])
    tab.press(page.get_by_role("link", name=first))
    expect(page.locator(":target")).to_contain_text("rejected draft 1")


def test_figures_from_a_sample_say_so_until_all_are_read(tab, console, monkeypatch):
    monkeypatch.setattr(trends, "QUICK", 40)
    crew = unique("many")
    for _ in range(4):
        console.runs.result(task("a", guardrail=LENGTH, guardrail_max_retries=0), name=crew)
    page = tab.open(f"/guardrails?crew={crew}")
    tab.sees("of about 4 runs")
    tab.sees("≈ 4 of ≈ 4 checks")
    tab.press(page.get_by_role("link", name="Read many more"))
    tab.sees("4 of 4 checks")
    expect(page.locator("main")).not_to_contain_text("≈")
