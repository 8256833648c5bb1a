"""Plays the trial of a recording: as `tbx run` would with a model or an agent, or as `tbx serve` would for a person."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from thinkingbox_data.errors import InputError
from thinkingbox_data.trials import Trial
from thinkingbox_runners.campaign.runner import Job, open_local_runner
from thinkingbox_runners.models.keywords import ModelKeywords
from thinkingbox_runners.models.roles import DEFAULT_AGENT, Roles
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import ModelOptions, Options, TrialOptions, checked, roles_of
from thinkingbox_runners.trial.harness import open_harness
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite

_IDLE_TIMEOUT = 3600  # a person may take their time


class NotRecorded(Exception):
    """The trial broke off, or nobody played it, so no task was added."""


class PlayKeywords(ModelOptions, ModelKeywords, TrialOptions, total=False):
    """The keywords of `tb.run` that bear on one trial."""


@dataclass(frozen=True)
class McpClient:
    """A person at an MCP client: over HTTP on this loopback port (0 takes a free one), or with None over stdio."""

    port: int | None = 8000
    takes_signals: bool = False  # Ctrl-C then ends the trial, and not the program


def player_options(model: str | ModelSettings | None, options: Mapping[str, Any], has_player: bool) -> Options:
    """Check the options for a recorded trial, and that exactly one player is named.

    `has_player` says that a person or a stored trial plays, so that no model or agent may.
    """
    given = {name: value for name, value in options.items() if name in PlayKeywords.__optional_keys__}
    chosen = checked({"model": model} | given, keywords=PlayKeywords)
    agent = roles_of(chosen).agent
    is_named = bool(chosen["agent"] or model or (agent and agent.model != DEFAULT_AGENT))
    if has_player and (is_named or chosen["play_user"] or chosen["user_model"]):
        raise InputError("A model, an agent or a user cannot join a stored trial, or a person at an MCP client.")
    if not has_player and not is_named:
        raise InputError("Say who plays: a model, an agent, an MCP client, or a trial of a stored run.")
    return chosen


async def play(prepared: PreparedSuite, options: Options, client: McpClient | None) -> Trial:
    """Play one trial of the only task in `prepared`: by an MCP `client`, or else by the options' model or agent."""
    if not options["agent"]:
        prepared.require_tools()
    if client:
        return await _served(prepared, Participants.of(options, roles=Roles()), client)
    participants = Participants.of(options)
    if participants.agent_file:
        participants.agent_file.check(prepared)
    if options["approve"] != "judge":  # nothing is judged, so no judge need be reached
        participants = replace(participants, roles=replace(participants.roles, judge=None))
    with TemporaryDirectory(prefix="tbx-record-") as folder:
        async with open_local_runner(prepared, participants, Path(folder), Path(folder), lambda: None) as runner:
            return (await runner.play(Job(prepared.suite.tasks[0].task_ref, 0))).trial


async def _served(prepared: PreparedSuite, participants: Participants, client: McpClient) -> Trial:
    from thinkingbox_data.listener import Address
    from thinkingbox_runners.serve.mcp_trial import serve_trial
    from thinkingbox_runners.serve.serving import mcp_transport, stop_on_signals

    with mcp_transport(None if client.port is None else Address(port=client.port), _IDLE_TIMEOUT) as transport:
        stop = stop_on_signals() if client.takes_signals else asyncio.Event()
        async with open_harness(prepared, participants) as harness:
            trial = await serve_trial(harness, prepared.suite.tasks[0], transport, stop)
    if trial is None or not (trial.calls or trial.error):
        raise NotRecorded("No client called a tool, so no task was added. Name a player with --model or --agent.")
    return trial
