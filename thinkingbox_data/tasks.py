"""The records of a task dataset. Fields are its columns; properties parse the JSON ones."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from thinkingbox_data.errors import InputError, explain, quoted, unknown

DATASET_FORMAT_VERSION = 3
TEST_SPLIT = "test"  # the split that is played unless another is named

# The built-in domains by short name, with the official dataset's `domain` and `scenario_id`.
BUILT_IN = {
    "retail": ("retail_and_ecommerce", "sandbox_external_retail"),
    "travel": ("travel_and_hospitality", "external_booking_v1"),
    "insurance": ("auto_insurance", "sandbox_auto_insurance"),
    "neobank": ("neobank_support", "sandbox_neobank_support_v1"),
    "consulting": ("consulting_it_and_hr", "sandbox_consulting"),
}

Json = dict[str, Any]
Compare = Literal["exact", "by_value"]
Closing = Literal["agent", "user"]  # who ends a conversation. The agent does so with <DONE>
T = TypeVar("T")


class ExpectedCall(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True)

    tool: str
    arguments: Json = Field(default_factory=dict, alias="parameters")
    fails: bool = False  # the right agent makes it and gets an error, as when a payment is declined


class ToolSpec(BaseModel):
    """A tool as it is described to the agent."""

    model_config = ConfigDict(frozen=True)

    name: str
    description: str = ""
    input_schema: Json
    is_end_turn: bool = False
    # If set, models are told that it takes only the named arguments, as in the benchmark. A domain's tools set it.
    closed: bool = Field(default=False, exclude=True)

    def as_closed(self) -> "ToolSpec":
        return self.model_copy(update={"closed": True})


class Document(BaseModel):
    model_config = ConfigDict(frozen=True)

    source: str
    text: str


class Server(BaseModel):
    """How a team's own MCP server is started and reached. Placeholders in it are filled in for each trial."""

    model_config = ConfigDict(frozen=True)

    command: list[str] = []  # empty for a server that runs already, and that all trials share
    env: dict[str, str] = {}
    timeout: float = Field(default=60, gt=0)  # seconds, to start and for each call
    url: str = ""  # for streamable HTTP. Without it, the server is spoken to over stdio
    headers: dict[str, str] = {}
    prefix: str = ""  # goes before the names of its tools
    read_only: bool = False  # the author's word that its tools change nothing

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if not (self.command or self.url):
            raise ValueError("a server needs a command or a url")
        return self

    @property
    def texts(self) -> list[str]:
        """Every setting in which a placeholder may stand."""
        return [*self.command, *self.env.values(), self.url, *self.headers.values()]


class Route(BaseModel):
    """What the stand-in for an HTTP service answers to the requests that match `route`."""

    model_config = ConfigDict(frozen=True)

    route: str = Field(pattern=r"^(\*|[A-Z]+) /\S*$")  # such as "GET /v1/charges/*"
    status: int = Field(default=200, ge=200, le=599)
    answer: Any = None  # text is sent as it is, and anything else as JSON
    headers: dict[str, str] = {}


Service = list[Route] | Literal["smtp"]


class _Source(BaseModel):
    name: str
    snippets: list[str]


class _World(BaseModel):
    sources: list[_Source] | None = None


_TABLES = TypeAdapter(dict[str, list[Json]])
_CALLS = TypeAdapter(list[ExpectedCall])
_FILES = TypeAdapter(dict[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]])
_SERVER = TypeAdapter(Server)
_SERVERS = TypeAdapter(dict[str, Server])
_SERVICES: TypeAdapter[dict[str, Service]] = TypeAdapter(dict[str, Service])
_ROUTES = TypeAdapter(dict[str, list[Route]])
_LABELS = TypeAdapter(Json)
_TEXTS = TypeAdapter(list[str])
_TOOLS = TypeAdapter(list[ToolSpec])
_WORLDS = TypeAdapter(dict[str, _World])


def _parse(adapter: TypeAdapter[T], text: str, place: str) -> T:
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from error


