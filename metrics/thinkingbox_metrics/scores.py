"""A run's scores, from one pass over its cheap columns."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from thinkingbox_data.errors import InputError, quoted, unknown
from thinkingbox_data.runs import Results
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import ROLES, Usage
from thinkingbox_metrics.estimators import Tally, score_group, score_tallies
from thinkingbox_metrics.notices import find_notices, warnings_among
from thinkingbox_metrics.provisional import Rounds
from thinkingbox_metrics.replies import Replies
from thinkingbox_metrics.score_types import GroupScores, Notice, RunFacts, Scores

TRAITS = ("looks_clean", "wrong_values", "extra_effects", "missing_effects")

_TOKEN_COLUMNS = [f"{role}_{kind}_tokens" for role in ROLES for kind in Usage.model_fields]
_COLUMNS = [
    *("task_ref", "trial", "domain", "status", "passed", "state_passed", "signature", "cost_usd"),
    *("finish_reason", "near_miss", "cut_off", "retries"),
    *("rubrics_json", "providers_json", "served_models_json", "counts_json", "reply_seconds_json", "claims_json"),
    *TRAITS,
    *_TOKEN_COLUMNS,
]


@dataclass(slots=True)
class TaskTotals:
    """All of a task's trials, also those that its `Tally` leaves out."""

    trials: int = 0
    passes: int = 0
    errors: int = 0

    @property
    def graded(self) -> int:
        return self.trials - self.errors

    @property
    def mixed(self) -> bool:
        """Whether it has both a pass and a graded failure, after which --stop-early skips it."""
        return 0 < self.passes < self.graded


class Outcomes:
    """What scoring and comparing need of a run."""

    def __init__(self, run: Results) -> None:
        self.info = info = run.info
        # How many trials of each task are free of the bias of stopping early; None where all are.
        self.first = info.stop_early if info.stop_early and info.stop_early < (info.trials or 0) else None
        self.errors_left_out = bool(info.settings.get("errors_left_out"))  # as the harness that played it does
        self.tallies: dict[str, Tally] = {}
        self.played: dict[str, TaskTotals] = {}
        self._totals: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self._trials_with: Counter[str] = Counter()  # for each name in `_counts`
        self._endings: Counter[str] = Counter()
        self._providers: Counter[str] = Counter()
        self._served_models: Counter[str] = Counter()
        self._replies = Replies()
        self._rounds = Rounds(info.task_refs, info.trials or 0, info.stop_early)
        self._spent: float = getattr(run, "unfinished_cost_usd", 0.0)  # of trials that were cut short
        for row in run.rows(_COLUMNS):
            self._add(row)
        if not self._totals["priced"]:
            for tally in self.tallies.values():
                tally.cost_usd = None
        self.k = max([info.trials or 1, *(played.trials for played in self.played.values())])
        if self.first:
            for ref, played in self.played.items():
                if played.mixed or played.trials == self.k:
                    self.tallies[ref].ever, self.tallies[ref].always = played.passes > 0, played.passes == self.k
        self.errored = sum(played.errors for played in self.played.values())
        self.unplayed, self.saved = self._absent()
        self.complete = bool(self.played) and not self.errored and not self.unplayed

    @property
    def scorable(self) -> dict[str, Tally]:
        """The tasks that have a trial to score.

        As trials finish in any order, a task may so far have none that counts.
        """
        return {ref: tally for ref, tally in self.tallies.items() if tally.trials}

    @property
    def notices(self) -> list[Notice]:
        return find_notices(self._facts(), self._trials_with, self.info)

    def scores(self, other_ks: Iterable[int] = ()) -> Scores:
        metrics = score_tallies(list(self.scorable.values()), self.k, other_ks, stopped_early=bool(self.first))
        unequal = [Notice(kind="unequal_trials", trials=None, message=warning) for warning in metrics["warnings"]]
        found = self.notices + unequal
        return {"notices": found, **metrics, **self._facts(), "warnings": warnings_among(found)}

    def scores_of(self, task_refs: Iterable[str], other_ks: Iterable[int] = ()) -> GroupScores:
        """Score some of the tasks, at the run's own k, at the largest that all of them reach, and at `other_ks`."""
        tasks = [self.tallies[ref] for ref in task_refs]
        ks = dict.fromkeys([self.k, min((task.trials for task in tasks), default=self.k), *other_ks])
        return score_group(tasks, list(ks), bool(self.first))

    def scores_at(self, k: int) -> GroupScores:
        """Score all tasks as if k were the run's number of trials, to set them beside those of another run."""
        scores = score_group(list(self.scorable.values()), [k], bool(self.first) and k == self.k)
        scores["cost_usd"] = self._facts()["cost_usd"]
        if self.first:
            scores["cost_per_dependable_task_usd"] = None
        return scores

    def _facts(self) -> RunFacts:
        """What the scores say of the run, beside its metrics."""
        totals = self._totals
        tokens = {role: {kind: totals[f"{role}_{kind}_tokens"] for kind in Usage.model_fields} for role in ROLES}
        estimate = self._rounds.estimate() if self.unplayed else None
        return {
            "cost_usd": self._spent if (totals["priced"] or self._spent) and not totals["unpriced"] else None,
            "failure_traits": {name: totals[name] for name in ("failures", *TRAITS)} if totals["failures"] else {},
            "complete": self.complete,
            "played": sum(played.trials for played in self.played.values()),
            "failed": sum(played.graded - played.passes for played in self.played.values()),
            "errored": self.errored,
            "unplayed": self.unplayed,
            "provisional": estimate.to_dict() if estimate else None,
            "saved": self.saved,
            "stop_early": self.first,
            "near_misses": totals["near_misses"],
            "cut_off": totals["cut_off"],
            "rubrics_not_judged": totals["rubrics_not_judged"],
            "retries": totals["retries"],
            "unpriced": totals["unpriced"],
            "tokens": {role: usage if any(usage.values()) else None for role, usage in tokens.items()},
            "endings": dict(self._endings.most_common()),
            "providers": dict(self._providers.most_common()),
            "served_models": dict(self._served_models.most_common()),
            "counts": dict(sorted(self._counts.items())),
            "seconds": self._replies.seconds(),
            "false_claims": self._replies.false_claims(),
            "scripted": self.info.scripted,
            "departures": self.info.departures,
        }

    def _add(self, row: Json) -> None:
        ref, totals = row["task_ref"], self._totals
        if ref not in self.played:
            self.played[ref], self.tallies[ref] = TaskTotals(), Tally(row["domain"] or "")
        errored = row["status"] == "error"
        passed = bool(row["passed"]) and not errored
        played = self.played[ref]
        played.trials += 1
        played.passes += passed
        played.errors += errored
        scored = not (errored and self.errors_left_out)
        if scored:
            self._rounds.add(ref, row["trial"], passed)
        if (ending := "error" if errored else row["finish_reason"]) != "unknown":
            self._endings[ending] += 1

        used = [column for column in _TOKEN_COLUMNS if row[column]]
        for column in used:
            totals[column] += row[column]
        cost = row["cost_usd"]
        if cost is not None:
            totals["priced"] += 1
            self._spent += cost
        elif errored and not used:
            cost = 0.0  # it broke off before any model answered
        else:
            totals["unpriced"] += 1

        if scored and (self.first is None or row["trial"] < self.first):
            self.tallies[ref].add(passed, row["signature"], cost)
            if row["signature"] and not passed and row["state_passed"] is not None:
                totals.update(["failures", *(name for name in TRAITS if row[name])])
        totals["near_misses"] += bool(row["near_miss"])
        totals["cut_off"] += bool(row["cut_off"])
        totals["retries"] += row["retries"] or 0
        if not errored:
            self._replies.add(row)
            totals["rubrics_not_judged"] += bool(row["state_passed"]) and _awaits_a_judge(row)
        if _holds_any(row["providers_json"]):
            self._providers.update(set(json.loads(row["providers_json"])))
        if _holds_any(row["served_models_json"]):
            self._served_models.update(set(json.loads(row["served_models_json"])))
        if _holds_any(row["counts_json"]):
            counts = +Counter[str](json.loads(row["counts_json"]))
            self._counts += counts
            self._trials_with.update(counts.keys())

    def _absent(self) -> tuple[int, int]:
        """How many planned trials are still to play, and how many --stop-early skipped."""
        unplayed = saved = 0
        for ref in dict.fromkeys([*self.info.task_refs, *self.played]):
            played = self.played.get(ref, TaskTotals())
            absent = max(0, (self.info.trials or (0 if played.trials else 1)) - played.trials)
            owed = self.first - self.tallies[ref].trials if self.first and played.mixed else absent
            unplayed += owed
            saved += absent - owed
        # Some harnesses say how many trials they planned, but not of which tasks.
        planned = self.info.settings.get("planned_trials")
        unnamed = planned - sum(played.trials for played in self.played.values()) if isinstance(planned, int) else 0
        return max(unplayed, unnamed), saved


