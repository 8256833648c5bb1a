"""From settings to models that are ready to answer."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_runners.models.base import Model
from thinkingbox_runners.models.settings import Roles


@dataclass(frozen=True)
class Models:
    """A role that is scripted or absent has None."""

    agent: Model | None = None
    user: Model | None = None
    judge: Model | None = None
    provenance: dict[Role, Json] = field(default_factory=dict)  # for run.json, such as the weights' revision


def say_on_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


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

    from thinkingbox_runners.models.endpoint import Endpoint

    async with AsyncExitStack() as stack:
        models: dict[Role, Model] = {}
        for role, settings in real.items():
            models[role] = endpoint = Endpoint(settings, role, on_pushback=on_pushback, say=say)
            stack.push_async_callback(endpoint.close)
        yield Models(models.get("agent"), models.get("user"), models.get("judge"))
