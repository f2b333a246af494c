"""Reads the objects, crewq's or CrewAI's, that stand for knowledge, memory and embedders."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from crewq.compat.fields import is_default, library_class, replaced_methods, settings_of
from crewq.project.documents.passages import Cutting
from crewq.project.documents.readers import read_document

# Gives the reference by which workers find a function, class or object. The text says where the crew uses it.
Refer = Callable[[Any, str], Any]

RECALL_FIELDS = ("knowledge", "knowledge_sources", "knowledge_config", "memory", "embedder")
_KINDS_OF_FILE = ("text_file", "pdf", "csv", "json", "excel")


def recall_value(field: str, value: Any, place: str, refer: Refer, refer_to_llm: Refer) -> Any:
    """One of `RECALL_FIELDS`, as a crew file would hold it."""
    match field:
        case "knowledge_sources" if isinstance(value, list | tuple):
            return list(map(_source, value))
        case "knowledge" if hasattr(value, "sources"):
            embedder = value.embedder or getattr(value.storage, "embedder", None)
            return {
                "sources": list(map(_source, value.sources)),
                "embedder": _embedder(embedder, f"{place}_embedder", refer),
            }
        case "knowledge_config" if isinstance(value, BaseModel):
            return value.model_dump()
        case "memory" if isinstance(value, BaseModel | Mapping):
            return _memory(value, place, refer, refer_to_llm)
        case "embedder":
            return _embedder(value, place, refer)
    return value


def as_declared(settings: dict[str, Any], owner: Any) -> dict[str, Any]:
    """Undoes CrewAI's constructors, which make a Knowledge of the knowledge_sources, and a Memory of `True`."""
    memory: Any = settings.get("memory")
    if _is_crewais(memory) and memory.model_fields_set == {"llm"} and _is_same_llm(memory.llm, owner):
        settings = settings | {"memory": True}
    return settings | {"knowledge": None} if settings.get("knowledge_sources") else settings


def _is_same_llm(llm: Any, owner: Any) -> bool:
    """The agent has since made an object of a model's name."""
    own = getattr(owner, "llm", None)
    return llm is own or (isinstance(llm, str) and llm.endswith(str(getattr(own, "model", own))))


def embedding_function(embedder: Any) -> Any:
    """Takes a function, or what CrewAI makes one from."""
    if hasattr(embedder, "embedding_callable") and not inspect.isclass(embedder):
        from crewai.rag.embeddings.factory import build_embedder

        return build_embedder(embedder)
    return embedding_function(embedder()) if inspect.isclass(embedder) else embedder


@cache
def local_embedder(provider: str, model_name: str | None, device: str | None) -> Any:
    """One for the process, since it holds a model."""
    from crewai.rag.embeddings.factory import build_embedder

    config = {name: value for name, value in (("model_name", model_name), ("device", device)) if value}
    return build_embedder({"provider": provider, "config": config})


def _is_crewais(value: Any) -> bool:
    return isinstance(value, BaseModel) and library_class(value).__module__.startswith("crewai")


def _source(source: Any) -> Any:
    if _is_crewais(source):
        unread = {name: True for name in ("metadata", "collection_name") if getattr(source, name, None)}
        return {"source_type": "string", "read": _passages_of(source), **unread}
    if not isinstance(source, BaseModel | Mapping):
        return source
    fields = source.model_dump(exclude_none=True) if isinstance(source, BaseModel) else dict(source)
    for name in fields.keys() & {"file_path", "file_paths"}:
        paths = fields[name] if isinstance(fields[name], list | tuple) else [fields[name]]
        fields[name] = [_from_knowledge_folder(path) if isinstance(path, Path) else path for path in paths]
    return fields


def _from_knowledge_folder(path: Path) -> str:
    """As in CrewAI, only text is taken to be under knowledge/."""
    within = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return str(within) if within.is_absolute() else f"../{within.as_posix()}"


def _passages_of(source: Any) -> dict[str, Any]:
    """By document: each passage's place and text, or else what is wrong. Code may name any file."""
    kind, cutting = getattr(source, "source_type", None), Cutting(source.chunk_size, source.chunk_overlap)
    name = type(source).__name__
    if not 0 <= cutting.overlap < cutting.size:
        return {name: "should have a chunk_overlap that is less than its chunk_size"}
    if kind not in _KINDS_OF_FILE or any(replaced_methods(source)):
        return {"inline text" if kind == "string" else name: _chunks_of(source)}
    read: dict[str, Any] = {}
    for path in source.safe_file_paths:
        shown = path.name if path.is_absolute() and path.name not in read else path.as_posix()
        try:
            read[shown] = list(map(list, read_document(path, kind, cutting)))
        except ValueError as error:
            read[shown] = str(error)
    return read


def _chunks_of(source: Any) -> list[list[str]] | str:
    """Has the source cut itself up, unless a Crew's constructor has."""
    from crewq.compat.knowledge_storage import DeferredStorage

    chunks = source.chunks
    if not chunks:
        storage = DeferredStorage()
        try:
            source.model_copy(update={"storage": storage, "chunks": []}).add()
        except Exception as error:  # noqa: BLE001 - the project's own class may raise anything
            return f"raised {type(error).__name__}: {error}"
        chunks = storage._chunks
    # A source that several crews have used holds its chunks as many times.
    return [[f"part {number}", str(text)] for number, text in enumerate(dict.fromkeys(chunks), 1)]


def _memory(memory: Any, place: str, refer: Refer, refer_to_llm: Refer) -> dict[str, Any]:
    if getattr(memory, "memory_kind", None) in ("scope", "slice"):
        whole = _memory(memory._memory, place, refer, refer_to_llm) if memory._memory is not None else {}
        if memory.memory_kind == "scope":
            return {**whole, "root_path": memory.root_path}
        view = {"root_path": memory.scopes[0]} if len(memory.scopes) == 1 else {"scopes": memory.scopes}
        return {**whole, **view, "categories": memory.categories, "read_only": memory.read_only}
    fields = dict(memory) if isinstance(memory, Mapping) else settings_of(memory)
    if _is_crewais(memory):
        known = type(memory).model_fields
        fields = {name: value for name, value in fields.items() if not is_default(known[name], value)}
    if not isinstance(fields.get("llm"), str | dict | None):
        fields["llm"] = refer_to_llm(fields["llm"], f"{place}_llm")
    if "storage" in fields:
        fields["storage"] = bool(fields["storage"])
    return {**fields, "embedder": _embedder(fields.get("embedder"), f"{place}_embedder", refer)}


def _embedder(embedder: Any, place: str, refer: Refer) -> Any:
    if isinstance(embedder, Mapping):
        config = embedder.get("config")
        function = config.get("embedding_callable") if isinstance(config, Mapping) else None
        if not (isinstance(config, Mapping) and callable(function)):
            return dict(embedder)
        # The other names are kept for their notices. Their values may be secrets, or any object.
        others = {name: True for name, it in config.items() if it is not None and it is not function}
        reference = refer(function, place)
        return {"config": {**others, "embedding_callable": reference}} if others else reference
    return embedder if isinstance(embedder, str | None) else refer(embedder, place)
