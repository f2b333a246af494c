import json
import re

from playwright.sync_api import expect

from crewq.service.runs import reviews
from crewq.testing import Reply, ToolCall
from tests.producer.console.drafts import LETTER, SIGNED, review_path
from tests.support import until
from tests.support.projects import marker, task


def test_an_empty_inbox_says_what_would_fill_it_and_then_fills(tab, drafts):
    page = tab.open("/")
    tab.sees("Nothing is waiting")
    tab.check("inbox-empty")

    drafts.waiting(LETTER, labels={"customer": "7"})
    drafts.waiting('{"supplier": "Paper Mill", "total": 276.5}', name="extract", crew="invoices")
    drafts.waiting(Reply(tool_calls=[ToolCall("ask_human", {"question": "Which order?"})]), name="ask", crew="orders")
    tab.refresh()
    rows = page.locator(".reviews li")
    expect(rows).to_contain_text(["Your order A-1042 We are sorry", "supplier: Paper Mill", "Which order?"])
    expect(page.locator("#waiting-count")).to_have_text("3")
    tab.check("inbox")

    page.get_by_label("Crew", exact=True).fill("invoices")
    tab.press("Filter")
    expect(rows).to_contain_text(["Paper Mill"])
    expect(rows).to_have_count(1)
    tab.press(page.get_by_role("link", name="Clear"))
    tab.press(page.get_by_role("link", name="customer=7"))
    expect(rows).to_have_count(1)
    page.get_by_label("Label").fill("customer")
    tab.press("Filter")
    tab.sees("should be NAME=VALUE")


def test_feedback_brings_a_new_draft_with_its_changes_and_an_approval_ends_it(tab, drafts, console):
    second = LETTER.replace("on Thursday", "free of charge")
    console.model.on(marker("answer"), "Sorry about that.", LETTER, second)
    answer = task("answer", human_input={"timeout": 86400}, guardrail=SIGNED)
    answer["description"] += " Answer {message}"
    run = drafts.start(task("look_up"), answer, inputs={"message": "Two lamps are cracked."}, labels={"customer": "7"})
    page = tab.open("/inbox")
    tab.press(page.get_by_role("link", name="answer", exact=True))
    expect(page.locator("#draft h3")).to_have_text("Your order A-1042")
    for text in ("Answer Two lamps are cracked.", "Result of (look_up).", "is_signed passed", "the task fails"):
        tab.sees(text)
    tab.sees("is_signed rejected a draft")
    tab.check("review")

    tab.press("Feedback")
    page.get_by_label("What should change?").fill("Say that it is free.\nName no day.")
    tab.check("review-feedback")
    tab.press("Send feedback")
    tab.sees("Feedback sent.")
    drafts.waits(run)
    tab.open(review_path(run))
    tab.press("Changes")
    expect(page.locator("#draft del")).to_have_text("on Thursday")
    expect(page.locator("#draft ins")).to_have_text("free of charge")
    tab.check("review-changes")
    tab.press("Approve")
    tab.sees("Nothing is waiting")
    assert console.runs.finish(run).raw == second
    feedback = ("feedback", "Say that it is free.\nName no day.", "operator")
    assert drafts.replies(run) == [feedback, ("approve", "", "operator")]


def test_an_edit_that_a_guardrail_refuses_comes_back_with_the_reason(tab, drafts, console):
    run, following = drafts.waiting(LETTER, fields={"guardrail": SIGNED}), drafts.waiting(name="following")
    page = tab.open(review_path(run))
    tab.press("Edit")
    editor = page.get_by_label("Your version")
    expect(editor).to_have_value(LETTER)
    editor.fill("\nNew lamps are on their way.")
    tab.press("Approve with edits")
    tab.sees("A guardrail refused the last edit")
    expect(editor).to_have_value("\nNew lamps are on their way.")
    tab.check("review-refused")

    editor.fill("New lamps are on their way. Kind regards")
    tab.press("Approve with edits")
    tab.sees("Your edit is approved.")
    assert page.url.endswith(review_path(following, "following"))
    assert console.runs.finish(run).raw == "New lamps are on their way. Kind regards"
    expect(tab.open("/inbox").locator("#unsent")).to_be_hidden()


def test_json_is_shown_and_edited_as_fields(tab, drafts, console):
    invoice = {"supplier": 'The "Mill", Ltd', "number": 2**53 + 1, "lines": [{"item": "paper", "amount": 180}]}
    run = drafts.waiting(json.dumps(invoice), fields={"output_json": {"type": "object"}})
    page = tab.open(review_path(run))
    expect(page.locator("#draft dt").first).to_have_text("supplier")
    tab.check("review-fields")
    tab.press("Edit")
    page.get_by_label("lines › 1 › amount").fill("18.5")
    page.get_by_label("supplier").fill('The "Mill"')
    tab.check("review-edit-fields")
    tab.press("Edit as JSON")
    expect(page.locator("#text-edit")).to_have_value(re.compile('"amount": 18.5'))
    tab.press("Approve with edits")
    tab.sees("Your edit is approved.")
    edited = invoice | {"supplier": 'The "Mill"', "lines": [{"item": "paper", "amount": 18.5}]}
    assert console.runs.finish(run).result == edited


