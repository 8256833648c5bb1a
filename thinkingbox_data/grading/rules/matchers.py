"""Matchers: what a rule requires of one column. Each is a plain value, or a mapping of tests that must all hold."""

import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain, product
from typing import Any
from unicodedata import normalize

from thinkingbox_data.errors import quoted, unknown
from thinkingbox_data.grading.column_types import UNKNOWN, ColumnType
from thinkingbox_data.grading.documents import identical, unpacked
from thinkingbox_data.grading.values import as_written, from_epoch, instant, meaning, same
from thinkingbox_data.tasks import Json

MATCHERS = (
    *("any_of", "between", "contains", "matches", "not", "any", "judge", "equals", "exactly"),
    *("ref", "new_row", "days_from_now"),
)
TAKE_TEXT = ("contains", "matches", "judge", "new_row")

_DATE_LENGTH = len("2025-10-01")

# The ways in which a value can match. Each way lists the questions that the judge must answer with yes. So [] means
# that the value does not match, and [()] that it matches without a judge.
Ways = list[tuple[str, ...]]


class RuleError(ValueError):
    """A fault in a task's rules. `field` says where it is, as in `expect[1].values.amount`."""

    def __init__(self, field: str, problem: object) -> None:
        super().__init__(str(problem))
        self.field = field


@dataclass(frozen=True)
class Scope:
    """What matchers know of a trial besides the value in hand."""

    keys: Mapping[str, Any] = field(default_factory=dict)  # what each `ref` stands for, by `ref_name`
    new_keys: Mapping[str, Collection[Any]] = field(default_factory=dict)  # of the rows that it added, by table
    times: Sequence[datetime] = ()  # the times that count as now, in each time zone that the server may be in


NO_SCOPE = Scope()


def ref_name(ref: Json) -> str:
    return json.dumps(ref, sort_keys=True)


def ways(matcher: Any, value: Any, column: ColumnType = UNKNOWN, scope: Scope = NO_SCOPE) -> Ways:
    """The ways in which a value meets a matcher. There are none if it does not."""
    if not isinstance(matcher, dict):
        return [()] if same(matcher, value, column) else []
    parts = [_ways(name, argument, value, column, scope) for name, argument in matcher.items()]
    return [tuple(chain(*way)) for way in product(*parts)]


def _ways(name: str, argument: Any, value: Any, column: ColumnType, scope: Scope) -> Ways:
    if name == "judge":
        return [] if value is None else [(argument,)]
    if name == "any_of":
        found = [way for option in argument for way in ways(option, value, column, scope)]
        return [()] if () in found else found
    return [()] if _holds(name, argument, value, column, scope) else []


def _holds(name: str, argument: Any, value: Any, column: ColumnType, scope: Scope) -> bool:
    bare = column.unpadded(value) if isinstance(value, str) else value
    match name:
        case "not":
            return not ways(argument, value, column, scope)
        case "between":
            return _is_between(bare, *argument)
        case "contains" if is_ref(argument):
            key = scope.keys.get(ref_name(argument["ref"]))
            return key is not None and _names_key(as_text(value), str(key))
        case "contains" if isinstance(items := unpacked(value) if column.holds == "document" else value, list):
            return any(same(argument, item, column.item) for item in items)
        case "contains":
            return value is not None and normalize("NFC", argument) in normalize("NFC", as_text(value))
        case "matches":
            return value is not None and bool(re.search(argument, as_text(bare)))
        case "equals":
            return same(argument, value, column)
        case "exactly":
            return argument in (value, bare) if isinstance(argument, str) else _is_exactly(argument, unpacked(value))
        case "ref":
            return _is_key(value, [scope.keys[it]] if (it := ref_name(argument)) in scope.keys else [], column)
        case "new_row":
            return _is_key(value, scope.new_keys.get(argument, ()), column)
        case "days_from_now":
            return any(ways(argument, days) for days in days_from(scope.times, value))
    return name == "any"


def _names_key(text: str, key: str) -> bool:
    """Whether a key stands whole in a text. 7 is in "order 7." and in "/7/items", but not in 17, 7.50 or 7:30."""
    return bool(re.search(rf"(?<![^\W_])(?<!\d[.:]){re.escape(key)}(?![^\W_])(?![.:]\d)", text))


def _is_exactly(wanted: Any, stored: Any) -> bool:
    """Whether two values are equal for `exactly`. 1 equals 1.0, but inside a JSON value true does not equal 1."""

    def truths(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: truths(item) for key, item in value.items()}
        return [truths(item) for item in value] if isinstance(value, list) else isinstance(value, bool)

    return bool(wanted == stored) and (not isinstance(wanted, list | dict) or identical(truths(wanted), truths(stored)))


def _is_key(value: Any, keys: Collection[Any], column: ColumnType) -> bool:
    return value is not None and any(same(key, value, column) for key in keys)


def days_from(times: Sequence[datetime], value: Any) -> list[int]:
    """How many calendar days a stored date or time lies after each of the `times`."""
    if (when := as_written(from_epoch(value))) is None:
        return []
    try:
        return [((when.astimezone(now.tzinfo) if when.tzinfo else when).date() - now.date()).days for now in times]
    except OverflowError:  # the first or last day of the calendar
        return []


def _is_between(value: Any, low: Any, high: Any) -> bool:
    # Rounding noise is ignored only if the stored value is a float. Otherwise every digit of the two ends counts.
    ends = (repr(it) if isinstance(it, float) and not isinstance(value, float) else it for it in (low, high))
    point, (start, end) = meaning(value), map(meaning, ends)
    if type(point) is not type(end if start is None else start):
        return False
    if instant(high) and len(high) == _DATE_LENGTH:  # all of the last day
        return bool((start is None or start <= point) and point - end < timedelta(days=1))
    return (start is None or start <= point) and (end is None or point <= end)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def asks_judge(matcher: Any) -> bool:
    return any(arguments_of("judge", matcher))


