"""What each call of a trial wrote, and which calls of two trials do the same job."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from thinkingbox_data.grading.documents import flattened
from thinkingbox_data.grading.repeats import request_text
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Call, Effect, Trial

Row = tuple[int | None, int | None]  # a call of each trial, side by side

_SAME_JOB = 0.5  # the likeness from which a call that wrote nothing is taken for a try at a write
_WEIGHTS = {"same tool": 1, "same call": 2, "partners": 100, "pinned": 100_000}


class Spot(NamedTuple):
    table: str
    row: str | None  # None for an added row, whose key is generated and may differ between trials
    field: str | None


@dataclass(eq=False)
class Cell:
    """One value that a call wrote. With no `field`, it is that the row was added or removed."""

    table: str
    key: Json
    field: str | None
    value: str
    new: bool  # the trial added the row
    lasts: bool = True  # no later call wrote over it

    @cached_property
    def spot(self) -> Spot:
        return Spot(self.table, None if self.new else _row_id(self.key), self.field)

    @property
    def fact(self) -> tuple[Spot, str]:
        return self.spot, self.value


class Trace:
    """A trial, prepared for comparing."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.calls = trial.calls
        self.writes: dict[int, list[Cell]] = {}
        rows: dict[tuple[str, str], dict[str | None, Cell]] = defaultdict(dict)
        for effect in trial.effects:
            row = rows[effect.table, _row_id(effect.key)]
            new = next(iter(row.values())).new if row else effect.before is None
            cells = [Cell(effect.table, effect.key, field, repr(value), new) for field, value in _written(effect)]
            for field in list(row) if effect.after is None else [cell.field for cell in cells]:
                if field in row:
                    row[field].lasts = False
            row |= {cell.field: cell for cell in cells}
            self.writes.setdefault(effect.call, []).extend(cells)

    def cells(self, call: int | None) -> list[Cell]:
        return [] if call is None else self.writes.get(call, [])

    @cached_property
    def requests(self) -> list[str]:
        """Each call as text that is equal for equal calls."""
        return list(map(request_text, self.calls))

    @cached_property
    def facts(self) -> set[tuple[Spot, str]]:
        return {cell.fact for cells in self.writes.values() for cell in cells}

    def distance(self, other: "Trace") -> tuple[int, int, int]:
        """How far apart two trials are: in what they wrote, then in their calls, then in how soon those differ."""
        mine, theirs = Counter(self.requests), Counter(other.requests)
        same = [one == two for one, two in zip(self.requests, other.requests, strict=False)]
        return len(self.facts ^ other.facts), ((mine - theirs) + (theirs - mine)).total(), -[*same, False].index(False)


def partners(mine: Trace, theirs: Trace) -> dict[int, int]:
    """Pairs my calls with those writes of theirs that they stand for, in whatever order they were made."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for options in (_writes_alike(mine, theirs), _tries_at_writes(mine, theirs)):
        for _, one, other in sorted(options, key=lambda option: (-option[0], *option[1:])):
            if one not in pairs and other not in taken:
                pairs[one] = other
                taken.add(other)
    return dict(sorted(pairs.items()))


def side_by_side(mine: Trace, theirs: Trace, pairs: dict[int, int], pinned: Row | None = None) -> list[Row]:
    """Line up the calls of two trials in order, with like beside like. Among unpaired calls, mine come first."""

    def weight(one: int, other: int) -> int:
        if pinned and (one == pinned[0] or other == pinned[1]):
            return _WEIGHTS["pinned"] if (one, other) == pinned else 0
        if one in pairs or one in mine.writes or other in theirs.writes:
            return _WEIGHTS["partners"] if pairs.get(one) == other else 0
        if mine.calls[one].tool != theirs.calls[other].tool:
            return 0
        return _WEIGHTS["same call" if mine.requests[one] == theirs.requests[other] else "same tool"]

    height, width = len(mine.calls), len(theirs.calls)
    best = [[0] * (width + 1) for _ in range(height + 1)]  # the most weight to be had from these two calls on
    for one in reversed(range(height)):
        for other in reversed(range(width)):
            together = weight(one, other) + best[one + 1][other + 1]
            best[one][other] = max(together, best[one + 1][other], best[one][other + 1])
    rows: list[Row] = []
    one = other = 0
    while one < height and other < width:
        if (gain := weight(one, other)) and best[one][other] == gain + best[one + 1][other + 1]:
            rows.append((one, other))
        else:
            rows.append((one, None) if best[one][other] == best[one + 1][other] else (None, other))
        one, other = one + (rows[-1][0] is not None), other + (rows[-1][1] is not None)
    return [*rows, *((rest, None) for rest in range(one, height)), *((None, rest) for rest in range(other, width))]


def calls_before_row(rows: Sequence[Row], row: Row) -> tuple[int, int]:
    """Count each side's calls before a row. A row that is not among the rows stands at the end."""
    above = rows[: rows.index(row)] if row in rows else rows
    return sum(one is not None for one, _ in above), sum(other is not None for _, other in above)


