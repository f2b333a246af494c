"""What changes a run: fork, resume, reply and cancel. Each asks first."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from crewq.errors import BadInput
from crewq.figures import counted
from crewq.runs.replies import Action, allowed_actions
from crewq.runs.state import Review
from crewq.service.runs import control, reviews
from crewq.service.session import Session
from crewq.text import one_line
from producer.display.changes import Changes, input_as_text
from producer.ui.catalog import Catalog
from producer.ui.dialogs import Confirmation, Dialog, Editor, ReviewChoice
from producer.ui.marks import plain
from producer.ui.pages import EDITED, review_page
from producer.ui.selection import Place, Selection

if TYPE_CHECKING:
    from crewq.runs.fork_reuse import Decision

_ACTIONS = {"reuse": ("reuse", "green"), "set": ("edited", EDITED), "run": ("run", "bold cyan")}
_MOST_DECISIONS = 500


class Control:
    """Each method returns the run that it moved, or None if the person thought better of it."""

    def __init__(
        self, session: Session, catalog: Catalog, project: Path | None, ask: Callable[[Dialog[Any]], Awaitable[Any]]
    ) -> None:
        self._session, self._catalog, self._project, self._ask = session, catalog, project, ask
        self._started: set[str] = set()

    async def fork(self, selection: Selection, changes: Changes, preface: str = "") -> str | None:
        from crewq.runs.fork_reuse import Edits
        from crewq.service.checkpoints.forking import prepare_fork, start_fork

        parent, point = selection.history, selection.fork_point
        edits = Edits(changes.outputs, changes.inputs, changes.rerun, state=changes.state)
        fork = await prepare_fork(self._session, parent, point, edits, project=self._project)
        preface = "\n".join([preface, *(one_line(it, 500) for it in fork.notices)])
        if not await self._ask(Confirmation(f"Fork from {point.id}?", _fork_preview(preface, changes, fork.decisions))):
            return None
        return self._now_moving(await start_fork(self._session, parent, fork, project=self._project))

    async def resume(self, selection: Selection, changes: Changes) -> str | None:
        from crewq.service.checkpoints.forking import resume

        if changes:
            raise BadInput("Resuming would leave out your edits. Fork with f, or undo them with u.")
        # The run may have moved since the checkpoint was opened.
        now = await self._catalog.open(Place(selection.place.run))
        run, point = now.state, selection.checkpoint
        if point and point != now.fork_point:
            return await self.fork(selection, changes, "The run went on from here, so resuming starts a new run.")
        if run.status == "completed":
            raise BadInput(f"Run {run.id} has completed. Fork it to run any of it again.")
        if run.is_active and self._catalog.is_in_redis(run.id):
            raise BadInput(f"Run {run.id} has not stopped: it is {run.status}.")
        left = counted(sum(not task.is_finished for task in run.tasks), "task")
        if not await self._ask(Confirmation(f"Resume {run.id}?", Text(f"Finished work is kept, with {left} to go."))):
            return None
        return self._now_moving(await resume(self._session, now.history, point, project=self._project))

    async def reply(self, selection: Selection, task: str | None) -> str | None:
        """Answers `task` if it is waiting, and otherwise the first that is."""
        run = (await self._live(selection)).state
        if not run.reviews:
            raise BadInput(f"No task of run {run.id} is waiting for a person.")
        review = next((review for review in run.reviews if review.task == task), run.reviews[0])
        send, page = partial(self._send, review), review_page(review)
        if review.draft is None:
            was_sent = await self._ask(Editor(f"Answer {review.task}", "", partial(send, "answer"), page))
            return run.id if was_sent else None
        while choice := await self._ask(ReviewChoice(f"Review {review.task}", page, allowed_actions(review))):
            if choice == "approve":
                await send("approve", "")
                return run.id
            if choice == "feedback":
                editor = Editor(f"Feedback for {review.task}", "", partial(send, "feedback"), page)
            elif choice == "reject":
                editor = Editor(f"Why reject {review.task}? This fails the run", "", partial(send, "reject"), page)
            else:
                editor = Editor(f"Draft of {review.task}", review.edit or review.draft or "", partial(send, "edit"))
            if await self._ask(editor):
                return run.id
        return None

    async def cancel(self, selection: Selection) -> str | None:
        run = (await self._live(selection)).state
        if not run.is_active:
            raise BadInput(f"Run {run.id} has already ended: it is {run.status}.")
        effect = Text("Calls in flight are aborted. Finished work is kept, and the run can be resumed.")
        if not await self._ask(Confirmation(f"Cancel {run.id}?", effect)):
            return None
        if not await control.cancel(self._session, run.id):
            raise BadInput(f"Run {run.id} ended before it could be cancelled.")
        return run.id

    async def cancelled_by_quitting(self) -> list[str]:
        return sorted(self._started & await self._session.embedded_runs()) if self._started else []

    async def _live(self, selection: Selection) -> Selection:
        if not self._catalog.is_in_redis(selection.place.run):
            raise BadInput("This is an archive's copy of the run. Resume it with r first.")
        return await self._catalog.open(Place(selection.place.run))

    async def _send(self, review: Review, action: Action, text: str) -> None:
        if action == "edit" and text == review.draft:
            raise BadInput("The draft is unchanged. Press Escape, and then y to approve it as it is.")
        await reviews.reply(self._session, review.run, review.task, action, text, review.review, self._project)
        self._now_moving(review.run)

    def _now_moving(self, run: str) -> str:
        self._started.add(run)
        self._catalog.read_from_redis(run)
        return run


def _fork_preview(preface: str, changes: Changes, decisions: Sequence[Decision]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for kind, edited in (("input", changes.inputs), ("state", changes.state)):
        for name, value in edited.items():
            grid.add_row(Text(kind, EDITED), Text(one_line(name, 24)), Text(one_line(input_as_text(value))))
    for decision in decisions[:_MOST_DECISIONS]:
        grid.add_row(Text(*_ACTIONS[decision.action]), Text(one_line(decision.task, 24)), plain(decision.reason, "dim"))
    if len(decisions) > _MOST_DECISIONS:
        grid.add_row("", f"and {len(decisions) - _MOST_DECISIONS:,} more")
    to_run = sum(decision.action == "run" for decision in decisions)
    summary = f"{to_run:,} of {counted(len(decisions), 'task')} will run."
    return Group(Text(f"{preface}\n{summary}".strip()), Text(), grid)
