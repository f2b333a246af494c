"""Decides which model an agent calls, with which key, and whether the key may go there."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from crewq.compat.llms import has_own_call, llm_document, own_settings
from crewq.compat.own_llms import OwnLlm
from crewq.redaction import Redactor
from crewq.spec.base import CodeRef
from crewq.spec.llm import Llm, LlmSpec, llm_settings
from crewq.spec.normalize import Normalizer
from crewq.spec.validate import field_problems
from worker.models.base_urls import address_of
from worker.models.model import DOTENV_NOTE, Model
from worker.steps.endings import Failed

ANY_ENDPOINT = "*"
# OpenAI's client insists on a key, and a server of one's own often needs none.
_NO_KEY = "none"
# For some providers litellm calls an address that is given as the model's name.
_ADDRESS_IN_NAME = re.compile(r"https?://.*", re.IGNORECASE)


class ModelAccess:
    def __init__(self, allowed: Sequence[str], redactor: Redactor) -> None:
        self._allowed = allowed
        self._redactor = redactor

    def find(self, llm: Llm | None, find_code: Callable[[CodeRef], Any]) -> Model:
        return self.from_code(find_code(llm), str(llm)) if isinstance(llm, CodeRef) else self.from_crew(llm)

    def from_crew(self, llm: str | LlmSpec | None) -> Model:
        settings = llm_settings(llm, os.environ)
        address = address_of(settings, os.environ, is_default=llm is None)
        # An address from the worker's own environment needs no permission.
        for url in filter(None, (settings.base_url and address, *_ADDRESS_IN_NAME.findall(settings.route))):
            if not any(covers(allowed, url) for allowed in self._allowed):
                raise Failed(
                    "endpoint_not_allowed",
                    f"the crew sends {settings.route} to {url}, and a key would go with it. If that is right, start "
                    f"the workers with --allow-endpoint {url}.",
                )
        return self._model(settings, address, None)

    def from_code(self, value: Any, label: str) -> Model:
        """The project's own code is trusted with any endpoint, and may hold a key."""
        try:
            if has_own_call(value):
                self._redactor.learn(getattr(value, "api_key", None))
                return Model(settings := own_settings(value), settings.route, own=OwnLlm(value))
            document = llm_document(value)
            fields: dict[str, Any] = {"model": document} if isinstance(document, str) else document
            normal = Normalizer().llm(fields, ())
            # Normalising drops the headers that hold secrets, which only a crew that is stored has to lose.
            headers = fields.get("default_headers") or {}
            secret = [value for name, value in headers.items() if name not in normal.get("default_headers", ())]
            self._redactor.learn(*secret, *(value.rpartition(" ")[2] for value in secret))
            settings = LlmSpec.model_validate({**normal, "default_headers": headers})
            return self._model(settings, address_of(settings, os.environ), fields.get("api_key"))
        except ValidationError as error:
            raise Failed("bad_code", f"{label} is not a usable llm: {field_problems(error)[0]}.") from None
        except TypeError as error:
            raise Failed("bad_code", f"{label} is not a usable llm: {error}.") from None

    def _model(self, settings: LlmSpec, address: str | None, key: str | None) -> Model:
        route, variable = settings.route, None
        if not key:
            if missing := settings.missing_key(os.environ):
                fix = f"Set {missing} in the workers' environment. {DOTENV_NOTE}"
                raise Failed("missing_key", f"{route} needs a key. {fix}")
            variable = settings.key_variable(os.environ)
            key = os.environ[variable].strip() if variable else _NO_KEY if settings.lacks_key(os.environ) else None
            variable = variable or next(iter(settings.key_variables), None)
        if not address and settings.service == "azure":
            raise Failed("missing_key", f"{route} needs an address. Set AZURE_API_BASE in the workers' environment.")
        self._redactor.learn(key)
        return Model(settings.model_copy(update={"base_url": address}), route, key, variable)


def covers(allowed: str, url: str) -> bool:
    """The same scheme, host and port, and a path at or below the allowed one."""
    base, wanted = urlsplit(allowed), urlsplit(url)
    climbs = ".." in unquote(wanted.path).split("/")
    is_below = f"{wanted.path}/".startswith(f"{base.path.rstrip('/')}/") and not climbs
    same_server = (base.scheme, base.netloc.lower()) == (wanted.scheme, wanted.netloc.lower())
    return allowed == ANY_ENDPOINT or (same_server and is_below)
