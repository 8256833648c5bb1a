"""A tiny domain for tests of the machinery: a lending library."""

import sys
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from thinkingbox_data.sandbox import (
    Domain,
    Generated,
    Refusal,
    Row,
    Stamped,
    Store,
    Ungraded,
    policy_search_tool,
    tool,
)


class Book(Row, table="books", key="isbn"):
    isbn: str
    title: str
    status: Literal["shelved", "lent"] = "shelved"
    tags: list[str] = []
    pages: int | None = None
    weight: float = 0
    rare: bool = False
    price: Decimal | None = None
    bought_at: datetime | None = None
    details: dict[str, Any] | None = None


class Loan(Row, table="loans"):
    id: Annotated[str, Generated]
    isbn: str
    member: str
    note: Annotated[str, Ungraded] = ""
    lent_at: Annotated[datetime, Stamped]


@tool(writes=False)
def get_book(db: Store, isbn: str) -> Book:
    """Look a book up."""
    return db.require(Book, isbn)


@tool(writes=False)
def count_books(db: Store) -> dict[str, int]:
    """Count the books."""
    return {"books": db.count(Book)}


@tool(writes=True)
def add_book(db: Store, book: Book) -> Book:
    """Add a book."""
    return db.insert(Book, **dict(book))


@tool(writes=True)
def edit_book(db: Store, book: Book) -> Book:
    """Replace a book's record."""
    return db.update(db.require(Book, book.isbn), **dict(book))


@tool(writes=True, irreversible=True)
def discard_book(db: Store, isbn: str) -> dict[str, str]:
    """Throw a book away."""
    db.delete(db.require(Book, isbn))
    return {"discarded": isbn}


@tool(writes=True)
def lend_book(db: Store, isbn: str, member: str, note: str = "") -> Loan:
    """Lend a book. The loan is written before the checks, so that a refusal has something to undo."""
    loan = db.insert(Loan, id=f"L{db.count(Loan) + 1}", isbn=isbn, member=member, note=note, lent_at=db.now)
    book = db.require(Book, isbn)
    if book.status == "lent":
        raise Refusal(f"{isbn} is already lent")
    db.update(book, status="lent")
    return loan


LIBRARY = Domain("library", [sys.modules[__name__], policy_search_tool()])
BOOKS = [{"isbn": "1", "title": "Tides"}, {"isbn": "2", "title": "Moss", "tags": ["b", "a"]}]
