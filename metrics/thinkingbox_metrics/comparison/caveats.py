"""What, besides the agent, sets two runs apart."""

from collections.abc import Iterator

from thinkingbox_data.grading.documents import flattened
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json
from thinkingbox_metrics import phrases
from thinkingbox_metrics.comparison.comparability import database_difference, exam_difference
from thinkingbox_metrics.notices import warnings_among
from thinkingbox_metrics.scores import Outcomes


def coverage_warnings(a: Outcomes, b: Outcomes, paired: int, k: int) -> Iterator[str]:
    for label, run in (("A", a), ("B", b)):
        if run.info.scripted:
            yield f"The agent of {label} is a script that reads the answers."
        if left_out := len(run.scorable) - paired:
            yield f"Left out: {phrases.counted(left_out, 'task')} that only {label} played."
        if not run.complete:
            errored = f"{run.errored:,} errored ({phrases.errors_count(run.info)})"
            yield f"{label} is incomplete: {errored}, {run.unplayed:,} unplayed."
        yield from (f"In {label}: {warning}" for warning in warnings_among(run.notices))
        if run.first:
            yield f"{label} stopped early, so its pass@1 is from the first {run.first} of each task's trials."
    if k != max(a.k, b.k):
        yield (
            f"Trial counts differ (up to {a.k} in A and {b.k} in B), so the runs are compared at k = {k}. "
            "Flips count all trials, and it is easier to always pass in fewer."
        )


def protocol_warnings(a: RunInfo, b: RunInfo) -> Iterator[str]:
    if not (a.dataset and b.dataset):
        if difference := exam_difference(a, b):
            yield f"The runs cannot be compared fairly: {difference}."
        yield "The protocols cannot be compared: at least one run does not say how it was played."
        return
    if a.dataset.digest != b.dataset.digest:
        both = (f"{dataset.source} ({dataset.digest[:19]})" for dataset in (a.dataset, b.dataset))
        yield f"The datasets differ: {' and '.join(both)}."
    elif set(a.task_refs) == set(b.task_refs) and a.dataset.played_digest != b.dataset.played_digest:
        yield "The tasks have the same names, but were changed for one of the runs."
    elif difference := database_difference(a, b):
        yield f"The runs began from other records: {difference}."
    settings_a, settings_b = _protocol(a), _protocol(b)
    for name in sorted(settings_a.keys() | settings_b.keys()):
        if (was := settings_a.get(name)) != (now := settings_b.get(name)):
            yield f"The protocols differ in {name}: {_setting(was)} in A, {_setting(now)} in B."
    for label, own, other in (("A", a, b), ("B", b, a)):
        if only := [departure for departure in own.departures if departure not in other.departures]:
            yield f"Only {label} departs from the paper's protocol in this: {'; '.join(only)}"


def _protocol(info: RunInfo) -> Json:
    """The settings that two runs should share: all but which agent played and where it was served."""
    flat = flattened({**info.settings, **{str(role): model for role, model in info.models.items()}})
    return {name: it for name, it in flat.items() if it != {} and name not in ("agent.model", "agent.base_url")}


def _setting(value: object) -> str:
    return "unset" if value is None else phrases.setting(value)
