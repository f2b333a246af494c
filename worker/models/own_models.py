"""Calls a model through the project's own class, where an agent has one, and any other through the provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crewq.compat.own_llms import OwnLlm, OwnReply
from worker.models.model import UNCACHED, Cached, Embeddings, Model, Provider, ProviderError, Reply, Request
from worker.models.prices import at_own_prices, has_own_prices
from worker.models.wire.errors import http_error
from worker.steps.user_code import UserCode, UserCodeError

_CHARACTERS_A_TOKEN = 4
# The libraries that a class may use share no base for these, only the words in their names.
_PASSING_TROUBLES = ("Timeout", "Connect")


@dataclass(frozen=True)
class OwnModels:
    provider: Provider
    user_code: UserCode

    async def load_what_every_call_needs(self) -> None:
        await self.provider.load_what_every_call_needs()

    async def prepare(self, model: Model, request: Request) -> None:
        if model.own is None:
            await self.provider.prepare(model, request)

    async def prepare_embedding(self, model: Model) -> None:
        await self.provider.prepare_embedding(model)

    async def embed(self, model: Model, texts: Sequence[str]) -> Embeddings:
        return await self.provider.embed(model, texts)

    def has_price(self, model: Model) -> bool:
        return self.provider.has_price(model) if model.own is None else has_own_prices(model)

    def price(
        self, model: Model, prompt_tokens: int, completion_tokens: int, cached: Cached = UNCACHED
    ) -> float | None:
        if model.own is None:
            return self.provider.price(model, prompt_tokens, completion_tokens, cached)
        return at_own_prices(model, prompt_tokens, completion_tokens) if has_own_prices(model) else None

    async def complete(self, model: Model, request: Request) -> Reply:
        if (own := model.own) is None:
            return await self.provider.complete(model, request)
        try:
            reply: OwnReply = await self.user_code.run(f"{own.name}.call", None, _call, own, request)
        except UserCodeError as error:
            raise _provider_error(own, error) from error.error
        # A class that reports no tokens must still use up a budget.
        prompt = reply.prompt_tokens or len(str(request.messages)) // _CHARACTERS_A_TOKEN + 1
        completion = reply.completion_tokens or len(f"{reply.content}{reply.tool_calls}") // _CHARACTERS_A_TOKEN + 1
        return Reply(reply.content, prompt, completion, self.price(model, prompt, completion), reply.tool_calls)


def _call(own: OwnLlm, request: Request) -> OwnReply:
    if request.tools and not own.takes_tools():
        cause = f"{own.name} does not support tools, by its supports_function_calling()"
        raise ProviderError(cause, "permanent", "400")
    return own.call(request.messages, request.tools)


def _provider_error(own: OwnLlm, raised: UserCodeError) -> ProviderError:
    if isinstance(error := raised.error, ProviderError):
        return error
    text, response = f"{own.name}.call raised {raised.located}", getattr(error, "response", None)
    statuses: list[Any] = [getattr(it, name, None) for it in (error, response) for name in ("status_code", "status")]
    if status := next((it for it in statuses if isinstance(it, int)), None):
        return http_error(status, getattr(response, "headers", None) or {}, text)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if "ContextLengthExceeded" in kinds:
        return ProviderError(text, "overflow", "raised")
    return ProviderError(text, "transient" if any(it in kinds for it in _PASSING_TROUBLES) else "permanent", "raised")
