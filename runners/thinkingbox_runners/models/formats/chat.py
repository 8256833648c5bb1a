"""Chat Completions: OpenAI's older API, and every server that imitates it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Message, ToolRequest, Usage
from thinkingbox_runners.models.base import Request
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.failures.reading import error_in_answer
from thinkingbox_runners.models.formats.replies import RawCall, RawReply
from thinkingbox_runners.models.formats.wire import BLANK, CACHE_MARK, Prefix, Wire, members, not_blank
from thinkingbox_runners.models.providers import owner_of
from thinkingbox_runners.models.values import as_count, as_object, as_objects, encode, text_of

_NOT_SENT_BACK = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio", "index")
_THOUGHTS = ("thinking", "reasoning")

# Finish reasons. Gemini gives two, as in `function_call_filter: MALFORMED_FUNCTION_CALL`.
_FAILED = re.compile("error|abort|cancel|time_?out|overload|insufficient|unavailable")
_FILTERED = {
    "content_filter",
    "safety",
    "prohibited_content",
    "blocklist",
    "spii",
    "recitation",
    "sensitive",
    "refusal",
}
_CUT_OFF = {"length", "max_tokens", "model_length", "repetition"}
_CALLED = {"tool_calls", "function_call", "tool_use", "malformed_function_call", "unexpected_tool_call"}
_STOPPED = {"stop", "end_turn", "eos", "eos_token", "stop_sequence"}


class ChatWire(Wire):
    def _parameters(self, request: Request) -> Json:
        settings, rules, effort = self.settings, self.rules, self.settings.reasoning_effort
        parameters: Json = {
            "model": settings.name,
            "temperature": settings.temperature,
            rules.limit_field: settings.max_tokens,
        }
        if rules.seed_field:
            parameters[rules.seed_field] = request.seed
        if request.tools and rules.parallel_calls_field:
            parameters["parallel_tool_calls"] = request.parallel_tool_calls
        if effort:
            nested = rules.effort_field == "reasoning"
            parameters |= {"reasoning": {"effort": effort}} if nested else {"reasoning_effort": effort}
        if settings.temperature:
            parameters |= rules.when_sampling or {}
        if settings.pin_provider and settings.provider == "hf":
            parameters["model"] = f"{settings.name.partition(':')[0]}:{settings.pin_provider}"
        elif settings.pin_provider:
            parameters["provider"] = {"order": [settings.pin_provider], "allow_fallbacks": False}
        return parameters

    def _prefix(self, request: Request) -> bytes:
        tools = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.input_schema},
            }
            for tool in request.tools
        ]
        content = _content(request.system, marked=bool(tools) and self._cache_marks != "none")
        system = encode({"role": "system", "content": content}) + b"," if request.system else b""
        return members({"tools": tools}) + b'"messages":[' + system

    def _history(self, messages: Sequence[Message], prefix: Prefix) -> Iterator[bytes]:
        # The user's and the judge's only message is never sent again, and writing to the cache costs extra.
        marked = len(messages) if len(messages) > 1 and self._cache_marks == "prefix_and_history" else None
        for number, message in enumerate(messages, start=1):
            if message.role == "assistant":
                yield self.assistant(message, prefix)
                continue
            answers = {"tool_call_id": self.sendable_id(message.tool_call_id)} if message.role == "tool" else {}
            yield encode({"role": message.role, **answers, "content": _content(message.content, number == marked)})

    def _assistant(self, message: Message, calls: Sequence[ToolRequest], original: Any) -> list[Json]:
        original = as_object(original)
        content = original.get("content")
        # The original may hold reasoning, in tags or in parts, that the model expects to see again.
        if not message.content.strip():
            content = content if message.reasoning and calls and content else None
        elif not (message.reasoning and content and isinstance(content, str | list)):
            content = message.content
        unknown = self._unknown_fields(original, _NOT_SENT_BACK)
        if not calls:
            return [{"role": "assistant", "content": content or BLANK, **unknown}]
        entries = [
            {
                **self._unknown_fields(raw, ("index",)),
                "id": call.id,
                "type": "function",
                "function": {
                    **self._unknown_fields(as_object(raw.get("function")), ()),
                    "name": call.name,
                    "arguments": call.arguments,
                },
            }
            for call, raw in zip(calls, _calls(original) or [{}] * len(calls), strict=True)
        ]
        if not original:
            entries[0] |= self._unknown_fields(self.rules.filler_in_call or {}, ())
            unknown = self._unknown_fields(self.rules.filler_in_message or {}, ())
        return [{"role": "assistant", "content": content, "tool_calls": entries, **unknown}]

    def _unknown_fields(self, fields: Json, known: Sequence[str]) -> Json:
        left_out = (*known, *self.settings.drop_params)
        return {name: value for name, value in fields.items() if value is not None and name not in left_out}

    def read(self, answer: Json) -> RawReply:
        choices = as_objects(answer.get("choices"))
        if as_count(self.settings.extra_body.get("n")) > 1:  # then they are alternatives, not parts of one reply
            choices = choices[:1]
        endings = {word for it in choices for word in re.findall(r"\w+", text_of(it.get("finish_reason")).lower())}
        for choice in choices:
            if choice.get("error"):
                raise Failure.of(error_in_answer(choice))
        if failed := sorted(filter(_FAILED.search, endings)):
            raise Failure("broken", f"the reply broke off (finish_reason: {failed[0][:100]})")
        message = _joined([choice["message"] for choice in choices if isinstance(choice.get("message"), dict)])
        content, thoughts = message.get("content"), ""
        if isinstance(content, list):
            parts = [part for part in as_objects(content) if part.get("type") in _THOUGHTS]
            thoughts = text_of([part.get("thinking") or part.get("text") for part in parts])
            content = [part for part in content if as_object(part).get("type") not in _THOUGHTS]
        reasoning = message.get("reasoning_content") or message.get("reasoning") or message.get("reasoning_details")
        usage = as_object(answer.get("usage"))
        raw = RawReply(
            text=text_of(content) or text_of(message.get("refusal")),
            reasoning=text_of(reasoning) or thoughts,
            calls=[_raw_call(call) for call in _calls(message)],
            usage=_usage(usage),
            cache_writes=as_count(as_object(usage.get("prompt_tokens_details")).get("cache_write_tokens")),
            cost_usd=self._stated_cost(usage),
            provider=text_of(answer.get("provider"))[:100] or None,
            cut_off=bool(endings & _CUT_OFF),
            lost_call=bool(endings & _CALLED),
            refused="content_filter" if endings & _FILTERED else None,
            original=message,
        )
        # An empty reply counts as the model's own only if the server says that the model ended it.
        ended = raw.cut_off or raw.refused or raw.lost_call or (message and endings & _STOPPED)
        if not (raw.text.strip() or raw.calls or ended):
            raise Failure("broken", "the answer holds no chat completion")
        return raw

    def _stated_cost(self, usage: Json) -> float | None:
        amounts = [usage.get("cost", usage.get("estimated_cost"))]
        if usage.get("is_byok") and "openrouter" in (self.settings.provider, owner_of(self.settings.base_url or "")):
            amounts.append(as_object(usage.get("cost_details")).get("upstream_inference_cost"))  # billed elsewhere
        known = [float(amount) for amount in amounts if isinstance(amount, int | float) and 0 <= amount < 1e6]
        return sum(known) if len(known) == len(amounts) else None


def _content(text: str, marked: bool) -> str | list[Json]:
    return [{"type": "text", "text": not_blank(text), **CACHE_MARK}] if marked else not_blank(text)


def _joined(messages: Sequence[Json]) -> Json:
    """Merge several choices into one message, since a proxy may give each block of a reply a choice of its own."""
    if len(messages) < 2:
        return messages[0] if messages else {}
    fields = {name: value for message in reversed(messages) for name, value in message.items() if value}
    texts = dict.fromkeys(text_of(message.get("content")) for message in messages)
    calls = {repr(_raw_call(call)): call for message in messages for call in _calls(message)}
    return fields | {"content": "\n\n".join(filter(None, texts)), "tool_calls": list(calls.values())}


def _calls(message: Json) -> list[Json]:
    return as_objects(message.get("tool_calls")) or [
        {"function": old} for old in as_objects(message.get("function_call"))
    ]


def _raw_call(call: Json) -> RawCall:
    function = as_object(call.get("function")) or call
    arguments = function.get("arguments")
    return RawCall(call.get("id"), function.get("name"), "" if arguments is None else arguments)


def _usage(usage: Json) -> Usage | None:
    prompt, output = as_count(usage.get("prompt_tokens")), as_count(usage.get("completion_tokens"))
    if not prompt and not output:
        return None
    cached = as_object(usage.get("prompt_tokens_details")).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    reasoning = as_count(as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    # Gemini and Grok count reasoning in the total but not in the completion.
    uncounted = max(0, as_count(usage.get("total_tokens")) - prompt - output)
    output += uncounted
    return Usage(
        input=prompt, cached=min(as_count(cached), prompt), output=output, reasoning=min(reasoning or uncounted, output)
    )
