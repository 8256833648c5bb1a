"""Plays a trial with an agent that a file describes: starts it, relays the conversation, and handles its failures."""

import asyncio
import shutil
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from thinkingbox_data.errors import printable
from thinkingbox_data.processes import Scratch
from thinkingbox_data.seams import Backend
from thinkingbox_data.systems.masking import reworded
from thinkingbox_data.systems.servers.ports import free_port
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import Trial
from thinkingbox_runners.agent_files.description import AgentFile
from thinkingbox_runners.agents.deployed.failures import BadAgent, Crash, Misfit, Unready
from thinkingbox_runners.agents.deployed.placeholders import Placeholders
from thinkingbox_runners.agents.deployed.process import AgentProcess, furnish, started
from thinkingbox_runners.agents.deployed.program import could_not_load, printed_reply
from thinkingbox_runners.agents.driver import EpisodeDriver, end_on_crash
from thinkingbox_runners.agents.model_url import ModelAccess, ModelUrl, open_model_url
from thinkingbox_runners.models.base import Model
from thinkingbox_runners.models.failures.blame import fault_in_output
from thinkingbox_runners.runtime import cancel_all
from thinkingbox_runners.trial.episode import Episode
from thinkingbox_runners.trial.harness import Abandoned

_TICK_SECONDS = 0.1
_GRACE_SECONDS = 2  # for an agent that is still at work when its episode ends


class DeployedAgent:
    """An agent that a file describes, for the length of one run.

    Until it has worked once, a failure to start is taken for a mistake in its setup, and stops the run.
    """

    def __init__(self, file: AgentFile, access: ModelAccess | None) -> None:
        self.file, self.access = file, access
        self.has_started = self.has_replied = False
        self._scratch: Scratch | None = None

    @property
    def scratch(self) -> Scratch:
        self._scratch = self._scratch or Scratch()
        return self._scratch

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()

    def hide_secrets(self, trial: Trial, task: Task) -> None:
        """Put `${NAME}` wherever a trial's record has the value of one of the file's variables."""
        if self.file.variables:
            (mask := self.file.mask.for_rows_of(task)).trial(trial)
            trial.effects = reworded(trial.effects, mask.text, mask.key)

    async def play(self, episode: Episode, backend: Backend, model: Model | None) -> None:
        async with EpisodeDriver(episode, sees_cost=True) as driver, open_model_url(driver, model, self.access) as url:
            await _Play(self, driver, url).run(backend)


