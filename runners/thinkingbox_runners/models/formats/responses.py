"""OpenAI's Responses API, without storage: reasoning comes back encrypted and travels with the history."""

from collections.abc import Iterator, Sequence
from typing import Any

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Message, ToolRequest, Usage
from thinkingbox_runners.models.base import Request
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.formats.replies import RawCall, RawReply
from thinkingbox_runners.models.formats.wire import Prefix, Wire, members, not_blank
from thinkingbox_runners.models.values import as_count, as_object, as_objects, encode, text_of

_CUT_OFF = (None, "max_output_tokens", "max_tokens", "length")


class ResponsesWire(Wire):
    def _parameters(self, request: Request) -> Json:
        settings, one_at_a_time = self.settings, request.tools and self.rules.parallel_calls_field
        return {
            "model": settings.name,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "temperature": settings.temperature,
            "max_output_tokens": settings.max_tokens,
            "reasoning": {"effort": settings.reasoning_effort} if settings.reasoning_effort else None,
            "parallel_tool_calls": request.parallel_tool_calls if one_at_a_time else None,
        }

    def _prefix(self, request: Request) -> bytes:
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.input_schema,
                "strict": False,  # or this API makes every optional argument a required one
            }
            for tool in request.tools
        ]
        return members({"tools": tools, "instructions": request.system}) + b'"input":['

    def _history(self, messages: Sequence[Message], prefix: Prefix) -> Iterator[bytes]:
        for message in messages:
            if message.role == "assistant":
                yield self.assistant(message, prefix)
            elif message.role == "tool":
                call_id = self.sendable_id(message.tool_call_id)
                yield encode({"type": "function_call_output", "call_id": call_id, "output": message.content})
            else:
                yield encode({"role": "user", "content": not_blank(message.content)})

    def _assistant(self, message: Message, calls: Sequence[ToolRequest], original: Any) -> list[Json]:
        remaining = iter(calls)
        items: list[Json] = []
        for item in as_objects(original):
            item = {name: value for name, value in item.items() if value is not None}
            if item.get("type") == "function_call":
                items.append(item | _call(next(remaining)))
            elif item.get("type") == "reasoning":
                if item.get("encrypted_content") or item.get("content"):  # a bare id points at nothing that is stored
                    items.append({name: value for name, value in item.items() if name != "status"})
            elif item.get("type") != "message" or text_of(item.get("content")).strip():
                items.append(item)
        while items and items[-1].get("type") == "reasoning":  # refused without the item that it led to
            items.pop()
        if not items:
            if message.content.strip() or not calls:
                items.append({"role": "assistant", "content": not_blank(message.content)})
            items += map(_call, calls)
        return items

    def read(self, answer: Json) -> RawReply:
        status, why = answer.get("status"), as_object(answer.get("incomplete_details")).get("reason")
        filtered = why == "content_filter"
        cut_off = status == "incomplete" and why in _CUT_OFF
        if status not in (None, "completed") and not (filtered or cut_off):
            raise Failure("broken", f"the reply broke off ({text_of(why or status)[:100]})")
        items = as_objects(answer.get("output"))
        if not items and not (filtered or (status and isinstance(answer.get("output"), list))):
            raise Failure("broken", "the answer holds no output")

        def of_type(kind: str) -> list[Json]:
            return [item for item in items if item.get("type") == kind]

        thoughts = [
            part for item in of_type("reasoning") for part in as_objects(item.get("content") or item.get("summary"))
        ]
        usage = as_object(answer.get("usage"))
        return RawReply(
            text="\n\n".join(filter(None, (text_of(item.get("content")) for item in of_type("message")))),
            reasoning="\n\n".join(map(text_of, thoughts)),
            calls=[
                RawCall(
                    item.get("call_id"), item.get("name"), "" if item.get("arguments") is None else item["arguments"]
                )
                for item in of_type("function_call")
            ],
            usage=_usage(usage),
            cache_writes=as_count(as_object(usage.get("input_tokens_details")).get("cache_write_tokens")),
            cut_off=cut_off,
            refused="content_filter" if filtered else None,
            original=items,
        )


def _call(call: ToolRequest) -> Json:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _usage(usage: Json) -> Usage | None:
    prompt, output = as_count(usage.get("input_tokens")), as_count(usage.get("output_tokens"))
    if not prompt and not output:
        return None
    cached = as_count(as_object(usage.get("input_tokens_details")).get("cached_tokens"))
    reasoning = as_count(as_object(usage.get("output_tokens_details")).get("reasoning_tokens"))
    return Usage(input=prompt, cached=min(cached, prompt), output=output, reasoning=min(reasoning, output))
