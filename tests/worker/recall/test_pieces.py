"""Which embedders get their texts in pieces, and when those are cut."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from crewq.compat.recall import _embedder
from crewq.spec.base import CodeRef
from crewq.spec.validate import validate
from tests.support import AGENT, task
from worker.recall.embedding import ResolvedEmbedder
from worker.recall.passages import Passages, VectorLoader
from worker.recall.resolving import RecallResolver
from worker.steps.endings import Failed


def embedder_class(name="Own", **attributes):
    return type(name, (), {"__init__": lambda self: vars(self).update(attributes), "__call__": lambda self, texts: []})


def resolved(code):
    return RecallResolver._embedder(SimpleNamespace(_code=lambda _: code), CodeRef(python="own.embed"))


@pytest.mark.parametrize(
    ("code", "size"),
    [
        (embedder_class(), None),
        (embedder_class(piece_size=300), 300),
        (embedder_class("ONNXMiniLM_L6_V2")(), 500),
        (embedder_class(model_name="all-MiniLM-L6-v2"), 500),
        (embedder_class(model_name="all-MiniLM-L6-v2", piece_size=None), None),
    ],
)
def test_size_is_the_objects_own_or_else_follows_from_its_model(code, size):
    assert resolved(code).piece_size == size


@pytest.mark.parametrize("size", [True, 0, "500"])
def test_size_that_is_no_count_is_refused(size):
    with pytest.raises(Failed, match="piece_size"):
        resolved(embedder_class(piece_size=size))


def test_size_or_any_other_setting_beside_a_callable_is_noticed(tmp_path):
    declared = {"provider": "custom", "config": {"embedding_callable": len, "piece_size": 300, "api_key": "hush"}}
    agent = AGENT | {"memory": True, "embedder": _embedder(declared, "embedder", lambda *_: {"python": "own.embed"})}
    spec, notices = validate({"agents": {"keeper": agent}, "tasks": [task("a")]}, tmp_path)
    assert [notice.path[-1] for notice in notices] == ["piece_size", "api_key"]
    assert spec.agents["keeper"].embedder == CodeRef(python="own.embed")
    assert "hush" not in str(agent)


async def test_chunks_that_are_left_after_a_failure_are_not_cut():
    """Cutting them all at once would hold up the event loop."""
    places, passages = iter(range(100)), Passages(texts=["word " * 800] * 100, digests=list(map(str, range(100))))
    embedder = resolved(embedder_class(piece_size=500))
    workspace = SimpleNamespace(data=SimpleNamespace(reserve_passages=AsyncMock(side_effect=ConnectionError)))
    batches = embedder.batches(passages.texts, places)
    with pytest.raises(ConnectionError):
        await VectorLoader(workspace, "step", passages, embedder, [1.0])._embed_all(batches)
    assert list(batches) == []
    assert len(list(places)) > 80


async def vectors_of(texts, given):
    workspace = SimpleNamespace(models=SimpleNamespace(embed=AsyncMock(return_value=given)))
    return (await ResolvedEmbedder(None, "own", 96, 100).embed(workspace, "step", texts)).tolist()


async def test_pieces_count_by_their_length():
    (vector,) = await vectors_of([f"{'a' * 100} {'b' * 75}"], [[2, 0], [0, 9]])
    assert vector == pytest.approx([0.8, 0.6])


async def test_length_of_a_whole_text_does_not_round_its_vector_differently():
    """Equally near memories would change places."""
    vectors = await vectors_of(["x" * length for length in range(100)], [[0.3, 0.7, 0.11, 0.13]] * 100)
    assert vectors == vectors[:1] * 100
