"""Where two trials part, in words: for the terminal and for the report."""

import json
from collections.abc import Iterator

from thinkingbox_data.grading.documents import flattened
from thinkingbox_data.trials import Trial
from thinkingbox_metrics import phrases
from thinkingbox_metrics.failures.expected import EXPECTED
from thinkingbox_metrics.failures.parting import Argument, Parting

_LEFT_OUT = "(left out)"
_COLUMN = 52
_MAX_VALUE = 200
_ROWS_AROUND = 8  # of the two lists of calls, on either side of where they part


def name(trial: Trial) -> str:
    return "the expected calls" if trial.trial == EXPECTED else f"trial {trial.trial}"


def outcome(trial: Trial) -> str:
    """A trial's name and verdict, for the head of its column."""
    return name(trial) + ("" if trial.trial == EXPECTED else " (passed)" if trial.passed else " (failed)")


def heading(parting: Parting) -> str:
    if parting.other is None or parting.other.trial == EXPECTED:
        return "Where it parts from what was expected (no trial passed)"
    return f"Where it parts from {name(parting.other)}, which {'passed' if parting.other.passed else 'failed'}"


def sentence(parting: Parting) -> str:
    mine, theirs = _call_name(parting.trial, parting.call), _their_call(parting)
    match parting.kind:
        case "different" if not theirs:
            text = f"{mine} wrote a wrong value"
        case "different" if parting.arguments:
            text = f"{mine} differs from {theirs}"
        case "different":
            text = f"{mine} had another effect than {theirs}"
        case "failed":
            text = f"{mine} failed and was never repaired" + (f", where {theirs} succeeded" if theirs else "")
        case "skipped":
            last = parting.calls_before == len(parting.trial.calls)
            place = "before the conversation ends" if last else f"before call {parting.calls_before + 1}"
            text = f"a call was skipped {place}" + (f": {theirs}" if theirs else "")
        case "extra":
            text = f"{mine} made a write that " + (f"is not in {name(parting.other)}" if parting.other else "was wrong")
        case "order":
            text = f"{mine} came too soon: {theirs} had to come first"
        case "unlike" if mine or theirs:
            text = f"{mine} differs from {theirs}" if mine and theirs else f"{mine or theirs} is in only one of the two"
            text += ". The file does not say what calls changed, so this may not be the cause"
        case "unlike":
            text = "no call sets the two apart, so look at what was said, and at the order of any calls"
        case "reply":
            text = "the records end as they should, so the difference lies in how the conversation ends"
    return f"Step {parting.step}: {text}." if parting.step else f"{text[0].upper()}{text[1:]}."


def values(argument: Argument) -> tuple[str, str]:
    """Write an argument's value in this trial and in the other."""
    written = {side: literal(value) for side, value in argument.values.items()}
    return written.get("mine", _LEFT_OUT), written.get("theirs", _LEFT_OUT)


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def lines(parting: Parting, full: bool) -> Iterator[str]:
    """The sentence, the arguments that differ, and the calls of both side by side."""
    yield phrases.wrapped(sentence(parting))
    most = None if full else _MAX_VALUE
    for argument in parting.arguments:
        if argument.decisive:
            mine, theirs = (_cut(value, most) for value in values(argument))
            yield f"  {phrases.one_line(argument.name)}: {mine} instead of {theirs}"
    if others := [argument.name for argument in parting.arguments if not argument.decisive]:
        yield phrases.wrapped(f"They also differ in {', '.join(others)}.", "  ")
    if parting.other and parting.kind == "skipped" and parting.other_call is not None:
        for field, value in flattened(parting.other.calls[parting.other_call].arguments).items():
            yield f"  {phrases.one_line(field)}: {_cut(literal(value), most)}"
    if parting.other and parting.rows:
        yield ""
        yield from _side_by_side(parting, parting.other, full)


def _side_by_side(parting: Parting, other: Trial, full: bool) -> Iterator[str]:
    here = (parting.call, parting.other_call)
    middle = parting.rows.index(here) if here in parting.rows else len(parting.rows)
    reach = len(parting.rows) if full else _ROWS_AROUND
    start, end = max(0, middle - reach), middle + reach + 1
    yield f"       {outcome(parting.trial):<{_COLUMN}}{outcome(other)}"
    if start:
        yield f"       ... {phrases.counted(start, 'row')} (--full shows them)"
    for row in parting.rows[start:end]:
        mine = "    (skipped)" if row == here and row[0] is None else _gist(parting.trial, row[0])
        yield f"{'!!' if row == here else '':<3}{mine:<{_COLUMN}}{_gist(other, row[1])}".rstrip()
    if end < len(parting.rows):
        yield f"       ... {phrases.counted(len(parting.rows) - end, 'row')} (--full shows them)"


def _gist(trial: Trial, at: int | None) -> str:
    if at is None:
        return ""
    call = trial.calls[at]
    arguments = ", ".join(literal(value) for value in flattened(call.arguments).values() if value is not None)
    return f"{at + 1:>3} " + _cut(phrases.one_line(f"{call.tool}{' (error)' * call.failed} {arguments}"), _COLUMN - 6)


def _call_name(trial: Trial, at: int | None) -> str:
    return "" if at is None else f"call {at + 1} ({trial.calls[at].tool})"


def _their_call(parting: Parting) -> str:
    if not parting.other or parting.other_call is None:
        return ""
    same_tool = parting.call is not None and (
        parting.trial.calls[parting.call].tool == parting.other.calls[parting.other_call].tool
    )
    call = f"call {parting.other_call + 1}" if same_tool else _call_name(parting.other, parting.other_call)
    return f"expected {call}" if parting.other.trial == EXPECTED else f"{name(parting.other)}'s {call}"


def _cut(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else f"{text[: most - 3]}..."
