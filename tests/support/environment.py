"""Keeps the developer's own fleet, provider keys and terminal settings away from the tests."""

import os

_PREFIXES = ("CREWQ_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "AZURE_", "AWS_", "LITELLM_", "OTEL_", "TRACEPARENT")
_SUFFIXES = ("_API_KEY", "_API_BASE", "_BASE_URL", "_PROXY")
_TERMINAL = ("FORCE_COLOR", "NO_COLOR", "PY_COLORS", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "GITHUB_ACTIONS")


def isolate_environment():
    for name in list(os.environ):
        if name.startswith(_PREFIXES) or name.upper().endswith(_SUFFIXES) or name in _TERMINAL:
            del os.environ[name]
    os.environ.update(CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false", OTEL_SDK_DISABLED="true")
    # Its idle threads spin.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
