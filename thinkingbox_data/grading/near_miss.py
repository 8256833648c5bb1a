"""Detects a near miss: a failed state that is right except for generated ids, row order and time stamps.

Generated ids may differ, but rows must point at the same things. So this looks for a pairing of the trial's new rows
with the expected ones under which every reference still holds.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Protocol

from thinkingbox_data.grading.changes import Names
from thinkingbox_data.grading.verdict import graded_rows
from thinkingbox_data.sandbox.rows import Generated, Key, Stamped, marked
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.sandbox.store import State
from thinkingbox_data.tasks import Json

_MAX_STEPS = 20_000  # only many rows that are alike can come near it
_STAND_IN = re.compile("\0[^\0]*\0")  # what takes the place of a generated id
_FEWEST_RANDOM_DIGITS = 6  # a shorter number may turn up in a text by chance
_REFERENCE = re.compile(r"([^_]+)_ids?$")

NewId = tuple[str, str]  # a table, and an id that was made up for one of its rows


class Renaming:
    """Replaces the ids of new rows with other names, wherever a value refers to them.

    A domain's tables declare no foreign keys, so a reference is recognised by its value and its column's name. An id
    such as `REQ-0007` is a reference wherever it stands as a whole word. A bare number need not be: besides a new
    ticket 6, there may be a user 6 and a quantity of 6. So a number counts in a column named after its table
    (`ticket_id`), and in any other `_id` column only if no starting row has that id. A long number that was drawn
    at `random` is no coincidence, so it counts anywhere.

    For a database, `foreign_keys` gives the tables that each column points into. They replace that last guess, and
    `start` then only needs to name the tables.
    """

    def __init__(
        self,
        start: State,
        names: Mapping[NewId, str],
        foreign_keys: Mapping[str, Collection[str]] | None = None,
        random: Collection[NewId] = (),
    ) -> None:
        self._start = start
        self._foreign_keys = foreign_keys
        self._numbers = {new: name for new, name in names.items() if new[1].isdecimal()}
        doubtful = self._numbers.keys() - {new for new in random if len(new[1]) >= _FEWEST_RANDOM_DIGITS}
        self._words = {new[1]: name for new, name in names.items() if new[1] and new not in doubtful}
        longest_first = sorted(self._words, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def applied(self, value: Any, column: str = "", own_tables: Collection[str] = ()) -> Any:
        """`value` with new names in place of the ids. A plain `id` is that of a row in `own_tables`."""
        if isinstance(value, dict):
            return {name: self.applied(item, name, own_tables) for name, item in value.items()}
        if isinstance(value, list):
            return [self.applied(item, column, own_tables) for item in value]
        if type(value) in (str, int) and str(value).isdecimal():
            name = self._name_of_number(str(value), column, own_tables) or self._words.get(str(value))
            return value if name is None else int(name) if type(value) is int and name.isdecimal() else name
        if isinstance(value, str) and self._words:
            return self._pattern.sub(lambda match: self._words[match[0]], value)
        return value

    def _name_of_number(self, number: str, column: str, own_tables: Collection[str]) -> str | None:
        tables: Iterable[str] = own_tables if column == "id" else self._tables_meant(number, column)
        names = {self._numbers[table, number] for table in tables if (table, number) in self._numbers}
        return names.pop() if len(names) == 1 else None

    def _tables_meant(self, number: str, column: str) -> list[str]:
        named = tables_named_by(column, self._start)
        if self._foreign_keys is not None:
            return list(self._foreign_keys.get(column, named))
        return named or (list(self._start) if _REFERENCE.search(column) and not self._is_old_id(number) else [])

    def _is_old_id(self, number: str) -> bool:
        return any(rows.has_key_part(number) for rows in self._start.values())


class Renamer(Protocol):
    """Makes a `Renaming` for one task's tables."""

    def __call__(self, names: Mapping[NewId, str], *, random: Collection[NewId] = ()) -> Renaming: ...


def tables_named_by(column: str, tables: Iterable[str]) -> list[str]:
    """The tables that a column's name refers to. For example, `ticket_id` refers to `tickets` and `desk_tickets`."""
    if not (match := _REFERENCE.search(column)):
        return []
    plurals = (match[1], f"{match[1]}s", f"{match[1]}es", f"{match[1].removesuffix('y')}ies")
    return [table for table in tables if table.rpartition("_")[2] in plurals]


