"""Tasks that wait for a person, and that person's replies."""

import asyncio
import secrets
from collections.abc import Sequence

import orjson

from crewq.errors import BadInput
from crewq.runs.events import ReviewAnswered, ReviewRequested
from crewq.runs.history import review_of
from crewq.runs.replies import Action, rejection_cause, require_allowed
from crewq.runs.state import Review
from crewq.spec.nodes import node_at
from crewq.store.logs import Logs
from crewq.store.transport.connection import Connection


class Reviews:
    def __init__(self, redis: Connection, logs: Logs) -> None:
        self._redis = redis
        self._logs = logs

    async def inbox(self, limit: int | None = None) -> list[Review]:
        """Oldest first."""
        entries = await self._redis.call("ZRANGE", self._redis.key("inbox"), 0, (limit or 0) - 1)
        return list((await self.read(entries)).values())

    async def count(self) -> int:
        return int(await self._redis.call("ZCARD", self._redis.key("inbox")))

    async def asked_at(self, entries: Sequence[str]) -> dict[str, int]:
        """When each entry that is still in the inbox began to wait."""
        scores = await self._redis.call("ZMSCORE", self._redis.key("inbox"), *entries)
        return {entry: int(float(score)) for entry, score in zip(entries, scores, strict=True) if score is not None}

    async def read(self, entries: Sequence[str]) -> dict[str, Review]:
        """The review for each entry of the inbox that still has one."""

        async def review_at(entry: str) -> Review | None:
            task, _, run = entry.partition(":")
            try:
                return await self._open_review(run, int(task))
            except BadInput:
                return None  # It is in a newer format, or was answered and pruned since the list was read.

        reviews = await asyncio.gather(*map(review_at, entries))
        return {entry: review for entry, review in zip(entries, reviews, strict=True) if review}

    async def reply(
        self,
        run: str,
        task: str,
        action: Action,
        text: str = "",
        review: str | None = None,
        owner: str = "",
        by: str | None = None,
    ) -> None:
        record = await self._logs.record(run)
        # In the inbox an entry goes by the name of the method or task that asks.
        index = 0 if record.is_entry else record.task_index(task)
        not_waiting = BadInput(
            f"Task '{task}' of run {run} is not waiting for a reply.", code="not_waiting", run=run, task=task
        )
        if (current := await self._open_review(run, index)) is None:
            raise not_waiting
        if task not in (current.task, node_at(record.outline, index).name):
            raise BadInput(f"{not_waiting.message} '{current.task}' is.", code="not_waiting", run=run, task=task)
        require_allowed(current, action)
        # A worker of format 1 knows no rejection, so there the script fails the task itself.
        reply = ReviewAnswered(action=action, text=text, by=by, rejected=action == "reject" and record.format == 1)
        error = f"Task '{task}' failed: {rejection_cause(reply)}" if reply.rejected else ""
        outcome = await self._redis.script(
            "reply",
            orjson.dumps(reply.data),
            text,
            error,
            run=run,
            task=index,
            review=review or current.review,
            nonce=secrets.token_hex(8),
            owner=owner,
        )
        if outcome == "not_waiting":
            raise not_waiting
        if outcome == "changed":
            message = f"Task '{task}' has changed since review {review or current.review}."
            raise BadInput(message, code="review_changed", run=run, task=task)

    async def _open_review(self, run: str, task: int) -> Review | None:
        if (journal := await self._redis.script("open_review", run=run, task=task)) is None:
            return None
        record = await self._logs.record(run)
        *earlier, request = await self._logs.events_at([(run, int(at)) for at in journal.split()])
        # Since the script, a failover may have cut the log short, or the run may have been deleted.
        if not isinstance(request, ReviewRequested):
            return None
        steps = list(filter(None, earlier))
        texts = {step.step: step.text for step in steps if step.text}
        edits = (step.text for step in reversed(steps) if isinstance(step, ReviewAnswered) and step.action == "edit")
        return review_of(record, request, texts[request.source] if request.source else request.text, next(edits, None))
