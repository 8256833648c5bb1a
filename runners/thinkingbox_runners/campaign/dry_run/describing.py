"""Describes the run that a plan stands for, with the schedule and the request builder that would play it."""

import asyncio
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from thinkingbox_data.errors import InputError
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import Role
from thinkingbox_loaders.runs.folder import check_run_folder
from thinkingbox_loaders.runs.trial_files import read_rows
from thinkingbox_metrics.phrases import counted, dollars
from thinkingbox_runners.agents.model_loop import next_request
from thinkingbox_runners.campaign.departures import departures_as_played
from thinkingbox_runners.campaign.dry_run.forecast import USUAL, Forecast, Opening
from thinkingbox_runners.campaign.dry_run.result import DryRun, PromptSize, Range, RoleForecast
from thinkingbox_runners.campaign.plan import Plan
from thinkingbox_runners.campaign.resume import resumed
from thinkingbox_runners.campaign.schedule import Schedule
from thinkingbox_runners.models.base import Request, flag_prefix
from thinkingbox_runners.models.clients import locate
from thinkingbox_runners.models.formats.answers import wire_for
from thinkingbox_runners.models.formats.warnings import Warnings
from thinkingbox_runners.models.local.commands import served_context
from thinkingbox_runners.models.local.facts import ask_server
from thinkingbox_runners.models.local.model import read_model
from thinkingbox_runners.models.local.replica import needs_server
from thinkingbox_runners.models.preflight import CONVERSATION_TOKENS
from thinkingbox_runners.models.prices import Prices
from thinkingbox_runners.models.rules import rules_for
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import model_seed, not_default
from thinkingbox_runners.trial.episode import History


async def describe(plan: Plan, path: Path) -> DryRun:
    """Describe what playing this plan in the folder `path` would do. It refuses what the run would refuse."""
    check_run_folder(path)
    info, suite, warnings = plan.info, plan.prepared.suite, list[str]()
    stored = list(read_rows(path, ["status", "passed", "retries", "cost_usd"])) if resumed(path, info) else []
    trials = plan.options["trials"]
    schedule = Schedule(suite.tasks, trials, stored, info.stop_early)
    turn = schedule.peek()
    first, number = (suite.task(turn.task_ref), turn.trial) if turn else (suite.tasks[0], 0)

    models = {role: model for role, model in plan.participants.roles.items() if model.provider != "scripted"}
    addresses = {role: _address(role, model, warnings.append) for role, model in models.items()}
    agent = None if plan.participants.agent else models.get("agent")
    served = await _served(agent, addresses["agent"]) if agent else {}
    context = served.get("context_length") or (agent and Prices(agent, agent.url or "").context_length)

    requests = _Requests(plan, agent)
    openings = [Opening(task, len(requests.body(task))) for task in suite.tasks]
    longest = requests.size(max(openings, key=lambda opening: opening.size).task)
    needed = longest.tokens + ((agent and agent.max_tokens) or 0)
    if context and needed + CONVERSATION_TOKENS > context:
        outcome = "Such a trial cannot begin" if needed > context else "Long trials will not fit"
        warnings.append(
            f"Warning: {longest.task_ref} needs about {needed:,} tokens for its first request and any output limit, "
            f"in a context of {context:,}. {outcome}. Give the model a longer context, or use --allow-tools."
        )

    fixed = Schedule(suite.tasks, info.stop_early, stored, None) if info.stop_early else schedule
    has_user = "user" in models or plan.options["play_user"]
    forecast = Forecast(
        openings, suite.prompts, plan.options["max_steps"], has_user, fixed.remaining, schedule.remaining
    )
    # A script asks the user nothing, and what your own agent spends is out of our sight.
    unused = "user" if info.scripted else "agent" if plan.participants.agent else None
    by_role = {role: forecast.of(role, model) for role, model in models.items() if role != unused}
    return DryRun(
        dataset=info.dataset.source if info.dataset else suite.source,
        split=suite.split,
        tasks=len(suite.tasks),
        trials_per_task=trials,
        trials=trials * len(suite.tasks),
        to_play=schedule.remaining,
        folder=str(path),
        models=info.models,
        settings=not_default(plan.prepared.options),
        departures=_departures(info, served),
        blind_spots=list(info.blind_spots),
        first_prompt=requests.size(first),
        longest_prompt=longest,
        context_length=context or None,
        fits=needed <= context if context else None,
        cost_usd=None if plan.participants.agent else _total(by_role),
        by_role=by_role,
        assumptions=[*(forecast.assumptions() if by_role else ()), *_cost_notes(plan, by_role, stored)],
        warnings=warnings,
        first_request=json.loads(requests.body(first, number)) if agent else None,
    )