def arguments_of(name: str, matcher: Any) -> Iterator[Any]:
    """Yield the argument of each matcher called `name` inside `matcher`, including nested ones."""
    if isinstance(matcher, dict):
        yield from [matcher[name]] if name in matcher else ()
        yield from (found for inner in _inner(matcher) for found in arguments_of(name, inner))


def plain_values(matcher: Any) -> Iterator[Any]:
    if isinstance(matcher, dict):
        yield from chain(*map(plain_values, _inner(matcher)))
    else:
        yield matcher


def _inner(matcher: dict[str, Any]) -> Iterator[Any]:
    yield from matcher.get("any_of", ())
    if "not" in matcher:
        yield matcher["not"]
    if is_ref(matcher.get("contains")):
        yield matcher["contains"]


def validate(matcher: Any, field: str) -> None:
    """Raise RuleError if a matcher is malformed."""
    if not isinstance(matcher, dict):
        return
    if not matcher:
        raise RuleError(field, "This is empty. Give a value, or {any: true} to allow any.")
    for name, argument in matcher.items():
        place = f"{field}.{name}"
        if name not in MATCHERS:
            raise RuleError(place, f"{unknown('matcher', name, MATCHERS)} A stored mapping goes under `equals`.")
        if name == "contains" and isinstance(argument, dict) and argument.keys() == {"ref"}:
            validate(argument, place)
        elif problem := _problem(name, argument):
            raise RuleError(place, problem)
        for number, option in enumerate(argument if name == "any_of" else (), start=1):
            validate(option, f"{place}[{number}]")
        if name == "ref":
            [(table, where)] = argument.items()
            for column, inner in where.items():
                validate(inner, f"{place}.{table}.{column}")
                if asks_judge(inner) or any(arguments_of("new_row", inner)):
                    raise RuleError(f"{place}.{table}.{column}", "A ref cannot use `judge` or `new_row`.")
        if name == "not":
            validate(argument, place)
            if asks_judge(argument):
                raise RuleError(place, "`judge` cannot stand under `not`. Ask the opposite question.")


def _problem(name: str, argument: Any) -> str | None:
    if name == "any" and argument is not True:
        return "Write {any: true}."
    if name == "any_of" and not (isinstance(argument, list) and argument):
        return "Expected a list of the values that will do, such as [hold, pending]."
    if name == "not" and isinstance(argument, list) and argument:
        return "To rule out each of several values, write {not: {any_of: [...]}}. For one list, {not: {equals: [...]}}."
    if name in TAKE_TEXT and not (isinstance(argument, str) and argument):
        return "Expected text."
    if name == "between":
        return _problem_of_range(argument)
    if name == "ref" and not is_ref({name: argument}):
        return "Expected a table and the columns of one row, such as {ref: {orders: {number: 1031}}}."
    if name == "days_from_now" and not _is_days(argument):
        return "Expected a whole number of days, such as 14, or a range such as {between: [13, 15]}."
    if name == "matches":
        try:
            with warnings.catch_warnings(action="ignore"):
                re.compile(argument)
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            return f"{quoted(argument)} is not a regular expression: {error}."
    return None


def is_ref(value: Any) -> bool:
    """Whether a value has the form `{ref: {table: {column: value}}}`."""
    match value:
        case {"ref": dict(ref)} if len(value) == len(ref) == 1:
            return all(isinstance(where, dict) and where for where in ref.values())
    return False


def _is_days(days: Any) -> bool:
    match days:
        case {"between": list(ends)} if len(days) == 1:
            return not _problem_of_range(ends) and all(end is None or type(end) is int for end in ends)
    return type(days) is int


def _problem_of_range(ends: Any) -> str | None:
    points = [meaning(end) for end in ends if end is not None] if isinstance(ends, list) and len(ends) == 2 else []
    if {type(point) for point in points} not in ({Decimal}, {datetime}):
        return "Expected two numbers or two times, such as [20, 21]. One end may be null."
    return "The lower end goes first." if points[0] > points[-1] else None


def in_words(matcher: Any) -> str:
    """A matcher as a phrase that can follow "is" or "expected"."""
    if not isinstance(matcher, dict):
        return shown(matcher)
    return " and ".join(_in_words(name, argument) for name, argument in matcher.items())


def _in_words(name: str, argument: Any) -> str:
    match name:
        case "any_of":
            return _either(map(in_words, argument))
        case "between":
            low, high = map(shown, argument)
            open_ended = f"at most {high}" if argument[0] is None else f"at least {low}"
            return open_ended if None in argument else f"between {low} and {high}"
        case "not":
            return f"not ({in_words(argument)})" if isinstance(argument, dict) else f"not {shown(argument)}"
        case "any":
            return "anything"
        case "ref":
            [(table, where)] = argument.items()
            return f"the key of the row in {table} where {columns_in_words(where)}"
        case "contains" if is_ref(argument):
            return f"something that contains {in_words(argument)}"
        case "new_row":
            return f"the key of a row that was added to {argument}"
        case "days_from_now":
            return f"{in_words(argument)} day{'s' * (argument != 1)} from now"
    words = {
        "contains": "something that contains ",
        "matches": "text that matches ",
        "judge": "text that gets a yes to ",
        "exactly": "exactly ",
        "equals": "",
    }
    return words[name] + shown(argument)


def columns_in_words(columns: Json) -> str:
    return "; ".join(f"{column} is {in_words(matcher)}" for column, matcher in columns.items())


def _either(options: Iterable[str]) -> str:
    *others, last = options
    return f"{', '.join(others)} or {last}" if others else last


def shown(value: Any) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else quoted(value)
