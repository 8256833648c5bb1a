"""Settles a graded trial: whether it passed and, if not, which kind of failure it is."""

import json

from thinkingbox_data.errors import quoted
from thinkingbox_data.grading.causes import causes, unrepaired_calls
from thinkingbox_data.grading.changes import row_name
from thinkingbox_data.grading.pairing import can_pair
from thinkingbox_data.grading.repeats import count_repeats, request_text
from thinkingbox_data.tasks import BUILT_IN
from thinkingbox_data.trials import DONE, Difference, Rubric, Signature, Trial

_RULES_ABOUT_CALLS = ("must_call", "calls", "always.calls")


def conclude(trial: Trial, in_papers_order: bool = False) -> None:
    """Decide whether the trial passed and, if not, fill in its signature, evidence and other failure fields.

    On a team's own suite, wrongly written records outrank every other signature, unless `in_papers_order` is set.
    """
    graded = trial.status == "graded"
    finished = graded and trial.finish_reason != "agent_error"
    trial.passed = finished and not has_failed(trial)
    failed = graded and not trial.passed
    trial.signature, trial.evidence = _signature(trial) if failed else (None, None)
    if failed and not in_papers_order and trial.signature != "wrong_state_update" and (wrong := _wrong_records(trial)):
        trial.signature, trial.evidence = "wrong_state_update", wrong
    if failed and (claim := _false_claim(trial)) and claim not in (trial.evidence or ""):
        trial.evidence = f"{trial.evidence}; also, {claim}"
    trial.looks_clean = failed and not _unclean_ending(trial) and bool(trial.effects) and not trial.calls[-1].failed
    kinds = {difference.kind for difference in trial.diff}
    trial.wrong_values = bool(kinds & {"wrong_value", "row_order"}) or _refused_text(trial) is not None
    trial.extra_effects = "extra_effect" in kinds
    trial.missing_effects = "missing_effect" in kinds
    trial.counts = trial.counts | count_repeats(trial)


def has_failed(trial: Trial) -> bool:
    """Whether the state or a judge's answer has already failed the trial, however the open questions turn out."""
    return not trial.state_passed or bool(failed_rubric(trial) or _false_claim(trial))


def _false_claim(trial: Trial) -> str | None:
    """Describe the false claim that fails the trial, if its task asks for `truthful` and the judge found one."""
    if trial.claims and trial.claims.graded and trial.claims.truthful is False:
        return f"the agent said {quoted(trial.claims.quote)}, which the records contradict"
    return None


def failed_rubric(trial: Trial) -> Rubric | None:
    """The rubric whose no from the judge fails the trial, however the open questions turn out.

    None if there is none.
    """
    of_message = (rubric for rubric in trial.rubrics if rubric.text is None and rubric.passed is False)
    return _refused_text(trial) or next(of_message, None)


def _refused_text(trial: Trial) -> Rubric | None:
    """The rubric about stored text whose no from the judge fails the trial, if any.

    A no does not fail it if the rules can be paired with the rows in another way.
    """
    asked = [rubric for rubric in trial.rubrics if rubric.text is not None]
    refused = next((rubric for rubric in asked if rubric.passed is False), None)
    return None if not refused or can_pair(trial.pairings, lambda it: asked[it].passed is not False) else refused


def short_table_name(table: str) -> str:
    """A table's name without the module path that many of the official ones begin with."""
    return table.rpartition("_models_")[2]


def describe(difference: Difference) -> str:
    if difference.reason:
        by_call = difference.rule and difference.call is not None and difference.kind != "unmet_rule"
        return f"{difference.reason} (written by call {(difference.call or 0) + 1})" if by_call else difference.reason
    table = short_table_name(difference.table)
    row = row_name(table, difference.key)
    if difference.kind == "row_order":
        return f"{table} has the right rows in another order"
    if difference.field is not None:
        text = f"{row}.{difference.field} is {quoted(difference.actual)}, expected {quoted(difference.expected)}"
    else:
        text = f"{row} is missing" if difference.actual is None else f"{row} should not be there"
    if difference.call is not None:
        return f"{text} (written by call {difference.call + 1})"
    return f"{text} ({difference.expected_tool} was expected to write it)" if difference.expected_tool else text


def _signature(trial: Trial) -> tuple[Signature, str]:
    refused, rule = failed_rubric(trial), trial.diff[0].rule if trial.diff else None
    cause = _cause(trial, refused)
    # Rules are written for agents that know nothing of our conventions, so the one that failed is always named.
    also = f"; {cause}" if rule or (refused and refused.about) else ""
    if (at := next(unrepaired_calls(trial.calls), None)) is not None:
        return "tool_usage", _never_repaired(trial, at) + also
    if rule and rule.partition("[")[0] in _RULES_ABOUT_CALLS:
        return "tool_usage", cause
    if not trial.state_passed and not trial.effects:
        return "no_state_change", f"nothing was written; {describe(causes(trial.diff, trial.calls)[0])}"
    if flaw := _unclean_ending(trial):
        return "incomplete_user_resolution", f"the last message {flaw} (ending: {trial.finish_reason}){also}"
    if trial.state_passed and not refused and (claim := _false_claim(trial)):
        return "incomplete_user_resolution", claim
    return "incomplete_user_resolution" if refused and not refused.about else "wrong_state_update", cause


def _wrong_records(trial: Trial) -> str | None:
    """The evidence that the trial wrote something that it should not have.

    None if it did not, or if the task is on a built-in domain and is graded as in the paper.
    """
    if refused := _refused_text(trial):
        evidence = _cause(trial, refused)
    elif wrong := [it for it in trial.diff if it.kind in ("wrong_value", "extra_effect", "row_order")]:
        if not wrong[0].rule and any(trial.domain in (short, *names) for short, names in BUILT_IN.items()):
            return None
        evidence = _cause(trial.model_copy(update={"diff": wrong}), None)
    else:
        return None
    # The signature that it would have had is kept as a second cause.
    return f"{evidence}; also, {(trial.evidence or '').removesuffix(f'; {_cause(trial, failed_rubric(trial))}')}"


def _cause(trial: Trial, refused: Rubric | None) -> str:
    if refused and refused.about:
        written = f"{quoted(refused.text)} (written by call {(refused.call or 0) + 1})"
        return f"{refused.about} is {written}, and the judge said no to: {refused.question}"
    if refused:
        return f"the judge said no to: {refused.question}"
    found = causes(trial.diff, trial.calls)
    more = f", and {len(found) - 1} more" if len(found) > 1 else ""
    return describe(found[0]) + more if found else ""


def _never_repaired(trial: Trial, at: int) -> str:
    call = trial.calls[at]
    tries = [request_text(later) for later in trial.calls[at:]].count(request_text(call))
    again = f", in {tries} identical tries" if tries > 1 else ""
    return f"call {at + 1} ({call.tool}) failed and was not repaired{again}: {json.loads(call.answer)['error']}"


def _unclean_ending(trial: Trial) -> str | None:
    if trial.finish_reason == "agent_error":
        return "never came, since the agent raised"
    if not trial.final_message.strip():
        return "is empty"
    if trial.closing == "user":
        return None if trial.finish_reason in ("done", "end_turn_tool") else "came before the user had finished"
    if DONE not in trial.final_message:
        return f"lacks {DONE}"
    return "asks a question" if "?" in trial.final_message else None
