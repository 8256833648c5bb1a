"""Reads a task's rules from its `check` and its `rules_json`. The JSON has the same keys and shape as the YAML."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from thinkingbox_data.errors import InputError, unknown
from thinkingbox_data.grading.changes import KINDS, Kind
from thinkingbox_data.grading.rules import matchers
from thinkingbox_data.grading.rules.matchers import RuleError, columns_in_words
from thinkingbox_data.tasks import Json, Task

RULE_KEYS = ("expect", "any_of", "must_call", "never_writes", "calls")
CALL_KEYS = ("tool", "arguments", "count", "optional")
ALWAYS = "always"  # the scenario's own rules, of which each of its tasks holds a copy
ALWAYS_KEYS = ("calls", "never_writes")
ROW_KEYS = (*KINDS, "where", "values", "count", "optional")
ANY_ROWS = "any_rows"  # not a YAML key: it is set for a task that has neither expected calls nor `expect`
MAX_OPTIONAL_GROUPS = 8  # optional rules of several rows, each of which doubles the pairings to try

_PREPOSITIONS = {"added": "to", "changed": "in", "removed": "from"}
_FUNCTION = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*")


@dataclass(frozen=True)
class RowRule:
    name: str  # where it stands in its task, such as expect[2]
    kind: Kind
    table: str
    where: Json  # asked of the row as the trial found it
    values: Json  # asked of the row as the trial left it
    least: int = 1
    most: int | None = 1
    optional: bool = False

    def matchers(self) -> Iterator[tuple[str, str, Any]]:
        """Yield (part, column, matcher) for each matcher in the rule. The part is "where" or "values"."""
        for part, columns in (("where", self.where), ("values", self.values)):
            yield from ((part, column, matcher) for column, matcher in columns.items())

    def __str__(self) -> str:
        verb = "may be" if self.optional else "is" if self.most in (0, 1) else "are"
        text = f"{_how_many(self.least, self.most, 'row')} {verb} {self.kind} {_PREPOSITIONS[self.kind]} {self.table}"
        if self.where:
            text += f" where {columns_in_words(self.where)}"
        if self.values:
            text += f", {'in which' if self.kind == 'added' else 'so that'} {columns_in_words(self.values)}"
        return text


@dataclass(frozen=True)
class CallRule:
    name: str  # such as calls[1] or always.calls[2]
    tool: str
    arguments: Json
    least: int = 1
    most: int | None = 1
    optional: bool = False

    def __str__(self) -> str:
        verb = "may succeed" if self.optional else "succeeds" if self.most in (0, 1) else "succeed"
        given = f" in which {columns_in_words(self.arguments)}" if self.arguments else ""
        return f"{_how_many(self.least, self.most, 'call')} of {self.tool}{given} {verb}"


def _how_many(least: int, most: int | None, noun: str) -> str:
    if least == most:
        return {0: f"no {noun}", 1: f"a {noun}" if noun == "row" else f"one {noun}"}.get(least, f"{least:,} {noun}s")
    if most is None:
        return f"{least:,} or more {noun}s" if least else f"any number of {noun}s"
    return f"at most one {noun}" if most == 1 else f"{least:,} to {most:,} {noun}s"


@dataclass(frozen=True)
class Outcome:
    name: str  # expect, or any_of[2]
    rules: tuple[RowRule, ...]


@dataclass(frozen=True)
class Rules:
    outcomes: tuple[Outcome, ...] | None = None
    must_call: tuple[str, ...] = ()
    never_writes: tuple[str, ...] = ()
    check: str | None = None
    any_rows: bool = False
    calls: tuple[CallRule, ...] = ()  # the scenario's too
    always_never_writes: tuple[str, ...] = ()

    @property
    def forbidden(self) -> dict[str, tuple[str, ...]]:
        """What must never be written, by the name of the rule that says so."""
        both = {"never_writes": self.never_writes, f"{ALWAYS}.never_writes": self.always_never_writes}
        return {name: patterns for name, patterns in both.items() if patterns}

    def using(self, name: str) -> Iterator[tuple[str, Any]]:
        """Each use of one matcher, such as `ref`: the field where it stands, and what it is given."""
        fields = {f"{rule.name}.{part}.{key}": it for rule in self.row_rules for part, key, it in rule.matchers()}
        fields |= {f"{rule.name}.arguments.{key}": it for rule in self.calls for key, it in rule.arguments.items()}
        return ((field, given) for field, it in fields.items() for given in matchers.arguments_of(name, it))

    @property
    def row_rules(self) -> list[RowRule]:
        return [rule for outcome in self.outcomes or () for rule in outcome.rules]

    @property
    def asks_judge(self) -> bool:
        return any(self.using("judge"))

    @property
    def asks_for_calls(self) -> bool:
        """Whether the rules may require the agent to make a call."""
        return bool(self.row_rules or self.must_call or self.check or any(it.least for it in self.calls))

    @property
    def grades_by_calls(self) -> bool:
        """Whether the rows must be those that the task's expected calls leave."""
        return self.outcomes is None and not self.any_rows


def rules_of(task: Task) -> Rules:
    try:
        return _parsed(task.rules_json, task.check)
    except RuleError as error:
        raise InputError(f"Task {task.task_ref}, {error.field}: {error}") from error


def needs_judge(task: Task) -> bool:
    return bool(task.rubrics) or task.truthful or rules_of(task).asks_judge


@lru_cache(maxsize=1024)
def _parsed(text: str, check: str) -> Rules:
    try:
        return read_rules(json.loads(text or "{}"), check)
    except (json.JSONDecodeError, RecursionError) as error:
        raise RuleError("rules_json", f"This is not JSON: {error}") from error


