"""One trial's database and tools. It records every call, and the rows that each one changed."""

import json
from collections.abc import Collection, Iterable, Sequence
from copy import copy

from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox.files import LARGE_TABLE, TrialFile
from thinkingbox_data.sandbox.limits import check_arguments
from thinkingbox_data.sandbox.rows import Key
from thinkingbox_data.sandbox.search import SearchTool
from thinkingbox_data.sandbox.store import Refusal, RowWrite, State, Store
from thinkingbox_data.sandbox.world import World
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Call, Effect


class Sandbox:
    """Runs a domain's tools on one trial's rows, and records the calls and their effects.

    Without a `file`, the rows are only in memory, which is enough for working out what calls would do.
    """

    def __init__(self, world: World, start: State, file: TrialFile | None = None) -> None:
        self.world = world
        self.start = start
        self.file = file
        self.calls: list[Call] = []
        self.effects: list[Effect] = []
        self._store = Store(start, world.now, world.search)

    def call(self, name: str, arguments: Json) -> Call:
        """Run a tool as one transaction. A failed call writes nothing."""
        tool = self.world.tools.get(name)
        if tool is None:
            return self._record(Call.failure(name, arguments, f"There is no tool named {quoted(name)}", "unknown_tool"))
        try:
            check_arguments(arguments)
        except Refusal as refusal:
            return self._record(Call.failure(name, None, str(refusal), "bad_arguments"))
        try:
            with self._store.transaction() as changes:
                answer = json.dumps(tool.run(self._store, arguments))
                if self.file:
                    self.file.apply(changes)
        except Refusal as refusal:
            return self._record(Call.failure(name, arguments, str(refusal)))
        self._record_effects(changes)
        return self._record(Call(tool=name, arguments=arguments, answer=answer))

    def would_write(self, name: str, arguments: Json) -> bool:
        """Whether a call would change any row, found by trying it on a copy. One tool may both read and write."""
        store = copy(self._store)
        try:
            with store.transaction() as changes:
                self.world.tools[name].run(store, arguments)
        except Refusal:
            return False
        return bool(changes)

    def rows(self, table: str, keys: Collection[Key] | None = None) -> list[Json]:
        """A table as it stands, read from the file where that has it. With `keys`, just those rows."""
        if self.file and keys is None and table not in self.file.left_out:
            return self.file.rows(self.world.domain.tables[table])
        return self.state[table].rows(keys)

    def keys_to_compare(self, other: "Sandbox", table: str) -> set[Key] | None:
        """The keys of the rows that can differ between two sandboxes with the same start. None means all of them.

        A small table is compared whole, from its file. So is a table in which a row has changed its position.
        """
        if len(self.start[table]) <= LARGE_TABLE:
            return None
        start, ends = self.start[table], (self.state[table], other.state[table])
        keys = ends[0].keys_written(start) | ends[1].keys_written(start)
        moved = any(
            end[key].position != start[key].position for end in ends for key in keys if key in start and key in end
        )
        return None if moved else keys

    @property
    def state(self) -> State:
        return self._store.state

    @property
    def written_tables(self) -> set[str]:
        return {effect.table for effect in self.effects}

    def _record(self, call: Call) -> Call:
        self.calls.append(call)
        return call

    def _record_effects(self, changes: Sequence[RowWrite]) -> None:
        """One effect for each row, however many times the call wrote it."""
        by_row: dict[tuple[str, str], Effect] = {}
        for change in changes:
            name, row = change.table.__table__, change.after or change.before or {}
            key = {column: row[column] for column in change.table.__key__}
            first = Effect(call=len(self.calls), table=name, key=key, before=change.before, after=change.after)
            by_row.setdefault((name, repr(key)), first).after = change.after
        self.effects.extend(effect for effect in by_row.values() if effect.before != effect.after)


def replay(expected: Sandbox, calls: Iterable[Call], file: TrialFile | None = None) -> Sandbox:
    """Make calls again in a new sandbox, from the start state of `expected`. A skipped call keeps its number."""
    sandbox = Sandbox(expected.world, expected.start, file)
    for call in calls:
        if is_replayed(call, expected.world):
            sandbox.call(call.tool, call.arguments or {})
        else:
            sandbox.calls.append(call)
    return sandbox


def is_replayed(call: Call, world: World) -> bool:
    """Whether a replay makes this call again. It skips calls that never ran, and policy searches.

    A search writes nothing, and its answer depends on a ranker that may not be installed.
    """
    return call.ran and not isinstance(world.tools.get(call.tool), SearchTool)
