"""Finds the made-up values in row changes: the ids, tokens and times that another trial need not repeat."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from thinkingbox_data.grading.changes import Change, net_changes
from thinkingbox_data.grading.documents import identical, members, unpacked, value_at
from thinkingbox_data.grading.near_miss import tables_named_by
from thinkingbox_data.grading.rules.facts import TaskFacts
from thinkingbox_data.grading.rules.generated import text_patterns
from thinkingbox_data.grading.rules.generated.dates import days_to_date, days_to_time, is_date
from thinkingbox_data.grading.rules.generated.text_patterns import Span
from thinkingbox_data.grading.values import from_epoch, instant, is_plain_list, meaning, same
from thinkingbox_data.sandbox.environment import Table
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Call, Effect

Cell = tuple[Change, str]  # a row, and one of its columns or the dotted name of a part of one
_Place = tuple[int, str, str]  # a call, a table, and such a name

_ID_COLUMN = re.compile(r"(?i:(^|[_.])(id|uuid|guid|no|number|ref|seq))$|[a-z](Id|ID)$")
_TIME_COLUMN = re.compile(r"(?i:_at$|time|stamp|date|created|updated|modified)|At$")
_TIME_IN_TEXT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d[\d:.]*(?:Z|[-+]\d[\d:]*)?)?")
_INSERT_OF_ALL_COLUMNS = re.compile(r"\binto\s+\S+\s+(values|select|overriding)\b", re.IGNORECASE)
_CLOCK_SLACK = timedelta(days=1, hours=14)  # today's date, in some time zone, can be that far from now


@dataclass(frozen=True)
class PlayedCalls:
    """Calls that were made on a task's start state, and what they wrote."""

    calls: Sequence[Call]
    effects: Sequence[Effect]


@dataclass
class MadeUp:
    """Row changes, and which of their values the system made up. `cell in made_up` says whether one is such a value."""

    changes: list[Change]
    unrepeatable: set[Cell] = field(default_factory=set)  # random, or read from the clock
    filled_in: set[Cell] = field(default_factory=set)  # by the database, or marked so in a Python domain
    ids: set[Cell] = field(default_factory=set)  # of added rows
    references: set[Cell] = field(default_factory=set)  # these hold one of the ids
    days: dict[Cell, Any] = field(default_factory=dict)  # dates that are counted from today, and by how much
    texts: dict[Cell, Json] = field(default_factory=dict)  # the matcher for a text of which only a part is made up
    shuffled: set[Cell] = field(default_factory=set)  # lists that come out in another order each time
    written: dict[Cell, Any] = field(default_factory=dict)  # all of the smallest values, made up or not
    named_apart: set[Cell] = field(default_factory=set)  # other parts of JSON values that need a matcher of their own

    def __contains__(self, cell: Cell) -> bool:
        return any(cell in cells for cells in (self.ids, self.unrepeatable, self.filled_in, self.references))

    @cached_property
    def holders(self) -> set[Cell]:
        """The JSON values that have a part which is made up, or counted from today."""
        cells = (*self.unrepeatable, *self.filled_in, *self.ids, *self.references, *self.days, *self.shuffled)
        return _holders((*cells, *self.texts))

    @cached_property
    def taken_apart(self) -> set[Cell]:
        """The JSON values that a rule should ask for part by part."""
        return self.holders | _holders(self.named_apart)


def _holders(cells: Collection[Cell]) -> set[Cell]:
    return {(change, name[:place]) for change, name in cells for place, it in enumerate(name) if it == "."}


