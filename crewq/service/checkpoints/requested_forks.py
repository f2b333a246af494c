"""Forks for a caller who has none of the crew's files, and who may send the same request twice."""

import json
from dataclasses import replace
from typing import Any

from crewq.errors import BadInput, InvalidCrew
from crewq.json_values import value_problems
from crewq.runs.fork_reuse import Edits, Fork
from crewq.service import publishing
from crewq.service.checkpoints import forking
from crewq.service.checkpoints.locations import RedisLocation, checkpoint_of
from crewq.service.session import Session
from crewq.text import digest


async def fork_once(
    session: Session, parent: str, run: str, edits: Edits, *, checkpoint: str | None = None, crew: str | None = None
) -> Fork | None:
    """None for a repeat. `run` comes from `checked_run_id`, and `crew` is a published name.

    A repeat is known by what it asked for, so it finds its fork even if the parent has moved on or gone.
    """
    request: dict[str, Any] = {"parent": parent, "checkpoint": checkpoint, "crew": crew, "rerun": sorted(edits.rerun)}
    request |= {"inputs": edits.inputs, "outputs": edits.outputs, "state": edits.state}
    if problems := list(value_problems(request)):
        raise InvalidCrew(problems)
    fingerprint = digest(json.dumps(request, sort_keys=True))
    if await session.store.logs.fingerprint(run) == fingerprint:
        return None

    history, project = await RedisLocation(session).history(parent), None
    if crew is not None:
        published = await publishing.find(session, crew)
        edits = replace(edits, definition=published.definition, published=published.name_and_version)
        project = session.project_of(published.definition.id)
    point = checkpoint_of(history, checkpoint)
    fork = await forking.prepare_fork(session, history, point, edits, run=run, project=project)
    fork.history.record = replace(fork.history.record, fingerprint=fingerprint)
    try:
        await forking.start_fork(session, history, fork, project=project)
    except BadInput as error:
        if error.code == "id_taken" and await session.store.logs.fingerprint(run) == fingerprint:
            return None
        raise
    return fork
