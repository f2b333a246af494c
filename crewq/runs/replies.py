"""What a waiting task shows a person, and what that person can say to it."""

from collections.abc import Sequence
from typing import Literal

from crewq.errors import BadInput
from crewq.runs.events import ReviewAnswered
from crewq.runs.state import Review
from crewq.text import one_line, printable, quoted

Action = Literal["approve", "feedback", "edit", "answer", "reject"]
APPROVALS = ("a", "approve", "y", "yes")


def one_reply(
    approve: bool = False,
    feedback: str | None = None,
    edit: str | None = None,
    answer: str | None = None,
    reject: str | None = None,
) -> tuple[Action, str]:
    texts: dict[Action, str | None] = {"approve": "" if approve else None, "feedback": feedback}
    texts |= {"edit": edit, "answer": answer, "reject": reject}
    if len(given := [(action, text) for action, text in texts.items() if text is not None]) != 1:
        raise BadInput("A reply is exactly one of approve, feedback, edit, answer and reject.", code="not_one_reply")
    return given[0]


def approving_label(labels: Sequence[str]) -> str | None:
    return next((label for label in labels if label.casefold() in ("approved", "approve")), None)


def allowed_actions(review: Review) -> tuple[Action, ...]:
    if review.draft is None:
        return ("answer", "reject")
    if review.question is None:
        return ("approve", "feedback", "edit", "reject")
    # A method's result may be any object, so there is no text to edit.
    can_approve = not review.labels or approving_label(review.labels)
    return ("approve", "feedback", "reject") if can_approve else ("feedback", "reject")


def require_allowed(review: Review, action: Action) -> None:
    if action in allowed_actions(review):
        return
    run, task = review.run, review.task
    if review.draft is None:
        raise BadInput(f"Task '{task}' asked a question.", code="answer_expected", run=run, task=task)
    if review.question is None:
        raise BadInput(f"Task '{task}' has a draft to review.", code="review_expected", run=run, task=task)
    cause = {
        "approve": f", and none of its labels is 'approved': {', '.join(review.labels)}",
        "edit": ", since a method's result cannot be edited",
    }.get(action, "")
    raise BadInput(f"Method '{task}' wants feedback{cause}.", code="feedback_expected", run=run, task=task)


def rejection_cause(reply: ReviewAnswered) -> str:
    """Continues the sentence "Task 'x' failed: "."""
    reason = one_line(reply.text, 500).removesuffix(".")
    return f"{reply.by or 'a person'} rejected it: {reason}. Resume the run to ask again."


def review_text(review: Review) -> str:
    wants, shown = ("asks", review.question) if review.draft is None else ("has a draft to review", review.draft)
    lines = [f"Task '{review.task}' of run {review.run} {wants}:", quoted(shown or "")]
    if review.draft is not None and review.question is not None:
        lines += ["It asks:", quoted(review.question)]
    if review.labels:
        lines.append(f"The reply decides between: {', '.join(map(one_line, review.labels))}.")
    if review.feedback:
        lines += ["A guardrail refused the last edit:", quoted(review.feedback)]
    if review.edit:
        lines += ["That edit, which has not replaced the draft, was:", quoted(review.edit)]
    return printable("\n".join(lines))
