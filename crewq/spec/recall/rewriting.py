"""Rewrites CrewAI's ways of declaring knowledge, memory and embedders into the one that the spec takes."""

from typing import Any, Protocol

from crewq.errors import FieldPath, Problem, near_match
from crewq.spec.base import is_reference, owners_in
from crewq.spec.crewai_fields import FieldRules
from crewq.spec.recall.embedders import EmbedderConfig

_OWN_STORE = "crewq keeps it in Redis"
SOURCE = FieldRules(
    no_effect={"metadata": "a search reads only the text", "collection_name": _OWN_STORE, "storage": _OWN_STORE},
    refused={},
    rewritten=frozenset({"file_path", "passages"}),
)
MEMORY = FieldRules(
    no_effect={
        "storage": _OWN_STORE,
        **dict.fromkeys(("importance_weight", "default_importance"), "every memory is as important as any other"),
        **dict.fromkeys(("consolidation_threshold", "consolidation_limit"), "memories are never merged"),
        **dict.fromkeys(
            (
                *("confidence_threshold_high", "confidence_threshold_low", "complex_query_threshold"),
                *("exploration_budget", "query_analysis_threshold"),
            ),
            "no model takes part in a search",
        ),
    },
    refused=dict.fromkeys(("scopes", "categories"), "an agent has one scope. Give its memory a root_scope"),
    rewritten=frozenset({"memory_kind", "root_path"}),
)
_CONFIG_ALIASES = {
    "model_name": ("model", "model_id"),
    "api_base": ("url", "base_url"),
    "dimensions": ("output_dimensionality",),
    "api_key_env": ("api_key_env_var",),
}
_ENDPOINT_PATHS = ("/api/embeddings", "/api/embed", "/embeddings")


class Rewriter(Protocol):
    problems: list[Problem]
    notices: list[Problem]

    def sift(self, fields: dict[str, Any], path: FieldPath, rules: FieldRules) -> dict[str, Any]: ...

    def cleaned(self, value: Any, path: FieldPath) -> Any: ...

    def llm(self, value: Any, path: FieldPath) -> Any: ...


def rewrite_recall(owner: dict[str, Any], knowledge: Any, path: FieldPath, rewriter: Rewriter) -> None:
    """`owner` is a crew or an agent, and `knowledge` the field of that name which it was written with."""
    sources = owner.get("knowledge_sources")
    if isinstance(knowledge, dict) and isinstance(knowledge.get("sources"), list):
        # As in CrewAI, knowledge_sources replaces it.
        if not sources:
            sources = knowledge["sources"]
            owner |= {"embedder": knowledge["embedder"]} if knowledge.get("embedder") else {}
    elif knowledge:
        rewriter.problems.append(Problem((*path, "knowledge"), "should have `sources`. Or write knowledge_sources"))
    if isinstance(sources, list):
        owner["knowledge_sources"] = [
            _source(source, (*path, "knowledge_sources", index), rewriter) for index, source in enumerate(sources)
        ]
    if isinstance(owner.get("memory"), dict):
        owner["memory"] = _memory(owner["memory"], (*path, "memory"), rewriter)
    if "embedder" in owner:
        owner["embedder"] = _embedder(owner["embedder"], (*path, "embedder"), rewriter)


def drop_unused_embedders(crew: dict[str, Any], rewriter: Rewriter) -> None:
    """One that nothing calls need not be usable."""
    owners = list(owners_in(crew))
    if not any(owner.get("knowledge_sources") or owner.get("memory", False) is not False for _, owner in owners):
        for path, owner in owners:
            if owner.pop("embedder", None):
                rewriter.notices.append(Problem((*path, "embedder"), "has no effect without knowledge or memory"))


def _source(value: Any, path: FieldPath, rewriter: Rewriter) -> Any:
    if not isinstance(value, dict) or is_reference(value):
        return value
    source = rewriter.sift(value, path, SOURCE)
    if paths := value.get("file_path") or value.get("file_paths"):
        source["file_paths"] = [paths] if isinstance(paths, str) else paths
    return source


def _memory(value: dict[str, Any], path: FieldPath, rewriter: Rewriter) -> Any:
    if is_reference(value):
        return value
    memory = rewriter.sift(value, path, MEMORY)
    if value.get("root_path"):
        memory["root_scope"] = f"{memory.get('root_scope', '')}/{value['root_path']}"
    if "llm" in memory:
        memory["llm"] = rewriter.llm(memory["llm"], (*path, "llm"))
    if "embedder" in memory:
        memory["embedder"] = _embedder(memory["embedder"], (*path, "embedder"), rewriter)
    return memory


def _embedder(value: Any, path: FieldPath, rewriter: Rewriter) -> Any:
    if not isinstance(value, dict) or not isinstance(value.get("config"), dict):
        return {"provider": value.get("provider")} if isinstance(value, dict) and "config" in value else value
    if is_reference(function := value["config"].get("embedding_callable")):
        cause = "has no effect beside embedding_callable. Make it an attribute of that function or class"
        others = (name for name in value["config"] if name != "embedding_callable")
        rewriter.notices += (Problem((*path, "config", name), cause) for name in others)
        return function
    path = (*path, "config")
    config = rewriter.cleaned({name: it for name, it in value["config"].items() if it is not None}, path)
    for field, aliases in _CONFIG_ALIASES.items():
        for alias in (alias for alias in aliases if alias in config):
            config.setdefault(field, config.pop(alias))
    if isinstance(address := config.get("api_base"), str):
        ending = next(filter(address.rstrip("/").endswith, _ENDPOINT_PATHS), "")
        config["api_base"] = address.rstrip("/").removesuffix(ending)
    provider = "azure" if config.pop("api_type", None) == "azure" else value.get("provider")
    for name in [name for name in config if name not in EmbedderConfig.model_fields]:
        del config[name]
        hint = f". Did you mean '{match}'?" if (match := near_match(name, EmbedderConfig.model_fields)) else ""
        rewriter.notices.append(Problem((*path, name), f"has no effect: crewq does not pass it on{hint}"))
    return {**value, "provider": provider, "config": config}
