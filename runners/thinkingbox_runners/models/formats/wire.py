"""What the three request formats share: encoding, and making any history acceptable to a strict endpoint."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from thinkingbox_data.sandbox.limits import check_arguments
from thinkingbox_data.sandbox.portable_keys import (
    original_arguments,
    portable_arguments,
    portable_names,
    portable_schema,
)
from thinkingbox_data.sandbox.store import Refusal
from thinkingbox_data.tasks import Json, ToolSpec
from thinkingbox_data.trials import Message, ToolRequest
from thinkingbox_runners.models.base import Request
from thinkingbox_runners.models.formats.damage import chars_shown
from thinkingbox_runners.models.formats.native import packed, unpacked
from thinkingbox_runners.models.formats.replies import RawReply, tidy
from thinkingbox_runners.models.formats.tools.names import ToolNames
from thinkingbox_runners.models.formats.tools.schemas import tool_schema
from thinkingbox_runners.models.rules import ProviderRules
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.models.values import encode

# Endpoints refuse empty blocks, and many chat templates refuse a history from which a turn is missing.
BLANK = "(empty)"
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

_CACHED_PREFIXES = 64
_LARGEST_KEPT_ENCODING = 128 * 2**10  # bytes. Keeping those of very long replies would double an open trial's memory.


@dataclass(frozen=True)
class Prefix:
    """The tools and the system prompt, which all of a scenario's requests share."""

    tools: Sequence[ToolSpec]  # held so that their id(), the cache's key, is not reused
    shown: Sequence[ToolSpec]  # the same, as the model sees them
    names: ToolNames
    encoded: bytes
    tool_chars: int
    respelled: dict[str, Json]  # the schemas of the tools whose arguments have other names on the wire
    reader: str  # names the API and the model that can read a reply's native form


