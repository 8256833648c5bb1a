"""What the stand-ins for HTTP and SMTP share: a table of what they were sent."""

import hashlib
from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack

from anyio.from_thread import BlockingPortal

from thinkingbox_data.sandbox.environment import EnvironmentFailure, Records, Table
from thinkingbox_data.systems.parts.folder import text_in
from thinkingbox_data.systems.parts.part import ListedRecords, Part
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Effect

MAX_ROWS = 10_000  # that one service takes in one trial
_ROW = "row"  # the key: a row's number, in the order of arrival


class ServicePart(Part):
    """Listens on loopback for one trial. Each thing that it is sent is a new row of its table.

    It listens on the event loop of `thread`, and not on the trials' own, because a server may call a service before its
    trial opens, and an agent's own tools may block that loop while they wait for an answer.
    """

    def __init__(self, table: Table, thread: BlockingPortal) -> None:
        self._table = table
        self._thread = thread
        self._arrived: deque[Json] = deque()  # written on the services' thread
        self._rows: dict[int, Json] = {}
        self._count = 0
        self._open = AsyncExitStack()
        thread.call(self._listen, self._open)

    @abstractmethod
    async def _listen(self, stack: AsyncExitStack) -> None:
        """Start to listen and set `placeholders`. What is put on the `stack` ends with the trial."""

    def _receive(self, row: Json) -> None:
        self._count += 1
        if self._count <= MAX_ROWS:
            self._arrived.append(row)

    def owns(self, table: str) -> bool:
        return table == self._table.name

    def changes(self, call: str = "") -> list[Effect]:
        if self._count > MAX_ROWS:
            raise EnvironmentFailure(f"The service {self._table.name} was sent more than {MAX_ROWS:,} requests.")
        first = max(self._rows, default=0) + 1
        new = {first + place: self._arrived.popleft() for place in range(len(self._arrived))}
        self._rows |= new
        return [Effect(table=self._table.name, key={_ROW: it}, before=None, after=row) for it, row in new.items()]

    def start_here(self) -> None:
        self._arrived.clear()

    def replace(self, made: Sequence[Effect], recorded: Sequence[Effect]) -> None:
        for effect in made:
            del self._rows[effect.key[_ROW]]
        self._rows |= {effect.key[_ROW]: effect.after or {} for effect in recorded}

    def records(self) -> tuple[Records, Records]:
        rows = [row for _, row in sorted(self._rows.items())]
        return ListedRecords(self._table, []), ListedRecords(self._table, rows)

    def close(self) -> None:
        self._thread.call(self._open.aclose)


def text_or_digest(content: bytes) -> str | Json:
    text = text_in(content)
    return {"digest": hashlib.sha256(content).hexdigest(), "size": len(content)} if text is None else text
