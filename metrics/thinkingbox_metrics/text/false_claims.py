"""Quotes an agent's false claims beside the records that contradict them."""

import json

from thinkingbox_data.grading.claims import change_lines
from thinkingbox_data.runs import Results
from thinkingbox_data.trials import Trial
from thinkingbox_metrics import phrases
from thinkingbox_metrics.score_types import Scores

_EXAMPLES = 3
_MOST_CHANGES = 5
_LONGEST_TEXT = 300


def example_lines(run: Results, scores: Scores) -> list[tuple[str, str]]:
    """Labelled lines for the first false claim of each of a few tasks."""
    if not (scores["false_claims"] and scores["false_claims"]["trials"]):
        return []
    first: dict[str, int] = {}
    for row in run.rows(["task_ref", "trial", "claims_json"]):
        if len(first) < _EXAMPLES and (json.loads(row["claims_json"]) or {}).get("truthful") is False:
            first.setdefault(row["task_ref"], row["trial"])
    lines = []
    for task_ref, number in first.items():
        trial = next(it for it in run.iter_trials(task_ref) if it.trial == number)
        said = f'"{phrases.cut(trial.false_claim or "", _LONGEST_TEXT)}" ({task_ref}, trial {number})'
        lines += [("The agent said", said), ("The records", "; ".join(record_lines(trial)))]
    return lines


def record_lines(trial: Trial) -> list[str]:
    """The first few rows that a trial changed, in brief."""
    lines = change_lines(trial)
    shown, rest = [phrases.cut(line, _LONGEST_TEXT) for line in lines[:_MOST_CHANGES]], len(lines) - _MOST_CHANGES
    return [*shown, f"and {phrases.counted(rest, 'more row')}"] if rest > 0 else shown
