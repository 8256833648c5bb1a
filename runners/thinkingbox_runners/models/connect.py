"""Turns each role's settings into a model that is ready to answer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from thinkingbox_data.console import say
from thinkingbox_data.server_advice import server_kind
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_runners.models.base import Model, flag_prefix
from thinkingbox_runners.models.local.facts import ask_server
from thinkingbox_runners.models.local.load import ReadLoad
from thinkingbox_runners.models.local.replica import needs_server, open_replica
from thinkingbox_runners.models.local.servers import running_server
from thinkingbox_runners.models.local.transformers_calls import require_readable_calls
from thinkingbox_runners.models.roles import Roles


@dataclass(frozen=True)
class Models:
    """The ready model of each role, and facts about their servers. A role that is scripted or absent has None."""

    agent: Model | None = None
    user: Model | None = None
    judge: Model | None = None
    provenance: dict[Role, Json] = field(default_factory=dict)  # for run.json, such as the weights' revision
    loads: Sequence[ReadLoad] = ()  # of the vLLM servers that we started
    agent_copies: int = 1


@asynccontextmanager
async def open_models(
    roles: Roles,
    *,
    log_folder: Path | None,
    on_pushback: Callable[[], None] = lambda: None,
    say: Callable[[str], None] = say,
) -> AsyncIterator[Models]:
    """Yield a ready model for each role. Any local servers that they need are started first, and stopped after."""
    real = {role: settings for role, settings in roles.items() if settings.provider != "scripted"}
    if not real:
        yield Models()
        return

    from thinkingbox_runners.models.clients import locate
    from thinkingbox_runners.models.endpoint import Endpoint

    for role, settings in real.items():
        if not needs_server(settings):
            locate(settings, flag_prefix(role))  # a missing key is found before minutes of loading, not after
        elif role == "agent":
            await asyncio.to_thread(require_readable_calls, settings)

    async with open_replica(roles, log_folder, say) as replica, AsyncExitStack() as stack:
        models: dict[Role, Model] = {}
        provenance: dict[Role, Json] = {}
        loads: list[ReadLoad] = []
        agent_copies = 1
        for role, settings in replica.roles.items():
            if role not in real:
                continue
            server = running_server(settings)
            if server and settings.provider == "vllm" and server.load not in loads:
                loads.append(server.load)
            if role == "agent" and server and server.copies:
                agent_copies = server.copies.count
            if settings.server:
                provenance[role] = settings.server.provenance
            elif served := await ask_server(
                settings, *locate(settings, flag_prefix(role))[:2], for_a_run=True, say=say
            ):
                provenance[role] = {"revision": None, "served": served}
            endpoint = Endpoint(
                settings,
                role,
                on_pushback=on_pushback,
                on_adapt=partial(_note_adapted, provenance, role),
                say=say,
                server_kind=server_kind(provenance.get(role, {}) | {"model": settings.model}),
            )
            stack.push_async_callback(endpoint.close)
            models[role] = endpoint
        yield Models(models.get("agent"), models.get("user"), models.get("judge"), provenance, loads, agent_copies)


def _note_adapted(provenance: dict[Role, Json], role: Role, changed: Json) -> None:
    facts = provenance.get(role, {})
    provenance[role] = facts | {"adapted": facts.get("adapted", {}) | changed}