def made_up(
    played: PlayedCalls, facts: TaskFacts, again: Sequence[Effect] = (), when: datetime | None = None
) -> MadeUp:
    """Work out which of the values that some calls wrote were made up by the system.

    A value that the agent chose never counts as made up. `again` is what the same calls wrote on a second copy of the
    database. `when` is the time at which they were first made, and is now by default.
    """
    found, keys = MadeUp(net_changes(played.effects)), set[Cell]()
    plays, when = _TwoPlays(played.effects, again), (when or datetime.now(UTC)).astimezone()
    found.written = written = {
        (change, name): value
        for change in found.changes
        for column in (change.columns if change.after else ())
        for name, value in _values_in(change, column, plays, found)
    }
    renumbered = _renumbered(found.changes)
    for cell, value in written.items():
        change, name = cell
        table = facts.tables.get(change.table) or Table(change.table, {}, tuple(change.key))
        calls, other_values = played.calls[: change.writer(name) + 1], plays.other_values(cell)
        was_given = _was_given(value, name, table, calls[-1])
        varies = bool(other_values) and not (was_given and any(identical(value, it) for it in other_values))
        if not varies and (was_given or cell in renumbered or _is_foreign(name, table, facts)):
            continue
        if varies or (facts.has_clock and _is_near(value, name, when)):
            found.unrepeatable.add(cell)
        elif _is_filled_in(cell, table, facts):
            found.filled_in.add(cell)
        if facts.has_clock and not facts.now and (days := _days(cell, table, when, calls, other_values)) is not None:
            found.days[cell] = days
        if change.kind == "added" and table.key == (name,) and (cell in found or _is_named_id(value, name)):
            keys.add(cell)
    # Another made-up value, such as an invoice number, is an id too, unless it only repeats a key.
    repeats = _holding(keys, found, facts)
    found.ids = keys | {cell for cell in written if cell in found and cell not in repeats and _could_be_id(*cell)}
    found.references = _holding(found.ids, found, facts)
    made = {str(written[cell]) for cell in found.unrepeatable | found.ids}
    counted = {str(written[cell])[:10] for cell in found.days}  # these are graded where they stand alone
    for cell, value in written.items():
        if isinstance(value, str) and not instant(value) and (cell in found or facts.has_clock):
            call, others = played.calls[cell[0].writer(cell[1])], plays.other_values(cell)
            free = list(text_patterns.holding(value, made)) if cell in found.references else []
            if facts.has_clock:
                free += _clock_readings(value, call, when, counted)
            words = _given_words([value, *others], call, made) if cell in found else []
            if matcher := _text_matcher(value, others if cell in found.unrepeatable else [], free, words):
                found.texts[cell] = matcher
    return found


def _renumbered(changes: Sequence[Change]) -> set[Cell]:
    """The keys that an update gave to old rows. Such a row shows as removed and added again by one call."""

    def apart_from_key(change: Change) -> tuple[int, str, str]:
        rest = {column: value for column, value in change.row.items() if column not in change.key}
        return change.writer(), change.table, repr(rest)

    removed = {apart_from_key(change) for change in changes if change.kind == "removed"}
    return {(it, name) for it in changes if it.kind == "added" and apart_from_key(it) in removed for name in it.key}


def _clock_readings(text: str, call: Call, when: datetime, dates: Collection[str]) -> list[Span]:
    """The spans of a text that hold today's date, the time or one of `dates`, except those that the call passed in."""
    spans = [*text_patterns.of_today(text, when), *text_patterns.holding(text, dates)]
    spans += text_patterns.times_of_day(text, when)
    return [(start, end) for start, end in spans if text[start:end] not in str(call.arguments)]


def _text_matcher(text: str, others: Sequence[Any], free: list[Span], words: list[str]) -> Json:
    """Build a matcher for a text, leaving open its `free` spans and the parts that differ from `others`.

    The `words` that the agent gave are required too, even where no such pattern can be written.
    """
    varying = text_patterns.differing(text, others) if others else []
    pattern = None if varying is None else text_patterns.pattern_of(text, [*free, *varying])
    lost = [it for it in words if text_patterns.escaped(it) not in (pattern or "")]
    if len(lost) == 1:
        return {"contains": lost[0]} | ({"matches": pattern} if pattern else {})
    anywhere = "".join(rf"(?=[\s\S]*{text_patterns.escaped(it)})" for it in lost)
    return {"matches": f"^{anywhere}{(pattern or '').removeprefix('^')}"} if pattern or lost else {}


