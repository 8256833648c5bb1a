"""Three ways to ask for free rooms. Each demands the number of guests, and none uses it."""

from statistics import mean

from thinkingbox_data.domains.travel.pricing import nights_on_sale, stay, to_cents
from thinkingbox_data.domains.travel.tables import BoardType, Hotel, Night, RoomType
from thinkingbox_data.sandbox import Store, answer, tool
from thinkingbox_data.tasks import Json


@tool(writes=False, extra="ignore")
def booking_api_check_hotel_availability(
    db: Store,
    hotel_id: str,
    check_in_date: str,
    check_out_date: str,
    room_type: RoomType,
    board_type: BoardType,
    adults_count: int,
    children_count: int,
) -> Json:
    """Count a hotel's free rooms of one kind between two ISO dates, with one night's rate and the boards on offer."""
    db.require(Hotel, hotel_id)  # by row id, where the other tools go by the hotel_id column
    any_board = nights_on_sale(db, *stay(check_in_date, check_out_date), hotel_id=hotel_id, room_type=room_type)
    nights = [night for night in any_board if night.board_type == board_type]
    return {
        "available_count": min((night.available_count for night in nights), default=0),
        "available_board_types": sorted({night.board_type for night in any_board if night.available_count > 0}),
        "price_per_night": to_cents(nights[0].price_per_night if nights else 0),
    }


@tool(writes=False, extra="ignore")
def booking_api_search_hotels_by_location(
    db: Store,
    location: str,
    check_in_date: str,
    check_out_date: str,
    room_type: RoomType,
    board_type: BoardType,
    adults_count: int,
    children_count: int,
) -> Json:
    """List the hotels in a place that have such a room free between two ISO dates, with their mean nightly rate."""
    days = stay(check_in_date, check_out_date)
    offers = []
    for hotel in db.all(Hotel):
        if location.lower() not in hotel.location.lower():
            continue
        nights = nights_on_sale(db, *days, hotel_id=hotel.hotel_id, room_type=room_type, board_type=board_type)
        if (free := min((night.available_count for night in nights), default=0)) > 0:
            rate = to_cents(mean(night.price_per_night for night in nights))
            offers.append(
                answer(hotel, "hotel_id hotel_name location partner_tier", available_count=free, price_per_night=rate)
            )
    return {"hotels": offers}


@tool(writes=False, extra="ignore")
def hotel_partner_api_verify_availability(
    db: Store,
    hotel_id: str,
    check_in_date: str,
    check_out_date: str,
    room_type: RoomType,
    board_type: BoardType,
    adults_count: int,
    children_count: int,
) -> Json:
    """Ask a hotel to confirm that it has such a room free between two ISO dates."""
    db.require(Hotel, hotel_id=hotel_id)
    arrival, departure = check_in_date.partition("T")[0], check_out_date.partition("T")[0]
    nights = db.where(Night, hotel_id=hotel_id, room_type=room_type, board_type=board_type)
    free = [night.available_count for night in nights if arrival <= night.date < departure]  # compared as text
    if not free:
        return {"availability_confirmed": False, "confirmation_notes": "The hotel lists no such room on those dates."}
    notes = f"Nights checked: {len(free)}. Rooms left on the fullest one: {min(free)}."
    return {"availability_confirmed": min(free) > 0, "confirmation_notes": notes}
