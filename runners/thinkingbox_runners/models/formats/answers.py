"""Parses the bytes of an answer into a reply, in whichever API format the rules call for."""

import json
import re

from thinkingbox_runners.models.base import Api
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.failures.reading import error_in_answer
from thinkingbox_runners.models.formats.anthropic import AnthropicWire
from thinkingbox_runners.models.formats.chat import ChatWire
from thinkingbox_runners.models.formats.replies import RawReply, take_calls_from_text
from thinkingbox_runners.models.formats.responses import ResponsesWire
from thinkingbox_runners.models.formats.wire import Wire
from thinkingbox_runners.models.rules import ProviderRules
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.models.values import is_too_deep, text_of

_WIRES: dict[Api, type[Wire]] = {"chat": ChatWire, "responses": ResponsesWire, "messages": AnthropicWire}
_CALL = re.compile(r'"(tool_use|tool_calls|function_call)"')
_ENDS_TOO_SOON = re.compile("Unterminated string|EOF while parsing|unexpected (EOF|end of)")


def wire_for(settings: ModelSettings, rules: ProviderRules) -> Wire:
    return _WIRES[rules.api](settings, rules)


def read_answer(wire: Wire, body: bytes) -> RawReply:
    """Parse the body of a successful answer into a reply. Raises `Failure` if it holds an error, or no reply."""
    text = body.decode("utf-8-sig", errors="replace")
    try:
        answer = json.loads(text, strict=False)
    except json.JSONDecodeError:
        raise Failure("broken", f"the answer is not JSON: {' '.join(text[:2000].split())}") from None
    except (RecursionError, ValueError):
        return _unreadable(text)
    if is_too_deep(answer):
        return _unreadable(text)
    if not isinstance(answer, dict):
        raise Failure("broken", "the answer is no JSON object")
    if answer.get("error") or answer.get("object") == "error":
        raise Failure.of(error_in_answer(answer))
    raw = wire.read(answer)
    if wire.settings.provider == "transformers":  # it parses calls only for a model that has a response_template
        take_calls_from_text(raw)
    raw.model = answer["model"] if isinstance(answer.get("model"), str) else None
    return raw


def reply_in_failure(failure: Failure) -> RawReply | None:
    """Turn a failure into a reply if the model's own output or history caused it. None for any other failure."""
    if failure.cause == "context_length" or failure.cause == "content_filter":
        return RawReply(refused=failure.cause)
    if failure.cause == "unparsed_call":
        cut_off = bool(_ENDS_TOO_SOON.search(failure.detail))
        return RawReply(reasoning=text_of(failure.error.generation), cut_off=cut_off, lost_call=True)
    return None


def _unreadable(text: str) -> RawReply:
    """Handle an answer whose JSON is too deep, or has too long a number, to be read.

    If it has a tool call, it counts as a cut-off reply: only a model writes a hundred brackets or thousands of digits
    in a row, and only a call's arguments hold them outside a string. Otherwise it raises `Failure`.
    """
    if not _CALL.search(text):
        raise Failure("broken", "the answer is nested too deep, or has too long a number")
    return RawReply(cut_off=True, oddities=["oversized_reply"])
