"""`tb.serve`: lets agents in other processes play, and keeps their trials."""

import asyncio
import math
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

from typing_extensions import TypedDict

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.grading.rules import needs_judge
from thinkingbox_data.listener import TOKEN_VARIABLE, Address, Listener
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.files import user_path
from thinkingbox_loaders.suites import load_suite
from thinkingbox_metrics.text.transcript import trial_text
from thinkingbox_runners.campaign.plan import prepare
from thinkingbox_runners.models.keywords import ModelKeywords
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import Options, checked, refuse_unknown, roles_of
from thinkingbox_runners.runtime import run_blocking
from thinkingbox_runners.serve.mcp_http import serve_http
from thinkingbox_runners.serve.mcp_stdio import reserved_stdout, serve_stdio
from thinkingbox_runners.serve.mcp_trial import Transport, check_roles, serve_trial, task_text
from thinkingbox_runners.serve.openenv.app import openenv_app
from thinkingbox_runners.serve.openenv.episode import EpisodePool
from thinkingbox_runners.serve.trial_store import TrialStore, is_json_file, open_trial_store, served_plan
from thinkingbox_runners.trial.harness import Harness, open_harness
from thinkingbox_runners.trial.participants import Participants

PORT = 8000
IDLE_TIMEOUT = 600
MAX_EPISODES = 256

_NEEDS = {
    "host": ("http", "openenv"),
    "port": ("http", "openenv"),
    "token": ("http", "openenv"),
    "idle_timeout": ("http", "openenv"),
    "keep_open": ("http",),
    "max_episodes": ("openenv",),
}
_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # Windows has the last in place of SIGHUP


class NetworkKeywords(TypedDict, total=False):
    host: str | None
    port: int | None
    token: str | None
    idle_timeout: float | None
    keep_open: bool | None
    max_episodes: int | None


class ServeKeywords(NetworkKeywords, ModelKeywords, total=False):
    """The keywords of `tb.serve`."""

    user_model: str | ModelSettings | None
    judge_model: str | ModelSettings | None
    base_url: str | None
    config: str | Path | None
    preflight: bool
    max_steps: int
    search: Literal["bm25", "e5"]
    search_model: str | None
    allow_code: bool


def serve(
    task_ref: str | None = None,
    dataset: str | Path = "starter",
    *,
    out: str | Path | None = None,
    http: bool = False,
    openenv: bool = False,
    print_prompt: bool = False,
    **options: Unpack[ServeKeywords],
) -> Trial | None:
    """Serve one task to an MCP client, over stdio or `http`, and return its trial once the client has left.

    The result is None if no client came to play. With `openenv`, it serves many episodes until it is interrupted, and
    returns None. With `print_prompt`, it only prints the text to give an MCP client. Trials are stored in `out`.
    """
    refuse_unknown(options, ServeKeywords)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    network = {name: given.pop(name) for name in _NEEDS if name in given}
    _check(task_ref, network, {"http": http, "openenv": openenv}, print_prompt)
    chosen, path = checked(given, has_agent=True, keywords=ServeKeywords), user_path(out) if out else None
    if openenv and path and is_json_file(path):
        raise InputError("A .json file holds one trial. With --openenv, give --out a folder.")
    token = network.get("token") or os.environ.get(TOKEN_VARIABLE, "").strip()
    address = Address(network.get("host", "127.0.0.1"), network.get("port", PORT), token) if http or openenv else None
    idle_timeout = network.get("idle_timeout", IDLE_TIMEOUT)
    participants = replace(
        Participants.of(chosen, has_agent=True, roles=_roles(chosen, openenv)),
        # A client starts a stdio server even to list its tools, and waits only seconds for it.
        preflight=chosen["preflight"] and bool(address),
    )
    with ExitStack() as stack:
        if address and openenv:
            listener = stack.enter_context(closing(Listener(address)))
        elif not print_prompt:
            transport = stack.enter_context(mcp_transport(address, idle_timeout, network.get("keep_open", False)))
        whole = load_suite(dataset)
        served = whole if task_ref is None else whole.with_tasks([whole.task(task_ref)])
        prepared = stack.enter_context(prepare(whole, served, chosen))
        prepared.require_tools()
        if print_prompt:
            print(task_text(prepared, served.tasks[0], has_user=participants.roles.user is not None))
            return None
        if not openenv:
            check_roles(prepared, served.tasks[0], participants.roles)
        store = stack.enter_context(open_trial_store(path, served_plan(whole, prepared, participants, chosen, openenv)))

        async def until_stopped() -> Trial | None:
            workspace = partial(Workspace, store.scratch)
            async with open_harness(prepared, participants, store.log_folder, workspace, stay_warm=False) as harness:
                store.note_servers(harness.models.provenance)
                if not openenv:
                    return await _serve_mcp(harness, transport, store)
                pool = EpisodePool(harness, store, network.get("max_episodes", MAX_EPISODES), idle_timeout)
                await _serve_openenv(pool, listener)
                return None

        trial = run_blocking(until_stopped())
    if trial and path:
        say(f"Saved in {path}")
    return trial