class Wire(ABC):
    """Writes requests and reads answers in one API's format."""

    def __init__(self, settings: ModelSettings, rules: ProviderRules) -> None:
        self.settings, self.rules = settings, rules
        self._cache_marks = "none" if "cache_control" in settings.drop_params else rules.cache_marks
        self._usable_id = re.compile(rules.call_id)
        self._prefixes: dict[tuple[str, int], Prefix] = {}

    def body(self, request: Request) -> bytes:
        prefix = self.prefix(request)
        history = b",".join(self._history(request.messages, prefix))
        return b"".join((encode(self.parameters(request))[:-1], b",", prefix.encoded, history, b"]}"))

    def parameters(self, request: Request) -> Json:
        """Build the request's fields other than its tools, its system prompt and its messages."""
        ours = {name: value for name, value in self._parameters(request).items() if value is not None}
        if request.cache_key and self.rules.cache_key_field:
            ours[self.rules.cache_key_field] = request.cache_key
        merged = _merged(ours | {"stream": False}, self.settings.extra_body)  # some servers stream unless told not to
        return {
            name: value for name, value in merged.items() if name == "model" or name not in self.settings.drop_params
        }

    def prefix(self, request: Request) -> Prefix:
        key = (request.system, id(request.tools))
        if key not in self._prefixes:
            if len(self._prefixes) >= _CACHED_PREFIXES:
                self._prefixes.clear()
            self._prefixes[key] = self._new_prefix(request)
        return self._prefixes[key]

    def message(self, raw: RawReply, request: Request) -> Message:
        """Turn a raw reply into a provider-neutral message. The provider's own form is kept too, if it holds more."""
        prefix = self.prefix(request)
        message = tidy(raw, replace(request, tools=prefix.shown), self._usable_id)
        for call in message.tool_calls:
            call.name = prefix.names.own(call.name)
            call.arguments = _respelled(call, prefix, original_arguments)
        calls = self._sendable_calls(message, prefix)
        with suppress(ValueError):  # it holds what is not JSON, so the plain form has to do
            own = self._assistant(message, calls, raw.original)
            encoded = encode(own)[1:-1]
            if len(encoded) <= _LARGEST_KEPT_ENCODING:  # every later request repeats it
                message.encoded = (prefix.reader, encoded)
            if own != self._assistant(message, calls, None):
                message.native = packed(encoded, message, prefix.reader)
        return message

    def assistant(self, message: Message, prefix: Prefix) -> bytes:
        if message.encoded and message.encoded[0] == prefix.reader:
            return message.encoded[1]
        if message.native and message.native.reader == prefix.reader:
            return unpacked(message.native, message)
        return encode(self._assistant(message, self._sendable_calls(message, prefix), None))[1:-1]

    def sendable_id(self, call_id: str | None) -> str:
        """Return a call's id, or a hash of it if this endpoint would refuse it, as it may another model's ids."""
        if call_id and self._usable_id.fullmatch(call_id):
            return call_id
        return hashlib.sha256(encode(call_id)).hexdigest()[:9]

    def _new_prefix(self, request: Request) -> Prefix:
        names = ToolNames([tool.name for tool in request.tools], self.rules.tool_names_start_with_a_letter)
        schemas = {tool.name: tool_schema(tool) for tool in request.tools}
        respelled = {name: it for name, it in schemas.items() if self.rules.portable_keys and portable_names(it)}
        schemas |= {name: portable_schema(schema) for name, schema in respelled.items()}
        shown = [
            tool.model_copy(update={"name": names.sent(tool.name), "input_schema": schemas[tool.name]})
            for tool in request.tools
        ]
        encoded = self._prefix(replace(request, tools=shown))
        reader = f"{self.rules.api}/{self.settings.model.partition('/')[2]}"
        if self.rules.binds_reasoning:
            reader += f"#{hashlib.sha256(encoded).hexdigest()[:8]}"
        return Prefix(request.tools, shown, names, encoded, chars_shown(request.tools), respelled, reader)

    def _sendable_calls(self, message: Message, prefix: Prefix) -> list[ToolRequest]:
        return [
            ToolRequest(
                id=self.sendable_id(call.id),
                name=prefix.names.sent(call.name),
                # Endpoints parse earlier calls, and refuse the whole request over one that is no JSON object.
                arguments="{}" if _object_in(call.arguments) is None else _respelled(call, prefix, portable_arguments),
            )
            for call in message.tool_calls
        ]

    @abstractmethod
    def read(self, answer: Json) -> RawReply:
        """Read a parsed answer as a reply. Raises `Failure` if it holds none."""

    @abstractmethod
    def _parameters(self, request: Request) -> Json: ...

    @abstractmethod
    def _prefix(self, request: Request) -> bytes:
        """Encode the tools and the system prompt. The bytes end inside the still open list of messages."""

    @abstractmethod
    def _history(self, messages: Sequence[Message], prefix: Prefix) -> Iterable[bytes]: ...

    @abstractmethod
    def _assistant(self, message: Message, calls: Sequence[ToolRequest], original: Any) -> list[Json]:
        """Build the entries that stand for one of the model's replies in a request's list of messages."""


def members(fields: Json) -> bytes:
    """Encode the fields that are not empty as members of a JSON object, each followed by a comma."""
    return b"".join(encode(name) + b":" + encode(value) + b"," for name, value in fields.items() if value)


def not_blank(text: str) -> str:
    return text if text.strip() else BLANK


def _object_in(text: str) -> Json | None:
    try:
        arguments = json.loads(text)
        check_arguments(arguments)
    except (ValueError, RecursionError, Refusal):
        return None
    return arguments if isinstance(arguments, dict) else None


def _respelled(call: ToolRequest, prefix: Prefix, spell: Callable[[Json, Json], Json]) -> str:
    """Rename a call's arguments with `spell`. If no name changes, the model's own text is returned as it is."""
    arguments = _object_in(call.arguments) if call.name in prefix.respelled else None
    if arguments is None or (spelled := spell(arguments, prefix.respelled[call.name])) == arguments:
        return call.arguments
    return json.dumps(spelled, ensure_ascii=False)


def _merged(lower: Json, upper: Json) -> Json:
    both = lower | upper
    for name in lower.keys() & upper.keys():
        if isinstance(lower[name], dict) and isinstance(upper[name], dict):
            both[name] = _merged(lower[name], upper[name])
    return both
