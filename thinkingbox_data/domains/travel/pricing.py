"""Which nights a stay covers, and what they cost."""

from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal

from thinkingbox_data.domains.travel.tables import Booking, Night
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store


def to_cents(amount: Decimal | int) -> Decimal:
    """Always two decimals, since the spelling of an amount is graded."""
    return Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)


def stay(check_in: str, check_out: str) -> tuple[date, date]:
    arrival, departure = _require_day(check_in), _require_day(check_out)
    if arrival >= departure:
        raise Refusal(f"The check-in date ({arrival}) has to be earlier than the check-out date ({departure})")
    return arrival, departure


def nights_on_sale(db: Store, arrival: date, departure: date, **kind: str) -> list[Night]:
    """A night that has no inventory row is passed over, not taken as sold out."""
    return [night for night in db.where(Night, **kind) if arrival <= _require_day(night.date) < departure]


def current_price(db: Store, booking: Booking) -> Decimal | None:
    """The sum of the nights that have a rate, sold out or not. None if there is none, or a date is unreadable."""
    arrival, departure = _day(booking.check_in_date), _day(booking.check_out_date)
    if not arrival or not departure:
        return None
    nights = db.where(Night, hotel_id=booking.hotel_id, room_type=booking.room_type, board_type=booking.board_type)
    rates = [night.price_per_night for night in nights if (day := _day(night.date)) and arrival <= day < departure]
    return to_cents(sum(rates)) if rates else None


def _day(text: str) -> date | None:
    try:
        # With the Z spelled out, a bare date that ends in one is read too.
        return datetime.fromisoformat(text.replace("Z", "+00:00")).date()
    except ValueError:
        return None


def _require_day(text: str) -> date:
    if day := _day(text):
        return day
    raise Refusal(f"Invalid date {quoted(text)}: write it in ISO 8601 format")
