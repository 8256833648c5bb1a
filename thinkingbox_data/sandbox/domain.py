"""A domain: the tables and tools of one line of business."""

from collections import Counter
from collections.abc import Iterable
from types import ModuleType

from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.rows import Row
from thinkingbox_data.sandbox.tools import Tool

Part = type[Row] | Tool | ModuleType


class Domain:
    """Each part is a table, a tool, or a module, which stands for the tables and tools that it defines."""

    def __init__(self, name: str, parts: Iterable[Part]) -> None:
        members = [member for part in parts for member in _members(part)]
        tables = [(member.__table__, member) for member in members if isinstance(member, type)]
        tools = [(member.name, member) for member in members if isinstance(member, Tool)]
        for named in (tables, tools):
            if twice := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
                raise InputError(f"Domain {name} defines {', '.join(twice)} twice")
        for table_name, table in tables:
            if missing := set(table.__key__) - table.model_fields.keys():
                raise InputError(f"Table {table_name} has no column {', '.join(missing)}. Name its key with key=...")
        self.name = name
        self.tables: dict[str, type[Row]] = dict(tables)
        self.tools: dict[str, Tool] = dict(tools)


def _members(part: Part) -> list[type[Row] | Tool]:
    if not isinstance(part, ModuleType):
        return [part]
    return [
        value
        for value in vars(part).values()
        if (isinstance(value, Tool) and value.function.__module__ == part.__name__)
        or (isinstance(value, type) and hasattr(value, "__table__") and value.__module__ == part.__name__)
    ]
