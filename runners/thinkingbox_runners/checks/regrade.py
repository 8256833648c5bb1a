"""Puts a run's rubrics to a judge again, or asks one about its agent's claims, without replaying the agent.

New answers to rubrics wait in a journal of their own, and enter the run together. So a run never mixes two judges,
and a regrade that is cut short has lost neither the old answers nor the new.
"""

import asyncio
import hashlib
import json
import shutil
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Claims, Trial
from thinkingbox_loaders.files import is_downloaded, user_path
from thinkingbox_loaders.opening import load_run
from thinkingbox_loaders.run import ImportedRun, Run
from thinkingbox_loaders.runs import trial_files
from thinkingbox_loaders.runs.folder import RunFolder
from thinkingbox_loaders.runs.stored import INFO_FILE, SUITE_FOLDER
from thinkingbox_runners.campaign.campaign import MAX_ERRORS_IN_A_ROW
from thinkingbox_runners.campaign.throttle import DEFAULT_CONCURRENCY
from thinkingbox_runners.checks.judge_choice import choose_judge, is_same_judge, with_judge
from thinkingbox_runners.models.base import EndpointError
from thinkingbox_runners.models.connect import open_models
from thinkingbox_runners.models.keywords import ModelKeywords
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import checked, model_seed, refuse_unknown, trial_options
from thinkingbox_runners.runtime import cancel_all, run_blocking
from thinkingbox_runners.trial.judging.claims import judge_claims
from thinkingbox_runners.trial.judging.judge import judge_trial
from thinkingbox_runners.trial.usage import UsageRecorder, total_cost

_WAITING = ".regrade-"
_CUT_SHORT = "a regrade was cut short, so some rubrics have an earlier judge's answers: run tbx regrade again"


class RegradeKeywords(ModelKeywords, total=False):
    """The keywords of `tb.regrade`."""

    base_url: str | None
    config: str | Path | None
    concurrency: int | None


@dataclass
class Regraded:
    """What a regrade did."""

    folder: Path
    judge: str
    judged: int = 0  # trials that have the new judge's answers
    applied: bool = False  # the new answers are in the run
    now_pass: int = 0
    now_fail: int = 0
    mended: int = 0  # grading errors that now have a verdict
    errors: list[str] = field(default_factory=list)
    cost_usd: float | None = 0  # of asking about claims, which is no part of the run's cost. None: unknown

    @property
    def run(self) -> Run:
        """The run as it stands now."""
        return Run(self.folder)


def regrade(
    run: Run | str | Path,
    judge_model: str | ModelSettings | None = None,
    *,
    out: str | Path | None = None,
    claims: bool = False,
    **options: Unpack[RegradeKeywords],
) -> Regraded:
    """Put a run's rubrics to a judge again: by default, to its own. It changes the run, or with `out` a copy of it.

    With `claims`, ask instead whether the agent told the user anything that the records contradict. That changes no
    verdict, and gives the run's scores their `false_claims`.
    """
    refuse_unknown(options, RegradeKeywords)
    given = checked({"judge_model": judge_model, **options}, has_agent=True, keywords=RegradeKeywords)
    run, path = run if isinstance(run, Run) else load_run(run), user_path(out) if out else None
    if isinstance(run, ImportedRun):
        raise InputError(f"{run.name} was not played by tbx, and only a run's folder can be regraded.")
    if is_downloaded(path or run.folder):
        raise InputError("A run in the Hub's cache is never changed. Name a folder for a regraded copy with --out DIR.")
    trusted = not is_downloaded(run.folder)
    judge = choose_judge(run.info, given["judge_model"], given["base_url"], given["config"], trusted=trusted)
    say(f"Judge: {judge.model}" + (f" at {judge.public()['base_url']}" if judge.base_url else ""))
    work = _check_claims if claims else _regrade
    with RunFolder(path or run.folder) as folder:
        if folder.path.resolve() != run.folder.resolve():
            _copy(run, folder)
        result = Regraded(folder.path, judge.model)
        run_blocking(work(folder, judge, result, given["concurrency"] or DEFAULT_CONCURRENCY))
    return result


async def _regrade(folder: RunFolder, judge: ModelSettings, result: Regraded, concurrency: int) -> None:
    if next(_judgeable(folder.path), None) is None:
        return
    prompts, options = result.run.suite.prompts, trial_options(folder.info.settings)
    async with open_models(Roles(judge=judge), log_folder=folder.path, say=say) as models:
        provenance = models.provenance.get("judge", {})
        identity = json.dumps([judge.identity(), provenance.get("revision")], sort_keys=True)
        waiting = folder.path / f"{_WAITING}{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        waiting.mkdir(exist_ok=True)
        if answered := set(map(trial_files.key_of, trial_files.read_rows(waiting, []))):
            say(f"Taking up an earlier regrade: {len(answered):,} trials have their new answers already.")

        async def ask(trial: Trial) -> str | None:
            trial.rubrics = [rubric.model_copy(update={"passed": None, "reply": None}) for rubric in trial.rubrics]
            if trial.claims and trial.claims.graded:
                trial.claims = Claims(graded=True)
            await judge_trial(trial, models.judge, prompts, options)
            if trial.status == "error":
                return trial.error
            journal.append(trial)
            return None

        rows = (row for row in _judgeable(folder.path) if trial_files.key_of(row) not in answered)
        with closing(trial_files.Journal(waiting)) as journal:
            try:
                await _ask_of_each(rows, ask, result, concurrency)
            finally:
                journal.sync()
    _apply(folder, waiting, judge, provenance, result)


