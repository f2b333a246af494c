"""Keeps a process's secrets out of everything that it stores, logs or shows."""

import re
import threading
from collections.abc import Mapping

from crewq.text import well_formed

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_\d+)?$", re.IGNORECASE)
_MASK = "[redacted]"
_SHORTEST_SECRET = 6
# Local servers take keys such as "ollama" or "not-needed", and masking those would change what a model wrote.
_SHORTEST_IN_CONTENT = 16
_LONGEST_MESSAGE = 4000


class Redactor:
    def __init__(self) -> None:
        self._secrets: tuple[str, ...] = ()
        # Tasks are planned in threads, and each may bring a key.
        self._learning = threading.Lock()

    def learn(self, *secrets: str | None) -> None:
        new = {secret.strip() for secret in secrets if secret and len(secret.strip()) >= _SHORTEST_SECRET}
        with self._learning:
            # Longest first, since one may hold another.
            self._secrets = tuple(sorted(new.union(self._secrets), key=len, reverse=True))

    def learn_from(self, environment: Mapping[str, str]) -> None:
        self.learn(*(value for name, value in environment.items() if _SECRET_VARIABLE.search(name)))

    def content(self, text: str) -> str:
        """For what a model, a tool or a guardrail gave."""
        return self._masked(text, _SHORTEST_IN_CONTENT)

    def message(self, text: str) -> str:
        """For errors and logs. It is cut after masking, so that no part of a secret is left."""
        text = self._masked(text, _SHORTEST_SECRET)
        for secret in self._secrets:
            # An error may quote a value that was cut short before it got here.
            if len(secret) > _SHORTEST_IN_CONTENT:
                text = re.sub(re.escape(secret[:_SHORTEST_IN_CONTENT]) + r"[\w+/=-]*", _MASK, text)
        half = _LONGEST_MESSAGE // 2
        return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} […] {text[-half:]}"

    def _masked(self, text: str, shortest: int) -> str:
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, _MASK)
        return well_formed(text)
