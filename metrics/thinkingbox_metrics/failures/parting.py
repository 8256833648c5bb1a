"""Where a failed trial parts from a passing one: the first step that differs in a way that cost the verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from thinkingbox_data.grading.documents import flattened
from thinkingbox_data.trials import Call, Difference, Trial
from thinkingbox_metrics.failures.splits import Kind, Pair, by_the_grader
from thinkingbox_metrics.failures.traces import Row, Trace, calls_before_row, last_part, side_by_side
from thinkingbox_metrics.failures.unreplayed import first_difference


@dataclass(frozen=True)
class Argument:
    """An argument that differs between two calls. A side that left it out is missing from `values`."""

    name: str  # with dots for what lies within an object, as in "item.status"
    values: dict[Literal["mine", "theirs"], Any]
    decisive: bool  # false where another argument is seen to be the one at fault


@dataclass(frozen=True)
class Parting:
    """The step at which two trials of a task go different ways.

    Calls are indexes into a trial's `calls`, and messages into its `messages`.
    """

    trial: Trial = field(repr=False)
    other: Trial | None = field(repr=False)  # None where there is only the grader's word to go by
    kind: Kind
    call: int | None
    other_call: int | None
    calls_before: int  # how many calls the trial had made by then, which places a skipped write
    arguments: list[Argument]
    message: int | None  # the agent's reply in which it happened, or should have; None with no conversation
    other_message: int | None
    step: int | None  # that reply's number among the agent's replies, from 1
    rows: list[Row] = field(repr=False)  # every call of both, in order and side by side, these two among them


def nearest_passing(trial: Trial, trials: Iterable[Trial]) -> Trial | None:
    """Find the passing trial, among its task's `trials`, that is most like this one."""
    nearest = _nearest(Trace(trial), [Trace(other) for other in trials if other.passed])
    return nearest.trial if nearest else None


def parting(trial: Trial, other: Trial | None = None) -> Parting | None:
    """Where `trial` parts from `other`. With no other, it goes by what the grader expected.

    None if it errored, or if the two ended alike.
    """
    return _parting(Trace(trial), Trace(other) if other else None)


def partings(trials: Sequence[Trial], expected: Trial | None = None) -> Iterator[tuple[Trial, Trial | None, Parting]]:
    """Each failure among one task's trials, with the nearest pass (or else `expected`) and where the two part."""
    failures = [trial for trial in trials if trial.status == "graded" and not trial.passed]
    passes = [Trace(trial) for trial in trials if failures and trial.passed] or ([Trace(expected)] if expected else [])
    for mine in map(Trace, failures):
        theirs = _nearest(mine, passes)
        if found := _parting(mine, theirs):
            yield found.trial, found.other, found


def _nearest(mine: Trace, passes: Sequence[Trace]) -> Trace | None:
    return min(passes, key=lambda other: (mine.distance(other), other.trial.trial), default=None)


def _parting(mine: Trace, theirs: Trace | None) -> Parting | None:
    trial = mine.trial
    other = theirs or Trace(trial.model_copy(update={"calls": [], "effects": [], "messages": [], "diff": []}))
    if "error" in (trial.status, other.trial.status):
        return None
    pair = Pair(mine, other)
    beside = theirs.trial if theirs else None
    split = (first_difference(pair) or pair.first_split()) if beside else None
    if not (split := split or by_the_grader(trial, beside, pair.stakes)):
        return None
    kind, call, other_call = pair.where_it_stuck(split)
    rows = pair.rows
    if kind != "reply" and (call, other_call) != (None, None) and (call, other_call) not in rows:
        rows = side_by_side(mine, other, pair.partners, pinned=(call, other_call))
    before, other_before = calls_before_row(rows, (call, other_call))
    message = _reply_at(trial, before)
    compared = kind in ("different", "failed", "unlike") and call is not None and other_call is not None
    return Parting(
        trial=trial,
        other=beside,
        kind=kind,
        call=call,
        other_call=other_call,
        calls_before=before,
        arguments=_arguments(mine.calls[before], other.calls[other_before], pair.stakes) if compared else [],
        message=message,
        other_message=_reply_at(other.trial, other_before),
        step=None if message is None else sum(said.role == "assistant" for said in trial.messages[: message + 1]),
        rows=rows,
    )


def _reply_at(trial: Trial, calls_before: int) -> int | None:
    """The agent's message that asks for the next call or, where there is none, its last."""
    reply = None
    for at, message in enumerate(trial.messages):
        if message.role == "assistant":
            reply = at
        elif message.call is not None and message.call >= calls_before:
            break
    return reply


def _arguments(call: Call, other: Call, stakes: Sequence[Difference]) -> list[Argument]:
    mine, theirs = flattened(call.arguments), flattened(other.arguments)
    differing: dict[str, dict[Literal["mine", "theirs"], Any]] = {}
    for name in {**mine, **theirs}:
        if name not in mine or name not in theirs or mine[name] != theirs[name]:
            differing[name] = {}
            if name in mine:
                differing[name]["mine"] = mine[name]
            if name in theirs:
                differing[name]["theirs"] = theirs[name]
    fields = {stake.field for stake in stakes if stake.field}
    values = {str(value) for stake in stakes if stake.field for value in (stake.actual, stake.expected)}
    named = {name for name in differing if last_part(name) in fields}
    decisive = named | {name for name, sides in differing.items() if values & set(map(str, sides.values()))}
    return [Argument(name, sides, call.failed or name in (decisive or differing)) for name, sides in differing.items()]