class Task(BaseModel):
    model_config = ConfigDict(frozen=True)

    task_ref: str
    domain: str
    scenario_id: str
    query: str
    user_context: str = ""
    turns_json: str = ""  # the user's replies, in place of a simulated user
    initial_state_patch_json: str = "{}"
    setup: str = ""  # SQL, run on the trial's copy of the scenario's `database`
    expected_tool_interactions_json: str
    rubrics_json: str = "[]"
    rules_json: str = "{}"  # expect, any_of, must_call and never_writes
    check: str = ""  # module:function
    truthful: bool = False  # a claim of the agent's that the records contradict fails the trial
    metadata_json: str = "{}"  # the author's own labels, which no model sees
    context_json: str = "{}"  # what the application knows, such as who is signed in
    services_json: str = "{}"  # routes that come before the scenario's own
    source_url: str = ""
    release_tag: str = ""

    @property
    def patch(self) -> dict[str, list[Json]]:
        return _parse(_TABLES, self.initial_state_patch_json, f"Task {self.task_ref}, initial_state_patch_json")

    @property
    def expected_calls(self) -> list[ExpectedCall]:
        place = f"Task {self.task_ref}, expected_tool_interactions_json"
        return _parse(_CALLS, self.expected_tool_interactions_json, place)

    @property
    def turns(self) -> list[str] | None:
        """The user's replies, or None where a simulated user is to make them up."""
        return _parse(_TEXTS, self.turns_json, f"Task {self.task_ref}, turns_json") if self.turns_json else None

    @property
    def rubrics(self) -> list[str]:
        return _parse(_TEXTS, self.rubrics_json, f"Task {self.task_ref}, rubrics_json")

    @property
    def metadata(self) -> Json:
        return _parse(_LABELS, self.metadata_json, f"Task {self.task_ref}, metadata_json")

    @property
    def context(self) -> Json:
        return _parse(_LABELS, self.context_json, f"Task {self.task_ref}, context_json")

    @property
    def routes(self) -> dict[str, list[Route]]:
        """The task's own routes, by the name of their service."""
        return _parse(_ROUTES, self.services_json, f"Task {self.task_ref}, services_json")


class Scenario(BaseModel):
    """The company that a group of tasks is set in."""

    model_config = ConfigDict(frozen=True)

    scenario_id: str
    domain: str
    world_state_json: str = "{}"
    available_tools: list[str] = []
    source_url: str = ""
    release_tag: str = ""
    policy: str
    ignore: list[str] = []  # tables and columns that are never graded
    compare: Compare = "exact"  # how a trial's rows are compared with those that the expected calls leave
    closing: Closing = "agent"
    base_state_json: str = "{}"
    tools_json: str = "[]"
    now: str = ""
    database: str = ""  # a team's own, in place of a domain's code: one of its `files`, or a PostgreSQL URL
    server_json: str = ""
    files_json: str = "{}"
    servers_json: str = ""  # by name, in place of the one `server`
    services_json: str = ""  # stand-ins for what lies outside, by name
    folder: str = ""  # of which each trial gets a copy. Its files are among the scenario's `files`
    empty_folders: list[str] = []  # inside `folder`; listed because no file's path implies them

    @model_validator(mode="after")
    def _has_a_time(self) -> Self:
        if self.now or not self.is_system:
            try:
                datetime.fromisoformat(self.now)
            except ValueError:
                raise ValueError(f"now must be a time such as 2025-10-01T13:00:00Z, not {quoted(self.now)}") from None
        return self

    @property
    def is_system(self) -> bool:
        """Whether it is played on a team's own database, folder or services, and not on a domain."""
        return bool(self.database or self.folder or self.services_json)

    @property
    def server(self) -> Server | None:
        place = f"Scenario {self.scenario_id}, server_json"
        return _parse(_SERVER, self.server_json, place) if self.server_json else None

    @property
    def servers(self) -> dict[str, Server]:
        """All of its servers, by name. A scenario's one `server` has the name ""."""
        if server := self.server:
            return {"": server}
        return _parse(_SERVERS, self.servers_json or "{}", f"Scenario {self.scenario_id}, servers_json")

    @property
    def services(self) -> dict[str, Service]:
        return _parse(_SERVICES, self.services_json or "{}", f"Scenario {self.scenario_id}, services_json")

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each file that travels with the scenario, by its path from the scenario's folder."""
        return _parse(_FILES, self.files_json, f"Scenario {self.scenario_id}, files_json")

    @property
    def base_state(self) -> dict[str, list[Json]]:
        return _parse(_TABLES, self.base_state_json, f"Scenario {self.scenario_id}, base_state_json")

    @cached_property
    def tools(self) -> list[ToolSpec]:
        return _parse(_TOOLS, self.tools_json or "[]", f"Scenario {self.scenario_id}, tools_json")

    @cached_property
    def documents(self) -> list[Document]:
        worlds = _parse(_WORLDS, self.world_state_json, f"Scenario {self.scenario_id}, world_state_json")
        sources = [source for world in worlds.values() for source in world.sources or []]
        return [Document(source=source.name, text=text) for source in sources for text in source.snippets]


class Prompts(BaseModel):
    """What the agent, the simulated user and the judge are told: the one row of `agents`."""

    model_config = ConfigDict(frozen=True)

    agent_id: str
    system_instructions: str
    parallel_tool_calls: bool = False
    builtin_tools_json: str = "[]"
    source_url: str = ""
    release_tag: str = ""
    user_system_prompt: str
    user_prompt_template: str  # with {transcript}, {user_context} and {last_assistant_message}
    judge_system_prompt: str
    judge_prompt_template: str  # with {message} and {question}

    @cached_property
    def builtin_tools(self) -> list[ToolSpec]:
        tools = _parse(_TOOLS, self.builtin_tools_json, f"Agent {self.agent_id}, builtin_tools_json")
        return [tool.as_closed() for tool in tools]


