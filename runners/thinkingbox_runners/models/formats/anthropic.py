"""Anthropic's Messages API, with one cache mark after the shared prefix and one at the end of the history."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Message, ToolRequest, Usage
from thinkingbox_runners.models.base import Request
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.formats.replies import RawCall, RawReply
from thinkingbox_runners.models.formats.wire import CACHE_MARK, Prefix, Wire, members, not_blank
from thinkingbox_runners.models.values import as_count, as_object, as_objects, encode, text_of

DEFAULT_MAX_TOKENS = 8192  # this API demands a limit

# Models before Claude 4.6 take no effort, but a share of the output limit to think in.
_THINKING_SHARES = {"minimal": 0.1, "low": 0.2, "medium": 0.5, "high": 0.8, "xhigh": 0.9, "max": 0.95}
_SMALLEST_BUDGET = 1024
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_ENDINGS = ("end_turn", "stop_sequence", "tool_use", "refusal", *_CUT_OFF)


class AnthropicWire(Wire):
    def _parameters(self, request: Request) -> Json:
        settings, effort = self.settings, self.settings.reasoning_effort
        limit = settings.max_tokens or DEFAULT_MAX_TOKENS
        parameters: Json = {"model": settings.name, "max_tokens": limit}
        if settings.temperature != 1 or self.rules.fixed_temperature != "always":  # those models refuse the field
            parameters["temperature"] = settings.temperature
        if request.tools and not request.parallel_tool_calls:
            parameters["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
        if effort == "none":
            parameters["thinking"] = {"type": "disabled"}
        elif effort and self.rules.effort_field == "budget_tokens":
            budget = max(int(limit * _THINKING_SHARES[effort]), _SMALLEST_BUDGET)
            parameters["thinking"] = {"type": "enabled", "budget_tokens": budget}
        elif effort:
            parameters["thinking"] = {"type": "adaptive"}
            parameters["output_config"] = {"effort": effort}
        return parameters

    @property
    def _cache_mark(self) -> Json:
        return {} if self._cache_marks == "none" else CACHE_MARK

    def _prefix(self, request: Request) -> bytes:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in request.tools
        ]
        system = [{"type": "text", "text": request.system, **self._cache_mark}] if request.system.strip() else []
        return members({"tools": tools, "system": system}) + b'"messages":['

    def _history(self, messages: Sequence[Message], prefix: Prefix) -> Iterator[bytes]:
        turns = [list(turn) for _, turn in groupby(messages, lambda message: message.role == "assistant")]
        for turn in turns:
            if turn[0].role == "assistant":
                yield from (self.assistant(message, prefix) for message in turn)
                continue
            blocks = [self._user_block(message) for message in turn]
            # The user's and the judge's only message is never sent again, and writing to the cache costs extra.
            if turn is turns[-1] and len(turns) > 1:
                blocks[-1] |= self._cache_mark
            yield encode({"role": "user", "content": blocks})

    def _user_block(self, message: Message) -> Json:
        text = not_blank(message.content)
        if message.role == "tool":
            return {"type": "tool_result", "tool_use_id": self.sendable_id(message.tool_call_id), "content": text}
        return {"type": "text", "text": text}

    def _assistant(self, message: Message, calls: Sequence[ToolRequest], original: Any) -> list[Json]:
        remaining = iter(calls)
        blocks: list[Json] = []
        for block in as_objects(original):
            block = {name: value for name, value in block.items() if value is not None}
            if block.get("type") == "tool_use":
                blocks.append(block | _tool_use(next(remaining)))
            elif block.get("type") == "text":
                if (text := text_of(block)).strip():
                    blocks.append(block | {"text": text})
            elif block.get("type") != "thinking" or "signature" in block:
                blocks.append(block)
        if not any(block.get("type") in ("text", "tool_use") for block in blocks):
            if message.content.strip() or not calls:
                blocks.append({"type": "text", "text": not_blank(message.content)})
            blocks += map(_tool_use, calls)
        return [{"role": "assistant", "content": blocks}]

    def read(self, answer: Json) -> RawReply:
        content, ending = answer.get("content"), answer.get("stop_reason")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)

        def of_type(kind: str) -> list[Json]:
            return [block for block in blocks if block.get("type") == kind]

        if ending not in _ENDINGS and not (text_of(of_type("text")).strip() or of_type("tool_use")):
            raise Failure("broken", "the answer holds no message")
        usage = as_object(answer.get("usage"))
        return RawReply(
            text=text_of(of_type("text")),
            reasoning="\n\n".join(filter(None, (text_of(block.get("thinking")) for block in of_type("thinking")))),
            calls=[
                RawCall(block.get("id"), block.get("name"), block.get("input", "")) for block in of_type("tool_use")
            ],
            usage=_usage(usage),
            cache_writes=as_count(usage.get("cache_creation_input_tokens")),
            cut_off=ending in _CUT_OFF,
            lost_call=ending == "tool_use",
            refused="content_filter" if ending == "refusal" else None,
            original=blocks,
        )


def _tool_use(call: ToolRequest) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}


def _usage(usage: Json) -> Usage | None:
    cached, output = as_count(usage.get("cache_read_input_tokens")), as_count(usage.get("output_tokens"))
    prompt = as_count(usage.get("input_tokens")) + as_count(usage.get("cache_creation_input_tokens")) + cached
    if not prompt and not output:
        return None
    reasoning = as_count(as_object(usage.get("output_tokens_details")).get("thinking_tokens"))
    return Usage(input=prompt, cached=cached, output=output, reasoning=min(reasoning, output))