class _TwoPlays:
    """The values that each call wrote on a first copy of the database, and on a second."""

    def __init__(self, effects: Sequence[Effect], again: Sequence[Effect]) -> None:
        self._first, self._second = _values_written(effects if again else ()), _values_written(again)
        self._other_values: dict[_Place, list[Any]] = {}

    def both(self, cell: Cell) -> tuple[list[Any], list[Any]]:
        """The values that the cell's call wrote to its column, in the first play and in the second.

        Both lists are empty if the two plays wrote different numbers of values.
        """
        first, second = (play.get(_place(cell), []) for play in (self._first, self._second))
        return (first, second) if len(first) == len(second) else ([], [])

    def other_values(self, cell: Cell) -> list[Any]:
        """The values of the second play if they differ from those of the first. Otherwise empty."""
        if (place := _place(cell)) not in self._other_values:
            first, second = self.both(cell)
            self._other_values[place] = [] if _spelled(first) == _spelled(second) else second
        return self._other_values[place]


def _place(cell: Cell) -> _Place:
    change, name = cell
    return change.writer(name), change.table, name


def _spelled(values: Sequence[Any]) -> list[str]:
    return sorted(json.dumps(value, sort_keys=True) for value in values)


def _values_written(effects: Sequence[Effect]) -> dict[_Place, list[Any]]:
    values = defaultdict(list)
    for effect in effects:
        pending = [(column, unpacked(value)) for column, value in (effect.after or {}).items()]
        while pending:
            name, value = pending.pop()
            values[effect.call, effect.table, name].append(value)
            pending += [(f"{name}.{key}", item) for key, item in members(value).items()]
    return values


def parts_of(change: Change, name: str) -> list[str]:
    """The dotted names one step into a JSON value. There are none for a blob, or where a key cannot be named."""
    value = value_at(change.after, name)
    inner = members(unpacked(value) if name in change.row else value)
    can_be_named = all(key and identical(value_at(change.after, f"{name}.{key}"), it) for key, it in inner.items())
    return [f"{name}.{key}" for key in inner] if can_be_named and inner.keys() != {"hex"} else []