async def _check_claims(folder: RunFolder, judge: ModelSettings, result: Regraded, concurrency: int) -> None:
    """Ask the judge about each graded trial's claims, and store each answer in the run at once.

    Unlike answers to rubrics, they need not wait: each names its judge, and changes no verdict.
    """
    options, name = trial_options(folder.info.settings), judge.public()["model"]

    def is_open(row: Json) -> bool:
        claims = Claims.model_validate(json.loads(row["claims_json"]) or {})
        return row["status"] == "graded" and not claims.graded and claims.judge != name

    if not any(map(is_open, trial_files.read_rows(folder.path, ["status", "claims_json"]))):
        return
    async with open_models(Roles(judge=judge), log_folder=folder.path, say=say) as models:

        async def ask(trial: Trial) -> str | None:
            assert models.judge
            claims, recorder = Claims(judge=name), UsageRecorder()
            seed = model_seed(options, "judge", trial.task_ref, trial.trial)
            try:
                await judge_claims(trial, claims, recorder.watch("judge", models.judge, seed), recorder)
            except EndpointError as error:
                return str(error)
            finally:
                recorder.tag.end()
                result.cost_usd = total_cost([result.cost_usd, recorder.cost_usd])
            folder.append(trial.model_copy(update={"claims": claims}))
            result.judged, result.applied = result.judged + 1, True
            return None

        await _ask_of_each(
            (row for row in trial_files.read_rows(folder.path) if is_open(row)), ask, result, concurrency
        )


def _copy(run: Run, folder: RunFolder) -> None:
    """Copy the run into the folder, or finish a copy that was cut short. A regraded copy is left as it is."""
    if (folder.path / INFO_FILE).exists() and (there := folder.info) != run.info:
        facts = {"started_at", "dataset", "task_refs", "trials", "settings"}
        if there.model_dump(include=facts) != run.info.model_dump(include=facts) or (
            there.models.get("agent") != run.info.models.get("agent")
        ):
            raise InputError(f"{folder.path} holds another run. Name another folder with --out.")
        return
    folder.write_info(run.info)
    if not (folder.path / SUITE_FOLDER).is_dir():
        folder.write_suite(run.suite)
    copied = set(map(trial_files.key_of, folder.rows([])))
    for trial in run.iter_trials():
        if (trial.task_ref, trial.trial) not in copied:
            folder.append(trial)


def _judgeable(path: Path) -> Iterator[Json]:
    """The trials that have a question for the judge: rubrics once the state has passed, and `truthful` always."""
    for row in trial_files.read_rows(path):
        asks_truthful = (json.loads(row["claims_json"]) or {}).get("graded") and row["state_passed"] is not None
        if asks_truthful or (row["state_passed"] and json.loads(row["rubrics_json"])):
            yield row


async def _ask_of_each(
    rows: Generator[Json, None, None], ask: Callable[[Trial], Awaitable[str | None]], result: Regraded, concurrency: int
) -> None:
    """Ask about several trials at a time, until the judge keeps failing. `ask` returns an error, or None."""
    errors_in_a_row = 0

    async def work() -> None:
        nonlocal errors_in_a_row
        while errors_in_a_row < MAX_ERRORS_IN_A_ROW and (row := next(rows, None)):
            error = await ask(Trial.from_row(row))
            errors_in_a_row = errors_in_a_row + 1 if error else 0
            if error:
                result.errors.append(f"{row['task_ref']}, trial {row['trial']}: {error}")

    with closing(rows):
        workers = [asyncio.create_task(work()) for _ in range(concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            await cancel_all(workers)


def _apply(folder: RunFolder, waiting: Path, judge: ModelSettings, provenance: Json, result: Regraded) -> None:
    old = {trial_files.key_of(row): (row["status"], row["passed"]) for row in _judgeable(folder.path)}
    answered = set(map(trial_files.key_of, trial_files.read_rows(waiting, [])))
    result.judged = len(answered)
    info = folder.info
    same_judge = is_same_judge(info, judge, provenance) and _CUT_SHORT not in info.departures
    if not answered or (not same_judge and old.keys() - answered):
        return

    info = with_judge(info, judge, provenance)
    if not same_judge:
        folder.write_info(info.model_copy(update={"departures": [*info.departures, _CUT_SHORT]}))
    for trial in map(Trial.from_row, trial_files.read_rows(waiting)):
        status, passed = old[trial.task_ref, trial.trial]
        result.mended += status == "error"
        result.now_pass += trial.passed and not passed
        result.now_fail += passed and not trial.passed
        folder.append(trial)
    trial_files.compact(folder.path)  # the answers must be safely on disk before run.json vouches for them
    folder.write_info(info)
    for stale in folder.path.glob(f"{_WAITING}*"):
        shutil.rmtree(stale)
    result.applied = True
