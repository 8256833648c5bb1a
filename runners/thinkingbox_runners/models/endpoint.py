"""Calls a model over HTTP, retries a limited number of times, and explains failures in the user's terms."""

import random
import re
from asyncio import sleep
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from thinkingbox_data.errors import printable
from thinkingbox_data.server_advice import advice_for
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role, Usage
from thinkingbox_loaders.redaction import public_url
from thinkingbox_runners.models.affinity.labels import Labeller
from thinkingbox_runners.models.base import Api, EndpointError, FatalEndpointError, Relay, Reply, Request, flag_prefix
from thinkingbox_runners.models.clients import Client, locate
from thinkingbox_runners.models.failures.blame import RETRIED, Failure, server_behind
from thinkingbox_runners.models.failures.refusals import Lesson, lesson_from, refused_parameter
from thinkingbox_runners.models.formats.answers import reply_in_failure, wire_for
from thinkingbox_runners.models.formats.damage import prompt_was_cut, spoiled_nulls
from thinkingbox_runners.models.formats.replies import RawReply, tidy
from thinkingbox_runners.models.formats.warnings import Warnings
from thinkingbox_runners.models.formats.wire import Wire
from thinkingbox_runners.models.local.servers import running_server
from thinkingbox_runners.models.prices import Prices
from thinkingbox_runners.models.providers import owner_of
from thinkingbox_runners.models.relay.passing import Passage
from thinkingbox_runners.models.rules import ProviderRules, rules_for
from thinkingbox_runners.models.settings import ModelSettings

FIRST_WAIT_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 600

_QUOTED_CHARS = 600
_ANY_ID = re.compile(".+")
_CROWDED = (
    " The open requests fill the cache that they share on the server. Lower --concurrency, or give the server a longer "
    "context (in llama.cpp, --ctx-size)."
)


