"""Helpers for testing crews without a model provider."""

from crewq.testing.model import ScriptedModel
from crewq.testing.running import run_to_end
from crewq.testing.script import Answer, Call, HttpError, Reply, Rule, ToolCall
from crewq.testing.steps import as_step

__all__ = ["Answer", "Call", "HttpError", "Reply", "Rule", "ScriptedModel", "ToolCall", "as_step", "run_to_end"]
