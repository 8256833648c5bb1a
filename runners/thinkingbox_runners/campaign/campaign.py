"""The loop that starts trials until a run is complete, and writes each to the journal as it ends."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing
from functools import partial

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.environment import FatalEnvironmentFailure
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.runs import ledger
from thinkingbox_loaders.runs.folder import RunFolder
from thinkingbox_metrics.provisional import Rounds
from thinkingbox_runners.campaign.budget import Budget, OverBudget, TrialCosts, charge_all
from thinkingbox_runners.campaign.plan import Plan
from thinkingbox_runners.campaign.progress import Progress
from thinkingbox_runners.campaign.runner import Job, JobResult, TrialRunner
from thinkingbox_runners.campaign.schedule import Schedule
from thinkingbox_runners.campaign.throttle import Throttle
from thinkingbox_runners.options import MAX_CONCURRENCY
from thinkingbox_runners.runtime import cancel_all, room_for_trials
from thinkingbox_runners.trial.usage import charge

MAX_ERRORS_IN_A_ROW = 10

OnTrial = Callable[["Campaign", Trial], None]  # called once a trial is stored


class Campaign:
    """Plays the trials that one run still lacks. Campaigns played together share a `Throttle` and a `Budget`."""

    def __init__(self, plan: Plan, folder: RunFolder, throttle: Throttle, budget: Budget) -> None:
        self.plan, self.folder, self.throttle, self.budget = plan, folder, throttle, budget
        self.name = folder.path.name
        self.costs = TrialCosts()
        self.gave_up: str | None = None  # the last of too many errors in a row
        suite, in_use = plan.prepared.suite, plan.prepared.by_scenario().values()
        self.most_open = min((it.most_open for it in in_use if it.most_open), default=MAX_CONCURRENCY)
        self._trials_ahead = max((it.trials_ahead for it in in_use), default=0)
        if self._trials_ahead or ((file := plan.participants.agent_file) and file.reach.command):
            throttle.stay_put()  # each trial has processes of its own, so a model's spare room is no reason for more
        self._errors_in_a_row: Counter[str] = Counter()

        info = folder.info
        self.rounds = Rounds([task.task_ref for task in suite.tasks], info.trials or 0, info.stop_early)
        stored: Counter[str] = Counter()
        for row in folder.rows(["status", "passed", "finish_reason", "cost_usd"]):
            stored[row["status"]] += 1
            self.rounds.add(row["task_ref"], row["trial"], row["passed"])
            if row["cost_usd"] is None:
                stored["unpriced"] += 1
            else:
                self.costs.add(row["status"], row["finish_reason"], row["cost_usd"])
                self.budget.spent += row["cost_usd"]
        if self.budget.limit is not None and stored["unpriced"]:
            say(f"The budget leaves out {stored['unpriced']:,} earlier trials of {self.name}, whose cost is unknown.")
        self.already_graded = stored["graded"]
        rows = folder.rows(["status", "passed", "retries"])
        self.schedule = Schedule(suite.tasks, info.trials or 0, rows, info.stop_early)
        errored = folder.errored_trials() if stored["error"] else ()
        self._errored = {(trial.task_ref, trial.trial): _without_transcript(trial) for trial in errored}
        self._cut_short = ledger.unsettled(folder.path)
        self.budget.spent += sum(bill.cost_usd or 0 for bills in self._cut_short.values() for bill in bills)

    async def play(
        self, on_trial: OnTrial = lambda campaign, trial: None, wrap: Callable[[TrialRunner], TrialRunner] | None = None
    ) -> None:
        """Play this campaign by itself, and say why if it stops early. `wrap` can change how a trial is played."""
        if self.can_start:  # or else not even a probe of the models is paid for
            async with self.plan.open_runner(self.folder, self.throttle) as runner:
                with closing(Progress([self], self.budget)) as progress:
                    await play_together({self: wrap(runner) if wrap else runner}, progress, on_trial)
        explain_early_stop([self])

    @property
    def has_errors(self) -> bool:
        return any(row["status"] == "error" for row in self.folder.rows(["status"]))

    @property
    def can_start(self) -> bool:
        return not self.gave_up and bool(self.schedule.peek()) and self.budget.allows(self.costs)

    async def play_trial(self, runner: TrialRunner, key: tuple[str, int]) -> JobResult | None:
        """Play one trial, and store it.

        Returns None if the budget cut it short. What it cost is then in the ledger, as after an interrupt.
        """
        earlier = self._errored.pop(key, None)
        unjudged = earlier if earlier and earlier.state_passed else None
        retries = earlier.retries + 1 if earlier else 0
        upcoming = [key[0], *self.schedule.upcoming(self._trials_ahead - 1)] if self._trials_ahead else []
        try:
            with self.budget.account(self.costs, partial(ledger.record, self.folder.path, key, retries)) as account:
                played = await runner.play(Job(*key, unjudged=unjudged, upcoming=upcoming), account)
        except OverBudget:
            return None

        trial = played.trial
        trial.retries = retries
        if earlier and not unjudged:
            charge(trial, earlier.tokens, earlier.cost_usd)
        charge_all(trial, self._cut_short.pop(key, ()))
        self.folder.append(trial)
        self._note(trial)
        return played

    def _note(self, trial: Trial) -> None:
        self.schedule.finish(trial)
        self.rounds.add(trial.task_ref, trial.trial, trial.passed)
        self.costs.add(trial.status, trial.finish_reason, trial.cost_usd)
        errors = self._errors_in_a_row
        if trial.status == "graded":
            self.throttle.trial_succeeded()
            errors.clear()
            return
        errors[trial.task_ref] += 1
        # Errors in one task alone may be that task's doing.
        if errors.total() >= MAX_ERRORS_IN_A_ROW and len(errors) >= min(2, len(self.plan.info.task_refs)):
            self.gave_up = trial.error


async def play_together(runners: Mapping[Campaign, TrialRunner], progress: Progress, on_trial: OnTrial) -> None:
    """Play the campaigns' trials, always starting the next from the one that is furthest behind.

    Runs and sweeps share this one loop. It ends when no trial is open and no campaign can start another.
    """
    throttle = next(iter(runners)).throttle
    most = min(sum(campaign.schedule.remaining for campaign in runners), *(campaign.most_open for campaign in runners))
    room = room_for_trials(most) if any(campaign.plan.options["ray"] is None for campaign in runners) else most
    open_trials: set[asyncio.Task[None]] = set()
    broken: list[FatalEnvironmentFailure] = []
    ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

    async def play_one(campaign: Campaign, key: tuple[str, int]) -> None:
        if played := await campaign.play_trial(runners[campaign], key):
            on_trial(campaign, played.trial)
            progress.advance(campaign, played.trial, min(throttle.limit, room))
            if isinstance(played.fatal, FatalEnvironmentFailure):  # the open trials will meet it too, and are kept
                broken.append(played.fatal)
            elif played.fatal:
                raise played.fatal

    for each, runner in runners.items():
        if runner.agent_copies > 1:
            each.schedule.mix_domains()
    loads = list(dict.fromkeys(load for runner in runners.values() for load in runner.loads))
    async with throttle.following(loads, lambda: len(open_trials)):
        if room < min(most, throttle.limit):
            say(f"The limit on open files (ulimit -n) has room for {room} open trials, so no more are opened at once.")
        try:
            while True:
                while (
                    len(open_trials) < min(throttle.limit, room)
                    and (campaign := _furthest_behind(runners))
                    and not broken
                ):
                    key = campaign.schedule.take()
                    assert key
                    open_trials.add(task := asyncio.create_task(play_one(campaign, key)))
                    task.add_done_callback(ended.put_nowait)
                    await asyncio.sleep(0)  # let it send its first request before the next is set up
                if not open_trials:
                    break
                open_trials.remove(task := await ended.get())
                task.result()
        finally:
            await cancel_all(open_trials)
    if broken:
        raise broken[0]


def _furthest_behind(campaigns: Iterable[Campaign]) -> Campaign | None:
    return min((it for it in campaigns if it.can_start), key=lambda it: (it.schedule.peek() or ())[:2], default=None)


def explain_early_stop(campaigns: Collection[Campaign]) -> None:
    unfinished = [campaign for campaign in campaigns if campaign.schedule.remaining]
    for campaign in unfinished:
        whose = f" {campaign.name}" * (len(campaigns) > 1)
        if campaign.gave_up:
            say(f"Stopped{whose} after {MAX_ERRORS_IN_A_ROW} or more errors in a row. The last: {campaign.gave_up}")
        elif campaign.budget.limit is not None and campaign.costs.unpriced:
            raise InputError(
                f"--budget cannot be kept, since the cost of a trial{whose and f' of{whose}'} is unknown. "
                "Give --price, or drop --budget."
            )
    if budget := next((it.budget for it in unfinished if not it.gave_up and it.budget.limit is not None), None):
        say(f"Stopped: {budget.why_stopped()}")


def _without_transcript(trial: Trial) -> Trial:
    """Drop an errored trial's transcript to save memory, unless the trial only awaits the judge, who needs it."""
    return trial if trial.state_passed else trial.model_copy(update={"messages": [], "calls": [], "effects": []})
