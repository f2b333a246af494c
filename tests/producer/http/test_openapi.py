"""Schemathesis makes requests from the document, and holds each reply to it."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from crewq.runs.filters import RunFilter
from crewq.service.runs import control, finding
from crewq.service.server_settings import ServerSettings
from producer.http.app import api_app
from producer.http.schemas import replies
from tests.support import marker, task, until

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
DOCUMENT = api_app(None, ServerSettings()).openapi()
OPERATIONS = [(path, method) for path, methods in DOCUMENT["paths"].items() for method in methods]
EXAMPLES = 40


@pytest.fixture(scope="module")
def schema(session_server):
    served = session_server.client.get("/openapi.json").json()
    assert served == DOCUMENT
    return schemathesis.openapi.from_dict(served)


@pytest.fixture(scope="module")
def crew(session_server):
    return session_server.publish(task("ports"), task("a", for_each="ports"), task("b", human_input=True))


@pytest.fixture
def waiting(server, crew):
    server.site.model.on(marker("ports"), '["Hull"]')
    run = server.client.post(f"/v1/crews/{crew}/runs?wait=60").json()["id"]
    yield run
    # No run of these may reach into another test, and cancelling one does not stop a call that is on its way.
    moving = RunFilter(crew=crew, status="running")
    until(lambda: not server.site.runs.in_session(lambda session: finding.runs(session, moving)).items)
    server.site.runs.in_session(lambda session: control.cancel_matching(session, RunFilter(crew=crew)))


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_no_request_gets_a_500_or_a_reply_outside_the_document(server, schema, crew, waiting, path, method):
    (review,) = server.client.get(f"/v1/runs/{waiting}/reviews").json()["items"]
    real = {"name": crew, "review": review["review"]}
    if path.endswith("/events"):
        server.client.post(f"/v1/runs/{waiting}/cancel")
    operation, statuses = schema[path][method], set()
    strategies = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @seed(18)
    @settings(
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(case=st.one_of(strategies), is_real=st.sampled_from([True, True, True, False]))
    def call(case, is_real):
        if is_real and case.path_parameters:
            case.path_parameters = {name: real.get(name, waiting) for name in case.path_parameters}
        case.headers.pop("Authorization", None)
        reply = case.call(base_url=server.url, headers={"Authorization": f"Bearer {server.token}"})
        case.validate_response(reply, checks=CHECKS)
        statuses.add(reply.status_code)

    call()
    assert statuses - {401, 404}


def test_the_document_has_every_field_of_a_reply(server, crew, waiting):
    models = {
        "/v1/crews": replies.CrewList,
        "/v1/runs": replies.RunPage,
        "/v1/inbox": replies.ReviewPage,
        f"/v1/runs/{waiting}": replies.Run,
        f"/v1/runs/{waiting}/checkpoints": replies.CheckpointList,
        "/v1/runs?limit=0": replies.Problem,
        "/v1/nothing": replies.Problem,
    }
    for path, model in models.items():
        assert getattr(model.model_validate(server.client.get(path).json(), extra="forbid"), "items", True)