class _Requests:
    """Builds the request that opens a trial. With no model to send it to, it is sized as one for Chat Completions."""

    def __init__(self, plan: Plan, agent: ModelSettings | None) -> None:
        self._prepared = plan.prepared
        model = agent or ModelSettings("openai/none")
        masked = model.model_copy(update={"extra_body": model.public().get("extra_body", {})})
        self._wire = wire_for(masked, rules_for(model, with_tools=True))

    def body(self, task: Task, trial: int = 0) -> bytes:
        return self._wire.body(self._request(task, trial))

    def size(self, task: Task) -> PromptSize:
        request = self._request(task, 0)
        whole, bare = len(self._wire.body(request)), len(self._wire.body(replace(request, tools=())))
        tokens = round(whole / USUAL.bytes_per_token)
        return PromptSize(task.task_ref, tokens, len(request.tools), round(1 - bare / whole, 3))

    def _request(self, task: Task, trial: int) -> Request:
        request = next_request(self._prepared.agent_prompt(task), History.opening(task.query).messages)
        return replace(request, seed=model_seed(self._prepared.options, "agent", task.task_ref, trial))


def _address(role: Role, model: ModelSettings, warn: Callable[[str], None]) -> tuple[str, str | None] | None:
    """Find a role's URL and key. None if its server has yet to be started, or if the key or the URL is missing.

    A missing key gets only a warning, since one may plan a run before getting the key.
    """
    Warnings(model, role, flag_prefix(role), warn).of_settings()
    try:
        return None if needs_server(model) else locate(model, flag_prefix(role))[:2]
    except InputError as error:
        warn(f"Warning: the run would not start, for want of the {role}'s model. {error}")
        return None


async def _served(agent: ModelSettings, address: tuple[str, str | None] | None) -> Json:
    """Ask the agent's server about itself. For a server that we would start, give the context that it would get."""
    if needs_server(agent):
        return {"context_length": served_context(await asyncio.to_thread(read_model, agent))}
    if agent.server:
        return dict(agent.server.provenance.get("served", {}))
    return await ask_server(agent, *address) if address else {}


def _departures(info: RunInfo, served: Json) -> list[str]:
    played = info.model_copy(deep=True)
    if served:
        played.models["agent"]["served"] = served
    return departures_as_played(info, played)


def _total(by_role: dict[Role, RoleForecast]) -> Range | None:
    costs = [use.cost_usd for use in by_role.values() if use.cost_usd]
    return Range(*map(sum, zip(Range(0, 0, 0), *costs, strict=True))) if len(costs) == len(by_role) else None


def _cost_notes(plan: Plan, by_role: dict[Role, RoleForecast], stored: list[Json]) -> Iterator[str]:
    if plan.participants.agent:
        yield "Your own agent writes its own requests, so its cost cannot be foreseen."
    for role, use in by_role.items():
        if use.cost_usd is None:
            yield f"The {role}'s model has no known price. Give one with {flag_prefix(role)}price."
    if plan.options["approve"] == "judge":
        yield "The judge's approvals are not counted."
    if paid := [row["cost_usd"] for row in stored if row["status"] == "graded" and row["cost_usd"]]:
        mean = dollars(sum(paid) / len(paid))
        yield f"It covers only what is left to play. The {counted(len(paid), 'stored trial')} cost {mean} each."
    if budget := plan.options["budget"]:
        yield f"The run would stop at its budget of {dollars(budget)}, which the estimate takes no account of."
