"""Finding and changing bookings, alone or as a group."""

import re
from decimal import Decimal

from pydantic import BaseModel

from thinkingbox_data.domains.travel.pricing import current_price, to_cents
from thinkingbox_data.domains.travel.tables import BoardType, Booking, BookingStatus, GroupBooking, RoomType
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Row, Store, answer, tool
from thinkingbox_data.tasks import Json

MODIFIED_AT = "2025-11-25T10:00:00Z"


class NewDates(BaseModel):
    check_in_date: str | None = None
    check_out_date: str | None = None


@tool(writes=False, extra="ignore")
def booking_api_get_booking(db: Store, booking_reference: str | None = None, customer_id: str | None = None) -> Json:
    """Get a booking by its reference. Given only a customer, it returns the first of theirs that is on file."""
    if booking_reference:
        return {"booking_data": dict(db.require(Booking, booking_reference=booking_reference))}
    if customer_id:
        return {"booking_data": dict(db.require(Booking, customer_id=customer_id))}
    raise Refusal("Give a booking_reference or a customer_id")


@tool(writes=False, extra="ignore")
def booking_api_get_booking_history(db: Store, customer_id: str) -> Json:
    """List a customer's bookings, the latest made first."""
    bookings = sorted(db.where(Booking, customer_id=customer_id), key=lambda booking: booking.created_at, reverse=True)
    return {"bookings": [dict(booking) for booking in bookings]}


@tool(writes=False, extra="ignore")
def lookup_validate_booking_reference(db: Store, booking_reference: str) -> Json:
    """Tell whether a booking with this reference exists."""
    if not re.fullmatch(r"BKG-\d{8}", booking_reference):
        raise Refusal(f"Invalid booking reference {quoted(booking_reference)}: the format is BKG- and eight digits")
    booking = db.get(Booking, booking_reference=booking_reference)
    return answer(is_valid=booking is not None, booking_id=booking and booking.id)


@tool(writes=True, irreversible=True)
def booking_api_modify_booking(
    db: Store,
    booking_reference: str,
    check_in_date: str | None = None,
    check_out_date: str | None = None,
    room_type: RoomType | None = None,
    board_type: BoardType | None = None,
    adults_count: int | None = None,
    children_count: int | None = None,
    special_requests: list[str] | None = None,
    booking_status: BookingStatus | None = None,
) -> Json:
    """Change a confirmed booking, or cancel it through `booking_status`. Each change is logged in its history.

    Giving an ISO date, a room or a board reprices the stay and returns the difference. No money moves, and
    availability is not checked. `special_requests` replaces the whole list.
    """
    booking = db.require(Booking, booking_reference=booking_reference)
    if booking.booking_status != "confirmed":
        raise Refusal(f"Booking {booking_reference} is {booking.booking_status}; only a confirmed one can be modified")
    priced = answer(
        check_in_date=check_in_date, check_out_date=check_out_date, room_type=room_type, board_type=board_type
    )
    others = answer(
        adults_count=adults_count,
        children_count=children_count,
        special_requests=special_requests,
        booking_status=booking_status,
    )
    changes = _differing(booking, priced | others)
    notes = [
        f"{column} updated" if column == "special_requests" else f"{column}: {getattr(booking, column)} -> {new}"
        for column, new in changes.items()
    ]
    updated = _amend(db, booking, changes, notes)
    if priced and (price := current_price(db, updated)) is not None:  # even if nothing changed
        updated = db.update(updated, booking_value=price)
        return {"updated_booking": dict(updated), "price_difference": to_cents(price - booking.booking_value)}
    return {"updated_booking": dict(updated), "price_difference": to_cents(0)}


@tool(writes=False, extra="ignore")
def booking_api_get_group_booking(db: Store, group_booking_id: str) -> Json:
    """Get a group booking: its coordinator, its dates and the references of its rooms."""
    return {"group_booking_data": dict(db.require(GroupBooking, group_booking_id=group_booking_id))}


@tool(writes=False, extra="ignore")
def lookup_lookup_group_booking_id(
    db: Store, booking_reference: str | None = None, coordinator_email: str | None = None
) -> Json:
    """Find the group that a booking belongs to or, failing that, the one that this address coordinates."""
    if not booking_reference and not coordinator_email:
        raise Refusal("Give a booking_reference or a coordinator_email")
    booking = db.get(Booking, booking_reference=booking_reference) if booking_reference else None
    groups = db.where(GroupBooking, group_booking_id=booking.group_booking_id) if booking else []
    if coordinator_email:
        groups += [row for row in db.all(GroupBooking) if row.coordinator_email.lower() == coordinator_email.lower()]
    if not groups:
        raise Refusal(f"No group booking found for {quoted(booking_reference or coordinator_email)}")
    contact = f"{groups[0].coordinator_name} <{groups[0].coordinator_email}>"
    return answer(groups[0], "group_booking_id total_rooms", coordinator_contact=contact)


@tool(writes=True)
def booking_api_modify_group_booking(
    db: Store, group_booking_id: str, modification_details: NewDates, cascade_to_individual_bookings: bool
) -> Json:
    """Move a group to new ISO dates. With the cascade, each of its bookings is moved and repriced. No money moves."""
    group = db.require(GroupBooking, group_booking_id=group_booking_id)
    dates = {column: text for column, text in modification_details if text}
    moved, difference = [], Decimal(0)
    for reference in group.booking_references if cascade_to_individual_bookings else []:
        booking = db.get(Booking, booking_reference=reference)
        if booking and (changes := _differing(booking, dates)):  # cancelled ones too
            notes = [f"{column} updated via group booking {group_booking_id}" for column in changes]
            price = current_price(db, _amend(db, booking, changes, notes))
            if price is not None and price != booking.booking_value:
                db.update(booking, booking_value=price)
                difference += price - booking.booking_value
            moved.append(reference)
    if moved or _differing(group, dates):
        group = db.update(group, **dates, updated_at=MODIFIED_AT)
    return answer(
        updated_group_booking=dict(group),
        modified_booking_references=moved,
        total_price_difference=to_cents(difference),
    )


def _differing(row: Row, wanted: Json) -> Json:
    return {column: value for column, value in wanted.items() if getattr(row, column) != value}


def _amend(db: Store, booking: Booking, changes: Json, notes: list[str]) -> Booking:
    if not changes:
        return booking
    history = [*booking.modification_history, f"{MODIFIED_AT}: {'; '.join(notes)}"]
    return db.update(booking, **changes, modification_history=history, updated_at=MODIFIED_AT)
