"""The user's own agent: an async function that is handed an `AgentEpisode`."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from thinkingbox_data.console import say
from thinkingbox_data.systems.placeholders import service_addresses
from thinkingbox_data.tasks import Closing, ToolSpec
from thinkingbox_data.trials import Call
from thinkingbox_loaders.redaction import cause
from thinkingbox_runners.agents.driver import EpisodeDriver, call_after_the_end, end_on_crash
from thinkingbox_runners.agents.model_url import ModelAccess, ModelUrl, open_model_url
from thinkingbox_runners.agents.trial_urls import mcp_app, publish
from thinkingbox_runners.models.base import Model
from thinkingbox_runners.models.failures.blame import fault_behind
from thinkingbox_runners.trial.episode import Episode

if TYPE_CHECKING:
    from mcp import Client
    from mcp.server.lowlevel import Server

_LEFT_EARLY: dict[Closing, str] = {
    "agent": "Your agent returned before the check before closing. Send its closing message with say().",
    "user": "Your agent returned while the user had more to say. Go on until say() returns None.",
}

# Kept here, and not on the AgentEpisode, so that nothing an agent prints, walks or pickles leads to the answers. The
# AgentEpisode holds only its key.
_drivers: dict[str, EpisodeDriver] = {}
_model_urls: dict[str, ModelUrl] = {}
_hints_given: WeakKeyDictionary[asyncio.AbstractEventLoop, set[str]] = WeakKeyDictionary()


class AgentEpisode:
    """One trial, as your agent sees it. `instructions` is its system prompt, and `request` opens the chat.

    `context` is what the task says that the application knows, and `now` is the scenario's time, as text.
    In a scenario with no server, `database` and `folder` are this trial's copies, and `services` has the address of
    each stand-in.
    """

    def __init__(
        self, key: str, instructions: str, request: str, tools: Sequence[ToolSpec], database: str | None = None
    ) -> None:
        self.database = database
        self.context: dict[str, Any] = {}
        self.now = ""
        self.folder: str | None = None
        self.services: dict[str, str] = {}
        self.instructions = instructions
        self.request = request
        self._key = key
        self._tools = tools

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `input_schema`. The list is yours to change."""
        return [spec.model_dump(include={"name", "description", "input_schema"}) for spec in self._tools]

    @property
    def ended(self) -> bool:
        driver = _drivers.get(self._key)
        return driver is None or driver.episode.finish_reason is not None

    async def call_tool(self, name: str, arguments: dict[str, Any] | str | None = None) -> str:
        """Call a tool, and return its answer as JSON text, which has an `error` if the call failed.

        `arguments` is a dict, or JSON text.
        """
        return (await _call(self._key, name, {} if arguments is None else arguments)).answer

    async def say(self, text: str) -> str | None:
        """Speak to the user. Returns the reply, or None once the episode has ended."""
        driver = _drivers.get(self._key)
        if driver is None:
            return None
        was_open = not self.ended
        reply = await driver.say(text)
        if was_open and driver.episode.finish_reason == "stopped":
            _hint(driver, "Your agent spoke, and no user was there to answer. Pass user_model (--user-model).")
        return reply

    def mcp_client(self) -> AbstractAsyncContextManager["Client"]:
        """An in-process MCP client for the tools: `async with episode.mcp_client() as client`."""
        from thinkingbox_data.sandbox.server import in_process_client

        return in_process_client(self._server())

    def mcp_url(self) -> str:
        """A streamable HTTP address for the tools, on loopback. It answers until your function returns."""
        driver = _drivers.get(self._key)
        if driver is None:
            raise RuntimeError("The trial is over, so its tools have no URL.")
        is_open = partial(_drivers.__contains__, self._key)
        return publish(f"/{self._key}/mcp", mcp_app(self._server()), driver.loop, is_open)

    @property
    def model_url(self) -> str | None:
        """A base URL on loopback that passes requests on to the run's model, with any key. None without --model."""
        return it.url if (it := _model_urls.get(self._key)) else None

    @property
    def model(self) -> str | None:
        """The name of the model behind `model_url`."""
        return it.name if (it := _model_urls.get(self._key)) else None

    def _server(self) -> "Server[Any]":
        from thinkingbox_data.sandbox.server import tool_server

        return tool_server(self._tools, partial(_call, self._key))


async def play_own_agent(
    function: Callable[[AgentEpisode], Awaitable[object]],
    episode: Episode,
    model: Model | None = None,
    access: ModelAccess | None = None,
) -> None:
    key, agent_prompt = secrets.token_urlsafe(24), episode.agent_prompt
    view = AgentEpisode(
        key, agent_prompt.instructions, episode.messages[0].content, agent_prompt.tools, episode.database
    )
    given = episode.placeholders
    view.context, view.now, view.folder = agent_prompt.context, given["now"], given.get("folder")
    view.services = service_addresses(given)
    async with EpisodeDriver(episode, sees_cost=True) as driver, open_model_url(driver, model, access) as model_url:
        _drivers[key] = driver
        _model_urls.update({key: model_url} if model_url else {})
        try:
            result, crash = await _outcome(function, view, driver)
        finally:
            del _drivers[key]
            _model_urls.pop(key, None)
        if model_url:
            await model_url.settle()
        await driver.settle()
        if crash and not episode.finish_reason:
            text, fault = f"The agent raised {cause(crash)}", fault_behind(crash)
            end_on_crash(episode, *(model_url.explain(text, fault) if model_url else (text, fault)))
        elif crash and not driver.failure:
            hint = "Your agent raised after its episode had ended. Such trials are graded."
            _hint(driver, hint, f" One: {cause(crash)}")
        if result is not None and not episode.finish_reason:
            await _close(driver, result)


async def _outcome(
    function: Callable[[AgentEpisode], Awaitable[object]], view: AgentEpisode, driver: EpisodeDriver
) -> tuple[object, BaseException | None]:
    """Run the user's function, and return its result and its exception, of which at least one is None.

    A function that keeps on after its episode has ended is cancelled.
    """

    async def play() -> tuple[object, BaseException | None]:
        try:
            return await function(view), None
        except (Exception, SystemExit, asyncio.CancelledError, BaseExceptionGroup) as error:
            return None, None if driver.overstayed.is_set() else error

    agent, overstay = asyncio.create_task(play()), asyncio.create_task(driver.overstayed.wait())
    try:
        await asyncio.wait([agent, overstay], return_when=asyncio.FIRST_COMPLETED)
    finally:
        overstay.cancel()
        agent.cancel()
        await asyncio.wait([agent])
    return agent.result()


async def _close(driver: EpisodeDriver, result: object) -> None:
    if not isinstance(result, str):
        _hint(driver, f"Your agent returned a {type(result).__name__}. Only a string counts as its closing message.")
    elif await driver.leave(result):
        _hint(driver, _LEFT_EARLY[driver.episode.closing])


async def _call(key: str, name: str, arguments: dict[str, Any] | str) -> Call:
    driver = _drivers.get(key)
    return await driver.call(name, arguments) if driver else call_after_the_end(name)


def _hint(driver: EpisodeDriver, text: str, example: str = "") -> None:
    """Print a hint about the user's agent, unless this run has already printed it."""

    given = _hints_given.setdefault(driver.loop, set())
    if text not in given:
        given.add(text)
        say(text + example)