class _Play:
    """One trial of a `DeployedAgent`."""

    def __init__(self, agent: DeployedAgent, driver: EpisodeDriver, model_url: ModelUrl | None) -> None:
        self._agent, self._file = agent, agent.file
        self._driver, self._episode, self._model_url = driver, driver.episode, model_url
        self._process: AgentProcess | None = None
        self._is_over = False

    async def run(self, backend: Backend) -> None:
        failure, last_words = None, ""
        async with AsyncExitStack() as stack:
            try:
                with self._episode.usage.not_the_agents_time():
                    placeholders = await self._start(stack, backend)
                await (self._converse(stack, placeholders) if self._file.reach.url else self._run_once(placeholders))
            except (Crash, Unready) as error:
                failure, last_words = error, self._process.last_words() if self._process else ""
            finally:
                self._is_over = True
            await self._settle()
            if failure and not self._episode.finish_reason:
                self._end_on(failure, last_words)
            self._episode.finish()

    async def _start(self, stack: AsyncExitStack, backend: Backend) -> Placeholders:
        """Set up what the file asks for, and start its command."""
        file, wanted = self._file, self._file.placeholders
        if edited := await asyncio.to_thread(file.edited_source):
            raise BadAgent(f"{file.folder / edited} has changed during the run. Undo that edit, or use another --out.")
        await self._episode.ready()
        given: Json = {}
        if "mcp_url" in wanted:
            given["mcp_url"] = self._publish_tools(backend)
        if self._model_url:
            given["model"] = self._model_url.name
            given |= {"model_url": self._model_url.url} if "model_url" in wanted else {}
        if "port" in wanted:
            given["port"] = stack.enter_context(free_port())
        if "home" in wanted or file.home is not None:
            given["home"] = str(self._new_folder(stack))
        placeholders = Placeholders.of(file, self._episode, given)
        if file.home:
            furnish(Path(given["home"]), placeholders)
        if file.reach.command:
            folder = self._new_folder(stack) if file.empty_folder else file.folder
            self._process = await stack.enter_async_context(started(placeholders, folder, self._agent.scratch))
        return placeholders

    def _publish_tools(self, backend: Backend) -> str:
        from thinkingbox_runners.agents.mcp_tools import McpTools  # the SDK takes a second to import
        from thinkingbox_runners.agents.trial_urls import mcp_app, publish, secret_path

        tools = McpTools(self._driver, with_user=self._episode.has_user and not self._file.reach.url)
        app = mcp_app(tools.server(backend.annotations))
        return publish(secret_path("mcp"), app, self._driver.loop, lambda: not self._is_over)

    def _new_folder(self, stack: AsyncExitStack) -> Path:
        stack.push_async_callback(asyncio.to_thread, shutil.rmtree, folder := self._agent.scratch.new_folder(), True)
        return folder

    async def _converse(self, stack: AsyncExitStack, placeholders: Placeholders) -> None:
        from thinkingbox_runners.agents.deployed.service import Service  # aiohttp is slow to import

        stack.push_async_callback((service := Service(placeholders, self._process)).close)
        with self._episode.usage.not_the_agents_time():
            await service.wait_until_it_listens()
        self._agent.has_started |= bool(self._process)
        while not self._episode.finish_reason and (reply := await self._in_time(service.reply())) is not None:
            self._agent.has_started = self._agent.has_replied = True
            await self._driver.say(reply)

    async def _run_once(self, placeholders: Placeholders) -> None:
        assert self._process
        episode = self._episode
        try:
            reply = await self._in_time(printed_reply(self._process, placeholders.text(self._file.stdin)))
        except Crash as crash:
            has_acted = episode.steps or (self._model_url and self._model_url.requests)
            if not has_acted and could_not_load(self._process):
                raise Unready("command", f"The agent did not start, and {crash}.") from None
            self._agent.has_started = True
            raise
        self._agent.has_started = True
        await self._settle()
        if reply and not episode.finish_reason:
            await self._driver.leave(reply)

    async def _in_time(self, work: Coroutine[Any, Any, str]) -> str | None:
        """Wait for a reply. None if the episode ends first. Raises `Crash` if the agent's own time runs out.

        Time in which the agent waits for a tool, the model or the user is not its own.
        """
        task, spent, overtime = asyncio.create_task(work), 0.0, 0.0
        try:
            while not self._driver.overstayed.is_set() and overtime < _GRACE_SECONDS:
                began = time.monotonic()
                if (await asyncio.wait([task], timeout=_TICK_SECONDS))[0]:
                    return task.result()
                passed = time.monotonic() - began
                if self._episode.finish_reason:
                    overtime += passed
                elif not (self._driver.is_busy or (self._model_url and self._model_url.is_busy)):
                    spent += passed
                if spent > self._file.timeout:
                    raise Crash(f"gave no reply within {self._file.timeout:g} s (timeout)")
            return None
        finally:
            await cancel_all([task])

    async def _settle(self) -> None:
        if self._model_url:
            await self._model_url.settle()
        await self._driver.settle()

    def _end_on(self, failure: Crash | Unready, last_words: str) -> None:
        model_url, fault = self._model_url, None
        if isinstance(failure, Crash):
            text = printable(f"The agent {failure}. {last_words}".strip())
            fault = "broken" if failure.is_outage else fault_in_output(failure.evidence)
        else:
            text, is_misfit = printable(f"{failure} {last_words}".strip()), isinstance(failure, Misfit)
            has_worked = self._agent.has_replied if is_misfit else self._agent.has_started
            if not has_worked and not (model_url and model_url.refusal):
                raise BadAgent(str(self._file.error(failure.key, text)))
            if not is_misfit or failure.key == "headers":  # a service that is down, or a token that has expired
                raise Abandoned(text)
        if model_url:
            text, fault = model_url.explain(text, fault)
        end_on_crash(self._episode, text, fault)
