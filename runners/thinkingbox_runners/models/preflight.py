"""Sends each role's model a short probe, to find a set-up that cannot work before anything is spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from thinkingbox_data.console import said_while_waiting
from thinkingbox_data.server_advice import advice_for, server_kind
from thinkingbox_data.tasks import ToolSpec
from thinkingbox_data.trials import Message, Role
from thinkingbox_runners.models.base import EndpointError, FatalEndpointError, Model, Reply, Request, flag_prefix
from thinkingbox_runners.models.connect import Models
from thinkingbox_runners.models.formats.damage import chars_shown, fewest_tokens
from thinkingbox_runners.models.roles import Roles

CONVERSATION_TOKENS = 8192  # room for a usual trial, beyond the system prompt and the tools

_GREETING = "This is a connection test. Answer with the one word: ready"
_FEWEST_TOKENS_PER_TOOL = 3  # less than the name alone takes
_CUT_WITHIN_TOKENS = 16  # a server that cuts a prompt leaves it this near the context's size


@dataclass(frozen=True)
class _Server:
    kind: str
    context: int | None


async def preflight(
    models: Models, roles: Roles, *, system: str, tools: Sequence[ToolSpec], say: Callable[[str], None]
) -> None:
    """Probe every role. A set-up that cannot work raises `FatalEndpointError`, and a weak model gets a warning."""
    for role, settings in roles.items():
        model: Model | None = getattr(models, role)
        if model is None:
            continue
        who, facts = f"the {role}'s model {settings.model}", models.provenance.get(role, {})
        server = _Server(server_kind(facts | {"model": settings.model}), facts.get("served", {}).get("context_length"))
        with_tools = role == "agent" and bool(tools)
        why = f"It must read the system prompt and {len(tools)} tools, which can take minutes on a CPU. " * with_tools
        why += f"{flag_prefix(role)}timeout allows {settings.timeout:g} s for a request."
        try:
            async with said_while_waiting(f"{who} to answer the preflight", say, why):
                probe = _probe_agent(model, who, system, tools, server) if with_tools else _probe_speaker(model, role)
                warnings = await probe
        except EndpointError as error:
            raise FatalEndpointError(f"Preflight failed. {error}") from None
        for warning in warnings:
            say(f"Warning: in the preflight, {who} {warning}")


async def _probe_speaker(model: Model, role: Role) -> list[str]:
    reply = await model.complete(Request("Follow the instruction.", [Message(role="user", content=_GREETING)]))
    if reply.message.content.strip():
        return []
    flag = f"{flag_prefix(role)}max-tokens"
    return [f"spent its output limit before it said anything. Raise {flag}." if reply.cut_off else "said nothing."]


async def _probe_agent(model: Model, who: str, system: str, tools: Sequence[ToolSpec], server: _Server) -> list[str]:
    """Ask for one tool call, which is never run. Returns the warnings."""
    tool = next((tool for tool in tools if not tool.is_end_turn), tools[0])
    ask = f"This is a connection test, not a customer. Call the tool {tool.name} once, with any example values."
    request = Request(system, [Message(role="user", content=ask)], tools)
    context = server.context
    # Ollama does not refuse a prompt that is too long. It takes its time over as much as fits.
    if context and fewest_tokens(request, chars_shown(tools)) > context:
        raise _too_short(who, server)
    reply = await model.complete(request)
    prompt, warnings = reply.usage.input, []
    if reply.refused == "context_length" or (context and prompt > context - _CUT_WITHIN_TOKENS):
        raise _too_short(who, server)
    if context and prompt + CONVERSATION_TOKENS > context:
        warnings.append(f"had {prompt:,} tokens of prompt in a context of {context:,}. Long trials will not fit.")
    if reply.message.tool_calls:
        await _answer_calls(model, request, reply)
    else:
        warnings.append(await _why_no_call(model, request, reply, server))
    return warnings


def _too_short(who: str, server: _Server) -> FatalEndpointError:
    size = f", {server.context:,} tokens," if server.context else ""
    return FatalEndpointError(
        f"Preflight failed: the context of {who}{size} is too short for the system prompt, the tools and the output "
        f"limit alone. {advice_for('short_context', server.kind)} The paper used 65,536 tokens."
        + " A lower --max-tokens may also do."
        * (server.kind not in ("ollama", "llama.cpp"))
    )


async def _answer_calls(model: Model, request: Request, reply: Reply) -> None:
    """Send the reply back as history. An endpoint that refuses that would fail every trial at its second step."""
    answers = [Message(role="tool", tool_call_id=call.id, content='{"ok": true}') for call in reply.message.tool_calls]
    await model.complete(replace(request, messages=[*request.messages, reply.message, *answers]))


async def _why_no_call(model: Model, request: Request, reply: Reply, server: _Server) -> str:
    if "unparsed_tool_call" in reply.oddities:
        return f"made a tool call that the server did not parse. {advice_for('unparsed_calls', server.kind)}"
    if reply.usage.input and not {"prompt_truncated", "cut_off_tool_call"} & set(reply.oddities):
        bare = await model.complete(replace(request, tools=()))
        if bare.usage.input and reply.usage.input - bare.usage.input < _FEWEST_TOKENS_PER_TOOL * len(request.tools):
            return (
                f"never saw the tools: its prompt has {reply.usage.input:,} tokens with them and {bare.usage.input:,} "
                "without. Its chat template drops `tools`, so it can pass no task that needs one. "
                "Use a model, or a chat template on its server, that is made for tool calls."
            )
    if reply.cut_off:
        return "reached its output limit before it called the tool. A higher --max-tokens may help."
    return "did not call a tool when it was asked to. The run goes on, but expect low scores."
