"""Sends an outside agent's request to our endpoint, and hands the answer back as it comes."""

import json
from collections.abc import AsyncIterable, Callable, Mapping
from dataclasses import replace

from thinkingbox_data.tasks import Json
from thinkingbox_loaders.redaction import HIDDEN
from thinkingbox_runners.models.base import Api, Relay, Request
from thinkingbox_runners.models.clients import Client
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.formats.answers import wire_for
from thinkingbox_runners.models.formats.replies import RawReply
from thinkingbox_runners.models.formats.wire import Wire
from thinkingbox_runners.models.relay.streams import Event, assembled, events
from thinkingbox_runners.models.rules import ProviderRules
from thinkingbox_runners.models.values import as_object

_STREAM = "text/event-stream"
_SHORTEST_KEY = 8  # a stand-in such as "EMPTY" is no secret, and a model may well write it


class Passage:
    """Passes an outside agent's requests in one API's format to one endpoint."""

    def __init__(self, api: Api, usual: Wire, connect: Callable[[ProviderRules], Client], key: str | None) -> None:
        """Connect to the endpoint. `usual` is the format in which we would write our own requests to it."""
        settings, rules = usual.settings, replace(usual.rules, api=api)
        self._api, self._settings, self._client = api, settings, connect(rules)
        self._wire = wire_for(settings, rules)
        ours = self._wire.parameters(Request("", []))
        self._route = {name: ours[name] for name in ("model", "provider") if name in ours}
        secrets = filter(None, [key, *settings.secrets()])
        self._secrets = [it.encode() for it in secrets if len(it) >= _SHORTEST_KEY and not it.isalpha()]

    async def send(self, relay: Relay, headers: Mapping[str, str]) -> RawReply:
        """Try the request once, and read its reply. Raises `Failure`, with the endpoint's refusal left in `relay`."""
        body = self._body(relay.body)
        relay.note_attempt()
        async with self._client.post(json.dumps(body).encode(), {**relay.headers, **headers}) as answer:
            relay.status, relay.media_type = answer.status, answer.headers.get("content-type", "application/json")
            if answer.status < 300 and relay.media_type.lower().startswith(_STREAM):
                hides_usage = body.get("stream_options") != relay.body.get("stream_options")
                whole = json.dumps(await self._stream(answer.chunks, relay, hides_usage)).encode()
            else:
                whole = await answer.whole()
                relay.held = self._hidden(whole)
        try:
            return answer.reply(self._wire, whole)
        except Failure:
            relay.held = self._scrubbed(relay.held)
            raise

    def _body(self, written: Json) -> Json:
        """Adjust the agent's request: name the run's model, drop any --drop-param, and ask a stream for its usage."""
        body = written | self._route
        if self._api == "chat" and body.get("stream"):
            body["stream_options"] = as_object(body.get("stream_options")) | {"include_usage": True}
        return {name: it for name, it in body.items() if name == "model" or name not in self._settings.drop_params}

    async def _stream(self, chunks: AsyncIterable[bytes], relay: Relay, hides_usage: bool) -> Json:
        """Pass a stream on, and return the whole answer.

        Its opening is held until the model speaks, so that a failure there can still be retried. Its ending is held
        until the reply has been billed.
        """
        seen: list[Event] = []
        has_ended = False
        async for event in events(chunks):
            seen.append(event)
            if failure := event.failure:
                relay.held += self._scrubbed(event.raw)
                raise failure
            if hides_usage and event.data.get("usage") and not event.data.get("choices"):
                continue  # a client that did not ask for this chunk may stumble over it
            relay.held += self._hidden(event.raw)
            has_ended |= event.is_ending
            if not has_ended and (relay.has_begun or not event.is_opening):
                relay.release()
        return assembled(self._api, seen)

    def _hidden(self, answer: bytes) -> bytes:
        for secret in self._secrets:
            answer = answer.replace(secret, HIDDEN.encode())
        return answer

    def _scrubbed(self, refusal: bytes) -> bytes:
        """Remove secrets from a refusal, including whatever only looks like a key, and the secret parts of the URL."""
        return self._client.scrubber.text(refusal.decode(errors="replace")).encode()
