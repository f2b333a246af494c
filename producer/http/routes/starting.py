"""The routes that make a run: a submit and a fork."""

import asyncio
import binascii
from collections.abc import Iterable, Mapping
from typing import Any

from starlette.responses import Response

from crewq import tracing
from crewq.errors import BadInput
from crewq.runs.fork_reuse import Edits
from crewq.runs.input_names import unused_input_notices
from crewq.service import publishing
from crewq.service.checkpoints.requested_forks import fork_once
from crewq.service.runs import reading
from crewq.service.runs.input_files import Upload, bad_file, checked_files
from crewq.service.runs.submitting import checked_run_id, run_id_for
from crewq.spec.options import Options
from crewq.stored_files import StoredFile
from crewq.text import one_line
from producer.http.access import TAKES_FILES, Caller, Operator, guarded_router
from producer.http.new_runs import first_notices, idempotency_conflicts
from producer.http.run_replies import run_reply
from producer.http.schemas.replies import Run
from producer.http.schemas.requests import File, IdempotencyKey, NewFork, NewRun, RunId, Wait

router = guarded_router("/v1", "runs")

# A proxy such as nginx has 4 kB for all the headers of a reply.
_NOTICE_BYTES = 300
_REPEAT: dict[int | str, dict[str, Any]] = {200: {"model": Run, "description": "A repeat found the first's run."}}


@router.post("/crews/{name}/runs", status_code=201, response_model=Run, responses=_REPEAT, openapi_extra=TAKES_FILES)
async def submit_run(
    caller: Operator, name: str, body: NewRun | None = None, wait: Wait = 0, idempotency_key: IdempotencyKey = None
) -> Response:
    """Starts a run of the crew's present version."""
    body, crew = body or NewRun(), await publishing.find(caller.session, name)
    crew = publishing.edited(caller.session, crew, Options(stream=True)) if body.stream else crew
    run, inputs = _new_id(caller, body.id, idempotency_key), body.inputs or {}
    files = await asyncio.to_thread(_decoded, body.files) if body.files else None
    with idempotency_conflicts(body.id):
        is_new = await publishing.submit(
            caller.session, crew, run, inputs, files=files, labels=body.labels, traceparent=caller.traceparent
        )
    return _noticing(await run_reply(caller, run, wait, is_new=is_new), unused_input_notices(crew.definition, inputs))


@router.post("/runs/{run}/fork", status_code=201, response_model=Run, responses=_REPEAT)
async def fork_run(
    caller: Operator, run: RunId, body: NewFork | None = None, wait: Wait = 0, idempotency_key: IdempotencyKey = None
) -> Response:
    """Starts a new run from a checkpoint. Finished tasks that no edit reaches are reused."""
    session, body = caller.session, body or NewFork()
    fork = _new_id(caller, body.id, idempotency_key)
    edits = Edits(body.outputs or {}, body.inputs or {}, body.rerun or (), state=body.state or {})
    with idempotency_conflicts(body.id), tracing.under(caller.traceparent):
        new = await fork_once(session, run, fork, edits, checkpoint=body.checkpoint, crew=body.crew)
    if new:
        return _noticing(await run_reply(caller, fork, wait, is_new=True), new.notices)
    definition = await reading.definition(session, await reading.record(session, fork))
    return _noticing(await run_reply(caller, fork, wait, is_new=False), unused_input_notices(definition, edits.inputs))


def _new_id(caller: Caller, chosen: str | None, key: str | None) -> str:
    if chosen in (".", ".."):
        raise BadInput(f"No URL could name a run with the id '{chosen}'. Choose another.")
    return checked_run_id(chosen or (key and run_id_for(caller.token.name, key)))


def _noticing(reply: Response, notices: Iterable[str]) -> Response:
    for notice in first_notices(notices):
        escaped = notice.encode("ascii", "backslashreplace").decode()
        reply.headers.append("Crewq-Notice", one_line(escaped, _NOTICE_BYTES - 2).replace("…", "..."))
    return reply


def _decoded(files: Mapping[str, File]) -> dict[str, StoredFile]:
    uploads = {}
    for name, file in files.items():
        try:
            # The base64 command breaks its lines.
            uploads[name] = Upload(binascii.a2b_base64("".join(file.base64.split()), strict_mode=True), file.filename)
        except ValueError:
            raise bad_file(
                name, file.filename, "is not valid base64. Send its bytes alone, with no data: prefix"
            ) from None
    return checked_files(uploads)
