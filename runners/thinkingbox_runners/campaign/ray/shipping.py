"""Packs what workers need from the driver, since they share no files: API keys, and the user's own code and data."""

import io
import os
import pickle
import pkgutil
import site
import sys
import sysconfig
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from ray import cloudpickle

from thinkingbox_data.backends import Backends, python_domain, register_backend, registered_backend
from thinkingbox_data.domains import BUILT_IN, register_domain, short_name
from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.tools import Tool
from thinkingbox_data.systems.launch import variables_read
from thinkingbox_data.systems.scenario_files import file_digest, source_of
from thinkingbox_data.tasks import Suite
from thinkingbox_runners.agent_files.description import AgentFile
from thinkingbox_runners.models.base import flag_prefix
from thinkingbox_runners.models.local.replica import needs_server
from thinkingbox_runners.models.providers import PROVIDERS, key_variables
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.user_code import OUR_PACKAGES

Variables = dict[str, str | None]  # None: not set
_READ_BY_SDKS = (
    *("OPENAI_API_VERSION", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
    *("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"),
)


def model_variables(roles: Roles) -> Variables:
    """Collect the environment variables that the run's models read. A missing key fails here, before a worker starts.

    They are sent as the argument of a call, because Ray writes `runtime_env`, its own way of passing them, to its logs.
    """
    environment: Variables = {}
    for role, settings in roles.items():
        if needs_server(settings):
            names = [*PROVIDERS[settings.provider].key_variables, settings.api_key_env, "HF_TOKEN"]
            environment |= {name: os.environ[name] for name in names if name and name in os.environ}
        elif settings.provider != "scripted":
            from thinkingbox_runners.models.clients import locate

            environment |= _of_endpoint(settings, *locate(settings, flag_prefix(role)))
    return environment


def adopt(environment: Variables) -> None:
    for name, value in environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _of_endpoint(settings: ModelSettings, url: str, key: str | None, key_source: str | None) -> Variables:
    keys = [settings.api_key_env] if settings.api_key_env else key_variables(settings.provider, url)
    names = [*keys, PROVIDERS[settings.provider].url_variable, *_READ_BY_SDKS]
    environment = {name: os.environ.get(name) for name in names if name}
    if "HF_TOKEN" in keys and key_source not in (None, "api_key"):
        environment["HF_TOKEN"] = key  # it may come from the login, which is a file on this machine
    return environment


def system_variables(suite: Suite) -> Variables:
    """Collect the environment variables that scenarios read: those named as `${NAME}`, and libpq's."""
    scenarios = [suite.scenarios[name] for name in {task.scenario_id for task in suite.tasks}]
    return {name: os.environ.get(name) for scenario in scenarios for name in variables_read(scenario)}


@dataclass(frozen=True)
class OwnFiles:
    """The scenarios' database and code files, packed for workers and keyed by digest."""

    contents: dict[str, bytes] = field(repr=False)
    fingerprints: dict[str, str]

    @classmethod
    def pack(cls, backends: Backends) -> Self:
        suite = backends.suite
        scenarios = [suite.scenarios[name] for name in {task.scenario_id for task in suite.tasks}]
        sources = {digest: source_of(suite, it, name) for it in scenarios for name, digest in it.files.items()}
        return cls({digest: path.read_bytes() for digest, path in sources.items()}, backends.fingerprints())

    def unpack(self, suite: Suite, folder: Path) -> Suite:
        """On a worker, write out the files that this machine lacks, and return a suite that points to them.

        A server starts in its own folder if this machine has that folder, and otherwise beside these files.
        """
        homes = dict(suite.homes)
        for name, home in suite.homes.items():
            digests = suite.scenarios[name].files
            if not all(path.is_file() and file_digest(path) == digests[file] for file, path in home.paths.items()):
                folder.mkdir(exist_ok=True)
                for digest in digests.values():
                    (folder / digest).write_bytes(self.contents[digest])
                homes[name] = replace(home, paths={file: folder / it for file, it in digests.items()}, folder=None)
            elif home.folder and not home.folder.is_dir():
                homes[name] = replace(home, folder=None)
        return replace(suite, homes=homes)

    def confirm(self, backends: Backends) -> None:
        """Raise an error if a worker's databases or servers differ from the driver's.

        `localhost`, or an installed server's name, may mean another thing on another machine.
        """
        for name, here in backends.fingerprints().items():
            if self.fingerprints.get(name) != here:
                raise InputError(f"The {name} on this worker differs from what the run began with.")


@dataclass(frozen=True)
class _Source:
    module: str
    path: str  # relative to a folder on sys.path
    text: bytes


@dataclass(frozen=True)
class OwnCode:
    """The user's agent, approver and domains, pickled for workers.

    What a module defines is sent by name, with the module's source. The rest, such as a notebook's code, is sent by
    value.
    """

    agent: bytes | None = None
    approve: bytes | None = None
    domains: dict[str, bytes] = field(default_factory=dict)  # each registers a domain or a backend when called
    sources: list[_Source] = field(default_factory=list)
    agent_files: dict[str, tuple[bytes, int]] = field(default_factory=dict, repr=False)  # of an agent's file

    @classmethod
    def pack(cls, suite: Suite, participants: Participants) -> Self:
        scenarios = [suite.scenarios[task.scenario_id] for task in suite.tasks]
        domains = {}
        for name, scenario in {it.domain: it for it in scenarios}.items():
            if backend := registered_backend(scenario):
                domains[name] = _dump(partial(register_backend, name, backend), f"backend {name}")
            elif short_name(name) not in BUILT_IN and (domain := python_domain(scenario)):
                domains[name] = _dump(partial(register_domain, domain), f"domain {name}")
        agent = _dump(participants.agent, "agent") if participants.agent else None
        approve = _dump(participants.approve, "approver") if participants.approve else None
        sources = _local_sources() if participants.agent_function or approve or domains else []
        return cls(
            agent, approve, domains, sources, participants.agent_file.packed() if participants.agent_file else {}
        )

    def unpack(self, participants: Participants, folder: Path) -> Participants:
        """On a worker, register the user's domains, and give the participants their agent and approver back."""
        for source in self.sources:
            (folder / source.path).parent.mkdir(parents=True, exist_ok=True)
            (folder / source.path).write_bytes(source.text)
        sys.path.append(str(folder))  # last, since a copy that the worker has comes with its data files
        for name, register in self.domains.items():
            _load(register, f"domain {name}")()
        agent = _load(self.agent, "agent") if self.agent else None
        if isinstance(agent, AgentFile):
            agent = agent.unpacked(self.agent_files, folder.with_name("agent"))
        approve = _load(self.approve, "approver") if self.approve else None
        for source in self.sources:
            file = getattr(sys.modules.get(source.module), "__file__", None)
            if file and Path(file).read_bytes() != source.text:
                raise InputError(f"{file} differs from the {source.module} that the run began with.")
        return replace(participants, agent=agent, approve=approve)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        """Pickle a `Tool` by its name where its module has it under that name.

        `@tool` takes over its function's name, so cloudpickle would otherwise copy the function and all that it uses.
        """
        if isinstance(value, Tool) and (module := value.function.__module__) != "__main__":
            name = value.function.__name__
            if getattr(sys.modules.get(module), name, None) is value:
                return pkgutil.resolve_name, (f"{module}:{name}",)
        if isinstance(value, Tool):
            _ = value.arguments  # type hints that are text can be resolved only here
        return super().reducer_override(value)


def _dump(value: object, what: str) -> bytes:
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
    except Exception as error:
        raise InputError(
            f"Your {what} cannot be sent to Ray's workers ({error}). Define it at the top level of a module, "
            "or create clients, locks and files inside the function that uses them."
        ) from error
    return buffer.getvalue()


def _load(pickled: bytes, what: str) -> Any:
    try:
        return pickle.loads(pickled)
    except Exception as error:
        raise InputError(
            f"Your {what} does not load ({type(error).__name__}: {error}). "
            "Every node needs the packages and the data files that it uses."
        ) from error


def _local_sources() -> list[_Source]:
    """Read the Python files that this process has imported, except `__main__`, ours and those of installed packages."""
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    sources = []
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # a lazy module would be woken by getattr
        parts = name.split(".")
        if not isinstance(file, str) or parts[0] in ("__main__", "__mp_main__", *OUR_PACKAGES):
            continue
        path = Path(file)
        if path.suffix == ".py" and not any(map(path.is_relative_to, installed)) and path.is_file():
            relative = "/".join(parts) + ("/__init__.py" if path.name == "__init__.py" else ".py")
            if all(part.isidentifier() for part in parts):
                sources.append(_Source(name, relative, path.read_bytes()))
    return sources