def _values_in(change: Change, name: str, plays: _TwoPlays, found: MadeUp) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each smallest part that was written to a column.

    A JSON value is taken apart only as far as it has the same shape in both plays.
    """
    if (value := value_at(change.after, name)) is None or not change.touches(name):
        return
    if parts := parts_of(change, name):
        first, second = plays.both((change, name))
        if _spelled([sorted(members(it)) for it in first]) != _spelled([sorted(members(it)) for it in second]):
            parts = []
        elif plays.other_values((change, name)) and _differ_in_order(first, second):
            found.shuffled.add((change, name))
            return
    for part in parts:
        yield from _values_in(change, part, plays, found)
    if not parts:
        yield name, value


def _differ_in_order(first: list[Any], second: list[Any]) -> bool:
    """Whether two plays wrote lists of the same plain values."""
    are_lists = all(map(is_plain_list, (*first, *second)))
    return are_lists and _spelled(list(map(_spelled, first))) == _spelled(list(map(_spelled, second)))


def _last_step(name: str) -> str:
    """The last key in a dotted name, skipping list positions: `items.0` gives `items`."""
    return next((step for step in reversed(name.split(".")) if not step.isdecimal()), name)


def _is_foreign(name: str, table: Table, facts: TaskFacts) -> bool:
    others = [other for other in facts.tables if other != table.name]
    return name in table.references or bool(tables_named_by(_last_step(name), others))


def _is_filled_in(cell: Cell, table: Table, facts: TaskFacts) -> bool:
    """Whether a column filled itself with a value that depends on the rows before it, such as a serial number.

    A Python domain marks such columns. In a database, a default applies only to a new row, and even there the server
    may have given a value of its own. So only an id is free: whatever else a default makes is random, a time, or the
    same in every trial.
    """
    change, name = cell
    if name not in table.generated or not facts.has_clock:
        return name in table.generated
    inserted, value = change.effects[0].after or {}, change.row[name]
    if change.kind != "added" or not identical(inserted.get(name), value):
        return False
    own_ids = [str(inserted[it]) for it in table.key if it in table.generated]
    spells_id = isinstance(value, str) and any(re.fullmatch(rf"\D+0*{re.escape(it)}", value) for it in own_ids)
    return (name in table.key and not instant(value)) or spells_id or _is_named_id(value, name)


def _is_named_id(value: Any, name: str) -> bool:
    return bool(_ID_COLUMN.search(name)) and type(value) in (int, str) and not instant(value)


def _days(cell: Cell, table: Table, when: datetime, calls: Sequence[Call], other_values: Sequence[Any]) -> Any:
    change, name = cell
    value = value_at(change.after, name)
    if other_values and from_epoch(value) != value:
        return days_to_time(from_epoch(value), when, list(map(from_epoch, other_values)))
    if not is_date(value):
        return days_to_time(value, when, other_values)
    if other_values and when.date() == datetime.now(when.tzinfo).date():  # random
        return None
    days = days_to_date(value, value_at(change.before, name), when, calls)
    return None if days == 0 and change.kind == "added" and name in table.generated else days


def _could_be_id(change: Change, name: str) -> bool:
    value = value_at(change.after, name)
    return change.kind == "added" and not instant(value) and (isinstance(value, str) or bool(_ID_COLUMN.search(name)))


def _holding(ids: set[Cell], found: MadeUp, facts: TaskFacts) -> set[Cell]:
    """The other cells that hold one of these ids."""
    written = found.written
    new = {cell: (cell[0].table, str(written[cell])) for cell in ids}
    renaming = facts.renamer(dict.fromkeys(new.values(), "\0"), random={new[it] for it in ids & found.unrepeatable})
    return {
        it for it, value in written.items() if it not in ids and renaming.applied(value, _last_step(it[1])) != value
    }


def _given_words(texts: Sequence[Any], call: Call, made: Collection[str]) -> list[str]:
    """The call's text arguments that appear in what it wrote, in both plays.

    Any that hold a made-up value are left out.
    """
    given = dict.fromkeys(
        it for _, it in _leaves(call.arguments) if isinstance(it, str) and re.search(r"[^\W\d]{2}", it)
    )
    return [
        words
        for words in given
        if _has_word(texts[0], words) and (len(texts) == 1 or any(_has_word(str(it), words) for it in texts[1:]))
        if not any(_has_word(words, value) for value in made)
    ]


def _has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _was_given(value: Any, name: str, table: Table, call: Call) -> bool:
    """Whether a value is among a call's arguments, or is a word of one."""
    column, leaves = _last_step(name), list(_leaves(call.arguments))
    if str(value).isdecimal() and (not column.endswith("_id") or tables_named_by(column, [table.name])):
        # A row's own number often turns up in an argument by chance, so it counts only along with its column's name.
        statements = [it for _, it in leaves if _has_word(str(it), column) or _INSERT_OF_ALL_COLUMNS.search(str(it))]
        named = [it for key, it in leaves if key == column or tables_named_by(key, [table.name])]
        return any(same(it, value) for it in named) or any(_has_word(str(it), str(value)) for it in statements)
    meant, spelled = meaning(value), str(value).lower()
    return any(
        meaning(given) == meant
        or _has_word(str(given).lower().replace("''", "'"), spelled)
        or (isinstance(meant, datetime) and meant in map(instant, _TIME_IN_TEXT.findall(str(given))))
        for _, given in leaves
    )


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from (leaf for key, item in value.items() for leaf in _leaves(item, key))
    elif isinstance(value, list):
        yield from (leaf for item in value for leaf in _leaves(item, name))
    elif value is not None:
        yield name, value


def _is_near(value: Any, name: str, when: datetime) -> bool:
    if type(value) in (int, float) and _TIME_COLUMN.search(name):  # seconds or milliseconds since 1970
        return any(abs(value - when.timestamp() * unit) < _CLOCK_SLACK.total_seconds() * unit for unit in (1, 1000))
    return (time := instant(value)) is not None and abs(time - when) < _CLOCK_SLACK