class Endpoint:
    def __init__(
        self,
        settings: ModelSettings,
        role: Role,
        *,
        on_pushback: Callable[[], None],
        say: Callable[[str], None],
        on_adapt: Callable[[Json], None],
        server_kind: str,
    ) -> None:
        """Set up the client for one role's model.

        `on_adapt` is told of each setting of the protocol that the endpoint refuses, and of what is sent in its place.
        """
        self._role, self._flag, self._server_kind = role, flag_prefix(role), server_kind
        self._on_pushback, self._on_adapt = on_pushback, on_adapt
        self._url, self._key, self._key_source = locate(settings, self._flag)
        self._server = running_server(settings)
        self._labeller = Labeller(role, settings.name, self._server.copies if self._server else None)
        self._clients: list[Client] = []
        self._ask_with(settings, rules_for(settings, with_tools=role == "agent"))
        self._prices = Prices(settings, self._url)
        self._warnings = Warnings(settings, role, self._flag, say, server_kind)
        self._who = f"The {role}'s model {settings.model} at {public_url(self._url)}"
        self._has_answered = False
        self._providers: dict[str, None] = {}
        self._served_models: dict[str, None] = {}  # in the order in which they came
        self._warnings.of_settings()
        if role == "agent" and not self._wire.rules.parallel_calls_field:
            on_adapt({"parallel_tool_calls": None})

    async def complete(self, request: Request) -> Reply:
        if request.relay:
            return await self._pass_on(request, request.relay)
        if request.seed is None and self._role == "judge":
            request = replace(request, seed=self._wire.settings.seed)
        elif request.seed is not None and not (self._wire.rules.api == "chat" and self._wire.rules.seed_field):
            self._warnings.once("no seed", "takes no seed, so --seed does not make its replies repeat.")
        labels = self._labeller.labels(request)
        if self._wire.rules.cache_key_field:
            request = replace(request, cache_key=labels.cache_key)
        attempts = count()
        while True:
            wire = self._wire
            try:
                async with self._client.post(wire.body(request), labels.headers) as answer:
                    body = await answer.whole()
                raw = answer.reply(wire, body)
                self._has_answered = True
                return self._reply(wire, request, raw, self._prices.cost(raw))
            except Failure as failure:
                if reply := reply_in_failure(failure):
                    return self._reply(wire, request, reply, self._prices.cost_of_refusal())
                await self._prepare_retry(failure, request, wire, attempts)

    async def close(self) -> None:
        self._labeller.close()
        for client in self._clients:
            await client.close()

    async def _pass_on(self, request: Request, relay: Relay) -> Reply:
        """Send an outside agent's request, with retries. A refusal that its own content caused goes back to it."""
        attempts, headers = count(), self._labeller.labels(request).headers
        while True:
            wire = self._wire
            if relay.api not in self._passages:
                self._passages[relay.api] = Passage(relay.api, wire, self._connect, self._key)
            try:
                raw = await self._passages[relay.api].send(relay, headers)
                self._has_answered = True
                return self._relayed_reply(raw, self._prices.cost(raw))
            except Failure as failure:
                is_the_agents = failure.cause == "rejected" and failure.error.structured
                if refusal := reply_in_failure(failure) or (RawReply() if is_the_agents else None):
                    return self._relayed_reply(refusal, self._prices.cost_of_refusal())
                relay.has_failed = True
                if relay.has_begun:
                    raise EndpointError(f"{self._who} broke off in mid-stream: {self._quote(failure)}.") from None
                await self._prepare_retry(failure, request, wire, attempts)

    async def _prepare_retry(self, failure: Failure, request: Request, wire: Wire, attempts: Iterator[int]) -> None:
        """Wait, or learn from a refusal, so that the request can be sent again. Raises if neither can help."""
        if failure.cause in RETRIED:
            with request.held_up():
                await sleep(await self._wait_before_retry(failure, next(attempts)))
        elif wire is self._wire:  # otherwise another request has changed the format, so just retry
            if request.relay and failure.cause != "key":  # we choose its key's header, but not its parameters
                raise self._error(failure, None) from None
            parameter = None if request.relay else refused_parameter(failure, wire.parameters(request))
            if not (lesson := self._lesson(failure, parameter)):
                raise self._error(failure, parameter) from None
            self._learn(lesson)

    def _relayed_reply(self, raw: RawReply, cost: float | None) -> Reply:
        message = tidy(raw, Request("", []), _ANY_ID)
        provider, served_model = self._name(raw.provider), self._name(raw.model)
        return Reply(message, raw.usage or Usage(), cost, raw.cut_off, raw.refused, provider, (), served_model)

    def _connect(self, rules: ProviderRules) -> Client:
        client = Client(self._wire.settings, rules, self._url, self._key, self._key_source)
        self._clients.append(client)  # all are closed at the end, since an earlier one may still have requests open
        return client

    def _ask_with(self, settings: ModelSettings, rules: ProviderRules) -> None:
        self._wire = wire_for(settings, rules)
        self._client = self._connect(rules)
        self._passages: dict[Api, Passage] = {}

    def _lesson(self, failure: Failure, parameter: str | None) -> Lesson | None:
        url, key, source = self._url, self._key, self._key_source
        lesson = lesson_from(failure, parameter, self._wire.settings, self._wire.rules)
        if failure.cause == "key" and (not key or source == "ANTHROPIC_AUTH_TOKEN" or owner_of(url) == "anthropic"):
            return None
        # Once the endpoint has accepted a setting or a key, a later refusal that mentions it is about something else.
        return None if lesson and self._has_answered and (lesson.changed or failure.cause == "key") else lesson

    def _learn(self, lesson: Lesson) -> None:
        sampling = {name: value for name, value in lesson.changed.items() if name in ModelSettings.model_fields}
        self._ask_with(self._wire.settings.model_copy(update=sampling), lesson.rules)
        if lesson.changed:
            self._on_adapt(lesson.changed)
            self._warnings.of_adapting(lesson.changed)

    def _reply(self, wire: Wire, request: Request, raw: RawReply, cost: float | None) -> Reply:
        message, usage = wire.message(raw, request), raw.usage or Usage()
        provider, served_model = self._name(raw.provider), self._name(raw.model)
        self._providers |= dict.fromkeys(filter(None, [provider]))
        self._served_models |= dict.fromkeys(filter(None, [served_model]))
        oddities = [*raw.oddities, *["spoiled_null"] * spoiled_nulls(message.tool_calls, request.tools)]
        if served_model and served_model != next(iter(self._served_models)):
            oddities.append("model_changed")
        if len(self._providers) < 2 and len(self._served_models) < 2:  # otherwise token counts differ anyway
            message.prompt_tokens = usage.input
            if prompt_was_cut(request, wire.prefix(request).tool_chars, usage.input):
                oddities.append("prompt_truncated")
        self._warnings.of_reply(oddities, self._served_models, self._providers)
        return Reply(message, usage, cost, raw.cut_off, raw.refused, provider, tuple(oddities), served_model)

    def _name(self, stated: str | None) -> str | None:
        """Make a model's or a provider's name from an answer fit to be stored.

        A server on this machine may give the path of a file, of which only the last part is kept.
        """
        name = stated and re.sub(r"^(/|[A-Za-z]:\\).*[/\\]", "", stated[:1000])
        return printable(self._client.scrubber.text(name))[:200] if name else None

    async def _wait_before_retry(self, failure: Failure, attempt: int) -> float:
        """Work out how many seconds to wait before the next attempt. Raises if there is to be no retry."""
        if self._server:
            await self._server.check()
        if failure.cause in ("busy", "crowded"):
            self._on_pushback()
        detail, wait = self._quote(failure), failure.error.wait
        if failure.cause == "unreachable" and not self._has_answered:
            raise FatalEndpointError(
                f"{self._who} cannot be reached ({detail}). Start the server, or correct {self._flag}base-url."
            ) from None
        if wait is not None and wait > LONGEST_RETRY_AFTER_SECONDS:
            raise FatalEndpointError(
                f"{self._who} asks for a wait of {wait / 60:,.0f} minutes ({detail}). "
                "Run the same command after that, and it resumes."
            ) from None
        if attempt >= self._wire.settings.retries:
            times = f"{attempt + 1} times in a row" if attempt else "once, with no retries allowed"
            advice = _CROWDED if failure.cause == "crowded" else ""
            raise EndpointError(f"{self._who} failed {times}: {detail}.{advice}") from None
        if wait is None:
            return min(FIRST_WAIT_SECONDS * 2.0 ** min(attempt, 16), LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        if wait >= LONGEST_BACKOFF_SECONDS:
            self._warnings.once("wait", f"is rate-limited; waiting {wait:.0f} s, as its endpoint asks.")
        return wait + random.uniform(0, FIRST_WAIT_SECONDS)  # spread out, or all come back at once

    def _error(self, failure: Failure, parameter: str | None) -> Exception:
        flag, source = self._flag, self._key_source
        advice = {
            "key": f"Check the key in {source}."
            if source
            else f"No key was sent. Name the environment variable that holds one with {flag}api-key-env.",
            "credit": "The account is out of credit. Add some, and the same command resumes.",
            "not_found": f"Check the model's name and the URL, which for most servers ends in /v1 ({flag}base-url). "
            + advice_for("unknown_model", self._server_kind),
            "no_tools": f"It must take tools. {advice_for('no_tools', server_behind(failure) or self._server_kind)}",
        }.get(failure.cause)
        if not advice and parameter:
            advice = (
                f"It rejects the parameter {parameter}. "
                f"Change its value, or leave it out with {flag}drop-param {parameter}."
            )
        text = f"{self._who} refused the request: {self._quote(failure)}."
        return FatalEndpointError(f"{text} {advice}".rstrip()) if advice else EndpointError(text)

    def _quote(self, failure: Failure) -> str:
        return printable(self._client.scrubber.text(failure.detail)[:_QUOTED_CHARS]).rstrip(".")
