"""One trial on a team's own system: calls go to its servers, and what changed is read from its parts."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.environment import (
    Environment,
    EnvironmentFailure,
    FatalEnvironmentFailure,
    Records,
    Replayed,
)
from thinkingbox_data.systems.engines import is_exhausted
from thinkingbox_data.systems.engines.database import DatabaseError, SharedChange
from thinkingbox_data.systems.guard import Guard
from thinkingbox_data.systems.masking import Mask, reworded
from thinkingbox_data.systems.parts.part import Part, beyond, joined
from thinkingbox_data.systems.servers.offer import Offer
from thinkingbox_data.systems.trial_copy import TrialCopy
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import OWN_TOOLS, Call, Effect, Trial, each_text

if TYPE_CHECKING:
    from thinkingbox_data.systems.connection import Connection

_FOLDER = "{folder}"  # stands for the trial's folder in stored calls and rows, so that they fit any trial
_LATE_SECONDS = 1  # how long a replay waits for a recorded change before it makes the servers finish
_OPENS_AS_AN_ERROR = re.compile(r"\W*[\w. ]{0,40}(error|exception|failed|fatal)", re.IGNORECASE)
_MOST_CHARS_QUOTED = 500


class SystemEnvironment(Environment):
    """One trial on a team's system: it sends calls to the servers, and reads what changed from the trial's copies.

    Only a call waits for the servers, so the agent's first request can go out while they are still starting.
    """

    repeats_exactly = False

    def __init__(
        self, copy: TrialCopy, task: Task, offer: Offer, mask: Mask, guard: Guard, on_replay: Callable[[], None]
    ) -> None:
        self.database = None if copy.servers else copy.placeholders.get("database")
        self.suffix = copy.database.suffix if copy.database else self.suffix
        self.placeholders = copy.task_placeholders if copy.servers else copy.placeholders
        self._copy = copy
        self._offer = offer
        self._mask, self._row_mask = mask, mask.for_rows_of(task)
        self._guard = guard
        self._on_replay = on_replay
        self._connections: dict[str, Connection] = {}
        self._has_started = not copy.servers
        self._is_restart = False
        self._starting = asyncio.Lock()
        self._folder = copy.placeholders.get("folder")
        self._earlier_folders: set[str] = set()  # of the trial whose calls are made again here
        self._last_call = ""
        self._cut_short = 0
        self._keep_as: Path | None = None
        self._connect()

    @property
    def oddities(self) -> Mapping[str, int]:  # type: ignore[override]
        found = Counter(server_cut_short=self._cut_short)
        for part in self._copy.parts:
            found.update({self._mask.text(name)[:200]: count for name, count in part.oddities.items()})
        return +found

    async def ready(self) -> None:
        async with self._watched():
            pass

    async def call(self, name: str, arguments: Json) -> Call:
        source, portable = self._offer.sources[name], each_text(arguments, self._portable)
        self._last_call = json.dumps(arguments)
        async with self._watched(needs_servers=True):
            answer, failed = await self._connections[source.server].call(source.tool, each_text(portable, self._local))
            if (failed or _OPENS_AS_AN_ERROR.match(answer)) and _has_run_out(answer, self._last_call):
                said = self._mask.text(answer)[:_MOST_CHARS_QUOTED]
                raise EnvironmentFailure(f"{name} ran out of connections, files or disk, and answered: {said}")
        if failed:
            return Call.failure(name, portable, self._mask.text(answer))
        return Call(tool=name, arguments=portable, answer=answer)

    async def changes(self) -> list[Effect]:
        async with self._watched():
            effects = await asyncio.to_thread(self._poll)
        self._accept(effects)
        return self._stored(effects)

    async def wind_down(self) -> None:
        """Close the servers' input and let them exit. A later call starts them anew."""
        async with self._watched():
            await self._finish_servers()

    async def replay(self, call: Call, recorded: Sequence[Effect] | None) -> Replayed:
        again = call
        if call.tool != OWN_TOOLS:
            self._on_replay()
            self._learn_folder(call.answer)
            again = await self._call_again(call)
        async with self._watched():
            made = await self._made(0 if call.tool == OWN_TOOLS else len(recorded or ()))
            standing = made if recorded is None else list(recorded)
            if any(self._owner(it).takes_one_writer for it in (*beyond(made, standing), *beyond(standing, made))):
                await self._finish_servers()
                made += await self._made()
            await asyncio.to_thread(self._replace, beyond(made, standing), beyond(standing, made))
        self._accept(self._real(standing))
        return Replayed(again, standing if call.tool == OWN_TOOLS else made, standing)

    async def databases(self) -> tuple[Records, Records]:
        async with self._watched():
            pairs = await asyncio.to_thread(lambda: [part.records() for part in reversed(self._copy.parts)])
        return joined([before for before, _ in pairs]), joined([after for _, after in pairs])

    def needs_approval(self, name: str, arguments: Json) -> bool:
        return not self._offer.is_harmless(name)

    def keep(self, path: Path) -> None:
        self._keep_as = path

    def hide_secrets(self, trial: Trial) -> None:
        self._row_mask.trial(trial)

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))
        if self._keep_as and self._copy.database:
            self._keep_as.parent.mkdir(exist_ok=True)
            try:
                await asyncio.to_thread(self._copy.database.save, self._keep_as)
            except DatabaseError as error:
                raise OSError(self._mask.text(str(error))) from error

    @asynccontextmanager
    async def _watched(self, needs_servers: bool = False) -> AsyncIterator[None]:
        """Wait for the servers, and turn whatever breaks in the block into an EnvironmentFailure without secrets."""
        try:
            self._guard.require_running()
            async with self._starting:
                await self._start(needs_servers)
            yield
        except FatalEnvironmentFailure:
            raise
        except SharedChange as change:
            raise self._guard.stop(self._mask.text(str(change))) from None
        except (DatabaseError, EnvironmentFailure, InputError, OSError) as error:
            await asyncio.to_thread(self._guard.check)  # a server may have died while it wrote to the original
            what = {DatabaseError: "The trial's database failed: ", OSError: "The trial's files could not be read: "}
            cause = next((words for kind, words in what.items() if isinstance(error, kind)), "")
            raise EnvironmentFailure(self._mask.text(f"{cause}{error}")) from None

    async def _start(self, needs_servers: bool) -> None:
        if needs_servers and not self._connections:
            self._copy.start_servers()
            self._connect()
            self._has_started, self._is_restart = False, True
        for connection in self._connections.values():
            await connection.ready()
        if not self._has_started:
            # What a server writes as it starts, such as a migration, is no doing of the agent's.
            await asyncio.to_thread(self._poll if self._is_restart else self._start_here)
            self._has_started, self.placeholders = True, self._copy.placeholders

    def _connect(self) -> None:
        for server in self._copy.servers:
            self._connections[server.name] = server.connect(self._offer.modes[server.name])

    def _start_here(self) -> None:
        self._guard.check()
        for part in self._copy.parts:
            part.start_here()

    async def _finish_servers(self) -> None:
        connections, self._connections = self._connections, {}
        endings = await asyncio.gather(*(it.finish() for it in connections.values()), return_exceptions=True)
        self._cut_short += endings.count(False)
        for ending in endings:
            if isinstance(ending, BaseException):
                raise ending

    def _poll(self) -> list[Effect]:
        self._guard.check()
        return [effect for part in reversed(self._copy.parts) for effect in part.changes(self._last_call)]

    def _owner(self, effect: Effect) -> Part:
        for part in self._copy.parts:
            if part.owns(effect.table):
                return part
        raise EnvironmentFailure(f"A recorded change is to the table {effect.table}, which the scenario lacks.")

    def _accept(self, effects: Sequence[Effect]) -> None:
        for part in self._copy.parts:
            part.accept([effect for effect in effects if self._owner(effect) is part])

    async def _call_again(self, call: Call) -> Call:
        if call.tool not in self._offer.sources:
            raise EnvironmentFailure(f"No server has the tool {call.tool} any more, so its call cannot be made again.")
        again = await self.call(call.tool, each_text(call.arguments or {}, self._row_mask.undo, self._row_mask.undo))
        return again.model_copy(update={"arguments": call.arguments, "answer": self._row_mask.text(again.answer)})

    async def _made(self, expected: int = 0) -> list[Effect]:
        """What a replayed call changed. If that is fewer rows than `expected`, a server may yet commit the rest."""
        made, deadline = await asyncio.to_thread(self._poll), time.monotonic() + _LATE_SECONDS
        while len(made) < expected and self._connections:
            if time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            else:
                await self._finish_servers()
            made += await asyncio.to_thread(self._poll)
        return self._stored(made)

    def _replace(self, made: Sequence[Effect], recorded: Sequence[Effect]) -> None:
        for part in self._copy.parts:
            undone, redone = ([it for it in self._real(both) if self._owner(it) is part] for both in (made, recorded))
            if undone or redone:
                part.replace(undone, redone)

    def _stored(self, effects: Sequence[Effect]) -> list[Effect]:
        """Effects as they are recorded: with no secret, and with no path that only this trial has."""
        return reworded(effects, lambda text: self._row_mask.text(self._portable(text)), self._row_mask.key)

    def _real(self, effects: Sequence[Effect]) -> list[Effect]:
        return reworded(effects, lambda text: self._local(self._row_mask.undo(text)), self._row_mask.undo)

    def _portable(self, text: str) -> str:
        for folder in (self._folder, *self._earlier_folders) if self._folder else ():
            text = text.replace(folder, _FOLDER)
        return text

    def _local(self, text: str) -> str:
        return text.replace(_FOLDER, self._folder) if self._folder else text

    def _learn_folder(self, answer: str) -> None:
        """Find the recorded trial's folder in an answer.

        An agent that continues its conversation still uses that path.
        """
        if self._folder and "/tbx-system-" in answer:
            name = re.escape(Path(self._folder).name)
            self._earlier_folders.update(re.findall(rf"(?:/[\w.@+-]+){{0,20}}/tbx-system-\w+/\w+/{name}", answer))


def _has_run_out(answer: str, arguments: str) -> bool:
    """Whether an answer says that the machine ran out of something, and is not just the agent's own words echoed."""
    return is_exhausted(answer) and not is_exhausted(arguments)
