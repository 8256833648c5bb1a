"""Gives each scenario its backend: a Python domain, a team's own system, or one that a user has registered."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, asynccontextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from thinkingbox_data.domains import get_domain
from thinkingbox_data.grading.grader import ExactGrader
from thinkingbox_data.grading.rules.grader import grader_for
from thinkingbox_data.grading.verdict import play_expected
from thinkingbox_data.sandbox.environment import (
    DomainEnvironment,
    DomainRecords,
    Environment,
    Records,
    Table,
    domain_tables,
)
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.sandbox.search import Ranker, bm25
from thinkingbox_data.sandbox.tools import Domain
from thinkingbox_data.sandbox.world import World
from thinkingbox_data.seams import Backend as Backend
from thinkingbox_data.seams import Grader
from thinkingbox_data.systems.backend import SystemBackend, require_fitting_start
from thinkingbox_data.systems.scenario_files import ScenarioFiles
from thinkingbox_data.systems.trust import code_not_allowed, runs_code
from thinkingbox_data.tasks import Scenario, Suite, Task, ToolSpec

if TYPE_CHECKING:
    from mcp.types import ToolAnnotations


class DomainBackend(Backend):
    """Plays a domain that is written in Python, with a DuckDB file for each trial."""

    def __init__(self, world: World, files: ScenarioFiles) -> None:
        self.world = world
        self._files = files
        self._expected: dict[Task, Sandbox] = {}

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self.world.specs

    @property
    def annotations(self) -> Mapping[str, "ToolAnnotations"]:
        from mcp.types import ToolAnnotations

        return {
            name: ToolAnnotations(read_only_hint=not it.writes, destructive_hint=it.irreversible, open_world_hint=False)
            for name, it in self.world.tools.items()
        }

    @property
    def files(self) -> Path:
        return self._files.folder

    def tables(self, task: Task | None = None) -> Mapping[str, Table]:
        return self._tables

    def records(self, task: Task | None = None) -> AbstractContextManager[Records]:
        state = self.world.start_state(task) if task else self.world.base_state
        return nullcontext(DomainRecords(self.world.domain, state))

    def expected(self, task: Task) -> Sandbox:
        if task not in self._expected:
            self._expected[task] = play_expected(self.world, task)
        return self._expected[task]

    @asynccontextmanager
    async def open(self, task: Task, workspace: Workspace) -> AsyncIterator[Environment]:
        start = self.expected(task).start
        with nullcontext() if workspace.in_memory else workspace.open(self.world, task.task_ref, start) as file:
            yield DomainEnvironment(Sandbox(self.world, start, file))

    def grader(self, task: Task) -> Grader:
        return ExactGrader(self.expected(task))

    def close(self) -> None:
        self._files.close()

    @cached_property
    def _tables(self) -> Mapping[str, Table]:
        return domain_tables(self.world.domain)


class PlainBackend(Protocol):
    """A backend that has the right members without subclassing `Backend`.

    It may also have `close`, `files`, `tables` and `records`.
    """

    @property
    def tools(self) -> Sequence[ToolSpec]: ...

    def open(self, task: Task, workspace: Workspace) -> AbstractAsyncContextManager[Environment]: ...

    def grader(self, task: Task) -> Grader: ...


class _Completed(Backend):
    """Wraps a `PlainBackend` as a `Backend`, which supplies a default for each member that it lacks."""

    def __init__(self, plain: PlainBackend) -> None:
        self._plain = plain
        for name in ("close", "tables", "records"):
            if callable(method := getattr(plain, name, None)):
                setattr(self, name, method)

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self._plain.tools

    @property
    def files(self) -> Path:
        return getattr(self._plain, "files", None) or super().files

    def open(self, task: Task, workspace: Workspace) -> AbstractAsyncContextManager[Environment]:
        return self._plain.open(task, workspace)

    def grader(self, task: Task) -> Grader:
        return self._plain.grader(task)


_registered: dict[str, Callable[[Scenario], PlainBackend]] = {}


def register_backend(domain: str, backend: Callable[[Scenario], PlainBackend]) -> None:
    """Play the scenarios whose `domain` is this name on a backend of your own, such as a subclass of `Backend`."""
    _registered[domain] = backend


def has_registered_backend(domain: str) -> bool:
    return domain in _registered


def registered_backend(scenario: Scenario) -> Callable[[Scenario], PlainBackend] | None:
    return None if scenario.is_system else _registered.get(scenario.domain)


def python_domain(scenario: Scenario) -> Domain | None:
    """The domain that a scenario is played on. None if it has another kind of backend."""
    return None if scenario.is_system or registered_backend(scenario) else get_domain(scenario.domain)


class Backends:
    """A suite's backends, each made when it is first needed, and closed at the end of the `with` block.

    Only a backend runs a dataset's code, so this is the one place that decides whether that is allowed.
    """

    def __init__(self, suite: Suite, ranker: Ranker = bm25, allow_code: bool = False) -> None:
        self.suite = suite
        self.allow_code = allow_code or suite.trusted
        self._ranker = ranker
        self._made: dict[str, Backend] = {}
        self._graders: dict[Task, Grader] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        made, self._made, self._graders = self._made, {}, {}
        with ExitStack() as stack:
            for backend in made.values():
                stack.callback(backend.close)

    def backend(self, task: Task) -> Backend:
        if not self.allow_code and runs_code(self.suite, task):
            raise code_not_allowed(self.suite)
        require_fitting_start(self.suite, task)
        return self._backend(task.scenario_id)

    def by_scenario(self) -> dict[str, Backend]:
        """The backend of each scenario that has a task."""
        return {name: self.backend(task) for name, task in {it.scenario_id: it for it in self.suite.tasks}.items()}

    def start_ahead(self, task_refs: Sequence[str]) -> None:
        """Begin to set up the trials that will open next."""
        for name, backend in self._made.items():
            backend.start_ahead([task for task in map(self.suite.task, task_refs) if task.scenario_id == name])

    def fingerprints(self) -> dict[str, str]:
        """Each backend's fingerprints, under names such as "database of shop"."""
        return {
            f"{what} of {name}": fingerprint
            for name, backend in self.by_scenario().items()
            for what, fingerprint in backend.fingerprints.items()
        }

    def blind_spots(self) -> list[str]:
        return [f"{name}: {spot}" for name, backend in self.by_scenario().items() for spot in backend.blind_spots]

    def grader(self, task: Task) -> Grader:
        """The grader of a task's rules and expected calls. Raises InputError if nobody could pass the task."""
        if task not in self._graders:
            self._graders[task] = grader_for(self.suite, task, self.backend(task))
        return self._graders[task]

    def expected(self, task: Task) -> Sandbox | None:
        """A Python domain's records after the task's expected calls, or None for any other kind of backend.

        This runs none of the dataset's code, so it needs no permission.
        """
        in_python = python_domain(self.suite.scenarios[task.scenario_id])
        return self._backend(task.scenario_id).expected(task) if in_python else None

    def _backend(self, scenario_id: str) -> Backend:
        if scenario_id not in self._made:
            self._made[scenario_id] = self._make(self.suite.scenarios[scenario_id])
        return self._made[scenario_id]

    def _make(self, scenario: Scenario) -> Backend:
        if domain := python_domain(scenario):
            return DomainBackend(World(scenario, domain, self._ranker), ScenarioFiles(self.suite, scenario))
        if make := registered_backend(scenario):
            return own if isinstance(own := make(scenario), Backend) else _Completed(own)
        return SystemBackend(self.suite, scenario)
