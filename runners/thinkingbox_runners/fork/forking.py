"""`tb.fork`. Each fork is a small run of its own, played by the usual campaign from a history."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.files import is_downloaded, user_path
from thinkingbox_loaders.opening import load_run
from thinkingbox_loaders.own_folders import playable_suite
from thinkingbox_loaders.run import ImportedRun, Run
from thinkingbox_loaders.runs.folder import RunFolder
from thinkingbox_metrics.phrases import one_line
from thinkingbox_runners.campaign.budget import Budget, Meter
from thinkingbox_runners.campaign.campaign import Campaign
from thinkingbox_runners.campaign.departures import A_FORK, EDITED, departures
from thinkingbox_runners.campaign.plan import Plan, prepare, throttle_for
from thinkingbox_runners.campaign.runner import Job, JobResult, TrialRunner
from thinkingbox_runners.fork.choices import ForkKeywords, fork_options, fork_roles, without_fix
from thinkingbox_runners.fork.result import Fork, Step
from thinkingbox_runners.fork.search import Search
from thinkingbox_runners.options import MAX_TRIALS, refuse_unknown
from thinkingbox_runners.runtime import run_blocking
from thinkingbox_runners.trial.episode import History
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.record import database_name
from thinkingbox_runners.trial.usage import total_cost

FORKS = "forks"
STEP_KEY = "fork_at"  # in the metadata of a fork's trials
SEARCH_ALLOWANCE = 15  # a search plays at most this many times `trials`

_NOT_SETTINGS = ("tasks", "dataset content", "stop_early")
_MOST_TRIALS = MAX_TRIALS // SEARCH_ALLOWANCE


def fork(
    run: Run | str | Path,
    task_ref: str,
    trial: int | None = None,
    at: int | None = None,
    trials: int = 10,
    **options: Unpack[ForkKeywords],
) -> Fork:
    """Keep `at` of the agent's replies in a stored trial, and play on from there `trials` times.

    Without `at`, search for the reply after which the chance of passing collapses. The run's own settings are used,
    unless an option such as `model=` or `system_prompt=` tries a fix. The run's scores never change.
    """
    refuse_unknown(options, ForkKeywords)
    if not isinstance(trials, int) or not 1 <= trials <= _MOST_TRIALS:
        raise InputError(f"--trials must be a whole number from 1 to {_MOST_TRIALS:,}, not {trials}.")
    given = {name: value for name, value in options.items() if value is not None}
    forker = _Forker(run if isinstance(run, Run) else load_run(run), task_ref, trial, given)
    run_blocking(forker.search(trials) if at is None else forker.play_at(at, trials))
    return forker.result


class _FromStep:
    """A `TrialRunner` that starts each trial partway through another."""

    def __init__(self, runner: TrialRunner, source: Trial, step: Callable[[], int]) -> None:
        self.provenance, self.loads, self.agent_copies = runner.provenance, runner.loads, runner.agent_copies
        self.runner, self.source, self.step = runner, source, step

    async def play(self, job: Job, meter: Meter) -> JobResult:
        if job.unjudged:
            return await self.runner.play(job, meter)
        # Seeds are derived from a trial's number, so use numbers beyond any that the run itself has.
        at, number = self.step(), MAX_TRIALS * (self.source.trial + 1) + job.trial
        played = await self.runner.play(replace(job, trial=number, history=History.of(self.source, at)), meter)
        played.trial.trial, played.trial.metadata = job.trial, played.trial.metadata | {STEP_KEY: at}
        return played


class _Forker:
    def __init__(self, run: Run, task_ref: str, trial: int | None, given: Json) -> None:
        if isinstance(run, ImportedRun):
            raise InputError(f"{run.name} was played by another harness, with settings that it does not record.")
        self._trusted = not is_downloaded(run.folder)
        if not (self._trusted or "out" in given):
            raise InputError("A run in the Hub's cache is never changed. Name a folder for the forks with --out DIR.")
        self._run, self._given, self._source = run, given, run.trial(task_ref, trial)
        self._replies = [message for message in self._source.messages if message.role == "assistant"]
        if not self._source.messages:
            raise InputError(f"Trial {self._source.trial} of {self._source.task_ref} never began, so it has no steps.")
        home = user_path(given["out"]) if "out" in given else run.folder / FORKS
        self._home = home / Path(database_name(self._source)).stem
        self._budget = Budget(fork_options(run.info, given)["budget"])
        self.result = Fork(self._source.task_ref, self._source.trial, len(self._replies))

    async def play_at(self, at: int, trials: int) -> None:
        if not isinstance(at, int) or not 0 <= at <= len(self._replies):
            raise InputError(
                f"--at must be from 0 to {len(self._replies)}, the agent's replies in that trial, not {at}."
            )
        self.result.steps = await self._play_fork(f"at-{at}", self._given, trials, lambda: at) or [Step(at, 0, 0)]

    async def search(self, trials: int) -> None:
        source, result, own = self._source, self.result, without_fix(self._run.info, self._given)
        if source.passed or source.status != "graded" or not self._replies:
            state = "passed" if source.passed else "has no graded reply"
            raise InputError(f"Trial {source.trial} {state}, so no reply lost it. Pick a failed trial, or give --at.")
        fork_roles(self._run.info, self._given, self._trusted)  # a fix that cannot be tried is refused now
        search = Search(len(self._replies))
        rows = self._run.rows(["status", "passed"], source.task_ref)
        if others := [row["passed"] for row in rows if row["status"] == "graded" and row["trial"] != source.trial]:
            result.other_trials = Step(0, sum(others), len(others))
        for passed in others:
            search.add(0, passed)

        result.steps = await self._play_fork("search", own, SEARCH_ALLOWANCE * trials, search.next_step, search)
        result.decided_at, result.conclusion = search.decided_at, self._conclusion(search)
        if own != self._given and (reply := search.decided_at):
            steps = await self._play_fork(f"at-{reply - 1}", self._given, trials, lambda: reply - 1)
            result.fix = next(iter(steps), None)
        elif own != self._given:
            result.conclusion += " So your changes were not tried: give --at to choose where."

    def _conclusion(self, search: Search) -> str:
        if reply := search.decided_at:
            message = self._replies[reply - 1]
            did = "; ".join(f"{call.name} {call.arguments}" for call in message.tool_calls) or message.content
            return (
                f"Reply {reply} decided it: once that is kept, the chance of passing collapses. {one_line(did)[:400]}"
            )
        if search.is_sure:
            return "No one reply decided it: the agent hardly ever passes this task, even from the start."
        first, last = search.likely_replies()
        likely = f"reply {first}" if first == last else f"one from {first} to {last}"
        way_on = "Raise --trials to search on." if self.result.complete else ""
        return f"The evidence is too thin to name a reply. If one decided it, it is likely {likely}. {way_on}".strip()

    async def _play_fork(
        self, name: str, given: Json, trials: int, step: Callable[[], int], search: Search | None = None
    ) -> list[Step]:
        """Play the trials that the fork's folder still lacks, and return how all its graded trials did, by step."""

        def learn(campaign: Campaign, trial: Trial) -> None:
            if search and trial.status == "graded":
                search.add(trial.metadata[STEP_KEY], trial.passed)
                if search.is_sure:
                    campaign.schedule.skip_the_rest()

        options, suite = fork_options(self._run.info, given), playable_suite(self._run)
        participants = Participants.of(options, roles=fork_roles(self._run.info, given, self._trusted))
        options["trials"] = trials
        options["concurrency"] = options["concurrency"] or (1 if search else None)  # each trial informs the next
        with prepare(suite, suite.with_tasks([suite.task(self._source.task_ref)]), options) as prepared:
            plan = Plan.of(suite, prepared, participants, options)
            path = self._home / self._describe(plan, name)
            with plan.stored_in(path, grows=True) as folder:
                campaign = Campaign(plan, folder, throttle_for(options), self._budget)
                for row in _rows(folder):
                    if search and row["status"] == "graded":
                        search.add(row[STEP_KEY], row["passed"])
                if search and search.is_sure:
                    campaign.schedule.skip_the_rest()
                await campaign.play(learn, lambda runner: _FromStep(runner, self._source, step))
                rows = _rows(folder)
                if search and not campaign.schedule.remaining:  # it was never meant to play its whole allowance
                    folder.write_info(folder.info.model_copy(update={"trials": len(rows)}))
        self._account(path, rows, finished=not campaign.schedule.remaining)
        return _steps([row for row in rows if row["status"] == "graded"])

    def _describe(self, plan: Plan, name: str) -> str:
        """Mark the plan's run as a fork, and return its folder's name, which differs for each fix that is tried."""
        info, run, source = plan.info, self._run.info, self._source
        edited = EDITED in run.departures
        if info.dataset and run.dataset:
            info.dataset = run.dataset.model_copy(update={"played_digest": info.dataset.played_digest})
        info.departures = [f"{A_FORK}{source.trial} of {self._run.name}", *departures(info, edited)]
        info.command = None
        settings = {key: value for key, value in info.resume_key.items() if key not in _NOT_SETTINGS}
        info.resume_key["forked trial"] = _digest([message.model_dump() for message in source.messages])
        if json.loads(json.dumps(settings)) == {k: it for k, it in run.resume_key.items() if k not in _NOT_SETTINGS}:
            return name
        return f"{name}-{_digest(settings)}"

    def _account(self, path: Path, rows: list[Json], finished: bool) -> None:
        result = self.result
        result.folders += [path] * bool(rows)
        result.errored += sum(row["status"] == "error" for row in rows)
        result.complete &= finished and not result.errored
        result.cost_usd = total_cost([result.cost_usd, *(row["cost_usd"] for row in rows)])


def _rows(folder: RunFolder) -> list[Json]:
    rows = folder.rows(["status", "passed", "cost_usd", "metadata_json"])
    return [row | {STEP_KEY: json.loads(row["metadata_json"]).get(STEP_KEY)} for row in rows]


def _steps(rows: list[Json]) -> list[Step]:
    verdicts: dict[int, list[bool]] = {}
    for row in rows:
        verdicts.setdefault(row[STEP_KEY], []).append(row["passed"])
    return [Step(at, sum(passes), len(passes)) for at, passes in sorted(verdicts.items())]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
