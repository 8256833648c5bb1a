"""Reads a streamed answer, and puts together the answer that the same request would have had unstreamed."""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from thinkingbox_data.tasks import Json
from thinkingbox_runners.models.base import Api
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.failures.reading import error_in_answer
from thinkingbox_runners.models.values import as_object, as_objects, is_too_deep, text_of

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_OPENINGS = ("response.created", "response.queued", "response.in_progress", "message_start", "ping")
_ENDINGS = ("response.completed", "response.incomplete", "message_stop")


@dataclass(frozen=True)
class Event:
    """A server-sent event: its bytes as they came, and its data."""

    raw: bytes
    text: str
    data: Json  # empty unless `text` is a JSON object

    @classmethod
    def of(cls, raw: bytes) -> "Event":
        lines = (line[5:].removeprefix(b" ") for line in raw.splitlines() if line.startswith(b"data:"))
        text, data = b"\n".join(lines).decode(errors="replace"), None
        with suppress(ValueError, RecursionError):
            data = json.loads(text, strict=False)
        return cls(raw, text, {} if is_too_deep(data) else as_object(data))

    @property
    def is_opening(self) -> bool:
        """Whether the event carries nothing that the model wrote, such as a stream's first event or a ping."""
        return not self.text or self.data.get("type") in _OPENINGS

    @property
    def is_ending(self) -> bool:
        return self.text.strip() == "[DONE]" or self.data.get("type") in _ENDINGS

    @property
    def failure(self) -> Failure | None:
        holder = as_object(self.data.get("response")) or self.data
        if holder.get("error") or "error" in (holder.get("type"), holder.get("object")):
            return Failure.of(error_in_answer(holder))
        return None


async def events(chunks: AsyncIterable[bytes]) -> AsyncIterator[Event]:
    """Each event of a stream, as soon as it is whole."""
    pending = bytearray()
    async for chunk in chunks:
        start = max(0, len(pending) - 3)
        pending += chunk
        while end := _BLANK_LINE.search(pending, start):
            raw, start = bytes(pending[: end.end()]), 0
            del pending[: len(raw)]
            yield Event.of(raw)
    if pending:
        yield Event.of(bytes(pending))


def assembled(api: Api, stream: Sequence[Event]) -> Json:
    """Put a stream's events together into one answer. Raises `Failure` if the stream stops before its end."""
    answer = _ASSEMBLERS[api]([event.data for event in stream if event.data])
    has_finished = any(choice.get("finish_reason") for choice in as_objects(answer.get("choices")))
    if not (has_finished or any(event.is_ending for event in stream)):
        raise Failure("broken", "the stream stopped before the reply's end")
    return answer


def _chat(chunks: Sequence[Json]) -> Json:
    answer: Json = {}
    texts: dict[str, list[str]] = {name: [] for name in ("content", "refusal", "reasoning", "reasoning_content")}
    calls: list[Json] = []
    by_index: dict[str, Json] = {}
    ending = None
    for chunk in chunks:
        answer |= {name: chunk[name] for name in ("model", "provider", "usage") if chunk.get(name)}
        for choice in (it for it in as_objects(chunk.get("choices")) if not it.get("index")):
            delta, ending = as_object(choice.get("delta")), choice.get("finish_reason") or ending
            for name, parts in texts.items():
                parts.append(text_of(delta.get(name)))
            for part in as_objects(delta.get("tool_calls")):
                call, function = by_index.get(str(part.get("index"))), as_object(part.get("function"))
                # Gemini gives all its calls the same index, or none.
                if call is None or (function.get("name") and part.get("id") not in (None, "", call["id"])):
                    calls.append(call := {"id": part.get("id"), "name": "", "arguments": ""})
                    by_index[str(part.get("index"))] = call
                call["name"] = call["name"] or text_of(function.get("name"))
                call["arguments"] += text_of(function.get("arguments"))
    message = {name: "".join(parts) for name, parts in texts.items()} | {"tool_calls": calls}
    return answer | {"choices": [{"message": message, "finish_reason": ending}]}


def _responses(parts: Sequence[Json]) -> Json:
    answer = next((as_object(part["response"]) for part in reversed(parts) if "response" in part), {})
    items = [part.get("item") for part in parts if part.get("type") == "response.output_item.done"]
    return answer | {"output": answer.get("output") or items, "status": answer.get("status") or "completed"}


def _messages(parts: Sequence[Json]) -> Json:
    answer: Json = {}
    usage: Json = {}
    blocks: dict[str, Json] = {}
    for part in parts:
        kind, delta, index = part.get("type"), as_object(part.get("delta")), str(part.get("index"))
        if kind == "content_block_start":
            blocks[index] = dict(as_object(part.get("content_block")))
        elif kind == "content_block_delta" and index in blocks:
            for name in delta.keys() & {"text", "thinking", "partial_json"}:
                blocks[index][name] = text_of(blocks[index].get(name)) + text_of(delta[name])
        elif kind in ("message_start", "message_delta"):
            answer |= (message := as_object(part.get("message"))) | delta
            counts = as_object(message.get("usage") or part.get("usage"))  # each is the total so far
            usage |= {name: count for name, count in counts.items() if count is not None}
    content = [block | {"input": block.get("partial_json") or block.get("input")} for block in blocks.values()]
    return answer | {"content": content, "usage": usage}


_ASSEMBLERS: dict[Api, Callable[[Sequence[Json]], Json]] = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
}
