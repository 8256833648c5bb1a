"""The Backend of a scenario that has a team's own database, folder or services."""

import asyncio
import os
import weakref
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.grading.grader import Grader
from thinkingbox_data.grading.rules.expected_calls import calls_grader, require_known_tools
from thinkingbox_data.sandbox.environment import (
    Environment,
    EnvironmentFailure,
    FatalEnvironmentFailure,
    Records,
    Table,
)
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.seams import Backend
from thinkingbox_data.systems import blind_spots
from thinkingbox_data.systems.engines.database import Database, DatabaseError, SharedChange
from thinkingbox_data.systems.environment import SystemEnvironment
from thinkingbox_data.systems.guard import Guard
from thinkingbox_data.systems.masking import Mask
from thinkingbox_data.systems.parts.folder import FolderOriginal
from thinkingbox_data.systems.parts.part import joined
from thinkingbox_data.systems.parts.templates import Templates
from thinkingbox_data.systems.placeholders import names_in, require_context
from thinkingbox_data.systems.scenario_files import ScenarioFiles, file_digest
from thinkingbox_data.systems.servers.mirror import Mirror, mirror_of
from thinkingbox_data.systems.servers.offer import Offer, listing_of, steady_text
from thinkingbox_data.systems.servers.programs import programs_elsewhere
from thinkingbox_data.systems.servers.trial_server import field_of
from thinkingbox_data.systems.trial_copy import TrialCopy
from thinkingbox_data.systems.trust import handed_context
from thinkingbox_data.tasks import Scenario, Suite, Task, ToolSpec, json_digest
from thinkingbox_data.trials import Call, Effect

if TYPE_CHECKING:
    from mcp.types import ToolAnnotations

_SERVER_SOURCE = "server's source"
_SCHEMA = "schema of the database"
NEWER_FINGERPRINTS = (_SERVER_SOURCE, _SCHEMA)  # runs of format version 2 lack them, and resume all the same
_MOST_AHEAD = 4  # trials of a scenario whose copies and servers wait for them
_THREADS = 8


def require_fitting_start(suite: Suite, task: Task) -> None:
    """Refuse a task that gives its starting rows or its routes in a form that its scenario has no use for."""
    scenario = suite.scenarios[task.scenario_id]
    if (task.setup and not scenario.database) or (scenario.is_system and task.patch):
        problem = "A scenario with a `database` takes `setup`, and one with a `domain` takes rows of `state`."
        raise suite.error(task.task_ref, "setup", problem)
    for name in task.routes if task.services_json != "{}" else ():
        if not isinstance(scenario.services.get(name), list):
            raise suite.error(task.task_ref, f"services.{name}", "The scenario has no HTTP service of this name.")


