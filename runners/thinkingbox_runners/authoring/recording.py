"""`tbx record`: plays a request once, and adds a task that expects the row changes which it made."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal, Unpack, overload

from thinkingbox_data.errors import InputError, printable, quoted
from thinkingbox_data.sandbox.environment import EnvironmentFailure
from thinkingbox_data.tasks import Json, Suite
from thinkingbox_data.trials import Effect, Trial
from thinkingbox_loaders.datasets.yaml_suites.writing import TasksFile, to_yaml
from thinkingbox_loaders.files import write_text
from thinkingbox_loaders.run import Run
from thinkingbox_runners.authoring import updating
from thinkingbox_runners.authoring.drafts import draft_of, played_again
from thinkingbox_runners.authoring.players import McpClient, NotRecorded, PlayKeywords, play, player_options
from thinkingbox_runners.authoring.stored_trials import stored_trial
from thinkingbox_runners.authoring.updating import Update
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import Options, refuse_unknown, trial_options
from thinkingbox_runners.runtime import run_blocking
from thinkingbox_runners.trial.prepared import PreparedSuite

_MAX_CHANGES_SHOWN = 50
_MAX_FAILURES_SHOWN = 5
_MAX_ERROR_CHARS = 400
_MAX_NAME_CHARS = 60
_OF_THE_TASK = ("user_context", "setup", "context")


class RecordKeywords(PlayKeywords, total=False):
    """The keywords of `tb.record`."""

    scenario: str | None  # its folder's name, where the suite has several
    user_context: str | None
    setup: str | None
    context: Json | None
    mcp: McpClient | None  # a person plays, at an MCP client
    run: Run | str | Path | None  # with `task` and `trial`: a stored trial is taken, and nothing is played
    task: str | None
    trial: int | None
    allow_code: bool
    dry_run: bool


@dataclass(repr=False)
class Recording:
    """A recorded task, with the row changes that it came from. Print it to see both."""

    task_ref: str
    path: Path  # the tasks.yaml
    task: Json  # as it stands there
    effects: list[Effect]
    changes: list[str]  # in words
    written: bool = False
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        changes = self.changes[:_MAX_CHANGES_SHOWN] or ["None, so the task expects that nothing changes."]
        if len(self.changes) > _MAX_CHANGES_SHOWN:
            changes.append(f"and {len(self.changes) - _MAX_CHANGES_SHOWN:,} more")
        lines = ["Row changes:", *(f"  {change}" for change in changes), ""]
        lines += [f"{'Added' if self.written else 'Would add'} to {self.path}:\n", to_yaml([self.task])]
        return printable("\n".join([*lines, *self.notes, "The task expects what happened, so see that it was right."]))


@overload
def record(
    suite: str | Path,
    id: str,
    query: str | None = None,
    model: str | ModelSettings | None = None,
    *,
    update: Literal[False] = False,
    **options: Unpack[RecordKeywords],
) -> Recording: ...
@overload
def record(
    suite: str | Path,
    id: str | None = None,
    query: str | None = None,
    model: str | ModelSettings | None = None,
    *,
    update: Literal[True],
    **options: Unpack[RecordKeywords],
) -> Update: ...
def record(
    suite: str | Path,
    id: str | None = None,
    query: str | None = None,
    model: str | ModelSettings | None = None,
    *,
    update: bool = False,
    **options: Unpack[RecordKeywords],
) -> Recording | Update:
    """Play `query` once in a YAML suite, and add a task whose `expect` is the row changes that were made.

    The player is `model`, `agent=`, a person at an MCP client (`mcp=tb.McpClient()`), or a trial of a stored run
    (`run=`, `task=` and `trial=`). Generated ids and times are left free. If the trial breaks off, `NotRecorded` is
    raised and nothing is added.

    With `update=True`, no task is added. The expected calls of each task, or of the one named by `id`, are made again,
    and the rules that they no longer meet are rewritten. The result has `updated`, `unchanged`, `stale` and `diff`.
    """
    return run_blocking(arecord(suite, id, query, model, update=update, **options))  # type: ignore[call-overload, no-any-return]


@overload
async def arecord(
    suite: str | Path,
    id: str,
    query: str | None = None,
    model: str | ModelSettings | None = None,
    *,
    update: Literal[False] = False,
    **options: Unpack[RecordKeywords],
) -> Recording: ...
@overload
async def arecord(
    suite: str | Path,
    id: str | None = None,
    query: str | None = None,
    model: str | ModelSettings | None = None,
    *,
    update: Literal[True],
    **options: Unpack[RecordKeywords],
) -> Update: ...
async def arecord(
    suite: str | Path,
    id: str | None = None,
    query: str | None = None,
    model: str | ModelSettings | None = None,
    *,
    update: bool = False,
    **options: Unpack[RecordKeywords],
) -> Recording | Update:
    """The async twin of `record`."""
    refuse_unknown(options, RecordKeywords)
    if not update:
        if id is None:
            raise InputError("--id must be given: it names the new task.")
        return await _add(suite, id, query, model, options)
    if query or any(options.get(name) is not None for name in (*_OF_THE_TASK, "run", "task", "trial")):
        raise InputError("--update takes each task as it is written, so it cannot be given a query, a setup or a run.")
    player: updating.Player | None = None
    if model or any(options.get(name) for name in ("agent", "config", "mcp")):
        if id is None:
            raise InputError("With --update, a model, an agent or a person plays one task anew. Name it with --id.")
        client = options.get("mcp")
        player = partial(_play_anew, player_options(model, options, has_player=bool(client)), client)
    return await updating.update(suite, id, options.get("scenario"), player, options.get("dry_run", False))


async def _play_anew(chosen: Options, client: McpClient | None, suite: Suite) -> Trial:
    with PreparedSuite(suite, trial_options(chosen)) as prepared:
        prepared.check()
        return await play(prepared, chosen, client)


async def _add(
    suite: str | Path, task_id: str, query: str | None, model: str | ModelSettings | None, options: RecordKeywords
) -> Recording:
    run, client, dry_run = options.get("run"), options.get("mcp"), options.get("dry_run", False)
    chosen = player_options(model, options, has_player=bool(run or client))
    if run and client:
        raise InputError("--from takes a trial that has been played already, so there is nothing to serve over MCP.")
    if not run and (options.get("task") or options.get("trial") is not None):
        raise InputError("--task and --trial name a trial of a stored run. Name the run with --from.")
    stored = run and stored_trial(run, options.get("task"), options.get("trial"), options.get("allow_code", False))
    for key in ("setup", "context"):
        if stored and options.get(key):
            raise InputError(f"A stored trial had its own task's {key}, so --{key} cannot be given with --from.")
    given = {"query": query} | {key: options.get(key) for key in _OF_THE_TASK}
    entry: Json = (
        {"id": task_id, "query": None} | (stored.keys if stored else {}) | {k: v for k, v in given.items() if v}
    )
    if not entry["query"]:
        raise InputError("--query must be given: it is the user's first message.")

    file = TasksFile.of(
        suite, options.get("scenario"), likely=stored.task.task_ref.partition(":")[0] if stored else None
    )
    with PreparedSuite(file.suite_with(entry | {"expect": []}), trial_options(chosen)) as prepared:
        prepared.check()
        [task] = prepared.suite.tasks
        scenario = prepared.suite.scenarios[task.scenario_id]
        notes = stored.compared_with(scenario) if stored else []
        trial = stored.trial if stored else await play(prepared, chosen, client)
        if trial.error or trial.status == "error":
            raise NotRecorded(f"The trial broke off, so no task was added. {trial.error}")
        if chosen["play_user"]:
            entry = _with_replies(entry, trial)
        recorder = _Recorder(file, prepared, entry, trial, stored.when if stored else None)
        with recorder.keeping_a_draft() if client and not dry_run else nullcontext():
            recording = await recorder.finished()
            if not dry_run:
                try:
                    file.add(recording.task)
                except InputError as error:  # as where another command has taken the id meanwhile
                    raise InputError(f"{error}\nThis task was not added:\n\n{to_yaml([recording.task])}") from error
                recording.written = True
    recording.notes += notes
    return recording


def _with_replies(entry: Json, trial: Trial) -> Json:
    """Add the answers that a person gave to a new task: as its `turns`, or in a simulated user's `user_context`."""
    turns = [it.content for it in trial.messages[1:] if it.role == "user" and not it.from_harness]
    if trial.closing == "user" and "user_context" not in entry:
        return entry | {"turns": turns}
    if not (replies := [f"- {turn}\n" for turn in turns]):
        return entry
    known = f"{entry['user_context'].rstrip()}\n" if "user_context" in entry else ""
    context = f"{known}Asked for more, you gave these answers, in turn:\n{''.join(replies)}"
    return {"id": entry["id"], "query": entry["query"], "user_context": ""} | entry | {"user_context": context}


