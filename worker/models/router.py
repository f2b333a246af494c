"""Sends each call by the direct route or through litellm, and loads neither until it is known to be needed."""

import asyncio
import logging
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from cachetools import LRUCache

from worker.models.direct.requests import direct_body, is_plain_model, may_be_direct
from worker.models.direct.route import DirectRoute
from worker.models.embeddings import direct_url, is_free
from worker.models.model import UNCACHED, Cached, Embeddings, Model, OptionRefused, ProviderError, Reply, Request
from worker.models.prices import at_own_prices, at_rates, has_own_prices, listed_rates
from worker.models.through_litellm.imports import installed_first, tell_namesakes_apart
from worker.models.through_litellm.variables import environment_needs_litellm, set_litellm_defaults
from worker.steps.project_code import IMPORTING

if TYPE_CHECKING:
    from worker.models.through_litellm.route import LiteLlm

T = TypeVar("T")

# llama.cpp drops a grammar that it cannot compile, and then fails to parse what its model wrote.
_SCHEMA_REFUSED = re.compile(
    r"response_?format|response_?schema|json[_ ]?schema|output_format|output_config|grammar|failed to parse input",
    re.IGNORECASE,
)
_STREAM_REFUSED = re.compile(r"\bstream(ing|_options)?\b", re.IGNORECASE)
_REFUSALS_KEPT = 4096

log = logging.getLogger(__name__)


