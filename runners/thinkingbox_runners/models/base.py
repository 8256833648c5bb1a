"""The `Model` protocol that every model implements, with its requests, replies and errors."""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal, Protocol

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json, ToolSpec
from thinkingbox_data.trials import Message, Role, Usage
from thinkingbox_runners.clock import AgentClock

Api = Literal["chat", "responses", "messages"]

PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
ASKS = 3  # how often the user or the judge is asked before an unusable answer becomes an error


def flag_prefix(role: Role) -> str:
    """What the flags of a role's model begin with, as in --temperature and --judge-temperature."""
    return "--" if role == "agent" else f"--{role}-"


class EndpointError(Exception):
    """The endpoint kept failing. The trial is recorded as an error, and the next run of the command plays it again."""


class FatalEndpointError(InputError):
    """No request can succeed until the user acts: a bad key, an unknown model, spent credit, a dead server."""


class TrialTag:
    """Marks the requests of one trial, so that they can all go to the same cache, and be timed."""

    def __init__(self) -> None:
        self.id = secrets.token_hex(8)
        self.clock = AgentClock()
        self._listeners: list[Callable[[TrialTag], None]] = []

    def when_ended(self, listener: Callable[["TrialTag"], None]) -> None:
        self._listeners.append(listener)

    def end(self) -> None:
        while self._listeners:
            self._listeners.pop()(self)


@dataclass
class Relay:
    """A request that an outside agent has written, and the state of the answer on its way back to that agent."""

    api: Api
    body: Json
    headers: Mapping[str, str]
    status: int = 502
    media_type: str = "application/json"
    held: bytes = b""  # the part of the answer that has arrived, but is not yet in `parts`
    parts: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)  # None ends it
    arrived_at: float = field(default_factory=time.monotonic)
    sent_at: float | None = None
    has_failed: bool = False  # at least one attempt has failed
    has_begun: bool = False  # the agent has been given a part, so there can be no other attempt
    is_abandoned: bool = False  # the agent hung up before it was given any part

    @property
    def seconds_queued(self) -> float:
        return (self.sent_at or time.monotonic()) - self.arrived_at

    def note_attempt(self) -> None:
        self.held, self.sent_at = b"", self.sent_at or time.monotonic()

    def release(self) -> None:
        """Release the held part of the answer to the agent. After that, the request cannot be retried."""
        self.parts.put_nowait(self.held)
        self.held, self.has_begun = b"", True


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()  # the same object for all of a scenario's requests, so its wire form can be cached
    parallel_tool_calls: bool = False
    seed: int | None = None
    trial: TrialTag | None = field(default=None, compare=False)
    cache_key: str | None = field(default=None, compare=False)  # the endpoint fills it in, where its API takes one
    relay: Relay | None = field(default=None, compare=False)  # is sent in place of the system prompt and the messages

    def held_up(self) -> AbstractContextManager[None]:
        """Pause the agent's clock for a block in which we hold the request up, as for a retry or the budget."""
        return self.trial.clock.paused() if self.trial else nullcontext()


@dataclass(frozen=True)
class Reply:
    message: Message  # its calls have usable ids; their arguments are the model's raw text
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None  # None: unknown
    cut_off: bool = False  # it hit the output limit
    refused: Literal["context_length", "content_filter"] | None = None  # there is no reply, and a retry cannot help
    provider: str | None = None  # who served it, where a router says so
    oddities: Sequence[str] = ()  # for the summary's counts, such as "unparsed_tool_call" or "think_tags"
    served_model: str | None = None  # the model that the answer names


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Send a request and return the reply, retrying where that can help.

        It raises only `EndpointError` and `FatalEndpointError`.
        """
