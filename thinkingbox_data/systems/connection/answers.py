"""Turns a tool's MCP result into the text that the agent reads."""

import json
from collections.abc import Sequence
from typing import Any

from mcp import types

from thinkingbox_data.trials import storable_text

MAX_ANSWER_CHARS = 1_000_000


def answer_of(result: types.CallToolResult) -> str:
    """The result's text, followed by its structured content as JSON unless the text already says the same."""
    texts = [_text(block) for block in result.content]
    if (data := result.structured_content) is not None and not _repeats(texts, data):
        texts.append(json.dumps(data, ensure_ascii=False))
    text = storable_text("\n".join(texts))
    if len(text) > MAX_ANSWER_CHARS:
        return f"{text[:MAX_ANSWER_CHARS]}\n[cut off here, of {len(text):,} characters]"
    return text


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return f"[{block.type} {uri}]"
    return f"[{block.type} left out]"


def _repeats(texts: Sequence[str], data: Any) -> bool:
    """Whether the texts spell out the data. SDKs wrap a plain value as {"result": value}, with a text for each item."""
    values = [_parsed(text) for text in texts]
    if data in values:
        return True
    if not texts or not isinstance(data, dict) or len(data) != 1:
        return False
    return next(iter(data.values())) in (texts, values, "\n".join(texts), _parsed("\n".join(texts)))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