@dataclass(frozen=True)
class Home:
    """Where a scenario's `files` lie on this machine."""

    paths: Mapping[str, Path] = field(default_factory=dict)
    folder: Path | None = None  # its own folder, where it was read from YAML that is trusted
    # The secrets that its YAML spells out. The scenario has `${NAME}` in their place, so they are never stored.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The columns that format version 2 stored differently, with their old values, so that a run begun then can resume.
    formerly: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Suite:
    """Tasks with all that is needed to play them."""

    source: str  # what to pass as --dataset to get it again
    tasks: Sequence[Task]
    scenarios: dict[str, Scenario]
    prompts: Prompts
    commit: str | None = None
    licence: str | None = None  # its text, which travels with every copy of the data
    split: str = TEST_SPLIT  # of its source. The digest leaves it out
    places: Mapping[str, "Place"] = field(default_factory=dict, compare=False, repr=False)  # by task_ref, scenario_id
    homes: Mapping[str, Home] = field(default_factory=dict, compare=False)  # by scenario_id
    trusted: bool = field(default=False, compare=False)  # a YAML folder of this machine, whose code may run

    def error(self, owner: str, field: str, problem: object) -> InputError:
        """Build the error for a field of a task or a scenario, such as `expect[1].values`.

        For a YAML suite, it names the file and the line.
        """
        if place := self.places.get(owner):
            return InputError(f"{place.of(field)}: {problem}")
        return InputError(f"{'Scenario' if owner in self.scenarios else 'Task'} {owner}, {field}: {problem}")

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content, whatever files it came in."""
        sha = hashlib.sha256()
        for record in (self.prompts, *(self.scenarios[name] for name in sorted(self.scenarios))):
            sha.update(record_digest(record).encode())
        for task in sorted(self.tasks, key=lambda task: task.task_ref):
            sha.update(record_digest(task).encode())
        return sha.hexdigest()

    def task(self, task_ref: str) -> Task:
        return self._by_ref[match_task_ref(task_ref, self._by_ref)]

    def with_tasks(self, tasks: Sequence[Task]) -> "Suite":
        """A copy of the suite with these tasks, and with the files of their scenarios only.

        The tasks may come from anywhere, so the copy is not trusted if they bring code that this suite lacks.
        """
        used = {task.scenario_id for task in tasks}
        homes = {name: home for name, home in self.homes.items() if name in used}
        trusted = self.trusted and _code(tasks, self.scenarios) <= _code(self.tasks, self.scenarios)
        return replace(self, tasks=tasks, homes=homes, trusted=trusted)

    @cached_property
    def _by_ref(self) -> dict[str, Task]:
        return {task.task_ref: task for task in self.tasks}


@dataclass(frozen=True)
class Place:
    """Where a task or a scenario was written."""

    file: str
    lines: Mapping[str, int]  # by field; the line where the task or scenario starts is under ""
    owner: str = ""

    def of(self, field: str) -> str:
        within = (name for name in self.lines if f"{field}.".startswith((f"{name}.", f"{name}[")))
        nearest = max(within, default="")
        return ", ".join(filter(None, [self.file, f"line {self.lines[nearest]}", self.owner, field]))


def _code(tasks: Sequence[Task], scenarios: Mapping[str, Scenario]) -> set[tuple[str, str]]:
    """The code that these tasks would have us run, as (scenario_id, code) pairs.

    That is each `setup` and `check`, and each context that can be filled into a server's command or settings.
    """
    handing = {name for name, it in scenarios.items() if "{context." in it.server_json + it.servers_json}
    return {
        (task.scenario_id, code)
        for task in tasks
        for code in (task.setup, task.check, task.context_json if task.scenario_id in handing else "")
        if code
    }


def record_digest(record: BaseModel) -> str:
    # Defaults are left out, so that a column added in a later release changes no stored digest.
    return json_digest(record.model_dump(exclude_defaults=True))


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def match_task_ref(name: str, known: Collection[str]) -> str:
    """The task that a name means: its whole `task_ref`, or the part after the colon where that is unique."""
    if name in known:
        return name
    matches = [ref for ref in known if name.casefold() in (ref.casefold(), ref.rpartition(":")[2].casefold())]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be {' or '.join(matches)}. Give the whole task_ref.")
    if not matches:
        raise unknown("task", name, known)
    return matches[0]


def fill(template: str, **values: str) -> str:
    """Replace each `{name}` in a template.

    Unlike `str.format`, this evaluates nothing and leaves other braces alone.
    """
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)
