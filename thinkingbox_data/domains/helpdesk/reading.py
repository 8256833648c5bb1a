"""The tools that look helpdesk rows up. They answer with dicts, so that empty columns are shown as null."""

from typing import Annotated, get_args

from pydantic import Field

from thinkingbox_data.domains.helpdesk.variant import TableName, Variant
from thinkingbox_data.sandbox import Store, Tool, tool
from thinkingbox_data.tasks import Json

DEFAULT_PAGE = 512


@tool(writes=False, extra="ignore")
def zendesk_get_tables(db: Store) -> Json:
    """List the names of the helpdesk's tables."""
    names = [name for name in get_args(TableName) if name != "comments"]
    return {"value": [{"Name": name, "DisplayName": name.replace("_", " ").title()} for name in names]}


def reading_tools(variant: Variant) -> list[Tool]:
    @tool(writes=False, extra="ignore")
    def zendesk_get_item(db: Store, table: TableName, id: str) -> Json:
        """Read one row of the helpdesk's tickets, users, organizations, comments or ticket_comments."""
        return {"item": dict(variant.row(db, table, id))}

    @tool(writes=False, extra="ignore")
    def zendesk_get_items(
        db: Store,
        table: TableName,
        filter: Annotated[str | None, Field(alias="$filter")] = None,
        orderby: Annotated[str | None, Field(alias="$orderby")] = None,
        skip: Annotated[int | None, Field(alias="$skip", ge=0)] = None,
        top: Annotated[int | None, Field(alias="$top", ge=1, le=1000)] = None,
        select: Annotated[str | None, Field(alias="$select")] = None,
    ) -> Json:
        """List rows of the helpdesk's tickets, users, organizations, comments or ticket_comments.

        `$filter` is OData: comparisons (eq, gt, lt) joined by `and` and `or`, such as
        `requester_id eq '7' and status eq 'open'`. Put text, dates and ids in single quotes; only the ids in
        ticket_comments are bare numbers. `$orderby` is one field, with `desc` after it for the reverse order.
        `$select` names the fields to show, with commas between. `$skip` and `$top` cut out a page.
        """
        rows = [dict(row) for row in db.all(variant.table(table))]
        if filter:
            # Importing the parser builds its tables, which only a run that filters should wait for.
            from thinkingbox_data.domains.helpdesk.filters import matching

            rows = matching(rows, filter, variant.comparators)
        rows = _ordered(rows, orderby or "")[skip:][: top or DEFAULT_PAGE]
        if select:
            wanted = {column.strip() for column in select.split(",")}
            rows = [{column: value for column, value in row.items() if column in wanted} for row in rows]
        return {"items": rows}

    return [zendesk_get_tables, zendesk_get_item, zendesk_get_items]


def _ordered(rows: list[Json], orderby: str) -> list[Json]:
    """Only the first two words count. A column that is unknown, or empty in some row, leaves the order as it is."""
    column, direction, *_ = [*orderby.split(), "", ""]
    try:
        return sorted(rows, key=lambda row: row.get(column, ""), reverse=direction.lower() == "desc")
    except TypeError:
        return rows