class _Loaded(Generic[T]):
    """A value that a thread makes once, however many tasks ask for it and whichever of them are cancelled."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self.loading: asyncio.Future[T] | None = None

    async def get(self) -> T:
        self.loading = self.loading or asyncio.get_running_loop().run_in_executor(None, self._load)
        return await asyncio.shield(self.loading)


def _load_litellm(installed: Sequence[str]) -> "LiteLlm":
    with IMPORTING, installed_first():
        tell_namesakes_apart(installed)
        from worker.models.through_litellm.route import started_litellm

        return started_litellm()


class Router:
    def __init__(self, *, direct_calls: bool = True) -> None:
        set_litellm_defaults()
        self._direct_calls = direct_calls and not environment_needs_litellm()
        self._direct = _Loaded(DirectRoute.load)
        # The project has not joined sys.path yet.
        self._load_litellm = cache(partial(_load_litellm, list(sys.path)))
        self._litellm = _Loaded(self._load_litellm)
        self._refused_schemas: LRUCache[tuple[object, ...], bool] = LRUCache(_REFUSALS_KEPT)
        self._refused_streams: LRUCache[tuple[object, ...], bool] = LRUCache(_REFUSALS_KEPT)

    async def load_what_every_call_needs(self) -> None:
        if not self._direct_calls:
            log.info("Loading litellm, since the direct route is off.")
            await self._litellm.get()

    async def prepare(self, model: Model, request: Request) -> None:
        if not await self._direct_call(model, request):
            await self._prepared_litellm(model)

    async def complete(self, model: Model, request: Request) -> Reply:
        if request.on_text is None:
            return await self._complete(model, request)
        if self._refused_streams.get(server := (model.route, model.settings.base_url)):
            return await self._complete(model, replace(request, on_text=None))
        try:
            return await self._complete(model, request)
        except ProviderError as error:
            if error.trouble != "permanent" or not _STREAM_REFUSED.search(str(error)):
                raise
            self._refused_streams[server] = True
            raise OptionRefused from None

    async def _complete(self, model: Model, request: Request) -> Reply:
        if request.schema is None:
            return await self._call(model, request)
        offer = (model.route, model.settings.base_url, str(request.schema))
        if self._refused_schemas.get(offer):
            return await self._call(model, replace(request, schema=None))
        try:
            return await self._call(model, request)
        except ProviderError as error:
            # A server may also answer 500 to a schema that it cannot turn into a grammar.
            if (error.trouble != "permanent" and error.status != "500") or not _SCHEMA_REFUSED.search(str(error)):
                raise
            # The prompt has the schema too, and the reply is validated either way.
            self._refused_schemas[offer] = True
            raise OptionRefused from None

    async def prepare_embedding(self, model: Model) -> None:
        if not await self._direct_embedding(model):
            await self._litellm.get()

    async def embed(self, model: Model, texts: Sequence[str]) -> Embeddings:
        if direct := await self._direct_embedding(model):
            made = await _in_time(model, direct.embed(model, texts))
        else:
            litellm = await self._litellm.get()
            with installed_first():
                made = await _in_time(model, litellm.embed(model, texts))
        if has_own_prices(model):
            return replace(made, cost=at_own_prices(model, made.tokens, 0))
        return replace(made, cost=0) if is_free(model) else made

    async def _direct_embedding(self, model: Model) -> DirectRoute | None:
        return await self._direct.get() if self._direct_calls and direct_url(model) else None

    def has_price(self, model: Model) -> bool:
        return self.price(model, 1, 1) is not None

    def price(
        self, model: Model, prompt_tokens: int, completion_tokens: int, cached: Cached = UNCACHED
    ) -> float | None:
        own, settings = at_own_prices(model, prompt_tokens, completion_tokens, cached), model.settings
        if has_own_prices(model):
            return own
        listed = self._listed_price(
            model,
            prompt_tokens if settings.input_cost_per_token is None else 0,
            completion_tokens if settings.output_cost_per_token is None else 0,
            cached if settings.input_cost_per_token is None else UNCACHED,
        )
        return None if listed is None else own + listed

    async def aclose(self) -> None:
        if self._direct.loading and (direct := await self._direct.get()):
            await direct.close()

    def _listed_price(self, model: Model, prompt_tokens: int, completion_tokens: int, cached: Cached) -> float | None:
        loading = self._direct.loading
        direct = loading.result() if loading and loading.done() else None
        embeds = direct and direct.catalogue.get(model.name, {}).get("mode") == "embedding"
        if direct and may_be_direct(model) and (embeds or is_plain_model(model.name, direct.catalogue)):
            rates = listed_rates(model.name, direct.catalogue)
            return at_rates(rates, prompt_tokens, completion_tokens, cached) if rates else None
        with installed_first():
            return self._load_litellm().price(model, prompt_tokens, completion_tokens, cached)

    async def _prepared_litellm(self, model: Model) -> "LiteLlm":
        litellm = await self._litellm.get()
        with installed_first():
            await litellm.prepare(model)
        return litellm

    async def _direct_call(self, model: Model, request: Request) -> tuple[DirectRoute, dict[str, Any]] | None:
        direct = await self._direct.get() if self._direct_calls and may_be_direct(model) else None
        return (direct, body) if direct and (body := direct_body(model, request, direct.catalogue)) else None

    async def _call(self, model: Model, request: Request) -> Reply:
        if direct := await self._direct_call(model, request):
            route, body = direct
            reply = await _in_time(model, route.call(model, body, request.on_text))
        else:
            litellm = await self._prepared_litellm(model)
            with installed_first():
                reply = await _in_time(model, litellm.call(model, request))
        tokens, settings = (reply.prompt_tokens, reply.completion_tokens), model.settings
        if not any(tokens) or (settings.input_cost_per_token, settings.output_cost_per_token) == (None, None):
            return reply
        if has_own_prices(model):
            return replace(reply, cost=at_own_prices(model, *tokens, reply.cached))
        return replace(reply, cost=await asyncio.to_thread(self.price, model, *tokens, reply.cached))


async def _in_time(model: Model, call: Awaitable[T]) -> T:
    try:
        # A time-out for each read, as litellm's is, would let a reply that drips go on for ever.
        async with asyncio.timeout(model.settings.timeout):
            return await call
    except TimeoutError:
        raise ProviderError(f"no reply within {model.settings.timeout:g} s", "transient", "timeout") from None
