"""What every command that waits does: follow a run until it ends or needs a person, and report it."""

import asyncio
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from crewq.embedded.owner import WORKER_LOG
from crewq.embedded.server import FOLDER
from crewq.errors import CODE_FAULTS, BadInput, RedisUnavailable
from crewq.runs.drafts import Drafts
from crewq.runs.events import Event, TaskCompleted
from crewq.runs.history import Replay
from crewq.runs.state import RunState
from crewq.service.fleet.workers import holdups_of, watching_holdups
from crewq.service.runs import following, reading, reviews, streaming
from crewq.service.session import Session
from producer.cli import terminal
from producer.cli.asking import ask_for_reply
from producer.cli.local_project import LocalProject
from producer.cli.views.progress import Progress, showing_progress
from producer.display.errors import error_text
from producer.display.words import reply_hint, spent

if TYPE_CHECKING:
    from crewq.service.checkpoints.exporting import Mirror

EXIT_STATUS = {"completed": 0, "failed": 1, "cancelled": 1, "waiting": 3}
_FIXED_IN_THE_CREW = (
    *("context_overflow", "forbidden_code", "guardrail_exhausted", "missing_code", "output_file_error"),
    *("provider_error", "unknown_price"),
)
_FLEET_CHECK_SECONDS = 1.0


async def wait_and_report(session: Session, run: str, project: LocalProject, *, as_json: bool, since: int = 0) -> int:
    """Returns the exit status. Progress is shown for the events after `since`."""
    try:
        state = await _Waiter(session, await reading.replay(session, run), project, since).wait()
    except asyncio.CancelledError:
        if not await session.cancel_own(run):
            terminal.tell(f"Detached. The run goes on: `producer watch {shlex.quote(run)}`.")
            raise
        state = await reading.status(session, run)
    _report(state, session, as_json=as_json)
    return EXIT_STATUS[state.status]


async def report_detached(session: Session, run: str, *, as_json: bool) -> int:
    replay = await reading.replay(session, run)
    for notice in await holdups_of(session, replay):
        terminal.tell(notice)
    if as_json:
        terminal.result_json(replay.state.to_json())
    else:
        terminal.result(run)
    return 0


def _report(run: RunState, session: Session, *, as_json: bool) -> None:
    name = shlex.quote(run.id)
    if run.status == "completed":
        terminal.tell(f"Run {run.id} completed: {spent(run.usage)}.")
    elif run.status == "waiting":
        terminal.tell(f"Run {run.id} is waiting for a person. `producer inbox` shows what for. To reply:")
        terminal.tell("\n".join(f"  {reply_hint(review)}" for review in run.reviews[:10]))
    else:
        terminal.tell(f"Run {run.id} failed. {run.error}" if run.error else f"Run {run.id} was cancelled.")
        terminal.tell(f"`producer log {name}` shows each step, and `producer checkpoint resume {name}` carries on.")
        if run.error_code in CODE_FAULTS:
            log = f"{FOLDER}/{WORKER_LOG}" if session.is_embedded else "the worker's log"
            terminal.tell(f"The traceback, and whatever your code printed, is in {log}.")
        elif run.error_code in _FIXED_IN_THE_CREW:
            if run.error_code == "missing_code" and not session.is_embedded:
                terminal.tell("If several projects share this Redis, give the workers and runs of each a `--queue`.")
            terminal.tell(f"If you edit the crew's file, use `producer checkpoint fork {name} --crew CREW` instead.")
    if as_json:
        terminal.result_json(run.to_json())
    elif run.raw is not None:
        terminal.result(run.raw)


class _Waiter:
    def __init__(self, session: Session, current: Replay, project: LocalProject, since: int) -> None:
        self._session, self._project, self._since = session, project, since
        # The log is read again from its start, so that files are written for tasks that have already finished.
        self._replay, self._known = Replay(current.record), current.position
        self._once = terminal.Once()
        self._drafts = Drafts(self._replay)

    async def wait(self) -> RunState:
        self._definition = await reading.definition(self._session, self._replay.record)
        self._mirror: Mirror | None = None
        holdups = partial(holdups_of, self._session, self._replay)
        while True:
            with (
                showing_progress(self._replay, self._drafts) as progress,
                self._watching_drafts(),
                watching_holdups(holdups, self._once.tell, _FLEET_CHECK_SECONDS),
            ):
                self._once.show = progress.notice
                try:
                    await self._follow(progress)
                finally:
                    await self._copy(is_last=True)
            if self._replay.state.status != "waiting" or not terminal.can_ask() or not await self._ask():
                return self._replay.state

    def _watching_drafts(self) -> AbstractContextManager[None]:
        if not sys.stderr.isatty():
            return nullcontext()
        return streaming.watching_pieces(self._session, self._replay.record.id, self._drafts.take_piece)

    async def _ask(self) -> bool:
        """Whether the run has moved: by this person's reply, by another's, or by a time-out."""
        review = self._replay.state.reviews[0]
        asking, moving = asyncio.create_task(ask_for_reply(review)), asyncio.create_task(self._until_it_moves())
        try:
            await asyncio.wait((asking, moving), return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (asking, moving):
                task.cancel()
        self._known = self._replay.position + 1
        if not asking.done():
            moving.result()
            terminal.tell("\nThe run has moved on without this reply.")
        elif (reply := asking.result()) is None:
            return False
        else:
            try:
                await reviews.reply(self._session, review.run, review.task, *reply, review.review, self._project.folder)
            except BadInput as refusal:
                terminal.tell(error_text(refusal))
        return True

    async def _until_it_moves(self) -> None:
        while self._replay.last and not await following.next_events(self._session, self._replay):
            pass

    async def _copy(self, *, is_last: bool = False) -> None:
        # A flow that a function makes names its archive only once it has started.
        flow = self._replay.flow.started
        location = self._definition.crew.checkpoint.location or (flow and flow.location)
        if self._mirror is None and self._project.folder and location:
            from crewq.service.checkpoints.exporting import Mirror

            self._mirror = Mirror(self._session, self._replay.record.id, location)
        if self._mirror:
            self._once.tell(await self._mirror.update(self._replay.position, is_last=is_last))

    async def _follow(self, progress: Progress) -> None:
        replay = self._replay
        while replay.position < self._known or replay.state.status == "running":
            events = await following.next_events(self._session, replay, lambda error: self._once.tell(_outage(error)))
            for event in events:
                self._take(event, progress)
            if not events:
                self._known = 0
            await self._copy()

    def _take(self, event: Event, progress: Progress) -> None:
        if event.position > self._since:
            progress.event(event)
        self._drafts.take_event(event)
        self._replay.apply(event)
        # An embedded worker has written the file already, and a later task may have changed it since.
        is_ours_to_write = event.reused or not self._session.is_embedded
        if isinstance(event, TaskCompleted) and event.task is not None and is_ours_to_write:
            self._once.tell(self._project.write_output_file(self._definition, self._replay, event.task))


def _outage(error: RedisUnavailable) -> str:
    return f"{str(error).partition(': ')[0]}. Waiting for it to come back."