def require_run(run: Results) -> Results:
    """Return the run, or refuse anything else, such as a path that was passed by mistake."""
    if not hasattr(run, "rows"):
        raise InputError(f"Expected a run, not {quoted(run)}. Open it first, with tb.load_run.")
    return run


def _holds_any(text: str | None) -> bool:
    return text not in (None, "", "[]", "{}", "null")


def _awaits_a_judge(row: Json) -> bool:
    """Whether an unanswered rubric, or `truthful`, could yet fail the trial."""
    answers = [it.get("passed") for it in json.loads(row["rubrics_json"])] if _holds_any(row["rubrics_json"]) else []
    if _holds_any(row["claims_json"]) and (claims := json.loads(row["claims_json"]))["graded"]:
        answers.append(claims["truthful"])
    return None in answers and False not in answers


def run_scores(run: Results, k: Sequence[int] = ()) -> Scores:
    """Score a run, at its own number of trials and at each of `k`. It is strict JSON, with None for what is unknown."""
    return Outcomes(run).scores(k)


def is_complete(run: Results) -> bool:
    """Whether every planned trial is graded, or was skipped by --stop-early."""
    return Outcomes(run).complete


def group_scores(run: Results, key: str, k: Sequence[int] = ()) -> dict[str, GroupScores]:
    """Score the tasks that share each value of one key of their metadata. A task with a list counts under each item."""
    outcomes, metadata, groups = Outcomes(run), task_metadata(run), defaultdict(list)
    if key not in (keys := sorted({name for labels in metadata.values() for name in labels})):
        raise unknown("metadata key", key, keys)
    for ref in outcomes.scorable:
        for name in group_names(metadata[ref].get(key)):
            groups[name].append(ref)
    return {name: outcomes.scores_of(groups[name], k) for name in sorted(groups)}


def task_metadata(run: Results) -> dict[str, Json]:
    """The metadata of each task that has been played."""
    texts = {row["task_ref"]: row["metadata_json"] for row in run.rows(["metadata_json"])}
    return {ref: json.loads(text) for ref, text in texts.items()}


def group_names(value: object) -> set[str]:
    """The groups in which a task stands, given its value for a key of the metadata."""
    values = value if isinstance(value, list) else [value]
    return {it if isinstance(it, str) else json.dumps(it) for it in values if it is not None} or {"(none)"}
