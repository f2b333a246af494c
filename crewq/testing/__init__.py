"""Helpers for testing crews without a model provider."""

from crewq.testing.model import ScriptedModel
from crewq.testing.running import run_to_end
from crewq.testing.script import Answer, Call, HttpError, Reply, Rule, ToolCall

__all__ = ["Answer", "Call", "HttpError", "Reply", "Rule", "ScriptedModel", "ToolCall", "run_to_end"]