@dataclass(frozen=True, eq=False)
class Record:
    table: str
    old_key: tuple[str, ...] | None  # None for a row that the start state lacks
    generated: dict[str, str]
    values: Json


_Pairs = list[tuple[Record, Record]]
_Reading = Callable[[Json], object]


def is_near_miss(actual: Sandbox, expected: Sandbox, ignored: Names | None = None) -> bool:
    """Whether a state that has failed is right except for generated ids, row order and time stamps."""
    ignored = ignored or Names(())
    names = [name for name in sorted(actual.written_tables | expected.written_tables) if not ignored.has(name)]
    touched = {(effect.table, _as_text(effect.key.values())) for effect in (*actual.effects, *expected.effects)}
    keys = {name: actual.keys_to_compare(expected, name) for name in names}
    got, wanted = (_records(sandbox, keys, touched, ignored) for sandbox in (actual, expected))
    return same_but_for_ids(got, wanted, partial(Renaming, actual.start))


def same_but_for_ids(got: list[Record], wanted: list[Record], renamer: Renamer, read: _Reading = dict) -> bool:
    """Whether two sets of rows are equal once their generated ids are matched up.

    `read` is applied to each row's values before they are compared.
    """
    if len(got) != len(wanted):
        return False
    mine, theirs = _outlines(got, renamer, read), _outlines(wanted, renamer, read)
    options = [[(one, other) for one in got if mine[one] == theirs[other]] for other in wanted]
    return all(options) and any(_references_hold(pairs, renamer, read) for pairs in _pairings(options))


def _records(
    sandbox: Sandbox, tables: Mapping[str, set[Key] | None], touched: set[tuple[str, Key]], ignored: Names
) -> list[Record]:
    records = []
    for name, keys in tables.items():
        table = sandbox.world.domain.tables[name]
        for key, row in graded_rows(table, sandbox.rows(name, keys)).items():
            if (name, text_key := _as_text(key)) not in touched:
                continue
            old_key = text_key if text_key in sandbox.start[name] else None
            generated = {} if old_key else {c: str(row[c]) for c in marked(table, Generated) if row.get(c) is not None}
            loose = generated.keys() | marked(table, Stamped)
            graded = {column: ignored.rest_of(name, column, row) for column in row if not ignored.has(name, column)}
            # For a generated or stamped column, compare only whether it was filled in, and not its value.
            values = {column: value is None if column in loose else value for column, value in graded.items()}
            records.append(Record(name, old_key, generated, values))
    return records


def _as_text(key: Iterable[object]) -> tuple[str, ...]:
    return tuple(map(str, key))


def _outlines(records: list[Record], renamer: Renamer, read: _Reading) -> dict[Record, object]:
    """Each row with every generated id replaced by its table's name. Only rows with equal outlines can be paired."""
    blurred = {(record.table, new): f"\0{record.table}\0" for record in records for new in record.generated.values()}
    renaming = renamer(blurred)
    return {record: (record.table, record.old_key, read(_renamed(record, renaming))) for record in records}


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


def _references_hold(pairs: _Pairs, renamer: Renamer, read: _Reading) -> bool:
    """Whether the rows of each pair are equal, once the two have been given the same name in place of their ids."""
    names: tuple[dict[NewId, str], dict[NewId, str]] = ({}, {})
    for number, pair in enumerate(pairs):
        for side, record in zip(names, pair, strict=True):
            # `id` wins: it is what a reference means, should another generated column have the same value.
            for column, new in record.generated.items():
                if column == "id" or (record.table, new) not in side:
                    side[record.table, new] = f"\0{number}\0"
    mine, theirs = map(renamer, names)
    return all(read(_renamed(one, mine)) == read(_renamed(other, theirs)) for one, other in pairs)


def _renamed(record: Record, renaming: Renaming) -> Json:
    return {column: _in_order(value) for column, value in renaming.applied(record.values).items()}


def _in_order(value: object) -> object:
    """Sort a list, since renaming ids can change its order. This covers ids listed in text, such as "REQ-1,REQ-2"."""
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return sorted(value, key=lambda item: (isinstance(item, str), item))
    if isinstance(value, str) and "\0" in value and not (between := _STAND_IN.sub("", value)).strip(",; "):
        return sorted(_STAND_IN.findall(value)), between
    return value
