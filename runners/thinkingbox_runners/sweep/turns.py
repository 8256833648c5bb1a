"""Plays a sweep's campaigns: together where they can be, and in turns where they need the same GPUs."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import replace

from thinkingbox_data.console import say
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.runs.folder import RunFolder
from thinkingbox_runners.campaign.budget import Budget
from thinkingbox_runners.campaign.campaign import Campaign, explain_early_stop, play_together
from thinkingbox_runners.campaign.plan import Plan, throttle_for
from thinkingbox_runners.campaign.progress import Progress
from thinkingbox_runners.models.local.replica import needs_server, open_shared_server, server_groups
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.sweep.race import Race


async def play_sweep(plans: dict[RunFolder, Plan], race: Race | None) -> bool:
    """Play a sweep's runs. Returns whether they are complete, with no trial left to play and no errors."""
    options = next(iter(plans.values())).options
    budget, turns = Budget(options["budget"]), []
    for folders in await asyncio.to_thread(_turns, plans):
        throttle = throttle_for(options)
        turns.append([Campaign(plans[folder], folder, throttle, budget) for folder in folders])
    campaigns = [campaign for turn in turns for campaign in turn]
    pace = _Pace(campaigns, race)
    graded, remaining = sum(it.already_graded for it in campaigns), sum(it.schedule.remaining for it in campaigns)
    say(f"Sweep of {len(campaigns)} runs: {graded:,} trials graded, {'at most ' * bool(race)}{remaining:,} to go.")
    if remaining:
        with closing(Progress(campaigns, budget)) as progress:
            await _take_turns(turns, pace, progress, options["trials"], in_step=bool(race or budget.limit))
        explain_early_stop(campaigns)
    return not any(campaign.schedule.remaining or campaign.has_errors for campaign in campaigns)


def _turns(plans: dict[RunFolder, Plan]) -> list[list[RunFolder]]:
    """Group the runs into turns, each of which is played together.

    The runs that need no server of ours go first, so that a missing key does not show only after hours.
    """
    if any(plan.options["ray"] for plan in plans.values()):  # each has the whole cluster
        return [[folder] for folder in plans]
    agents = {folder: plan.participants.roles.agent for folder, plan in plans.items()}
    local = {folder: agent for folder, agent in agents.items() if agent and needs_server(agent)}
    groups = server_groups(list(local.values()))
    turns = [[folder for folder in plans if folder not in local]]
    turns += [[folder for folder, agent in local.items() if agent in group] for group in groups]
    return [turn for turn in turns if turn]


class _Pace:
    """Says how far each campaign may play for now."""

    def __init__(self, campaigns: Sequence[Campaign], race: Race | None) -> None:
        self._campaigns = {campaign.name: campaign for campaign in campaigns}
        self._race = race
        self._reach: float | None = None
        for campaign in campaigns if race else ():
            for row in campaign.folder.rows(["status", "passed"]):
                self._add(campaign, row["task_ref"], row["trial"], row["status"], row["passed"])
        self._update()

    def reach(self, rounds: float | None) -> None:
        """Let the campaigns play up to this many rounds. With None, they play together and the race sets the pace."""
        self._reach = rounds
        self._update()

    def note(self, campaign: Campaign, trial: Trial) -> None:
        self._add(campaign, trial.task_ref, trial.trial, trial.status, trial.passed)
        self._update()

    def _add(self, campaign: Campaign, task_ref: str, trial: int, status: str, passed: bool) -> None:
        if self._race:
            self._race.add(campaign.name, task_ref, trial, passed if status == "graded" else None)
            if campaign.gave_up:
                self._race.withdraw(campaign.name)

    def _update(self) -> None:
        race = self._race
        for name in race.look() if race else ():
            self._campaigns[name].schedule.skip_the_rest()
            say(f"{name} stops: {race and race.stopped[name]}.")
        for name, campaign in self._campaigns.items():
            is_stopped = race and name in race.stopped
            campaign.schedule.horizon = self._reach or (race.horizon if race and not is_stopped else math.inf)


async def _take_turns(turns: list[list[Campaign]], pace: _Pace, progress: Progress, trials: int, in_step: bool) -> None:
    """Play the turns one after another.

    With `in_step`, as under a race or a budget, they take turns repeatedly so that none gets far ahead. Loading a model
    takes minutes, so they change over only after rounds 1, 2, 4, 8 and so on.
    """
    reach = 1 if in_step else math.inf
    while True:
        turns = [turn for turn in turns if any(it.schedule.remaining and not it.gave_up for it in turn)]
        is_last = len(turns) < 2 or reach >= trials
        pace.reach(None if len(turns) < 2 else math.inf if is_last else reach)
        for turn in turns:
            if any(campaign.can_start for campaign in turn):
                await _play_turn([campaign for campaign in turn if campaign.schedule.remaining], pace, progress)
        if is_last:
            return
        reach *= 2


async def _play_turn(campaigns: list[Campaign], pace: _Pace, progress: Progress) -> None:
    first = campaigns[0]
    models = [settings for campaign in campaigns for _, settings in campaign.plan.participants.roles.items()]
    async with AsyncExitStack() as stack:
        if (local := next(filter(needs_server, models), None)) and not first.plan.options["ray"]:
            log = first.folder.path / f"{local.provider}-sweep.log"
            models = await stack.enter_async_context(open_shared_server(models, log, say))
        served, runners = iter(models), {}
        for campaign in campaigns:
            participants = campaign.plan.participants
            roles = Roles(**{role: next(served) for role, _ in participants.roles.items()})
            plan = replace(campaign.plan, participants=replace(participants, roles=roles))
            runners[campaign] = await stack.enter_async_context(plan.open_runner(campaign.folder, campaign.throttle))
        await play_together(runners, progress, pace.note)
