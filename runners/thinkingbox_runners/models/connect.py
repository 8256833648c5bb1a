"""From settings to models that are ready to answer."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_runners.models.base import Model
from thinkingbox_runners.models.providers import LOCAL_PROVIDERS
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.models.servers import Server, running_server, say_on_stderr
from thinkingbox_runners.models.settings import ModelSettings


@dataclass(frozen=True)
class Models:
    """A role that is scripted or absent has None."""

    agent: Model | None = None
    user: Model | None = None
    judge: Model | None = None
    provenance: dict[Role, Json] = field(default_factory=dict)  # for run.json, such as the weights' revision


@asynccontextmanager
async def open_models(
    roles: Roles,
    *,
    log_folder: Path | None,
    on_pushback: Callable[[], None] = lambda: None,
    say: Callable[[str], None] = say_on_stderr,
) -> AsyncIterator[Models]:
    """Starts the local servers that the roles need, and stops them on the way out."""
    real = {role: settings for role, settings in roles.items() if settings.provider != "scripted"}
    if not real:
        yield Models()
        return

    from thinkingbox_runners.models.clients import locate
    from thinkingbox_runners.models.endpoint import Endpoint, flag_prefix

    wanted = {role: _server_key(settings) for role, settings in real.items() if _needs_server(settings)}
    for role in real.keys() - wanted.keys():
        locate(real[role], flag_prefix(role))  # a missing key is found before minutes of loading, not after
    vllm_servers = len({key for role, key in wanted.items() if real[role].provider == "vllm"})

    async with AsyncExitStack() as stack:
        started: dict[object, Server] = {}
        models: dict[Role, Model] = {}
        provenance: dict[Role, Json] = {}
        for role, settings in real.items():
            if key := wanted.get(role):
                if key not in started:
                    log = log_folder and log_folder / f"{settings.provider}-{role}.log"
                    started[key] = await Server.start(settings, log, say, neighbours=max(vllm_servers - 1, 0))
                    stack.callback(started[key].stop)
                settings = settings.model_copy(update={"server": started[key].running})
            check = None
            if settings.server:
                check = server.check if (server := running_server(settings.server.url)) else None
                provenance[role] = settings.server.provenance
            endpoint = Endpoint(settings, role, on_pushback=on_pushback, say=say, check_server=check)
            stack.push_async_callback(endpoint.close)
            models[role] = endpoint
        yield Models(models.get("agent"), models.get("user"), models.get("judge"), provenance)


def _needs_server(settings: ModelSettings) -> bool:
    return settings.provider in LOCAL_PROVIDERS and not settings.base_url and not settings.server


def _server_key(settings: ModelSettings) -> tuple[object, ...]:
    return settings.model, settings.revision, settings.tool_call_parser, settings.reasoning_parser, settings.server_args