def test_a_question_is_answered_and_the_draft_that_follows_is_rejected(tab, drafts, console):
    run = drafts.waiting(Reply(tool_calls=[ToolCall("ask_human", {"question": "Which order?"})]), LETTER)
    page = tab.open(review_path(run))
    page.keyboard.type("aA-1042")
    tab.check("review-question")
    tab.press("Send answer")
    tab.sees("Answer sent.")
    drafts.waits(run)
    tab.open(review_path(run))
    tab.sees("operator answered")
    tab.press("Reject")
    page.get_by_label("Why do you reject it?").fill("Wrong customer")
    tab.press("Reject the task")
    tab.sees("Rejected.")
    assert console.runs.finish(run).error_code == "review_rejected"
    assert [it[:2] for it in drafts.replies(run)] == [("answer", "A-1042"), ("reject", "Wrong customer")]


def test_the_keyboard_alone_works_through_a_filtered_inbox(desktop, drafts):
    skipped = drafts.waiting(name="one")
    other = drafts.waiting(name="other", crew="elsewhere")
    approved, rejected = drafts.waiting(name="two", run="a/../b c?"), drafts.waiting(name="three")
    page = desktop.open("/inbox?crew=support")

    def keys(*names, then):
        page.wait_for_load_state()
        for name in names:
            page.keyboard.press(name)
        expect(page.locator("h1")).to_have_text(then)

    keys("j", "j", "k", "Enter", then="one")
    keys("n", then="two")
    keys("f", "x", "Escape", "a", "Enter", then="two")
    desktop.sees("Approve without what you typed?")
    keys("Tab", "Enter", then="three")
    keys("r", "N", "o", "Control+Enter", then="Inbox")
    assert [drafts.replies(run) for run in (skipped, other)] == [[], []]
    assert [drafts.replies(run)[0][:2] for run in (approved, rejected)] == [("approve", ""), ("reject", "No")]
    expect(page.locator("#unsent")).to_be_hidden()
    expect(page.locator(".reviews li")).to_have_count(1)


def test_typed_text_outlives_a_reload_and_a_colleague_who_replies_first(tab, drafts, console):
    run = drafts.waiting(LETTER, "A second draft")
    page = tab.open(review_path(run))
    tab.press("Feedback")
    page.get_by_label("What should change?").fill("Be brief.")
    tab.refresh()
    page.reload()
    expect(page.get_by_label("What should change?")).to_have_value("Be brief.")

    console.call(reviews.reply, run, "answer", "feedback", "Be warm.", by="Ana")
    drafts.waits(run)
    tab.refresh()
    for text in ("Ana sent it back", "Be warm.", "now has a new draft", "Your feedback was not sent.", "Be brief."):
        tab.sees(text)
    tab.sees("two cracked lamps")
    expect(tab.button("Send feedback")).to_have_count(0)
    tab.check("review-overtaken")

    tab.press(page.get_by_role("link", name="Show what waits now"))
    tab.press("Use it here")
    tab.press("Send feedback")
    tab.sees("Feedback sent.")
    assert drafts.replies(run)[-1] == ("feedback", "Be brief.", "operator")
    # Or its next draft could take an answer that is meant for the next test.
    drafts.waits(run)


def test_a_reply_to_a_draft_that_has_changed_is_refused_and_kept_even_past_its_run(desktop, drafts, console):
    desktop.allow(409, 404)
    run = drafts.waiting(LETTER, "A second draft")
    page = desktop.open(review_path(run))
    page.route("**/*seen=*", lambda route: route.fulfill(body="<p>"))
    desktop.press("Edit")
    page.get_by_label("Your version").fill("My careful words")
    console.call(reviews.reply, run, "answer", "feedback", "Again", by="Ana")
    drafts.waits(run)
    desktop.press("Approve with edits")
    desktop.sees("has changed since")
    assert len(drafts.replies(run)) == 1

    page.unroute_all()
    console.runs.cancel(run)
    desktop.stop_polling()
    desktop.refresh()
    desktop.sees("The run was cancelled.")
    assert console.site.producer("delete", run).code == 0
    desktop.open("/inbox")
    desktop.sees("My careful words")
    desktop.check("inbox-unsent")
    desktop.press("Discard")
    page.reload()
    expect(page.locator("#unsent")).to_be_hidden()


def test_each_item_of_a_fan_out_is_reviewed_beside_its_own_value(desktop, drafts, console):
    each = task("answer", human_input=True, for_each="inputs.orders")
    each["description"] += " Order {item.number}"
    run = drafts.start(each, inputs={"orders": [{"number": "A-1"}, {"number": "B-2"}]})
    desktop.open(review_path(run, "answer[1]"))
    desktop.sees("Order B-2")
    desktop.press("Approve")
    until(lambda: [it.task for it in console.runs.state(run).reviews] == ["answer[0]"])


def test_hostile_text_stays_text(desktop, drafts):
    hostile = '<img src=x onerror="alert(1)"></textarea><script>alert(1)</script> ![a](http://pictures.invalid/a.png)'
    hostile += " [b](javascript:alert(1)) [c](/logout) " + "W" * 300
    run = drafts.waiting(hostile, inputs={"<b>": hostile}, labels={"by": "<i>x</i>"}, run="<u>run</u>")
    for address in ("/inbox", review_path(run)):
        page = desktop.open(address)
        desktop.sees("<script>alert(1)</script>")
        expect(page.locator("main :is(img, script, b, i, u, [href^=javascript], [href$=logout])")).to_have_count(0)
        desktop.check()
    expect(page.locator("#text-edit")).to_have_value(hostile)
