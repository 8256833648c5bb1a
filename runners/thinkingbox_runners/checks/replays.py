"""Plays a trial's recorded calls again, on any backend, and finds where its effects are not the recorded ones."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from thinkingbox_data.backends import Backends
from thinkingbox_data.grading.changes import Names
from thinkingbox_data.grading.grader import Verdict
from thinkingbox_data.grading.rules.scope import times_of
from thinkingbox_data.sandbox.environment import replay_calls
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import Call, Effect, Trial

# Matches a date, a time of day, or the time since 1970 in any unit. These differ at each replay.
_CLOCK = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d([.,]\d+)?)?|(?<![\d.])(1[6-9]|2\d)\d{8}(\d{3}){0,3}(\.\d+)?(?!\d)"
)


@dataclass(frozen=True)
class Replay:
    calls: list[Call]  # with their new answers
    odd_effect: Effect | None  # one that was recorded and not made, or the other way round
    verdict: Verdict | None  # None for a trial that broke off
    is_exact: bool  # whether the answers must be the recorded ones too


def replay_key(task: Task, trial: Trial) -> str:
    """Hash all that a replay's result depends on. Trials of a task with the same key need only one replay."""
    # A check may read anything of the trial. Other graders read only its calls, its effects and its day.
    graded = trial.model_dump(include={"calls", "effects", "messages"} if task.check else {"calls", "effects"})
    days = [(it.date(), it.utcoffset()) for it in times_of(None, trial)] if trial.graded_at else []
    return sha256(repr((broke_off(trial), graded, days)).encode()).hexdigest()


async def replay_trial(backends: Backends, task: Task, trial: Trial, workspace: Workspace) -> Replay:
    """Make a trial's calls again, and grade its recorded effects by today's rules."""
    backend, grader = backends.backend(task), backends.grader(task)
    async with backend.open(task, workspace) as environment:
        calls, made, standing = await replay_calls(environment, trial.calls, trial.effects)
        exact, verdict = environment.repeats_exactly, None
        if not broke_off(trial):
            played = trial.model_copy(update={"effects": standing, "calls": calls if exact else trial.calls})
            verdict = await grader.grade(played, environment)
    if exact:
        return Replay(calls, _first_odd(trial.effects, made), verdict, exact)
    ignored = Names(backends.suite.scenarios[task.scenario_id].ignore, backend.tables(task))
    if odd := _odd_but_for(trial.effects, made, ignored, random=()):
        async with backend.open(task, workspace) as environment:
            _, again, _ = await replay_calls(environment, trial.calls, trial.effects)
        cells, others = Counter(_cells(made)), Counter(_cells(again))
        random = {(table, column) for table, column, _ in (cells - others) + (others - cells)}
        odd = _odd_but_for(trial.effects, made, ignored, random)
    return Replay(calls, odd, verdict, exact)


def broke_off(trial: Trial) -> bool:
    return trial.status == "error" and trial.state_passed is None


def _first_odd(recorded: list[Effect], made: list[Effect]) -> Effect | None:
    if recorded == made:
        return None
    both = (*recorded, *made)
    return next((effect for effect in both if effect not in recorded or effect not in made), both[0])


def _odd_but_for(
    recorded: Sequence[Effect], made: Sequence[Effect], ignored: Names, random: Container[tuple[str, str]]
) -> Effect | None:
    """Find an effect that was recorded and not made, or made and not recorded. None if there is none.

    Order, times, the `random` columns (each with its table) and whatever is never graded do not count.
    """

    def steady(table: str, row: Json | None) -> Json | None:
        if row is None:
            return None
        columns = (it for it in row if not ignored.has(table, it) and (table, it) not in random)
        return {column: _unclocked(ignored.rest_of(table, column, row)) for column in columns}

    balance: Counter[str] = Counter()
    examples: dict[str, Effect] = {}
    for effects, sign in ((recorded, 1), (made, -1)):
        for effect in effects:
            before, after = steady(effect.table, effect.before), steady(effect.table, effect.after)
            if before != after and not ignored.has(effect.table):
                outline = json.dumps([effect.call, effect.table, before, after], sort_keys=True)
                balance[outline] += sign
                examples[outline] = effect
    return next((examples[outline] for outline, count in balance.items() if count), None)


def _cells(effects: Sequence[Effect]) -> Iterator[tuple[str, str, str]]:
    for effect in effects:
        for row in (effect.before, effect.after):
            yield from ((effect.table, column, _unclocked(value)) for column, value in (row or {}).items())


def _unclocked(value: Any) -> str:
    return _CLOCK.sub("<clock>", json.dumps(value, sort_keys=True))