@contextmanager
def mcp_transport(address: Address | None, idle_timeout: float, keep_open: bool = False) -> Iterator[Transport]:
    """Take the port, or stdout where there is no address, for one MCP trial."""
    if address is None:
        with reserved_stdout() as stdout:
            yield partial(serve_stdio, stdout)
    else:
        with closing(Listener(address)) as listener:
            yield partial(serve_http, listener, idle_timeout, keep_open)


async def _serve_mcp(harness: Harness, transport: Transport, store: TrialStore) -> Trial | None:
    if trial := await serve_trial(harness, harness.prepared.suite.tasks[0], transport, stop_on_signals()):
        store.add(trial)  # first, since stderr may have gone with the client
        say(trial_text(trial.model_copy(update={"messages": []})))
    else:
        say("No client came to play, so there is no trial to grade. One begins with the first call of a tool.")
    return trial


async def _serve_openenv(pool: EpisodePool, listener: Listener) -> None:
    models = pool.harness.models
    if not models.user:
        say("There is no --user-model, so any message from the agent ends its episode.")
    if not models.judge and (unjudged := sum(map(needs_judge, pool.harness.prepared.suite.tasks))):
        say(f"There is no --judge-model, so rubrics are left out of the reward. Tasks with some: {unjudged}.")
    stop = stop_on_signals()
    async with listener.serving(openenv_app(pool)):
        say(f"Serving OpenEnv at {listener.url}")
        await stop.wait()


def _roles(options: Options, openenv: bool) -> Roles:
    """Choose the user and the judge.

    Over MCP there is a judge only if one is named, since a client may never send us its last message.
    """
    roles, config = roles_of(options, has_agent=True), options["config"]
    is_named = options["judge_model"] or (isinstance(config, Mapping) and "judge" in config)
    return roles if openenv or is_named else replace(roles, judge=None)


def _check(task_ref: str | None, network: Mapping[str, Any], modes: Mapping[str, bool], print_prompt: bool) -> None:
    if all(modes.values()):
        raise InputError("Choose --http or --openenv, not both.")
    if task_ref is None and not modes["openenv"]:
        raise InputError("Name the task to serve, as in `tbx serve TASK_REF`, or serve them all with --openenv.")
    if print_prompt and modes["openenv"]:
        raise InputError("--print-prompt is for MCP clients. An OpenEnv client gets the same text from its reset.")
    if network.get("token") == "":
        raise InputError("--token is empty.")
    for name, value in network.items():
        flag = f"--{name.replace('_', '-')}"
        if not any(modes[mode] for mode in _NEEDS[name]):
            raise InputError(f"{flag} needs {' or '.join(f'--{mode}' for mode in _NEEDS[name])}.")
        if name in ("idle_timeout", "max_episodes") and not 0 < value < math.inf:
            raise InputError(f"{flag} must be a number above 0, not {value}.")


def stop_on_signals() -> asyncio.Event:
    """Return an event that Ctrl-C and other stopping signals set. Outside the main thread, nothing sets it.

    The handlers stay until the loop closes, since a client may signal again while its trial is being saved.
    """
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for name in _STOPPING_SIGNALS if threading.current_thread() is threading.main_thread() else ():
        number = getattr(signal, name, None)
        if number is None or (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # as under nohup
            continue
        try:
            loop.add_signal_handler(number, stop.set)
        except NotImplementedError:  # on Windows
            signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
    return stop