def last_part(name: str) -> str:
    """The last part of an argument's name, such as `status` of `item.status`. It may name a column."""
    return name.rpartition(".")[2]


def _writes_alike(mine: Trace, theirs: Trace) -> Iterator[tuple[float, int, int]]:
    """Whether two calls write alike: with one tool on one table, or with any tools on one field."""
    for one, my_cells in mine.writes.items():
        for other, their_cells in theirs.writes.items():
            same_tool = mine.calls[one].tool == theirs.calls[other].tool
            place = (lambda cell: cell.table) if same_tool else (lambda cell: cell.spot)
            if set(map(place, my_cells)) & set(map(place, their_cells)):
                facts = _overlap({cell.fact for cell in my_cells}, {cell.fact for cell in their_cells})
                yield 2 * same_tool + facts + _likeness(mine.calls[one], theirs.calls[other]), one, other


def _tries_at_writes(mine: Trace, theirs: Trace) -> Iterator[tuple[float, int, int]]:
    """My calls that failed or changed nothing, each with the write of theirs that it is most like."""
    reads = [
        (call.tool, request)
        for trace in (mine, theirs)
        for at, (call, request) in enumerate(zip(trace.calls, trace.requests, strict=True))
        if not call.failed and at not in trace.writes
    ]
    tools_that_read = {tool for tool, _ in reads}
    their_reads = {request for at, request in enumerate(theirs.requests) if at not in theirs.writes}
    their_reads -= {theirs.requests[at] for at in theirs.writes}
    for one, call in enumerate(mine.calls):
        if one in mine.writes or (not call.failed and mine.requests[one] in their_reads):
            continue
        alike = {at: _likeness(call, theirs.calls[at]) for at in theirs.writes if theirs.calls[at].tool == call.tool}
        least = max([_SAME_JOB if call.tool in tools_that_read else 0, *alike.values()])
        yield from ((call.failed, one, other) for other, likeness in alike.items() if likeness >= least)


def _likeness(one: Call, other: Call) -> float:
    """Rate from 0 to 1 how alike two calls are. It goes by words, so that SQL statements can be partly alike."""
    return _overlap(_words(one), _words(other))


def _words(call: Call) -> set[tuple[str, str]]:
    flat = flattened(call.arguments)
    return {(name, word) for name, value in flat.items() for word in ["", *re.findall(r"[\w.@-]+", str(value))]}


def _overlap(one: set[Any], other: set[Any]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0


def _written(effect: Effect) -> Iterator[tuple[str | None, Any]]:
    before, after = effect.before, effect.after
    if before is None or after is None:
        yield None, after is not None
    for field, value in (after or {}).items():
        if before is None or repr(before.get(field)) != repr(value):
            yield field, value


def _row_id(key: Json) -> str:
    return repr(sorted(key.items()))
