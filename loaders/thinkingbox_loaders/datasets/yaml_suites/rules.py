"""Reads the rules of a YAML task and of its scenario: how its conversation goes, and how it is graded."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, get_args

from thinkingbox_data.errors import InputError, unknown
from thinkingbox_data.grading.changes import KINDS
from thinkingbox_data.grading.rules.matchers import TAKE_TEXT, RuleError
from thinkingbox_data.grading.rules.model import (
    ALWAYS,
    ALWAYS_KEYS,
    ANY_ROWS,
    CALL_KEYS,
    ROW_KEYS,
    RULE_KEYS,
    read_rules,
)
from thinkingbox_data.tasks import Closing, Compare, Json
from thinkingbox_loaders.datasets.records import json_cell
from thinkingbox_loaders.datasets.yaml_suites.values import Value

SCENARIO_KEYS = ("ignore", "compare", ALWAYS, "closing")
_GRADING_KEYS = ("expected_calls", *RULE_KEYS, "check")
TASK_KEYS = (*_GRADING_KEYS, "truthful", "turns")

_BOOLEAN: Json = {"type": "boolean"}


def scenario_grading(fields: Mapping[str, Value]) -> Json:
    """Read `ignore`, `compare` and `closing`, as fields of a Scenario."""
    compare = fields["compare"].text().strip() if "compare" in fields else "exact"
    if compare not in get_args(Compare):
        raise fields["compare"].error(unknown("way to compare", compare, get_args(Compare)))
    ignore = _names(fields["ignore"]) if "ignore" in fields else []
    closing = fields["closing"].text().strip().lower() if "closing" in fields else "agent"
    if closing not in get_args(Closing):
        raise fields["closing"].error(unknown("way of closing", closing, get_args(Closing)))
    return {"ignore": ignore, "compare": compare, "closing": closing}


def always_rules(scenario: Value) -> Json:
    """Read the rules that a scenario sets for all of its tasks."""
    if (given := scenario.fields().get(ALWAYS)) is None:
        return {}
    always = _conduct(fields := given.record([], [*ALWAYS_KEYS, "truthful"]))
    _require_valid({ALWAYS: always}, "", scenario)
    return always | {"truthful": "truthful" in fields and fields["truthful"].truth()}


def task_grading(task: Value, always: Json | None = None) -> Json:
    """Read a task's rules, as fields of a Task. Its backend tells later whether the tables, columns and tools exist."""
    fields, always = task.fields(), dict(always or {})
    truthful = always.pop("truthful", False)
    conversation = {
        "truthful": fields["truthful"].truth() if "truthful" in fields else truthful,
        "turns_json": json_cell(_turns(fields["turns"])) if "turns" in fields else "",
    }
    for key in ("expected_calls", "expect", "any_of"):
        if key in fields and fields[key].is_blank:
            raise fields[key].error("This is blank. Write [] if the agent should change nothing.")
    fields = {key: fields[key] for key in _GRADING_KEYS if key in fields and not fields[key].is_blank}
    rules = _conduct(fields)
    check = fields["check"].text().strip() if "check" in fields else ""
    if "expect" in fields:
        rules["expect"] = _outcome(fields["expect"])
    if "any_of" in fields:
        rules["any_of"] = [_outcome(outcome) for outcome in fields["any_of"].items()]
    if not fields.keys() & {"expected_calls", "expect", "any_of"}:
        if not (rules or check):
            raise task.error("expect or expected_calls must be given, to say what the agent should change.")
        rules[ANY_ROWS] = True
    _require_valid(rules, check, task)
    rules |= {ALWAYS: always} if always else {}
    # Columns keep their order, which is that of the messages about them.
    return {"rules_json": json_cell(rules, sort_keys=False), "check": check} | conversation


def _turns(turns: Value) -> list[str]:
    """What the user says: a list of replies, or one without a dash."""
    if turns.is_blank:
        raise turns.error("This is blank. Write [] for a user who says nothing more.")
    replies = turns.items() if turns.is_list else [turns]
    if blank := next((reply for reply in replies if reply.is_blank), None):
        raise blank.error("This turn is blank. Write what the user says.")
    return [reply.text() for reply in replies]


def _require_valid(rules: Json, check: str, owner: Value) -> None:
    try:
        read_rules(rules, check)
    except RuleError as error:
        raise InputError(f"{owner.place(['state', 'documents']).of(error.field)}: {error}") from error


def _conduct(fields: Mapping[str, Value]) -> Json:
    rules: Json = {key: _names(fields[key]) for key in ("must_call", "never_writes") if key in fields}
    if "calls" in fields:
        rules["calls"] = [_rule(rule, CALL_KEYS) for rule in fields["calls"].items()]
    return {key: listed for key, listed in rules.items() if listed}


def _names(value: Value) -> list[str]:
    """A list of names, or one name without brackets."""
    return [item.text().strip() for item in (value.items() if value.is_list else [value])]


def _outcome(rules: Value) -> list[Json]:
    if not rules.is_list:
        raise rules.error("Expected a list of rules, with a dash before each. Write [] if nothing may change.")
    return [_rule(rule, ROW_KEYS) for rule in rules.items()]


def _rule(rule: Value, keys: Sequence[str]) -> Json:
    """A rule about rows or about calls, whichever has these keys."""
    fields, read = rule.fields(keys), dict[str, Any]()
    for key in filter(fields.__contains__, keys):
        if (value := fields[key]).is_blank:  # read as absent, a `where` with lost indents would match any row
            raise value.error("This is blank.")
        if key in KINDS:
            read[key] = _table(value)
        elif key == "tool":
            read[key] = value.text().strip()
        elif key in ("where", "values", "arguments"):
            read[key] = _columns(value)
        elif key == "optional":
            read[key] = value.typed(_BOOLEAN)
        else:
            count = _matcher(value)
            read[key] = int(count) if isinstance(count, str) and re.fullmatch("[0-9]{1,9}", count) else count
    return read


def _table(value: Value) -> Any:
    if value.is_mapping or value.is_list:
        raise value.error("Expected the name of a table. Put where and values beside it, with the same indent.")
    return value.text().strip()


def _columns(value: Value) -> Json:
    return {column: _matcher(item) for column, item in value.fields(kind="column").items()}


def _matcher(value: Value) -> Any:
    if not value.is_mapping:
        return _plain(value)
    return {name: _argument(name, argument) for name, argument in value.fields(kind="matcher").items()}


def _argument(name: str, value: Value) -> Any:
    if name == "contains" and value.is_mapping and "ref" in value.fields():
        return _matcher(value)
    if name in TAKE_TEXT:
        return value.text()
    if name == "any_of" and value.is_list:
        return [_matcher(option) for option in value.items()]
    if name == "ref" and value.is_mapping:
        return {
            table: _columns(it) if it.is_mapping else _plain(it) for table, it in value.fields(kind="table").items()
        }
    if name == "any":
        return value.typed(_BOOLEAN)
    return _matcher(value) if name == "not" else _plain(value)


def _plain(value: Value) -> Any:
    """A value that is no matcher. A number with more digits than a float holds stays text, so that none is lost."""
    if value.is_list:
        return [_plain(item) for item in value.items()]
    if value.is_mapping:
        return {name: _plain(item) for name, item in value.fields().items()}
    typed = value.typed({})
    try:
        return value.text() if isinstance(typed, float) and Decimal(repr(typed)) != Decimal(value.text()) else typed
    except ArithmeticError:  # an exponent of twenty digits
        return value.text()
