"""Whether a second run is better than a first, task by task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.runs import Results
from thinkingbox_data.tasks import Json
from thinkingbox_metrics import phrases
from thinkingbox_metrics.comparison import chance
from thinkingbox_metrics.comparison.caveats import coverage_warnings, protocol_warnings
from thinkingbox_metrics.comparison.changes import TASK_LEVEL, Change, Verdict, metric_change, paired_values
from thinkingbox_metrics.scores import Outcomes, TaskTotals, require_run

_TASKS_SHOWN = 20
_TASKS_NAMED = 3  # in the verdict's own sentence
_STANDINGS = ("never", "sometimes", "always")


HOW_TO_READ = (
    "A change is clear if chance would rarely give it. Runs are compared task by task, so it can be clear although "
    "their own intervals overlap. An interval that only just leaves out zero is not enough."
)


@dataclass(frozen=True)
class Flip:
    """A task that moved between passing never, sometimes and always."""

    task_ref: str
    a: str
    b: str
    a_passes: int
    a_trials: int
    b_passes: int
    b_trials: int

    @property
    def steps(self) -> int:
        """How far the task moved among never, sometimes and always. Above zero where the second run is better."""
        return _STANDINGS.index(self.b) - _STANDINGS.index(self.a)


@dataclass(frozen=True)
class TaskChange:
    """A task whose pass rate changed by more than chance explains. The counts are of graded trials."""

    task_ref: str
    a_passes: int
    a_trials: int
    b_passes: int
    b_trials: int
    p_value: float  # corrected for the number of tasks


@dataclass(frozen=True, repr=False)
class Comparison:
    """How two runs differ on the tasks that both played. `verdict` is about the second run."""

    a: str
    b: str
    tasks: int  # that both runs played
    k: int
    changes: dict[str, Change]  # "pass@1", and "pass^k" where k is above 1
    always: list[int] | None  # k/k in each run, where k is the number of trials in both
    flipped: list[Flip]
    warnings: list[str]
    complete: bool
    fell: list[TaskChange] = field(default_factory=list)  # the clearest first
    rose: list[TaskChange] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """Whether the second run is better or worse, or "cannot tell".

        pass@1 and pass^k decide. Where neither is clear, single tasks do, if all else points the same way.
        """
        if clear := {change.verdict for change in self.changes.values()} - {"cannot tell"}:
            return clear.pop() if len(clear) == 1 else "cannot tell"
        difference = self.changes["pass@1"].difference
        if self.fell and not self.rose and difference < 0:
            return "worse"
        return "better" if self.rose and not self.fell and difference > 0 else "cannot tell"

    @property
    def regressed(self) -> bool:
        """Whether any metric or task is clearly lower, even if others are clearly higher."""
        return bool(self.fell) or any(change.verdict == "worse" for change in self.changes.values())

    @property
    def reason(self) -> str:
        clear = []
        for verdict, word, tasks in (("better", "higher", self.rose), ("worse", "lower", self.fell)):
            subjects = [name for name, change in self.changes.items() if change.verdict == verdict]
            if tasks:
                names = phrases.listed([task.task_ref for task in tasks], _TASKS_NAMED)
                subjects.append(f"{phrases.counted(len(tasks), 'task')} ({names})")
            clear += [f"clearly {word} on {phrases.listed(subjects)}"] if subjects else []
        return f"{self.b} is {', and '.join(clear)}." if clear else "Chance alone could explain the differences."

    def to_dict(self) -> Json:
        return {"verdict": self.verdict, "reason": self.reason, "regressed": self.regressed} | asdict(self)

    def change_rows(self) -> phrases.Rows:
        rows = [["metric", "A", "B", "B - A", "95% interval", "verdict"]]
        for name, change in self.changes.items():
            bounds = change.interval
            span = f"[{100 * bounds[0]:+.1f}, {100 * bounds[1]:+.1f}]" if bounds else phrases.UNAVAILABLE
            shares = map(phrases.percent, (change.a, change.b))
            rows.append([name, *shares, f"{100 * change.difference:+.2f}", span, change.verdict])
        if self.always:
            change = self.changes[f"pass^{self.k}"]
            bounds = change.interval and [bound * self.tasks for bound in change.interval]
            span = f"[{bounds[0]:+.0f}, {bounds[1]:+.0f}]" if bounds else phrases.UNAVAILABLE
            a, b = self.always
            rows.append([f"{self.k}/{self.k} (tasks)", f"{a:,}", f"{b:,}", f"{b - a:+,}", span, change.verdict])
        return rows

    def fell_rows(self) -> phrases.Rows:
        """The tasks that clearly fell, as a table. It is empty if none did."""
        return _task_rows(self.fell)

    def __repr__(self) -> str:
        blocks = [phrases.one_line(self._title), phrases.text_table(self.change_rows(), left=(0, 5))]
        for heading, rows, left in self._task_tables():
            blocks += [heading, phrases.text_table(rows, left)]
        if self.warnings:
            blocks.append("\n".join(phrases.wrapped(warning, "! ") for warning in self.warnings))
        return "\n\n".join([*blocks, *map(phrases.wrapped, (HOW_TO_READ, f"Verdict: {self.verdict}. {self.reason}"))])

    def _repr_html_(self) -> str:
        text = phrases.html_text
        return phrases.html_block(
            [
                f"<p><b>Verdict: {self.verdict}.</b> {text(self.reason)}<br>{text(self._title)}</p>",
                *(f"<p>&#9888; {text(warning)}</p>" for warning in self.warnings),
                phrases.html_table(self.change_rows(), left=(0, 5)),
                f"<p><small>{HOW_TO_READ}</small></p>",
                *(f"<p>{heading}</p>{phrases.html_table(rows, left)}" for heading, rows, left in self._task_tables()),
            ]
        )

    def _task_tables(self) -> Iterator[tuple[str, phrases.Rows, tuple[int, ...]]]:
        """Each list of tasks that is not empty: its heading, its rows, and the columns that hold words."""
        for verb, tasks in (("fell", self.fell), ("rose", self.rose)):
            if tasks:
                heading = f"{phrases.counted(len(tasks), 'task')} {verb} by more than chance explains:"
                yield heading, _task_rows(tasks), (0,)
        if self.flipped:
            yield self._flip_count, self._flip_rows(), (0, 3)

    @property
    def _title(self) -> str:
        return f"A is {self.a} and B is {self.b}, paired on {phrases.counted(self.tasks, 'task')}."

    @property
    def _flip_count(self) -> str:
        up = sum(flip.steps > 0 for flip in self.flipped)
        shown = f" The first {_TASKS_SHOWN}, losses before gains:" if len(self.flipped) > _TASKS_SHOWN else ""
        return (
            f"Flipped between passing never, sometimes and always: {up:,} up, {len(self.flipped) - up:,} down.{shown}"
        )

    def _flip_rows(self) -> phrases.Rows:
        rows = [[flip.task_ref, *_passes(flip), f"{flip.a} -> {flip.b}"] for flip in self.flipped[:_TASKS_SHOWN]]
        return [["task", "A", "B", "change"], *rows]


def compare(a: Results, b: Results) -> Comparison:
    """Compare two runs on the tasks that both played. The verdict says how `b` stands against `a`."""
    return compare_outcomes(require_run(a).name, Outcomes(a), require_run(b).name, Outcomes(b))


def compare_outcomes(name_a: str, a: Outcomes, name_b: str, b: Outcomes) -> Comparison:
    refs = sorted(a.scorable.keys() & b.scorable.keys())
    if not refs:
        examples = [quoted(min(run.scorable)) if run.scorable else "no trials" for run in (a, b)]
        raise InputError(f"The runs share no task: {name_a} has {examples[0]}, and {name_b} has {examples[1]}.")
    if name_a == name_b:
        name_a, name_b = f"{name_a} (first)", f"{name_b} (second)"
    k = min(a.k, b.k)
    if not paired_values(a, b, refs, k):
        k = min(run.tallies[ref].trials for run in (a, b) for ref in refs)
    changes = {"pass@1": metric_change(a, b, refs, 1)}
    if k > 1:
        changes[f"pass^{k}"] = metric_change(a, b, refs, k)
    always = paired_values(a, b, refs, k)
    falls, rises = chance.task_falls(a, b, refs), chance.task_falls(b, a, refs)
    warnings = [*coverage_warnings(a, b, len(refs), k), *protocol_warnings(a.info, b.info)]
    if falls.of_total_collapse > TASK_LEVEL:
        warnings.append("There are too few trials to single out a task, even one that went from always to never.")
    flips = (_flip(ref, a.played[ref], b.played[ref]) for ref in refs)
    return Comparison(
        a=name_a,
        b=name_b,
        tasks=len(refs),
        k=k,
        changes=changes,
        always=[round(sum(side)) for side in always] if k > 1 and _all_reach(k, refs, a, b) else None,
        flipped=sorted((flip for flip in flips if flip.steps), key=_worst_first),
        warnings=warnings,
        complete=a.complete and b.complete,
        fell=_clear_changes(falls.p_values, a, b),
        rose=_clear_changes(rises.p_values, a, b),
    )


def _all_reach(k: int, refs: Sequence[str], *runs: Outcomes) -> bool:
    """Whether every task has exactly k trials, which it takes to count the tasks that passed k of k."""
    return all(run.k == k if run.first else all(run.tallies[ref].trials == k for ref in refs) for run in runs)


def _clear_changes(p_values: Mapping[str, float], a: Outcomes, b: Outcomes) -> list[TaskChange]:
    clear = sorted((p_value, ref) for ref, p_value in p_values.items() if p_value <= TASK_LEVEL)
    return [
        TaskChange(ref, a.played[ref].passes, a.played[ref].graded, b.played[ref].passes, b.played[ref].graded, p_value)
        for p_value, ref in clear
    ]


def _task_rows(tasks: Sequence[TaskChange]) -> phrases.Rows:
    rows = [[task.task_ref, *_passes(task), f"{task.p_value:.2g}"] for task in tasks]
    return rows and [["task", "A", "B", "p, corrected"], *rows]


def _passes(task: Flip | TaskChange) -> list[str]:
    return [f"{task.a_passes}/{task.a_trials}", f"{task.b_passes}/{task.b_trials}"]


def _flip(task_ref: str, a: TaskTotals, b: TaskTotals) -> Flip:
    was, now = (_STANDINGS[(side.passes > 0) + (side.passes == side.trials)] for side in (a, b))
    return Flip(task_ref, was, now, a.passes, a.trials, b.passes, b.trials)


def _worst_first(flip: Flip) -> tuple[bool, float]:
    return flip.steps > 0, -abs(flip.b_passes / flip.b_trials - flip.a_passes / flip.a_trials)