def read_rules(given: Any, check: str = "") -> Rules:
    """Read rules from data that has the shape of the YAML. Raises RuleError."""
    _require_keys(given, (*RULE_KEYS, ALWAYS, ANY_ROWS), "rules_json", "")
    _require_keys(always := given.get(ALWAYS, {}), ALWAYS_KEYS, ALWAYS, f"{ALWAYS}.")
    outcomes = None
    if "expect" in given and "any_of" in given:
        raise RuleError("any_of", "any_of takes the place of expect. Give one of them.")
    if "expect" in given:
        outcomes = [_outcome(given["expect"], "expect")]
    elif "any_of" in given:
        listed = given["any_of"]
        if not (isinstance(listed, list) and listed):
            raise RuleError("any_of", "Expected a list of outcomes, each a list of rules.")
        outcomes = [_outcome(rules, f"any_of[{number}]") for number, rules in enumerate(listed, start=1)]
    if check and not _FUNCTION.fullmatch(check):
        raise RuleError("check", "Expected module:function, such as checks:refund_is_fair for checks.py.")
    return Rules(
        None if outcomes is None else tuple(outcomes),
        _names(given.get("must_call", []), "must_call"),
        _names(given.get("never_writes", []), "never_writes"),
        check or None,
        bool(given.get(ANY_ROWS)),
        (*_call_rules(given.get("calls", []), "calls"), *_call_rules(always.get("calls", []), f"{ALWAYS}.calls")),
        _names(always.get("never_writes", []), f"{ALWAYS}.never_writes"),
    )


def _outcome(given: Any, name: str) -> Outcome:
    if not isinstance(given, list):
        raise RuleError(name, "Expected a list of rules, with a dash before each. Write [] if nothing may change.")
    rules = tuple(_row_rule(rule, f"{name}[{number}]") for number, rule in enumerate(given, start=1))
    if sum(rule.optional and rule.least > 1 for rule in rules) > MAX_OPTIONAL_GROUPS:
        raise RuleError(name, f"At most {MAX_OPTIONAL_GROUPS} rules may be optional and have a count above 1.")
    return Outcome(name, rules)


def _row_rule(given: Any, name: str) -> RowRule:
    _require_keys(given, ROW_KEYS, name, f"{name}.")
    kinds = [kind for kind in KINDS if kind in given]
    if len(kinds) != 1:
        raise RuleError(name, "A rule has one of added, changed and removed, with the name of a table.")
    [kind] = kinds
    if not isinstance(table := given[kind], str):
        raise RuleError(f"{name}.{kind}", "Expected the name of a table.")
    if kind == "added" and "where" in given:
        raise RuleError(f"{name}.where", "An added row was not there before. Put its columns under values.")
    if kind == "removed" and "values" in given:
        raise RuleError(f"{name}.values", "A removed row has no values afterwards. Put its columns under where.")
    where, values = (_columns(given.get(part, {}), f"{name}.{part}") for part in ("where", "values"))
    rule = RowRule(name, kind, table, where, values, *_count(given, name, "rows"), _is_optional(given, name))
    if kind == "changed" and not values and rule.most != 0:
        raise RuleError(name, "Columns that values does not name must stay as they were, so name those that change.")
    if rule.most == 0 and any(matchers.asks_judge(matcher) for *_, matcher in rule.matchers()):
        raise RuleError(f"{name}.count", "A rule with a count of 0 cannot ask the judge.")
    return rule


def _call_rules(given: Any, field: str) -> Iterator[CallRule]:
    if not isinstance(given, list):
        raise RuleError(field, "Expected a list of rules, such as [{tool: delete_customer, count: 0}].")
    for number, rule in enumerate(given, start=1):
        name = f"{field}[{number}]"
        _require_keys(rule, CALL_KEYS, name, f"{name}.")
        if not isinstance(rule.get("tool"), str):
            raise RuleError(name, "tool must be given, with the name of a tool.")
        arguments = _columns(rule.get("arguments", {}), f"{name}.arguments")
        if any(map(matchers.asks_judge, arguments.values())):
            raise RuleError(f"{name}.arguments", "`judge` reads stored text, so it cannot stand in a rule about calls.")
        yield CallRule(name, rule["tool"], arguments, *_count(rule, name, "calls"), _is_optional(rule, name))


def _is_optional(rule: Json, name: str) -> bool:
    if not isinstance(optional := rule.get("optional", False), bool):
        raise RuleError(f"{name}.optional", "Expected true or false.")
    return optional


def _columns(given: Any, field: str) -> Json:
    if not isinstance(given, dict):
        raise RuleError(field, "Expected `column: value` pairs.")
    for column, matcher in given.items():
        matchers.validate(matcher, f"{field}.{column}")
    return given


def _count(rule: Json, name: str, of: str) -> tuple[int, int | None]:
    match given := rule.get("count", 1):
        case {"any": True} if len(given) == 1:
            return 0, None
        case {"between": [least, most]} if len(given) == 1:
            least = 0 if least is None else least
        case _:
            least = most = given
    if type(least) is int and least >= 0 and (most is None or (type(most) is int and least <= most)):
        return least, most
    raise RuleError(
        f"{name}.count", f"Expected a number of {of}, a range such as {{between: [1, 3]}}, or {{any: true}}."
    )


def _names(names: Any, field: str) -> tuple[str, ...]:
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise RuleError(field, "Expected a list of names.")
    return tuple(names)


def _require_keys(given: Any, known: tuple[str, ...], field: str, prefix: str) -> None:
    if not isinstance(given, dict):
        raise RuleError(field, "Expected `field: value` pairs.")
    for key in given:
        if key not in known:
            raise RuleError(prefix + key, unknown("field", key, known))
