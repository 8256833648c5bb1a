"""Finds the call at which two trials split.

Two trials of a real model differ all along: in what they read, in the order of their calls, in errors that were
repaired and in free text. So the calls are paired by the job they do, and a pair counts only if it differs in a value
that lasts to the end and that the grader found wrong.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from thinkingbox_data.grading.causes import does_the_job_of, unrepaired_calls
from thinkingbox_data.grading.documents import flattened
from thinkingbox_data.trials import Call, Difference, Trial
from thinkingbox_metrics.failures.traces import Cell, Spot, Trace, calls_before_row, last_part, partners, side_by_side

Kind = Literal[
    "different",  # `call` stands for `other_call`, and wrote something else, or nothing
    "failed",  # `call` got an error and was not repaired; it was a try at `other_call`, if there is one
    "skipped",  # nothing stands for `other_call`
    "extra",  # `call` stands for nothing
    "order",  # `call` came too soon: `other_call` had to come first
    "reply",  # the records are right, and the last message is not
    "unlike",  # another harness's trials, whose effects are not known, first differ here
]


class Split(NamedTuple):
    kind: Kind
    call: int | None = None
    other_call: int | None = None


class Pair:
    """Two trials, with their calls paired. "Mine" is the one that is being explained."""

    def __init__(self, mine: Trace, theirs: Trace) -> None:
        self.mine, self.theirs = mine, theirs
        self.partners = partners(mine, theirs)
        self.rows = side_by_side(mine, theirs, self.partners)
        self.stakes = _stakes(mine.trial, theirs.trial)
        # Of the values that last to the end, those that are wrong in mine, and those that they had right instead.
        self._wrong = self._at_stake(mine, any_new_row=False)
        self._right = self._at_stake(theirs, any_new_row=True)
        self._faults = {call: self._own_faults(call) for call in self._wrong}

    def first_split(self) -> Split | None:
        splits = [*self._wrong_writes(), *self._missing_writes(), *self._swaps(), *self._broken_rules()]
        if first := self._earliest(splits):
            return self._cause_of(first)
        unpaired = list(self._unpaired())
        if tables := {stake.table for stake in self.stakes if stake.table}:
            return self._earliest(split for split in unpaired if self._tables(split) & tables)
        if not self.stakes and self.mine.trial.state_passed == self.theirs.trial.state_passed:
            return None
        # A grader that names no row, such as a function, leaves every difference in effect under suspicion.
        return self._earliest(unpaired) or self._earliest(self._changed(lasting=True))

    def where_it_stuck(self, split: Split) -> Split:
        """The error that kept the agent from ever getting to `split`, if there is one, or else `split` itself."""
        if split.kind not in ("skipped", "failed"):
            return split
        mine, theirs = self.mine.calls, self.theirs.calls
        harmless = {self.theirs.requests[at] for at in unrepaired_calls(theirs)}
        last_write, end = max(self.mine.writes, default=-1), self._place(split)[0]
        for at in unrepaired_calls(mine):
            if last_write < at < end and at not in self.partners and self.mine.requests[at] not in harmless:
                alike = [other for other, call in enumerate(theirs) if does_the_job_of(call, mine[at])]
                if _is_dead_end(mine, at, was_needed=bool(alike)):
                    return Split("failed", at, split.other_call if split.other_call in alike else [*alike, None][0])
        return split

    def _at_stake(self, trace: Trace, any_new_row: bool) -> dict[int, list[Cell]]:
        return {
            call: [
                cell
                for cell in cells
                if cell.lasts and any(_concerns(stake, cell, any_new_row) for stake in self.stakes)
            ]
            for call, cells in trace.writes.items()
        }

    def _own_faults(self, call: int) -> set[Spot]:
        """The wrong values of a call that its partner does not write too."""
        beside = self.theirs.cells(self.partners.get(call))
        facts = {cell.fact for cell in beside}
        # Where they wrote the field here and again later, it is their later call that counts.
        unsettled = {cell.spot for cell in beside if not cell.lasts}
        return {cell.spot for cell in self._wrong[call] if cell.fact not in facts} - unsettled

    def _wrong_writes(self) -> Iterator[Split]:
        for call, spots in self._faults.items():
            if spots:
                other = self._counterpart(call, spots)
                yield Split("extra" if other is None else "different", call, other)

    def _counterpart(self, call: int, spots: set[Spot]) -> int | None:
        """My call's partner or, if that has nothing to do with these fields, the call in which they set them."""
        partner = self.partners.get(call)
        if partner is None and any(cell.field is None for cell in self.mine.cells(call)):
            return None
        if partner is not None:
            named = {last_part(name) for name in flattened(self.theirs.calls[partner].arguments)}
            written = {cell.spot for cell in self.theirs.cells(partner)}
            if spots & written or named & {spot.field for spot in spots}:
                return partner
        return next((other for other, right in self._right.items() if spots & {cell.spot for cell in right}), partner)

    def _missing_writes(self) -> Iterator[Split]:
        calls = {other: call for call, other in self.partners.items()}
        for other, cells in self._right.items():
            call = calls.get(other)
            start = self._place(Split("skipped", call, other))[0]
            written = {cell.spot for cell in self.mine.cells(call)}
            # A field that I went on to write wrongly is that later call's fault.
            written |= {spot for at, spots in self._faults.items() if at >= start for spot in spots if spot.field}
            if any(cell.spot not in written for cell in cells):
                yield self._split(call, other)

    def _swaps(self) -> Iterator[Split]:
        """Two writes that are each as they should be, and that end wrong by changing places."""
        for call, other, later, sooner in self._crossings():
            shared = {cell.spot for cell in self.mine.cells(call)} & {cell.spot for cell in self.mine.cells(later)}
            for one, partner in ((call, other), (later, sooner)):
                facts = {cell.fact for cell in self.theirs.cells(partner)}
                if any(cell.spot in shared and cell.fact in facts for cell in self._wrong.get(one, [])):
                    yield Split("order", call, sooner)

    def _broken_rules(self) -> Iterator[Split]:
        """Faults that the end state does not show: a forbidden write, a text that the judge refused, a missed call."""
        for stake in self.stakes:
            if stake.call is not None and stake.rule in ("never_writes", "always.never_writes"):
                yield Split("extra", stake.call)
            elif stake.call is not None and not stake.table:
                yield Split("different", stake.call, self.partners.get(stake.call))
            elif stake.rule == "must_call" and (made := _successes(self.theirs.calls, stake.expected_tool)):
                yield self._missed_call(made[0])

    def _missed_call(self, other: int) -> Split:
        mine, theirs = self.mine.calls, self.theirs.calls
        if made := _successes(mine, theirs[other].tool):
            too_late = {call.tool for call in mine[made[0] + 1 :]} - {call.tool for call in mine[: made[0] + 1]}
            sooner = next((at for at in range(other) if theirs[at].tool in too_late), None)
            return Split("skipped", None, other) if sooner is None else Split("order", made[0], sooner)
        return self._split(next((at for at, call in enumerate(mine) if call.tool == theirs[other].tool), None), other)

    def _cause_of(self, split: Split) -> Split:
        """Trace a split back to its cause.

        Where the same call had another outcome, the cause is an earlier call whose write has since been hidden.
        """
        kind, call, other = split
        if kind == "order" or call is None or other is None or self.mine.calls[call].fault:
            return split
        if self.mine.requests[call] != self.theirs.requests[other]:
            return split
        too_soon = [Split("order", call, sooner) for one, _, _, sooner in self._crossings() if one == call]
        suspects = too_soon + [
            suspect
            for suspect in (*self._unpaired(), *self._changed(lasting=False))
            if ((suspect.other_call or 0) < other if suspect.call is None else suspect.call < call)
        ]
        related = [suspect for suspect in suspects if self._tables(suspect) & self._tables(split)]
        return self._earliest(related) or self._earliest(suspects) or split

    def _unpaired(self) -> Iterator[Split]:
        yield from (Split("extra", call) for call in self.mine.writes if call not in self.partners)
        made = {other for call, other in self.partners.items() if call in self.mine.writes}
        tries = {other: call for call, other in self.partners.items()}
        yield from (self._split(tries.get(other), other) for other in self.theirs.writes if other not in made)

    def _changed(self, lasting: bool) -> Iterator[Split]:
        """Partners that were given other arguments and wrote other values, which did or did not last."""
        for call, other in self.partners.items():
            mine, theirs = self.mine.cells(call), self.theirs.cells(other)
            shared = {cell.fact for cell in mine} & {cell.fact for cell in theirs}
            differs = any(cell.lasts == lasting and cell.fact not in shared for cell in (*mine, *theirs))
            if differs and self.mine.requests[call] != self.theirs.requests[other]:
                yield self._split(call, other)

    def _crossings(self) -> Iterator[tuple[int, int, int, int]]:
        for call, other in self.partners.items():
            for later, sooner in self.partners.items():
                if later > call and sooner < other and later in self.mine.writes:
                    yield call, other, later, sooner

    def _split(self, call: int | None, other: int) -> Split:
        if call is None:
            return Split("skipped", None, other)
        failed = self.mine.calls[call].failed and call not in self.mine.writes
        return Split("failed" if failed else "different", call, other)

    def _tables(self, split: Split) -> set[str]:
        return {cell.table for cell in (*self.mine.cells(split.call), *self.theirs.cells(split.other_call))}

    def _place(self, split: Split) -> tuple[int, int]:
        """Give a split its place in the order of the trial. A skipped write comes before the call made in its stead."""
        if split.call is not None:
            return split.call, len(self.theirs.calls)
        return calls_before_row(self.rows, (None, split.other_call))

    def _earliest(self, splits: Iterable[Split]) -> Split | None:
        return min(splits, key=self._place, default=None)