@dataclass(frozen=True)
class _Recorder:
    file: TasksFile
    prepared: PreparedSuite
    entry: Json
    trial: Trial
    when: datetime | None

    def recording(self, again: list[Effect]) -> Recording:
        [task] = self.prepared.suite.tasks
        draft = draft_of(self.prepared, task, self.trial, again, self.when)
        entry = self.entry | {"expect": draft.expect}
        if draft.calls:
            with suppress(InputError):  # a domain's tool may have let pass an argument that it does not take
                self.file.suite_with(entry | {"expected_calls": draft.calls})
                entry["expected_calls"] = draft.calls
        notes = [*_failed_calls(self.trial), *draft.notes, *_caveats(entry, self.trial)]
        notes += self.prepared.backend(task).about_quiet_calls(self.trial.calls, self.trial.effects)
        return Recording(task.task_ref, self.file.path, entry, self.trial.effects, draft.changes, notes=notes)

    @contextmanager
    def keeping_a_draft(self) -> Iterator[None]:
        """Keep a draft of the task in a file beside tasks.yaml, until the block ends without an error.

        An MCP client that has left may end this process, and the person's work would otherwise be lost.
        """
        warning = (
            "# tbx record was stopped before it knew which values are random. Leave those free, and add this task.\n"
        )
        name = re.sub(r"\W+", "_", self.entry["id"])[:_MAX_NAME_CHARS]
        path = self.file.path.with_name(f"unfinished-{name}-{secrets.token_hex(3)}.txt")
        write_text(path, warning + to_yaml([self.recording([]).task]))
        yield
        path.unlink(missing_ok=True)

    async def finished(self) -> Recording:
        """The recording, once a second play has shown which values are random."""
        try:
            return self.recording(await played_again(self.prepared, self.prepared.suite.tasks[0], self.trial))
        except EnvironmentFailure as failure:
            raise NotRecorded(
                f"The calls could not be made again, so no task was added. {failure}\n"
                f"To add it yourself, first leave its random values free:\n\n{to_yaml([self.recording([]).task])}"
            ) from failure


def _failed_calls(trial: Trial) -> Iterator[str]:
    failed = [(number, call) for number, call in enumerate(trial.calls, start=1) if call.failed]
    for number, call in failed[-_MAX_FAILURES_SHOWN:]:
        error = " ".join(json.loads(call.answer)["error"].split())
        yield f"Call {number} ({call.tool}) failed: {error[:_MAX_ERROR_CHARS]}"


def _caveats(entry: Json, trial: Trial) -> Iterator[str]:
    if entry["expect"] and "expected_calls" not in entry:
        yield "The task has no expected_calls, since these could not be made again, so scripted/oracle will fail it."
    has_left = trial.finish_reason == "stopped" and not trial.final_message  # as an MCP client does
    if trial.finish_reason not in ("done", "end_turn_tool") and not has_left:
        yield f"The agent may not have finished (ending: {trial.finish_reason}). It said: {quoted(trial.final_message)}"
