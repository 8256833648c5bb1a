"""Feeds an outside agent's steps to its episode one by one. They may come together, from any thread, or too late."""

import asyncio
import json
from collections.abc import Callable
from itertools import count
from typing import Self

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Call, Message, ToolRequest
from thinkingbox_runners.models.base import EndpointError
from thinkingbox_runners.models.failures.blame import Cause
from thinkingbox_runners.runtime import cancel_all
from thinkingbox_runners.trial.episode import Episode, is_closing

MAX_LATE_STEPS = 10


class EpisodeDriver:
    """Drives an episode for an agent that is not ours, within an `async with` block.

    A failure on our side ends the episode, and is raised at the end of the block. The agent never sees it, and so
    cannot hide it.
    """

    def __init__(self, episode: Episode, sees_cost: bool = False) -> None:
        self.episode = episode
        episode.over_mcp = False  # its calls have come by a protocol of the agent's choosing
        if not sees_cost:
            episode.usage.note_unknown_cost()
        self.before_speech: Callable[[], None] = lambda: None
        self.failure: Exception | None = None
        self.loop = asyncio.get_running_loop()
        self.overstayed = asyncio.Event()  # the agent keeps on after the end
        self._turn = asyncio.Lock()
        self._steps: set[asyncio.Task[list[Message] | None]] = set()
        self._late_steps = 0
        self._numbers = count(1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if not error:
                await self.settle()
        finally:
            self.episode.finish()
            await cancel_all(self._steps)
        if self.failure and not error:
            raise self.failure

    @property
    def is_busy(self) -> bool:
        """Whether the agent is waiting for a step."""
        return bool(self._steps)

    def fail(self, error: Exception) -> None:
        """End the episode for a failure that is not the agent's, and stop the agent."""
        self.failure = self.failure or error
        self.episode.finish("error")
        self.overstayed.set()

    def note_late_step(self) -> None:
        self._late_steps += 1
        if self._late_steps >= MAX_LATE_STEPS:
            self.overstayed.set()

    async def between_steps(self, write: Callable[[], None]) -> None:
        """Between two steps, let `write` add the agent's own calls to the episode, and record their effects."""
        async with self._turn:
            calls = len(self.episode.calls)
            write()
            if self.episode.database and len(self.episode.calls) > calls:
                await self.episode.catch_up()

    async def step(self, reply: Message) -> list[Message] | None:
        """Take one reply of the agent, from any thread. Returns what answers it, or None if it came too late or failed.

        The step runs to its end even if the caller is cancelled, so none is left half done.
        """
        if asyncio.get_running_loop() is not self.loop:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.step(reply), self.loop))
        self._steps.add(step := asyncio.create_task(self._take(reply)))
        step.add_done_callback(self._steps.discard)
        return await asyncio.shield(step)

    async def call(self, name: str, arguments: Json | str) -> Call:
        answers = await self.step(Message(role="assistant", tool_calls=[self.request(name, arguments)]))
        if answers is None:
            return call_after_the_end(name)
        if not answers:  # a built-in tool that ends the episode
            return Call(tool=name, arguments=None, answer=json.dumps({"ended": True}), ran=False)
        return self.call_of(answers[0])

    async def say(self, text: str) -> str | None:
        answers = await self.step(Message(role="assistant", content=text))
        return answers[0].content if answers and not self.episode.finish_reason else None

    async def leave(self, text: str) -> bool:
        """Take the last words of an agent that has gone. Returns whether they got an answer, which it cannot hear."""
        agent_closes = self.episode.closing == "agent"
        if agent_closes and not is_closing(text):
            self.episode.leave(text)
            return False
        is_answered = await self.say(text) is not None
        if is_answered and agent_closes:
            self.episode.finish("done")  # it cannot take the check before closing
        return is_answered

    async def settle(self) -> None:
        """Wait until every step that is under way or queued has finished."""
        while self._steps:
            await asyncio.wait(self._steps)

    def request(self, name: str, arguments: Json | str, call_id: str | None = None) -> ToolRequest:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        return ToolRequest(id=call_id or f"call{next(self._numbers):05}", name=name, arguments=text)

    def call_of(self, answer: Message) -> Call:
        assert answer.call is not None
        return self.episode.calls[answer.call]

    async def _take(self, reply: Message) -> list[Message] | None:
        async with self._turn:
            if self.episode.finish_reason:
                self.note_late_step()
                return None
            if not reply.tool_calls:
                self.before_speech()
            try:
                return await self.episode.step(reply)
            except Exception as error:
                self.failure = self.failure or error
                self.episode.finish("error")
                return None


def end_on_crash(episode: Episode, text: str, fault: Cause | None) -> None:
    """End the episode of an agent that crashed. Raises `EndpointError` if the `fault` lies outside the agent.

    A bug in the agent counts as a failed trial. As an error, the trial would be played again until the bug did not
    strike, and the bug would vanish from the score.
    """
    if fault == "context_length" or fault == "content_filter":
        episode.finish(fault)  # as for the built-in loop
    elif fault is None or fault == "unparsed_call":
        episode.finish("agent_error")
        episode.crash = text
    else:
        raise EndpointError(text)


def call_after_the_end(name: str) -> Call:
    return Call.failure(name, None, "The episode has ended, and no more tools can be called", "ended")
