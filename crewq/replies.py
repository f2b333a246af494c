"""What a person can say to a task that waits."""

from typing import Literal

from crewq.errors import BadInput

Action = Literal["approve", "feedback", "edit", "answer"]


def one_reply(
    approve: bool = False, feedback: str | None = None, edit: str | None = None, answer: str | None = None
) -> tuple[Action, str]:
    texts: dict[Action, str | None] = {"approve": "" if approve else None, "feedback": feedback}
    texts |= {"edit": edit, "answer": answer}
    if len(given := [(action, text) for action, text in texts.items() if text is not None]) != 1:
        raise BadInput("A reply is exactly one of --approve, --feedback, --edit and --answer.")
    return given[0]
