"""A near miss: a failed state that is right but for generated ids, row order and the times that tools stamp.

Generated ids may differ, but rows must point at the same things. So this looks for a pairing of the trial's new rows
with the expected ones under which every reference still holds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from thinkingbox_data.grading.verdict import graded_rows
from thinkingbox_data.sandbox.rows import Generated, Row, Stamped, marked
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.tasks import Json

_MAX_STEPS = 20_000  # only many rows that are alike can come near it


@dataclass(frozen=True, eq=False)
class _Record:
    table: type[Row]
    old_key: tuple[str, ...] | None  # None for a row that the start state lacks
    generated: dict[str, str]
    values: Json


_Pairs = list[tuple[_Record, _Record]]


def is_near_miss(actual: Sandbox, expected: Sandbox) -> bool:
    """For a trial whose state has failed."""
    names = sorted(actual.written_tables | expected.written_tables)
    got, wanted = _records(actual, names), _records(expected, names)
    if len(got) != len(wanted):
        return False
    made_up = {value for record in got + wanted for value in record.generated.values()}
    options = [[(mine, theirs) for mine in got if _alike(mine, theirs, made_up)] for theirs in wanted]
    if not all(options):
        return False
    # A new ticket "6" does not make every "6" a reference to it: there may be a user "6" too.
    old_ids = {part for rows in actual.start.values() for key in rows for part in key}
    return any(_references_hold(pairs, made_up, old_ids) for pairs in _pairings(options))


def _records(sandbox: Sandbox, names: Sequence[str]) -> list[_Record]:
    records = []
    for name in names:
        table = sandbox.world.domain.tables[name]
        for key, row in graded_rows(table, sandbox.rows(name)).items():
            old_key = text_key if (text_key := tuple(map(str, key))) in sandbox.start[name] else None
            generated = {} if old_key else {c: str(row[c]) for c in marked(table, Generated) if row.get(c) is not None}
            loose = generated.keys() | marked(table, Stamped)
            # When a tool stamped a column is let off; whether it did is not.
            values = {column: value is None if column in loose else value for column, value in row.items()}
            records.append(_Record(table, old_key, generated, values))
    return records


def _alike(mine: _Record, theirs: _Record, made_up: set[str]) -> bool:
    return (mine.table, mine.old_key) == (theirs.table, theirs.old_key) and all(
        one == other or {str(one), str(other)} <= made_up for one, other in _value_pairs(mine, theirs)
    )


def _pairings(options: list[_Pairs]) -> Iterator[_Pairs]:
    settled = [pairs[0] for pairs in options if len(pairs) == 1]
    open_choices = [pairs for pairs in options if len(pairs) > 1]
    steps = count()

    def extend(chosen: _Pairs, rest: list[_Pairs]) -> Iterator[_Pairs]:
        if not rest:
            yield chosen
            return
        for pair in rest[0]:
            if next(steps) < _MAX_STEPS and all(pair[0] is not taken for taken, _ in chosen):
                yield from extend([*chosen, pair], rest[1:])

    if len({id(mine) for mine, _ in settled}) == len(settled):
        yield from extend(settled, open_choices)


def _references_hold(pairs: _Pairs, made_up: set[str], old_ids: set[str]) -> bool:
    renamed = {
        (mine.generated[column], theirs.generated[column]) for mine, theirs in pairs for column in mine.generated
    }
    return all(
        (str(one), str(other)) in renamed or (one == other and (str(one) not in made_up or str(one) in old_ids))
        for mine, theirs in pairs
        for one, other in _value_pairs(mine, theirs)
    )


def _value_pairs(mine: _Record, theirs: _Record) -> Iterator[tuple[Any, Any]]:
    return zip(mine.values.values(), theirs.values.values(), strict=True)