def _is_dead_end(calls: Sequence[Call], at: int, was_needed: bool) -> bool:
    """Whether the agent kept trying a failed call, or else went without an answer that it could not do without."""
    failed, later = calls[at], calls[at + 1 :]
    if any(call.failed and call.tool == failed.tool for call in later):
        return True
    had_an_answer = any(does_the_job_of(call, failed) for call in calls[:at])
    return not had_an_answer and (was_needed or all(call.failed for call in later))


def _stakes(trial: Trial, other: Trial) -> list[Difference]:
    """How the two end states differ, as far as the grader cares. That is `trial.diff`, unless the other failed too."""

    def apart(one: Trial, two: Trial) -> list[Difference]:
        same = [item.model_copy(update={"call": None}) for item in _findings(two)]
        return [item for item in _findings(one) if item.model_copy(update={"call": None}) not in same]

    opposite = {"extra_effect": "missing_effect", "missing_effect": "extra_effect"}
    return apart(trial, other) + [
        item.model_copy(update={"kind": opposite.get(item.kind, item.kind), "call": None})
        for item in apart(other, trial)
    ]


def _findings(trial: Trial) -> list[Difference]:
    """Its differences, and the stored texts that the judge refused."""
    refused = [rubric for rubric in trial.rubrics if rubric.passed is False and rubric.call is not None]
    return trial.diff + [
        Difference(kind="wrong_value", field=last_part(rubric.about or ""), actual=rubric.text, call=rubric.call)
        for rubric in refused
        if not trial.passed
    ]


