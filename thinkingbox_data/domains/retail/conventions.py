"""How the shop's systems number new rows, and stamp, compare and spell times."""

from datetime import UTC, datetime
from itertools import count

from thinkingbox_data.sandbox import Row, Store, answer
from thinkingbox_data.tasks import Json

# Every write is stamped with this time, whatever the scenario's `now`.
STAMP = datetime(2025, 10, 1, 13, 0, 5, tzinfo=UTC)


def serial(prefix: str, number: int, digits: int = 7) -> str:
    return f"{prefix}-2{number:0{digits}d}"


def free_id(db: Store, table: type[Row], prefix: str, *, start: int = 1, digits: int = 7) -> str:
    """The first serial from `start` up that the table does not hold yet."""
    candidates = (serial(prefix, number, digits) for number in count(start))
    return next(key for key in candidates if db.get(table, key) is None)


def shown(row: Row, columns: str, /, **more: object) -> Json:
    """Like `answer`, but UTC is spelled `+00:00`, where the tables have `Z`."""
    values = answer(row, columns, **more)
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}


def in_force(db: Store, start: datetime, end: datetime) -> bool:
    """Both ends count, and a time without an offset is UTC."""
    first, last = (time if time.tzinfo else time.replace(tzinfo=UTC) for time in (start, end))
    return first <= db.now <= last
