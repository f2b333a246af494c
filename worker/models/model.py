"""A model call, as the rest of the worker sees it."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from crewq.compat.own_llms import OwnLlm
from crewq.spec.llm import LlmSpec

DOTENV_NOTE = "crewq reads a .env file only without a fleet, and only for a variable that is not set."

Message = dict[str, Any]
Trouble = Literal["transient", "rate_limit", "overflow", "permanent"]


@dataclass(frozen=True)
class Model:
    """`settings.base_url` is also set if the environment gave it. `key_variable` is where the key is, or should be."""

    settings: LlmSpec
    route: str
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    # The project's own class, if that makes the calls.
    own: OwnLlm | None = None

    @property
    def name(self) -> str:
        """Without the provider."""
        return self.route.partition("/")[2]

    @property
    def headers(self) -> dict[str, str]:
        """litellm's HTTP handler takes an `organization`, and does not send it."""
        organization = self.settings.organization if self.route.startswith("openai/") else None
        return ({"OpenAI-Organization": organization} if organization else {}) | self.settings.default_headers


@dataclass(frozen=True)
class Request:
    """Messages are in OpenAI's form. Until `messages.for_model` has had them, they may also hold a model's reasoning.

    An `aside` asks for a verdict or a summary, which the llm's own `response_format` was not written for. With
    `on_text` the reply is streamed, and that is called on the caller's event loop with each piece of its text.
    `repeats_all_but` is set if a next call is likely to start with the same messages, less that many at the end.
    """

    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    schema: dict[str, Any] | None = None
    aside: bool = False
    on_text: Callable[[str], object] | None = None
    repeats_all_but: int | None = None

    @property
    def stream_fields(self) -> dict[str, Any]:
        return {"stream": True, "stream_options": {"include_usage": True}} if self.on_text else {}

    def response_format(self, settings: LlmSpec) -> dict[str, Any] | None:
        if self.schema is not None:
            return {"type": "json_schema", "json_schema": {"name": "answer", "schema": self.schema}}
        return None if self.aside else settings.response_format


class Cached(NamedTuple):
    """How many of a prompt's tokens the provider read from its cache, and how many it wrote to it."""

    read: int = 0
    written: int = 0


UNCACHED = Cached()


@dataclass(frozen=True)
class Reply:
    """Each tool call is `{"id", "name", "arguments"}`, the arguments as the JSON text that the model wrote.

    `thinking` (signed blocks) and `reasoning` (fields of a message) are what the provider wants to see again beside
    those calls. `withheld` says why it will give no answer, and `broke_off` why it stopped in the middle of one.
    """

    content: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    tool_calls: Sequence[dict[str, str]] = ()
    thinking: Sequence[Any] = ()
    truncated: bool = False
    withheld: str | None = None
    broke_off: str | None = None
    reasoning: Mapping[str, Any] = field(default_factory=dict)
    # The provider did not say how many tokens it used.
    is_estimated: bool = False
    cached: Cached = UNCACHED


@dataclass(frozen=True)
class Embeddings:
    """`vectors` are float32, in the order of the texts."""

    vectors: Sequence["array[float]"]
    tokens: int = 0
    cost: float | None = None


class ProviderError(Exception):
    def __init__(self, message: str, trouble: Trouble, status: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.trouble, self.status, self.retry_after = trouble, status, retry_after


class OptionRefused(Exception):
    """The provider takes no such response format, or no stream, and the request will be sent without from now on."""


class Provider(Protocol):
    async def load_what_every_call_needs(self) -> None: ...

    async def prepare(self, model: Model, request: Request) -> None:
        """Loads what such a call needs, so that the time this takes is not put down to the model."""

    async def complete(self, model: Model, request: Request) -> Reply:
        """Makes one request, and never retries it."""

    async def prepare_embedding(self, model: Model) -> None: ...

    async def embed(self, model: Model, texts: Sequence[str]) -> Embeddings:
        """Likewise."""

    def has_price(self, model: Model) -> bool:
        """May block: litellm asks some servers about their models."""

    def price(
        self, model: Model, prompt_tokens: int, completion_tokens: int, cached: Cached = UNCACHED
    ) -> float | None:
        """At the standard rates, or None if they are unknown. May block likewise."""