def _successes(calls: Sequence[Call], tool: str | None) -> list[int]:
    return [at for at, call in enumerate(calls) if call.tool == tool and not call.failed]


def _concerns(stake: Difference, cell: Cell, any_new_row: bool) -> bool:
    if stake.table != cell.table:
        return False
    whole_row = stake.field is None and not cell.new and stake.kind != "row_order"
    if stake.field != cell.field and not whole_row:
        return False
    if cell.new and any_new_row:
        return stake.kind != "extra_effect" or stake.field is not None
    if cell.new and stake.field is None and stake.kind == "missing_effect":
        return False
    return all(str(cell.key.get(column, value)) == str(value) for column, value in stake.key.items())


def by_the_grader(trial: Trial, other: Trial | None, stakes: Sequence[Difference]) -> Split | None:
    """Find where a trial went wrong from the grader's findings alone: its first wrong write, or what is missing."""
    if trial.state_passed and not stakes:
        return None if trial.passed == (other is None or other.passed) else Split("reply")
    splits = []
    for stake in stakes:
        start = 0 if stake.call is None else stake.call + 1
        tries = [at for at, call in enumerate(trial.calls) if at >= start and call.tool == stake.expected_tool]
        if tries and trial.calls[tries[-1]].failed:
            last_success = max((at for at in tries if not trial.calls[at].failed), default=-1)
            splits.append(Split("failed", next(at for at in tries if at > last_success)))
        elif stake.call is not None and stake.kind != "missing_effect":
            splits.append(Split("extra" if stake.kind == "extra_effect" else "different", stake.call))
    if splits:
        return min(splits, key=lambda split: split.call or 0)
    return Split("skipped") if any(stake.kind == "missing_effect" or stake.expected_tool for stake in stakes) else None
