"""One OpenEnv connection. It has one episode at a time, and no way to name another's."""

import asyncio
import json
from contextlib import suppress
from uuid import uuid4

from starlette.websockets import WebSocket, WebSocketDisconnect

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError, unknown
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.redaction import cause
from thinkingbox_runners.agents.driver import EpisodeDriver
from thinkingbox_runners.serve.openenv.episode import EpisodePool, OpenEnvEpisode
from thinkingbox_runners.serve.openenv.wire import Action, ProtocolError, Reset, observation, read_request
from thinkingbox_runners.trial.episode import Episode
from thinkingbox_runners.trial.harness import Abandoned

_DEFAULT_AGENT = "think"  # the reference's typed client sends it unasked, whatever the dataset


class ClientLeft(Exception):
    pass


_WHY_ABANDONED: dict[type, str] = {
    Reset: "The client reset before the episode had ended",
    ClientLeft: "The connection closed before the episode had ended",
    TimeoutError: "The episode expired after {seconds:g} seconds without an action",
}


class Session:
    """Answers one client's messages."""

    def __init__(self, pool: EpisodePool, socket: WebSocket) -> None:
        self._pool = pool
        self._socket = socket
        self._inbox: asyncio.Queue[str | bytes] = asyncio.Queue(1)
        self._state: Json = {"episode_id": None, "step_count": 0, "task_uid": None, "status": "idle"}
        self._ending = observation("error", error="No episode is open. Send a reset first.", steps_taken=0)

    async def run(self) -> None:
        """Answer until the client leaves. The socket is read all the while, to notice that even during a model call."""
        async with asyncio.TaskGroup() as group:
            both = [group.create_task(self._read()), group.create_task(self._answer())]
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            for task in both:
                task.cancel()

    async def _read(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            await self._inbox.put(message.get("text") or message.get("bytes") or "")

    async def _answer(self) -> None:
        with suppress(ClientLeft):
            request = await self._next()
            while True:
                if isinstance(request, Reset):
                    request = await self._open(request) or await self._next()
                else:
                    await self._send(self._ending)
                    request = await self._next()

    async def _next(self) -> Reset | Action:
        """Wait for the next reset or action. Requests for the state, and bad messages, are answered here."""
        while True:
            try:
                request = read_request(await self._inbox.get())
            except ProtocolError as error:
                await self._send(error.frame)
                continue
            if request == "close":
                raise ClientLeft
            if request != "state":
                return request
            state = self._state | {"system_error": self._state["status"] == "error"}
            await self._send({"type": "state", "data": state})

    async def _open(self, reset: Reset) -> Reset | None:
        """Play one episode. Returns the reset that cut it short, if one did."""
        self._state = {"episode_id": reset.episode_id or str(uuid4()), "step_count": 0, "task_uid": reset.task_uid}
        try:
            task = self._task(reset)
        except InputError as error:
            await self._send(self._end(_no_episode(str(error), reset.task_uid)))
            return None
        self._state |= {"task_uid": task.task_ref, "status": "active"}
        try:
            with self._pool.place():
                outcome = await self._play_trial(task)
        except ProtocolError as error:
            self._end(_no_episode(str(error), task.task_ref))
            outcome = error.frame
        except ClientLeft:
            raise
        except Exception as error:
            _log(f"{task.task_ref}: the harness failed: {cause(error)}")
            outcome = self._end(_no_episode("The server failed. Its log has the cause.", task.task_ref))
        if isinstance(outcome, Reset):
            return outcome
        if outcome:  # sent only now, so that a client which sees `done` finds its place free and its file gone
            await self._send(outcome)
        return None

    async def _play_trial(self, task: Task) -> Reset | Json | None:
        """Play a trial with the client as its agent. Returns the last frame, the next reset, or None if it expired."""
        playing: OpenEnvEpisode | None = None
        cut_short: Reset | ClientLeft | TimeoutError | None = None

        async def client(episode: Episode) -> None:
            nonlocal playing, cut_short
            async with EpisodeDriver(episode) as driver:
                cut_short = await self._converse(playing := OpenEnvEpisode(task.task_ref, driver))
            if cut_short:
                raise Abandoned(_WHY_ABANDONED[type(cut_short)].format(seconds=self._pool.idle_timeout))

        def keep_if_cancelled(trial: Trial, error: BaseException) -> None:
            if isinstance(error, asyncio.CancelledError):
                trial.error = _WHY_ABANDONED[ClientLeft]
                self._keep_if_begun(trial)

        trial = await self._pool.harness.play(task, 0, client, on_stop=keep_if_cancelled)
        if playing is None:
            raise InputError(trial.error)
        if cut_short is None:
            self._keep(trial)
            return self._end(playing.ending(trial))
        self._keep_if_begun(trial)
        if isinstance(cut_short, ClientLeft):
            raise cut_short
        if isinstance(cut_short, TimeoutError):
            self._end(playing.system_error(str(trial.error)))
            return None
        return cut_short

    async def _converse(self, playing: OpenEnvEpisode) -> Reset | ClientLeft | TimeoutError | None:
        """Take the client's actions until the episode ends. Returns what cut it short, if anything did."""
        frame: Json | None = playing.opening()
        while frame:
            try:
                async with asyncio.timeout(self._pool.idle_timeout):
                    await self._send(frame)
                    request = await self._next()
            except (ClientLeft, TimeoutError) as error:
                return error
            if isinstance(request, Reset):
                return request
            frame = await playing.act(request)
            self._state["step_count"] = playing.episode.steps
        return None

    def _task(self, reset: Reset) -> Task:
        suite = self._pool.harness.prepared.suite
        if reset.dataset or reset.config:
            raise InputError("A client cannot choose the dataset or the config. They are flags of tbx serve.")
        if reset.agent not in (None, _DEFAULT_AGENT, suite.prompts.agent_id):
            raise unknown("agent", reset.agent or "", [suite.prompts.agent_id])
        if reset.task_uid is None and len(suite.tasks) > 1:
            raise InputError("A reset needs a task_uid. GET /tasks lists them.")
        return suite.tasks[0] if reset.task_uid is None else suite.task(reset.task_uid)

    def _keep_if_begun(self, trial: Trial) -> None:
        """Store an abandoned trial as an error. Otherwise an agent could raise its score by leaving hard tasks."""
        if any(message.role == "assistant" for message in trial.messages):
            self._keep(trial)

    def _keep(self, trial: Trial) -> None:
        self._pool.store.add(trial)
        verdict = (
            f"error: {trial.error}" if trial.error else "passed" if trial.passed else f"failed ({trial.signature})"
        )
        _log(f"{trial.task_ref}, trial {trial.trial}: {verdict}")

    def _end(self, frame: Json) -> Json:
        """Mark the episode as over, and return its last frame, which also answers every action until the next reset."""
        self._state["status"] = "error" if frame["data"]["observation"]["system_error"] else "done"
        self._ending = frame
        return frame

    async def _send(self, frame: Json) -> None:
        try:
            await self._socket.send_text(json.dumps(frame))
        except (WebSocketDisconnect, RuntimeError):
            raise ClientLeft from None


def _no_episode(error: str, task_uid: str | None) -> Json:
    return observation(
        "error",
        reward=0.0,
        reward_type="system_error",
        system_error=True,
        finish_reason="reset_error",
        error=error,
        task_uid=task_uid,
        steps_taken=0,
    )


def _log(text: str) -> None:
    with suppress(OSError):  # a closed stderr is no reason to fail an episode
        say(text)
