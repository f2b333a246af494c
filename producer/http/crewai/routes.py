"""The routes of one published crew, under the base URL /crewai/NAME."""

from starlette.responses import Response

from crewq.runs.input_names import unused_input_notices
from crewq.runs.webhooks.webhook import KickoffWebhooks
from crewq.service import kickoffs, publishing
from crewq.text import well_formed
from producer.http.access import Operator, Reviewer, Viewer, guarded_router
from producer.http.crewai.replies import CrewAIInputs, CrewAIKickedOff, CrewAIResumed, CrewAIStatus, status_of
from producer.http.crewai.requests import CrewAIKickoff, CrewAIResume
from producer.http.json_bodies import JsonResponse
from producer.http.new_runs import first_notices, idempotency_conflicts
from producer.http.schemas.requests import IdempotencyKey, RunId

router = guarded_router("/crewai/{name}", "crewai")


@router.get("/inputs", response_model=CrewAIInputs)
async def crewai_inputs(caller: Viewer, name: str) -> Response:
    """The inputs that the crew uses, and those of them that have no default."""
    crew = await publishing.find(caller.session, name)
    return JsonResponse({"inputs": crew.inputs, "required_inputs": crew.required_inputs})


@router.post("/kickoff", response_model=CrewAIKickedOff)
async def crewai_kickoff(
    caller: Operator, name: str, body: CrewAIKickoff | None = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """Starts a run, whose id is the `kickoff_id`."""
    body = body or CrewAIKickoff.model_validate({})
    webhooks = KickoffWebhooks(body.allowed_webhooks(caller.settings.allow_webhook), body.meta or {})
    key = (caller.token.name, idempotency_key) if idempotency_key else ()
    crew, inputs = await publishing.find(caller.session, name), body.inputs or {}
    with idempotency_conflicts():
        run = await kickoffs.kick_off(caller.session, crew, inputs, webhooks, key=key, traceparent=caller.traceparent)
    unused = first_notices(unused_input_notices(crew.definition, inputs))
    return JsonResponse({"kickoff_id": run, "notices": [*body.notices(), *unused]})


@router.get("/status/{run}", response_model=CrewAIStatus)
@router.get("/{run}/status", response_model=CrewAIStatus, name="crewai_status_after_id")
async def crewai_status(caller: Viewer, name: str, run: RunId) -> Response:
    """The run, with its result once its `state` is SUCCESS."""
    return JsonResponse(status_of(await kickoffs.find(caller.session, name, run)))


@router.post("/resume", response_model=CrewAIResumed)
async def crewai_resume(caller: Reviewer, name: str, body: CrewAIResume) -> Response:
    """Replies to a task that waits for a person. The kickoff's webhooks stay, unless others are named here."""
    webhooks = body.allowed_webhooks(caller.settings.allow_webhook)
    replay = await kickoffs.find(caller.session, name, well_formed(body.execution_id))
    action = await kickoffs.resume(
        caller.session,
        replay,
        body.task_id,
        feedback=body.human_feedback or "",
        is_approved=body.is_approve,
        webhooks=webhooks,
        by=caller.token.name,
    )
    status, message = (
        ("retrying", "The task has the feedback.") if action == "feedback" else ("resumed", "The run goes on.")
    )
    return JsonResponse(
        {"status": status, "message": message, "kickoff_id": replay.record.id, "notices": list(body.notices())}
    )
