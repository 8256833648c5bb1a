"""A threshold on a score, such as `pass@1>=0.9`."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, get_args

from thinkingbox_data.errors import InputError, quoted, unknown
from thinkingbox_data.runs import Results
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import ROLES, FinishReason, Usage
from thinkingbox_loaders.gate.subsets import Labels, OfDomain, Subset, WithMetadata
from thinkingbox_metrics.estimators import SIGNATURES, Tally, score_group
from thinkingbox_metrics.notices import WARNED_COUNTS
from thinkingbox_metrics.phrases import ODDITIES, counted, one_line
from thinkingbox_metrics.score_types import GroupScores, Scores, score_named
from thinkingbox_metrics.scores import TRAITS, Outcomes, task_metadata

_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(rf"([^<>=]+)({'|'.join(_OPERATORS)})\s*(\d+\.?\d*|\.\d+)\s*(%?)", re.ASCII)
_K = r"(?:[1-9][0-9]{0,5}|k)"
_SHARE = re.compile(rf"(pass@{_K}|pass\^{_K}(?:_plugin)?|retention)(?:\.(low|high))?")
_ALWAYS = re.compile(rf"({_K})/\1")
_SUBSETS: dict[str, Callable[[str], Subset]] = {"by_domain": OfDomain, "by": WithMetadata}
_OF_SUBSETS_TOO = (
    *("cost_usd", "cost_per_trial_usd", "cost_per_success_usd", "cost_per_dependable_task_usd"),
    *("tasks", "trials", "passes", "min_trials", "max_trials"),
    *(f"{key}.{name}" for key in ("signatures", "signature_counts") for name in SIGNATURES),
)
_MAY_BE_UNKNOWN = ("seconds.p50", "seconds.p95", "false_claims.share", "false_claims.trials")
_OF_THE_RUN = (
    "failed",
    *_MAY_BE_UNKNOWN,
    *("played", "errored", "unplayed", "saved", "near_misses", "cut_off", "rubrics_not_judged", "retries", "unpriced"),
    *(f"failure_traits.{name}" for name in ("failures", *TRAITS)),
    *(f"endings.{name}" for name in get_args(FinishReason) if name != "unknown"),
    *(f"counts.{name}" for name in (*WARNED_COUNTS, *ODDITIES, "unlisted_route")),
    *(f"tokens.{role}.{kind}" for role in ROLES for kind in Usage.model_fields),
)


@dataclass(frozen=True)
class Requirement:
    text: str
    subset: Subset | None  # None: all tasks
    score: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            if not isinstance(text, str) or not (form := _FORM.fullmatch(text := text.strip())):
                raise InputError('Write a score, a comparison and a number, in quotes, as in "pass@1>=0.9".')
            subset, score = _split_name(form[1].strip())
            limit = float(form[3]) / (100 if form[4] else 1)
            is_share = bool(_SHARE.fullmatch(score)) or score.startswith(("signatures.", "false_claims.share"))
            if is_share and limit > 1:
                raise InputError(f"{score} runs from 0 to 1. Write it as in 0.9 or 90%.")
            if form[4] and not is_share:
                raise InputError(f"{score} is not a share, so it takes no %.")
        except InputError as error:
            raise InputError(f"--require {quoted(text)}: {error}") from None
        return cls(text, subset, score, form[2], limit)

    @property
    def ks(self) -> list[int]:
        """The number of trials at which the run must be scored, if it names one."""
        return [int(k) for k in re.findall(r"\b[0-9]+", self.score)[:1]]  # not the 95 of seconds.p95

    def check_plan(self, tasks: Sequence[Task], trials: int, stop_early: int | None) -> None:
        """Refuse a score that a run of these tasks would not have, even when it is finished."""
        first = stop_early if stop_early and stop_early < trials else None
        chosen = self._chosen({task.task_ref: Labels(task.domain, task.metadata) for task in tasks})
        perfect = [Tally("", first or trials, first or trials, ever=True, always=True) for _ in chosen]
        scores = score_group(perfect, [trials, *self.ks], stopped_early=bool(first))
        if not self.subset:
            scores["cost_usd"] = 0  # a run that stops early knows what it spent in all, though not on some tasks
        if self.score.startswith("false_claims.") and not any(task.truthful for task in tasks):
            advice = "Add it, or run `tbx regrade RUN --claims` and then `tbx score RUN --require`."
            raise InputError(f"--require {quoted(self.text)}: no task of this run has `truthful`. {advice}")
        if self.score not in _OF_THE_RUN and self._read(scores) is None:
            plan = f"{counted(len(perfect), 'task')} with {counted(trials, 'trial')} each"
            plan += " that stops early" if first else ""
            raise InputError(f"--require {quoted(self.text)}: a run of {plan} has no {self.score}.")

    def value(self, run: Results, scores: Scores) -> float | None:
        """The run's value of this score, or None where it has none. `scores` are the run's, and include `ks`."""
        if not self.subset:
            return None if _is_unrecorded(self.score, scores) else self._read(scores)
        outcomes, metadata = Outcomes(run), task_metadata(run)
        try:
            chosen = self._chosen({ref: Labels(task.domain, metadata[ref]) for ref, task in outcomes.scorable.items()})
        except InputError:
            if scores["unplayed"]:  # such a task may be still to come
                return None
            raise
        return self._read(outcomes.scores_of(chosen, self.ks))

    def is_met_by(self, value: float | None) -> bool:
        if value is None:
            return False
        # An average of tenths can fall short of 0.9 by a rounding error.
        return _OPERATORS[self.comparison](self.limit if math.isclose(value, self.limit) else value, self.limit)

    def _chosen(self, tasks: Mapping[str, Labels]) -> list[str]:
        try:
            return self.subset.among(tasks) if self.subset else list(tasks)
        except InputError as error:
            raise InputError(f"--require {quoted(self.text)}: {error}") from None

    def _read(self, scores: GroupScores) -> float | None:
        name = re.sub(r"(?<![a-z])k(?![a-z])", str(scores["k"]), self.score)
        if (share := _SHARE.fullmatch(name)) and share[2]:
            bounds = scores["intervals"].get(share[1])
            return bounds[share[2] == "high"] if bounds else None
        if "." not in name:
            return score_named(scores, name)
        *tables, entry = name.split(".")
        group: Json = dict(scores)
        if name in _MAY_BE_UNKNOWN:
            return (group[tables[0]] or {}).get(entry)
        has_failures = scores["passes"] < scores["trials"]
        if tables[0].startswith(("signature", "failure")) and has_failures and not group[tables[0]]:
            return None  # another harness's failures have no signatures
        for table in tables:
            group = group.get(table) or {}
        return float(group.get(entry, 0))


@dataclass(frozen=True)
class RequirementResult:
    """How a run stands against one requirement."""

    requirement: str
    value: float | None  # None: the run does not have this score
    met: bool

    def __str__(self) -> str:
        value = "unavailable" if self.value is None else f"{self.value:.6g}"
        return f"{'Met' if self.met else 'NOT MET'}: {one_line(self.requirement)} (it is {value})"


def _split_name(name: str) -> tuple[Subset | None, str]:
    """Split a name into the tasks that it is about and their score. A domain, a key or a value may hold dots too."""
    prefix, *parts = name.split(".")
    if kind := _SUBSETS.get(prefix.casefold()):
        for place in range(1, len(parts)):
            if _is_metric(score := ".".join(parts[place:]).casefold()):
                return kind(".".join(parts[:place])), score
        forms = "by_domain.retail.pass@1, or by.risk.high.pass@1 for tasks whose metadata has `risk: high`"
        raise InputError(f"It does not end in a score that a group of tasks has. Write it as in {forms}.")
    if _is_metric(score := name.casefold()) or score in _OF_THE_RUN:
        return None, score
    examples = ["pass@1", "pass@k", "pass^k", "k/k", "retention", "by_domain.NAME.pass@1", "by.KEY.VALUE.pass@1"]
    raise unknown("score", name, [*examples, *_OF_SUBSETS_TOO, *_OF_THE_RUN])


def _is_unrecorded(score: str, scores: Scores) -> bool:
    """Whether a count would be zero only because another harness's file does not hold it."""
    if score.startswith("endings.") and score != "endings.error":
        return sum(scores["endings"].values()) < scores["played"]
    return score.startswith("tokens.") and scores["cost_usd"] is None and not any(scores["tokens"].values())


def _is_metric(name: str) -> bool:
    return bool(_SHARE.fullmatch(name) or _ALWAYS.fullmatch(name)) or name in _OF_SUBSETS_TOO
