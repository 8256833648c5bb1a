"""Checks a task's rules against its backend, to catch a rule that could never apply before a trial is paid for."""

from collections.abc import Mapping, Sequence

from thinkingbox_data.errors import quoted, unknown
from thinkingbox_data.grading.changes import Names
from thinkingbox_data.grading.column_types import column_type
from thinkingbox_data.grading.documents import column_of, path_in
from thinkingbox_data.grading.rules.matchers import RuleError, plain_values
from thinkingbox_data.grading.rules.model import CallRule, RowRule, Rules
from thinkingbox_data.grading.values import misspelling
from thinkingbox_data.sandbox.environment import SCHEMA, Table
from thinkingbox_data.tasks import ToolSpec

Tables = Mapping[str, Table]


def validate(rules: Rules, tables: Tables, tools: Sequence[ToolSpec], ignored: Names) -> None:
    """Raise RuleError if a rule names a table, column, tool or argument that does not exist, or one that is ignored."""
    for outcome in rules.outcomes or ():
        # One that expects the schema to change may speak of tables and columns that are not there yet.
        if tables and all(rule.table != SCHEMA for rule in outcome.rules):
            for rule in outcome.rules:
                _validate_row_rule(rule, tables, ignored)
    by_name = {tool.name: tool for tool in tools}
    for number, tool in enumerate(rules.must_call, start=1):
        if tools and tool not in by_name:  # with none, the agent brings tools that we cannot know
            raise RuleError(f"must_call[{number}]", unknown("tool", tool, by_name))
    for call in rules.calls:
        if tools:
            _validate_call_rule(call, by_name)
        if call.most == 0 and not call.arguments and call.tool in rules.must_call:
            raise RuleError("must_call", f"{call.name} forbids {call.tool}, so no trial could pass.")
    for field, table in rules.using("new_row") if tables else ():
        require_key(table, tables, f"{field}.new_row")
    for name, patterns in rules.forbidden.items() if tables else ():
        for number, pattern in enumerate(patterns, start=1):
            if problem := _unwatched(pattern, tables, ignored):
                raise RuleError(f"{name}[{number}]", problem)


def require_key(table: str, tables: Tables, field: str) -> str:
    """The one column of a table's primary key. Raises RuleError."""
    if table not in tables:
        raise RuleError(field, unknown("table", table, tables))
    if len(key := tables[table].key) != 1:
        raise RuleError(field, f"{table} has no primary key of one column, so its rows cannot be referred to.")
    return key[0]


def require_column(name: str, table: Table, field: str) -> str:
    """The column that a name, which may be dotted, begins with. Raises RuleError."""
    if (column := column_of(name, table.columns)) not in table.columns:
        raise RuleError(field, unknown("column", name, table.columns))
    if column != name and not _can_hold_json(table.columns[column]):
        raise RuleError(field, f"{table.name}.{column} is of type {table.columns[column]}, so it has no parts.")
    return column


def _can_hold_json(sql_type: str) -> bool:
    return column_type(sql_type).holds in ("document", "text", "unknown")


def names_nothing(pattern: str, tables: Tables) -> str | None:
    """Explain why a pattern of `ignore` or `never_writes` matches no table or column. None if it does match one."""
    if _named(pattern, tables):
        return None
    table, _, column = pattern.rpartition(".")
    if not any(Names([table]).has(name) for name in tables) and "." in table:
        return names_nothing(table, tables) or f"{table} cannot hold JSON, so it has no parts."
    if columns := [column for _, column in _named(table, tables)]:
        return str(unknown("column", column, dict.fromkeys(columns)))
    hint = f" For a column, write *.{pattern}." if any(pattern in it.columns for it in tables.values()) else ""
    return f"{unknown('table', table or pattern, tables)}{hint}"


def _named(pattern: str, tables: Tables) -> list[tuple[str, str]]:
    """The columns that a pattern matches, or reaches into."""
    names = Names([pattern], tables)
    return [
        (name, column)
        for name, table in tables.items()
        for column, sql_type in table.columns.items()
        if names.has(name, column) or (names.paths_in(name, column) and _can_hold_json(sql_type))
    ]


def _unwatched(pattern: str, tables: Tables, ignored: Names) -> str | None:
    """Explain why a pattern of `never_writes` could never fail a trial. None if it could."""
    paths = Names([pattern], tables).paths_in
    is_ignored = (
        ignored.has(*place) or any(ignored.has_part(*place, (path,)) for path in paths(*place))
        for place in _named(pattern, tables)
    )
    return names_nothing(pattern, tables) or (_is_ignored(pattern) if all(is_ignored) else None)


def _validate_row_rule(rule: RowRule, tables: Tables, ignored: Names) -> None:
    if rule.table not in tables:
        raise RuleError(f"{rule.name}.{rule.kind}", unknown("table", rule.table, tables))
    if ignored.has(rule.table):
        raise RuleError(f"{rule.name}.{rule.kind}", _is_ignored(rule.table))
    for part, name, matcher in rule.matchers():
        field = f"{rule.name}.{part}.{name}"
        column = require_column(name, tables[rule.table], field)
        if part == "values" and ignored.has_part(rule.table, column, path_in(column, name)):
            raise RuleError(field, _is_ignored(f"{rule.table}.{name}"))
        for value in plain_values(matcher):
            if advice := misspelling(value, tables[rule.table].columns.get(name, "")):
                problem = f"{advice}, not {quoted(value)}. If it does hold this text, write {{exactly: ...}}."
                raise RuleError(field, problem)


def _validate_call_rule(rule: CallRule, tools: Mapping[str, ToolSpec]) -> None:
    if rule.tool not in tools:
        raise RuleError(f"{rule.name}.tool", unknown("tool", rule.tool, tools))
    schema = tools[rule.tool].input_schema
    is_open = any(schema.get(it) for it in ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf"))
    if is_open or not isinstance(known := schema.get("properties"), dict):
        return
    for name in rule.arguments:
        if column_of(name, known) not in known:
            raise RuleError(f"{rule.name}.arguments.{name}", unknown("argument", name, known))


def _is_ignored(name: str) -> str:
    return f"The scenario's ignore covers {name}, so it is never graded. Take it out of one or the other."
