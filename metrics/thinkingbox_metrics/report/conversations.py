"""One task's trials as the page shows them.

Values are turned to text here, since a browser would round large numbers and drop the 0 of 1.0.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from thinkingbox_data.grading.causes import causes
from thinkingbox_data.grading.documents import flattened
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Trial
from thinkingbox_metrics import flaky
from thinkingbox_metrics.failures.expected import Expectations
from thinkingbox_metrics.failures.parting import Parting, partings
from thinkingbox_metrics.failures.unreplayed import expected_lines
from thinkingbox_metrics.text import expectation
from thinkingbox_metrics.text import partings as wording
from thinkingbox_metrics.text.false_claims import record_lines
from thinkingbox_metrics.text.partings import literal
from thinkingbox_metrics.text.remarks import remarks
from thinkingbox_metrics.text.transcript import question

_PLAIN = ("error", "evidence", "finish_reason", "looks_clean", "near_miss", "cut_off", "cost_usd", "seconds")
COLUMNS = [
    *flaky.COLUMNS,
    *_PLAIN,
    *("domain", "state_passed", "signature", "final_message", "messages_json", "effects_json", "metadata_json"),
    "claims_json",
]


def task_pack(trials: Sequence[Trial], expectations: Expectations) -> Json:
    ref = trials[0].task_ref
    none_passed = not any(trial.passed for trial in trials) and any(trial.calls or trial.diff for trial in trials)
    expected = expectations.trial(ref) if none_passed else None
    task = expectations.task(ref) if none_passed and not expected else None
    texts: dict[str, int] = {}  # a task's trials get the same long answers again and again
    shown = {trial.trial: _trial(trial, texts) for trial in [*trials, *filter(None, [expected])]}
    for failure, _, parting in partings(trials, expected):
        shown[failure.trial]["parting"] = _parting(parting)
        shown[failure.trial]["remarks"] = list(remarks(failure, parting))
    lines = expectation.outcome_lines(task) if task else next(filter(None, map(expected_lines, trials)), [])
    return {"texts": list(texts), "trials": shown, "expected": lines}


def _trial(trial: Trial, texts: dict[str, int]) -> Json:
    writes = defaultdict(list)
    for effect in trial.effects:
        writes[effect.call].append(flaky.describe_write(effect))
    calls = [
        {
            "tool": call.tool,
            "arguments": [(name, literal(value)) for name, value in flattened(call.arguments).items()],
            "raw": call.raw_arguments,
            "answer": texts.setdefault(call.answer, len(texts)),
            "failed": call.failed,
            "ran": call.ran,
            "own": call.own,
            "writes": writes[index],
        }
        for index, call in enumerate(trial.calls)
    ]
    failed = trial.status == "graded" and not trial.passed
    return {name: getattr(trial, name) for name in _PLAIN} | {
        "name": wording.name(trial),
        "outcome": wording.outcome(trial),
        "rubrics": [{"question": question(rubric), "passed": rubric.passed} for rubric in trial.rubrics],
        "claim": {"quote": trial.false_claim, "records": record_lines(trial)} if trial.false_claim else None,
        "calls": calls,
        "steps": list(_steps(trial)),
        "diff": [{"text": flaky.describe(it), "call": it.call} for it in causes(trial.diff, trial.calls) if failed],
    }


def _parting(parting: Parting) -> Json:
    return {
        "heading": wording.heading(parting),
        "sentence": wording.sentence(parting),
        "other": parting.other.trial if parting.other else None,
        "kind": parting.kind,
        "calls": [parting.call, parting.other_call],
        "messages": [parting.message, parting.other_message],
        "arguments": [
            {"name": argument.name, "values": wording.values(argument), "decisive": argument.decisive}
            for argument in parting.arguments
        ],
        "rows": parting.rows,
    }


def _steps(trial: Trial) -> Iterator[Json]:
    """The conversation in order. Every call has a place in it, also one that no message points to."""
    placed, calls = 0, len(trial.calls)
    for at, message in enumerate(trial.messages):
        if message.call is not None and message.call < calls:
            yield from ({"call": index} for index in range(placed, message.call + 1))
            placed = max(placed, message.call + 1)
        elif message.content or message.reasoning:
            role = "harness" if message.from_harness else message.role
            yield {"message": at, "role": role, "text": message.content, "reasoning": message.reasoning}
    yield from ({"call": index} for index in range(placed, calls))
    if trial.final_message and not trial.messages:
        yield {"message": 0, "role": "assistant", "text": trial.final_message}
