"""A scenario joined to its domain's code: the tools on offer, and the state that each task starts from."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property

from thinkingbox_data.errors import InputError, explain, unknown
from thinkingbox_data.sandbox.rows import Key
from thinkingbox_data.sandbox.search import PolicyIndex, Ranker, bm25
from thinkingbox_data.sandbox.store import canonical
from thinkingbox_data.sandbox.tables import State, StoredTable
from thinkingbox_data.sandbox.tools import Domain
from thinkingbox_data.tasks import Json, Scenario, Task, ToolSpec


class World:
    def __init__(self, scenario: Scenario, domain: Domain, ranker: Ranker = bm25) -> None:
        self.scenario = scenario
        self.domain = domain
        now = datetime.fromisoformat(scenario.now)
        self.now = now if now.tzinfo else now.replace(tzinfo=UTC)
        self.search = PolicyIndex(scenario.documents, ranker)

        place = f"Scenario {scenario.scenario_id}"
        names = [spec.name for spec in scenario.tools] or scenario.available_tools or list(domain.tools)
        for name in names:
            if name not in domain.tools:
                raise InputError(f"{place}: {unknown('tool', name, domain.tools)}")
        self.tools = {name: domain.tools[name] for name in names}
        self.base_state = self._laid_over({name: StoredTable() for name in domain.tables}, scenario.base_state, place)

    @cached_property
    def specs(self) -> list[ToolSpec]:
        """The tools as the agent is told of them: in the dataset's words where it has them, else in the code's."""
        return [spec.as_closed() for spec in self.scenario.tools or [tool.spec for tool in self.tools.values()]]

    def start_state(self, task: Task) -> State:
        return self._laid_over(self.base_state, task.patch, f"Task {task.task_ref}")

    def _laid_over(self, state: State, patch: dict[str, list[Json]], place: str) -> State:
        """A copy of a state with a patch applied.

        Each patch row replaces the row with its key, or else goes at the end.
        """
        patched = dict(state)
        for name, new_rows in patch.items():
            if name not in self.domain.tables:
                raise InputError(f"{place}: {unknown('table', name, self.domain.tables)}")
            if new_rows:
                patched[name] = state[name].with_rows(self._validated(name, new_rows, place))
        return patched

    def _validated(self, table: str, rows: list[Json], place: str) -> Iterator[tuple[Key, str]]:
        for number, values in enumerate(rows, start=1):
            try:
                yield canonical(self.domain.tables[table], values)
            except ValueError as error:
                raise InputError(f"{place}, table {table}, row {number}: {explain(error)}") from error
