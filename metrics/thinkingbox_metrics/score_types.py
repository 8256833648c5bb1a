"""The types of scores. At run time they are plain dicts, and strict JSON. None stands for what is not known."""

from collections.abc import Mapping
from typing import TypedDict, cast

Share = float | None  # from 0 to 1
Count = int | None

# A key's name holds its k, and a TypedDict has to list every key. `score_named` reads those of any other k.
# fmt: off
_AtK = TypedDict("_AtK", {
    "pass@1": Share, "pass^1": Share, "pass^1_plugin": Share, "1/1": Count,
    "pass@2": Share, "pass^2": Share, "pass^2_plugin": Share, "2/2": Count,
    "pass@3": Share, "pass^3": Share, "pass^3_plugin": Share, "3/3": Count,
    "pass@4": Share, "pass^4": Share, "pass^4_plugin": Share, "4/4": Count,
    "pass@5": Share, "pass^5": Share, "pass^5_plugin": Share, "5/5": Count,
    "pass@8": Share, "pass^8": Share, "pass^8_plugin": Share, "8/8": Count,
    "pass@10": Share, "pass^10": Share, "pass^10_plugin": Share, "10/10": Count,
    "pass@20": Share, "pass^20": Share, "pass^20_plugin": Share, "20/20": Count,
}, total=False)
# fmt: on


class GroupScores(_AtK):
    """The scores of some tasks, such as those of one domain."""

    retention: Share
    cost_usd: float | None
    cost_per_trial_usd: float | None
    cost_per_success_usd: float | None
    cost_per_dependable_task_usd: float | None
    signatures: dict[str, float]
    signature_counts: dict[str, int]
    intervals: dict[str, list[float] | None]  # the low and the high end, for each share
    k: int
    tasks: int
    trials: int
    passes: int
    min_trials: int
    max_trials: int


class OverallScores(GroupScores):
    """The scores of all tasks, with those of each domain. The `evaluate` module returns these."""

    by_domain: dict[str, GroupScores]
    warnings: list[str]


class Notice(TypedDict):
    kind: str
    trials: Count  # how many it touches, where that can be counted
    message: str


Provisional = TypedDict("Provisional", {"pass@1": float, "interval": list[float], "rounds": int, "planned_rounds": int})


class ReplySeconds(TypedDict):
    """How long the agent took from a message of the user to its answer."""

    p50: float | None
    p95: float | None
    replies: int


class FalseClaims(TypedDict):
    """How often the agent told the user something that the records contradict."""

    trials: int
    asked: int  # the trials that a judge was asked about
    share: float
    judges: list[str]  # those that `regrade --claims` asked


class RunFacts(TypedDict):
    """What a run's scores hold besides what is worked out from its verdicts."""

    cost_usd: float | None
    failure_traits: dict[str, int]
    complete: bool
    played: int
    failed: int  # graded, and did not pass
    errored: int
    unplayed: int
    provisional: Provisional | None
    saved: int
    stop_early: Count
    near_misses: int
    cut_off: int
    rubrics_not_judged: int
    retries: int
    unpriced: int
    tokens: dict[str, dict[str, int] | None]  # by role, then by kind
    endings: dict[str, int]
    providers: dict[str, int]
    served_models: dict[str, int]
    counts: dict[str, int]
    seconds: ReplySeconds
    false_claims: FalseClaims | None
    scripted: bool
    departures: list[str]


class Scores(OverallScores, RunFacts):
    """A run's scores, as `run.scores` and `tbx score --json` give them. It is a dict: `scores["pass@1"]`."""

    notices: list[Notice]


def score_named(scores: GroupScores | RunFacts, name: str) -> float | None:
    """Read a score whose name is made at run time, such as f"pass^{k}". None where there is no such score."""
    return cast("Mapping[str, float | None]", scores).get(name)
