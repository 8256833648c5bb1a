"""Finds where rows and arguments refer to the ids that tools made up, so that those can be renamed."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from thinkingbox_data.sandbox.store import State

NewId = tuple[str, str]  # a table, and an id that was made up for one of its rows


class Renaming:
    """Tables declare no foreign keys, so a reference is known by its value and by its column's name.

    An id such as `REQ-0007` is one wherever it stands as a whole word. A bare number is not: with a new ticket 6 there
    may be a user 6 and a quantity of 6. It counts in a column named after its table (`ticket_id`), and in any other
    `_id` column only if no other row has that id.
    """

    def __init__(self, start: State, names: Mapping[NewId, str]) -> None:
        self._start = start
        self._numbers = {new: name for new, name in names.items() if new[1].isdecimal()}
        self._words = {new[1]: name for new, name in names.items() if new[1] and new not in self._numbers}
        longest_first = sorted(self._words, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def applied(self, value: Any, column: str = "", own_tables: Collection[str] = ()) -> Any:
        """`value` with new names in place of the ids. A plain `id` is that of a row in `own_tables`."""
        if isinstance(value, dict):
            return {name: self.applied(item, name, own_tables) for name, item in value.items()}
        if isinstance(value, list):
            return [self.applied(item, column, own_tables) for item in value]
        if type(value) in (str, int) and str(value).isdecimal():
            name = self._name_of_number(str(value), column, own_tables)
            return value if name is None else int(name) if type(value) is int and name.isdecimal() else name
        if isinstance(value, str) and self._words:
            return self._pattern.sub(lambda match: self._words[match[0]], value)
        return value

    def _name_of_number(self, number: str, column: str, own_tables: Collection[str]) -> str | None:
        tables: Iterable[str] = own_tables if column == "id" else self._tables_meant(number, column)
        names = {self._numbers[table, number] for table in tables if (table, number) in self._numbers}
        return names.pop() if len(names) == 1 else None

    def _tables_meant(self, number: str, column: str) -> list[str]:
        if not (match := re.search(r"([^_]+)_ids?$", column)):
            return []
        plurals = (match[1], f"{match[1]}s", f"{match[1]}es", f"{match[1].removesuffix('y')}ies")
        if named := [table for table in self._start if table.rpartition("_")[2] in plurals]:
            return named
        return [] if number in self._old_ids else list(self._start)

    @cached_property
    def _old_ids(self) -> set[str]:
        return {part for rows in self._start.values() for key in rows for part in key}