class SystemBackend(Backend):
    """Plays a scenario on copies of a team's own database, folder and services, through their MCP servers.

    Nothing is opened or started until it is needed. A failure at that point is raised as bad input, with its file and
    line.
    """

    def __init__(self, suite: Suite, scenario: Scenario) -> None:
        self._suite = suite
        self._scenario = scenario
        self._tasks = [task for task in suite.tasks if task.scenario_id == scenario.scenario_id]
        self._files = ScenarioFiles(suite, scenario)
        self._mask = Mask.of(scenario, self._files.home)
        self._tables: dict[str, Mapping[str, Table]] = {}  # by setup
        self._made_at_start: Mapping[str, Table] = {}  # the tables once the servers have started
        self._ahead: list[tuple[object, Future[TrialCopy]]] = []  # each with the `_start` that it was made for
        self._has_announced = False
        self._threads = ThreadPoolExecutor(_THREADS, "tbx-system")
        self._cleanup = ExitStack()
        self._cleanup.callback(self._files.close)
        weakref.finalize(self, self._cleanup.close)
        self._templates = Templates(scenario, self._files, self._cleanup)

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self._offer.tools

    @property
    def annotations(self) -> Mapping[str, "ToolAnnotations"]:
        return self._offer.annotations

    @property
    def instructions(self) -> str:
        return "\n\n".join(self._offer.instructions)

    @property
    def files(self) -> Path:
        return self._files.folder

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A digest of each part that can change a verdict, so that a refused resume can name the one that did."""
        scenario, parts = self._scenario, dict[str, object]()
        if database := self._database:
            with self._blaming("database"):
                files = [it for name, it in scenario.files.items() if name.startswith(scenario.database)]
                parts["database"] = database.digest() or files
                if definitions := database.definitions_digest():
                    parts[_SCHEMA] = definitions
        parts["list of tools"] = {tool.name: tool.model_dump() for tool in self.tools}
        if source := [path for server in scenario.servers.values() for path in programs_elsewhere(server, self.files)]:
            parts[_SERVER_SOURCE] = sorted(set(map(file_digest, source)))
        return {"server": server_fingerprint(scenario)} | {name: _digest(part) for name, part in parts.items()}

    @property
    def blind_spots(self) -> Sequence[str]:
        scenario = self._scenario
        with self._blaming("database"):
            spots = self._database.unwatched() if self._database else []
        spots += [*blind_spots.of_settings(scenario), *blind_spots.of_tools(scenario, self.annotations)]
        if not scenario.servers and (names := list(self._guard.named_by(os.environ))):
            spots.append(
                f"{', '.join(names)} in this environment leads to the original database. An agent's own tools must "
                "use `episode.database`: a write to the original is noticed only afterwards, and stops the run."
            )
        for server in scenario.servers.values():
            spots += [
                f'{place} leads to the original database. If a server reads it, set it to "{{database}}" under `env`: '
                "a write to the original is noticed only afterwards, and stops the run."
                for place in self._guard.named_in_dotenv(self.files.resolve(), server)
                if server.command and "database" in names_in(*server.texts)
            ]
        return [self._mask.text(spot) for spot in dict.fromkeys(spots)]

    @property
    def most_open(self) -> int | None:
        return None if self._room is None else max(1, self._room - self.trials_ahead)

    @property
    def trials_ahead(self) -> int:
        return _MOST_AHEAD if self._room is None else min(_MOST_AHEAD, self._room // 4)

    def original_in(self, setting: str) -> str | None:
        return next((it.placeholder for it in self._guard.originals if it.is_named_in(setting)), None)

    def tables(self, task: Task | None = None) -> Mapping[str, Table]:
        """The tables after the task's `setup`, with any that a server makes as it starts."""
        if (setup := task.setup if task else "") not in self._tables:
            _ = self._offer
            with self.records(task) as records:
                self._tables[setup] = {**self._made_at_start, **records.tables}
        return self._tables[setup]

    @contextmanager
    def records(self, task: Task | None = None) -> Iterator[Records]:
        _ = self._guard
        with ExitStack() as cleanup:
            parts = self._templates.other_records()
            if self._database:
                with self._blaming("database"):
                    cleanup.callback((copy := self._database.copy()).remove)
                if task and task.setup:
                    with self._blaming("setup", task):
                        copy.run(task.setup)
                parts.insert(0, copy)
            yield joined(parts)

    def grader(self, task: Task) -> Grader:
        if task.expected_calls:
            self.announce_repeats()
        return calls_grader(self._scenario, task, self)

    def check_task(self, task: Task) -> None:
        require_known_tools(self, task)

    def require_tools(self) -> None:
        if not self._scenario.servers:
            problem = "There is no `server`, so there are no tools. Add one, or bring your own with --agent."
            raise self._suite.error(self._scenario.scenario_id, "database" if self._scenario.database else "", problem)

    def announce_repeats(self, already_said: bool = False) -> None:
        is_news, self._has_announced = not (self._has_announced or already_said), True
        if is_news:
            say(
                f"Making the calls of {self._scenario.scenario_id} on fresh copies. "
                "A tool that acts anywhere else, as by sending real mail, will do so each time."
            )

    def about_quiet_calls(self, calls: Sequence[Call], effects: Sequence[Effect]) -> list[str]:
        tools = blind_spots.tools_by_effect(calls, effects, self.annotations)
        quiet = [name for name, writes in tools.items() if not writes]
        return [blind_spots.about_quiet_tools(quiet)] if quiet else []

    def start_ahead(self, tasks: Sequence[Task]) -> None:
        """Make the copies and start the servers of the trials that are to open next, in the background."""
        waiting, self._ahead = self._ahead, []
        for task in tasks[: self.trials_ahead] if tasks and not self._guard.has_stopped else ():
            self._ahead.append((_start(task), _taken(waiting, task) or self._new_copy(task)))
        for _, copy in waiting:
            self._discard(copy)

    @asynccontextmanager
    async def open(self, task: Task, workspace: Workspace | None = None) -> AsyncIterator[Environment]:
        """Open a trial. Its copies are not put in the workspace, which a `kill -9` would leave behind."""
        self._guard.require_running()
        making = _taken(self._ahead, task) or self._new_copy(task)
        try:
            try:
                copy = await asyncio.shield(asyncio.wrap_future(making))
            except SharedChange as change:
                raise self._guard.stop(self._mask.text(str(change))) from None
            except (DatabaseError, InputError) as error:
                raise EnvironmentFailure(f"The trial could not be set up: {self._mask.text(str(error))}") from None
            environment = SystemEnvironment(copy, task, self._offer, self._mask, self._guard, self.announce_repeats)
            try:
                yield environment
            finally:
                await environment.close()
        finally:
            await asyncio.shield(asyncio.wrap_future(self._discard(making)))

    def close(self) -> None:
        """Stop every server, and then check one last time that the originals are unchanged.

        If the guard has stopped the run, its error is raised again here, so that no command can mistake it for one
        task's flaw and carry on.
        """
        with self._cleanup:
            self.start_ahead([])
            self._threads.shutdown()
            if guard := vars(self).pop("_guard", None):
                guard.check(thorough=True)

    def _new_copy(self, task: Task) -> Future[TrialCopy]:
        def started() -> TrialCopy:
            copy = TrialCopy(task, self._templates, self._mirror)
            with ExitStack() as on_failure:
                on_failure.callback(copy.close)
                copy.start_servers()
                on_failure.pop_all()
            return copy

        _ = self._offer
        return self._threads.submit(started)

    def _discard(self, making: Future[TrialCopy]) -> Future[None]:
        return self._threads.submit(lambda: None if making.exception() else making.result().close())

    @cached_property
    def _mirror(self) -> Mirror | None:
        return mirror_of(self._scenario, self._files)

    @cached_property
    def _database(self) -> Database | None:
        with self._blaming("database"):
            database = self._templates.database
            if database and not database.tables and not self._scenario.servers:
                raise InputError("It has no tables.")
            return database

    @cached_property
    def _room(self) -> int | None:
        """How many trials the database has connections for, those started ahead included."""
        with self._blaming("database"):
            return self._database.most_open_trials() if self._database else None

    @cached_property
    def _guard(self) -> Guard:
        """The Guard that watches the originals. Making it reads them all first."""
        name, home, originals = self._scenario.folder, self._files.home, []
        if self._database:
            with self._blaming("database"):
                originals.append(self._templates.database_original())
        with self._blaming("folder"):
            if (template := self._templates.folder) and home.folder:
                originals.append(FolderOriginal(name, home.folder / name, template))
        return Guard(originals)

    @cached_property
    def _offer(self) -> Offer:
        """Start the servers once to learn their tools, and find what is wrong with the scenario."""
        scenario, first, _ = self._scenario, self._tasks[0], self._guard
        for task in self._tasks:
            require_context(self._suite, task)
        self._warn()
        # In a thread, since the caller's thread may already be running an event loop.
        offer = self._threads.submit(lambda: asyncio.run(self._try_servers(first))).result()
        handed = handed_context(scenario, first)
        other = next((task for task in reversed(self._tasks) if handed_context(scenario, task) != handed), None)
        if other and self._threads.submit(lambda: asyncio.run(self._try_servers(other))).result() != offer:
            problem = (
                f"The tools or the instructions differ between {first.task_ref} and {other.task_ref}, but all tasks of "
                "a scenario are shown the same. Say what depends on the context in the `policy`, or split the scenario."
            )
            raise self._suite.error(scenario.scenario_id, "servers" if scenario.servers_json else "server", problem)
        return offer

    async def _try_servers(self, task: Task) -> Offer:
        offer = Offer()
        with self._blaming("database" if self._database else ""):
            copy = TrialCopy(task.model_copy(update={"setup": ""}), self._templates, self._mirror)
        with closing(copy):
            steady = steady_text(copy.placeholders, Path(self._scenario.database).name)
            for server in copy.servers:
                with self._blaming(field_of(server.name)):
                    self._guard.refuse_settings(server)
            for server in copy.servers:
                with self._blaming(server.place):
                    server.start()
            for server in copy.servers:
                with self._blaming(server.place):
                    listing = await listing_of(server, partial(self._guard.refuse_a_visit, server))
                with self._blaming(field_of(server.name)):
                    offer.add(server, listing, lambda text: self._mask.text(steady(text)))
            for server in copy.servers:
                server.stop()
            with self._blaming("database"):
                self._guard.check()
                self._made_at_start = copy.database.tables if copy.database else {}
                if copy.database and not self._made_at_start:
                    raise InputError("The server started, but its database has no tables.")
        for name in self._templates.service_tables.keys() & self._made_at_start.keys():
            problem = "The database has a table of this name, so a rule could mean either. Rename the service."
            raise self._suite.error(self._scenario.scenario_id, f"services.{name}", problem)
        return offer

    def _warn(self) -> None:
        scenario, place = self._scenario, partial(self._suite.error, self._scenario.scenario_id)
        if names := [f"${{{name}}}" for name in self._files.home.secrets]:
            problem = (
                f"A secret is spelled out here. Runs and datasets store {', '.join(names)} in its place. "
                "Write that here too, and set the value in your environment."
            )
            say(f"Warning: {place('servers' if scenario.servers_json else 'server', problem)}")
        users = (scenario.server_json, scenario.servers_json, scenario.services_json, scenario.policy)
        if scenario.now and scenario.servers and "now" not in names_in(*users):
            problem = 'No server and no policy is given "{now}", so both go by the real clock.'
            say(f"Warning: {place('now', problem)}")

    @contextmanager
    def _blaming(self, field: str, task: Task | None = None) -> Iterator[None]:
        """Turn a failure in the block into an InputError that points at this field of the scenario or of a task."""
        try:
            yield
        except (_Placed, FatalEnvironmentFailure):
            raise
        except (DatabaseError, EnvironmentFailure, InputError) as error:
            owner = task.task_ref if task else self._scenario.scenario_id
            raise _Placed(*self._suite.error(owner, field, self._mask.text(str(error))).args) from None


class _Placed(InputError):
    """An error that names its file and line already."""


def server_fingerprint(scenario: Scenario) -> str:
    return _digest(scenario.servers_json or scenario.server_json)


def _digest(part: object) -> str:
    return json_digest(part)[:12]


def _start(task: Task) -> object:
    """The parts of a task that shape a trial's copies. Tasks that agree on them can use each other's copies."""
    return task.setup, task.context_json, task.services_json


def _taken(waiting: list[tuple[object, Future[TrialCopy]]], task: Task) -> Future[TrialCopy] | None:
    place = next((place for place, (made_for, _) in enumerate(waiting) if made_for == _start(task)), None)
    return None if place is None else waiting.pop(place)[1]
