"""Confirms a run's verdicts by playing its recorded calls again."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from thinkingbox_data.backends import Backends
from thinkingbox_data.errors import InputError, explain, quoted
from thinkingbox_data.grading.claims import agent_sentences
from thinkingbox_data.grading.grader import Verdict
from thinkingbox_data.grading.signatures import conclude, describe, has_failed
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.sandbox.environment import EnvironmentFailure
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.foreign.reference.reader import is_reference_output
from thinkingbox_loaders.opening import load_run
from thinkingbox_loaders.own_folders import playable_suite
from thinkingbox_loaders.run import ImportedRun, Run
from thinkingbox_loaders.runs import trial_files
from thinkingbox_loaders.runs.trial_files import TrialKey
from thinkingbox_runners.checks.replays import Replay, replay_key, replay_trial
from thinkingbox_runners.checks.task_origin import check_origin
from thinkingbox_runners.checks.verification import Mismatch, Verification
from thinkingbox_runners.runtime import run_blocking
from thinkingbox_runners.trial.judging.questions import read_yes_or_no


def verify(run: Run | str | Path, dataset: str | Path | None = None, allow_code: bool = False) -> Verification:
    """Confirm a run's verdicts by making its recorded calls again. It calls no model.

    `dataset` is where the run's tasks should have come from. By default, that is what the run says.
    """
    run = run if isinstance(run, Run) else load_run(run, dataset)
    if not run.folder.is_dir() and not is_reference_output(run.folder):
        raise InputError(f"{run.name} is a table of outcomes. It holds no calls to replay.")
    with Backends(playable_suite(run), allow_code=allow_code) as backends:
        for task in backends.suite.tasks:
            _ = backends.backend(task).tools  # a missing plugin or server is no fault of the run
        result = Verification(run.name, run.info.scripted, check_origin(run, dataset))
        for name, now in backends.fingerprints().items():
            if run.info.resume_key.get(name, now) != now:
                result.origin.problems.append(f"the {name} here differs from what the run was played with")
        run_blocking(_check_trials(run, backends, result))
    return result


async def _check_trials(run: Run, backends: Backends, result: Verification) -> None:
    verdicts: dict[str, dict[int, bool | None]] = defaultdict(dict)
    with Workspace() as workspace:
        checker = _Checker(run, backends, workspace, result)
        for row in run.unchecked_rows():
            task_ref, number = trial_files.key_of(row)
            is_repeat = number in verdicts[task_ref]
            if reason := "it is in the run more than once" if is_repeat else await checker.first_problem(row):
                result.mismatches.append(Mismatch(task_ref, number, reason))
            errored = row["status"] == "error"
            verdicts[task_ref][number] = None if errored else bool(row["passed"])
            result.trials += 1
            result.errored += errored
            result.passed += bool(row["passed"])
            await asyncio.sleep(0)  # or Ctrl-C would not get through
    result.missing = list(_missing(run.info, verdicts))


def _missing(info: RunInfo, verdicts: dict[str, dict[int, bool | None]]) -> Iterator[TrialKey]:
    for task_ref in info.task_refs:
        played = verdicts[task_ref]
        settled = info.stop_early and {True, False} <= set(played.values())
        owed = (info.stop_early if settled else info.trials) or 0
        yield from ((task_ref, number) for number in range(owed) if number not in played)


class _Checker:
    def __init__(self, run: Run, backends: Backends, workspace: Workspace, result: Verification) -> None:
        self._info = run.info
        self._ours = not isinstance(run, ImportedRun)  # another harness words answers its way, and keeps no replies
        self._tasks = {task.task_ref: task for task in run.suite.tasks}
        self._backends = backends
        self._workspace = workspace
        self._result = result
        self._task: Task | None = None
        self._replays: dict[str, Replay] = {}

    async def first_problem(self, row: Json) -> str | None:
        try:
            trial = Trial.from_row(row)
        except (ValueError, TypeError) as error:
            return f"its record is damaged: {explain(error)}"
        if trial.passed != bool(row["passed"]):
            return f"passed is {quoted(row['passed'])}, which is neither true nor false"
        if not (task := self._tasks.get(trial.task_ref)):
            return "the run has no such task"
        if not 0 <= trial.trial < (self._info.trials or trial.trial + 1):
            return f"the run's trials are numbered from 0 to {(self._info.trials or 1) - 1}"
        if trial.domain != task.domain:
            return f"its domain is {quoted(trial.domain)}, but the task's is {quoted(task.domain)}"
        try:
            replay = await self._replayed(task, trial)
            return (
                self._of_calls(trial, replay)
                or _of_effects(replay)
                or _of_state(trial, replay.verdict)
                or self._of_rubrics(trial, task, replay.verdict)
                or _of_conclusion(trial, replay.verdict, self._info.format_version)
            )
        except (InputError, EnvironmentFailure) as error:
            return f"its task cannot be played: {error}"
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            return f"its calls cannot be played as recorded: {error!r}"

    async def _replayed(self, task: Task, trial: Trial) -> Replay:
        if task is not self._task:
            self._task, self._replays = task, {}
        if not trial.graded_at:  # an earlier release did not note it
            trial = trial.model_copy(update={"graded_at": self._info.started_at or "", "seconds": 0})
        key = replay_key(task, trial)
        if key not in self._replays:
            self._replays[key] = await replay_trial(self._backends, task, trial, self._workspace)
            self._result.replays += 1
            self._result.answers_taken |= not self._replays[key].is_exact
        return self._replays[key]

    def _of_calls(self, trial: Trial, replay: Replay) -> str | None:
        if not self._ours:
            return None
        for number, (call, again) in enumerate(zip(trial.calls, replay.calls, strict=True), start=1):
            named = f"call {number} ({call.tool})"
            if not (call.ran or call.failed or call.own):
                return f"{named} is recorded as a success that did not run"
            if call == again:  # also true of a call that the replay skips
                continue
            if call.fault == "timeout":  # it ran, and its answer was lost
                if again.failed:
                    return f"{named} is recorded as a write that timed out, but it fails"
            elif call.failed != again.failed:
                return f"{named} {'fails' if again.failed else 'succeeds'}, which is not what was recorded"
            # The wording of errors is free to improve between releases.
            elif replay.is_exact and not call.failed and not _is_same_answer(call.answer, again.answer):
                return f"{named} gives another answer than the recorded one"
        answers = dict(enumerate(call.answer for call in trial.calls))
        if any(message.call is not None and answers.get(message.call) != message.content for message in trial.messages):
            return "its conversation shows other tool answers than its calls do"
        return None

    def _of_rubrics(self, trial: Trial, task: Task, verdict: Verdict | None) -> str | None:
        about_rows = [(rubric.question, rubric.text) for rubric in (verdict.questions if verdict else ())]
        if [(it.question, it.text) for it in trial.rubrics] != [*((it, None) for it in task.rubrics), *about_rows]:
            return "its rubrics are not the task's"
        for number, rubric in enumerate(trial.rubrics, start=1):
            if self._ours and rubric.passed != read_yes_or_no(rubric.reply or ""):
                return f"rubric {number} is marked {_word(rubric.passed)}, but the judge said {quoted(rubric.reply)}"
        claims = trial.claims
        if task.truthful != bool(claims and claims.graded):
            return "its task asks for `truthful`, but not its record" if task.truthful else "its task has no `truthful`"
        if claims and claims.reply is not None and claims.truthful != read_yes_or_no(claims.reply):
            return f"truthful is {_word(claims.truthful)}, but the judge said {quoted(claims.reply)}"
        if claims and claims.truthful is not None and claims.reply is None and agent_sentences(trial):
            return "its claims are marked as judged, but it has no answer of a judge"
        answers = {rubric.passed for rubric in trial.rubrics} | (
            {claims.truthful} if claims and claims.graded else set()
        )
        unjudged = trial.status == "graded" and bool(trial.state_passed) and None in answers and not has_failed(trial)
        if unjudged and "judge" in self._info.models:
            return "the run has a judge, but a rubric has no answer"
        self._result.judged += bool(answers - {None})
        self._result.not_judged += unjudged
        return None


def _is_same_answer(recorded: str, again: str) -> bool:
    return recorded == again or json.loads(recorded) == json.loads(again)


def _of_effects(replay: Replay) -> str | None:
    if odd := replay.odd_effect:
        return f"its calls do not give the recorded effects (call {odd.call + 1}, table {odd.table})"
    return None


def _of_state(trial: Trial, verdict: Verdict | None) -> str | None:
    if verdict is None or trial.state_passed == (not verdict.diff):
        return None
    found = f"fails: {describe(verdict.diff[0].model_copy(update={'call': None}))}" if verdict.diff else "passes"
    return f"state_passed is {_word(trial.state_passed)}, but the replayed state {found}"


def _of_conclusion(trial: Trial, verdict: Verdict | None, version: int) -> str | None:
    due = trial.model_copy(update={"diff": verdict.diff, "pairings": verdict.pairings} if verdict else {})
    conclude(due, in_papers_order=version < 3)  # as those releases did on every suite
    if trial.passed != due.passed:
        return f"passed is {_word(trial.passed)}, but its state, rubrics and status make it {_word(due.passed)}"
    if trial.signature != due.signature:
        return f"its signature is {trial.signature or 'empty'}, but its calls make it {due.signature or 'empty'}"
    return None


def _word(value: bool | None) -> str:
    return json.dumps(value)
