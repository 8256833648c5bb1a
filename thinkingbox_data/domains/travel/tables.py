"""The agency's tables. Most keep their times as text, in whatever spelling they were given."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Generic, Literal, TypeVar

from thinkingbox_data.sandbox import Generated, Row, Stamped, Ungraded

RoomType = Literal[
    "standard_room", "deluxe_room", "suite", "executive_suite", "presidential_suite", "family_room", "accessible_room"
]
BoardType = Literal["without_breakfast", "with_breakfast", "half_board", "full_board", "all_inclusive"]
BookingStatus = Literal["confirmed", "cancelled", "checked_in", "checked_out"]

Time = TypeVar("Time", str, datetime)


class _Booking(Row, Generic[Time]):
    id: str
    booking_reference: str
    customer_id: str
    hotel_id: str
    check_in_date: Time
    check_out_date: Time
    booking_value: Decimal
    room_type: RoomType
    board_type: BoardType
    adults_count: int
    children_count: int = 0
    booking_status: BookingStatus = "confirmed"
    corporate_account_id: str | None = None
    group_booking_id: str | None = None
    modification_history: list[str] = []
    special_requests: list[str] = []
    created_at: Time
    updated_at: Annotated[Time, Stamped]


class _GroupBooking(Row, Generic[Time]):
    id: str
    group_booking_id: str
    coordinator_name: str
    coordinator_email: str
    coordinator_phone: str
    total_rooms: int
    check_in_date: Time
    check_out_date: Time
    hotel_id: str
    booking_references: list[str]
    created_at: Time
    updated_at: Annotated[Time, Stamped]


class _Hotel(Row, Generic[Time]):
    id: str
    hotel_id: str
    hotel_name: str
    location: str
    partner_tier: Literal["premium", "standard", "budget"]
    contact_name: str
    contact_email: str
    contact_phone: str
    escalation_contact: str | None = None
    amenities: list[str] = []
    supports_pets: bool = False
    accessible_rooms_available: bool = False
    created_at: Time
    updated_at: Time


class _Labelled(Row):
    """Some of the benchmark's tables have a first column that holds their own name."""

    table_name: str


class Booking(_Booking[str], table="booking_api_bookings"):
    special_requests: Annotated[list[str], Ungraded] = []


class GroupBooking(_GroupBooking[str], table="booking_api_group_bookings"):
    pass


class Hotel(_Hotel[str], table="hotel_partner_api_hotels"):
    pass


class Night(Row, table="booking_api_hotel_inventory"):
    """What one kind of room and board costs at a hotel on one night, and how many are left."""

    id: str
    hotel_id: str
    room_type: RoomType
    board_type: BoardType
    date: str
    available_count: int
    price_per_night: Decimal
    created_at: str
    updated_at: str


class CorporateAccount(_Labelled, table="corporate_api_corporate_accounts"):
    table_name: str = "corporate_accounts"
    id: str
    corporate_account_id: str
    company_name: str
    account_tier: Literal["enterprise", "mid_market", "small_business"]
    account_status: Literal["active", "expired", "pending"]
    contact_name: str
    contact_email: str
    contact_phone: str
    booking_limit: int
    credit_limit: Decimal
    payment_terms: str
    expiration_date: datetime | None = None
    created_at: datetime
    updated_at: datetime


class Customer(Row, table="crm_api_customer_profiles"):
    id: str
    customer_id: str
    email: str
    full_name: str
    vip_tier: Literal["standard", "vip", "platinum"] = "standard"
    loyalty_program_status: str | None = None
    lifetime_value: Decimal = Decimal(0)
    total_bookings_count: int = 0
    preferences: Annotated[list[str], Ungraded] = []
    special_notes: Annotated[list[str], Ungraded] = []
    complaint_count: int = 0
    last_booking_date: datetime | None = None
    created_at: datetime
    updated_at: Annotated[datetime, Stamped]


class Transaction(Row, table="payment_api_transactions"):
    id: Annotated[str, Generated]
    transaction_id: Annotated[str, Generated]
    booking_reference: str
    customer_id: str
    amount: Decimal
    currency: str = "USD"
    transaction_type: Literal["charge", "refund", "dispute"]
    payment_status: Literal["successful", "pending", "failed"]
    payment_method: str | None = None
    reason: Annotated[str | None, Ungraded] = None
    processing_time_estimate: str | None = None
    created_at: Annotated[str, Stamped]
    updated_at: Annotated[str, Stamped]


# The benchmark's state holds these four, but no tool touches them: the lookup tools read the tables above.


class LookupBooking(_Booking[datetime], _Labelled, table="lookup_bookings"):
    table_name: str = "bookings"


class LookupGroupBooking(_GroupBooking[datetime], _Labelled, table="lookup_group_bookings"):
    table_name: str = "group_bookings"


class LookupHotel(_Hotel[datetime], _Labelled, table="lookup_hotels"):
    table_name: str = "hotels"


class LookupCorporateAccount(CorporateAccount, table="lookup_corporate_accounts"):
    pass
