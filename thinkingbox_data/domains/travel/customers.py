"""Customer profiles."""

from datetime import datetime

from thinkingbox_data.domains.travel.tables import Customer
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json

UPDATED_AT = "2025-01-01T00:00:00Z"


@tool(writes=False, extra="ignore")
def crm_api_get_customer_profile(db: Store, customer_id: str | None = None, email: str | None = None) -> Json:
    """Get a customer's profile by their id or, with no id, by their email."""
    if customer_id:
        return {"customer_data": db.require(Customer, customer_id=customer_id)}
    if not email:
        raise Refusal("Give a customer_id or an email")
    for customer in db.all(Customer):
        if customer.email.lower() == email.lower():
            return {"customer_data": customer}
    raise Refusal(f"Customer with email {quoted(email)} not found")


@tool(writes=False, extra="ignore")
def crm_api_check_vip_status(db: Store, customer_id: str) -> Json:
    """Get a customer's tier and loyalty status."""
    return answer(_customer(db, customer_id), "vip_tier loyalty_program_status")


@tool(writes=False, extra="ignore")
def crm_api_get_customer_preferences(db: Store, customer_id: str) -> Json:
    """Get what a customer prefers, and the notes that staff keep on them."""
    return answer(_customer(db, customer_id), "preferences special_notes")


@tool(writes=True)
def crm_api_update_customer_info(
    db: Store,
    customer_id: str,
    email: str | None = None,
    full_name: str | None = None,
    preferences: list[str] | None = None,
    special_notes: list[str] | None = None,
    complaint_count: int | None = None,
    loyalty_program_status: str | None = None,
    last_booking_date: datetime | None = None,
) -> Json:
    """Set fields of a customer's profile. A list or a count replaces the old one; it is not added to it."""
    changes = answer(
        email=email,
        full_name=full_name,
        preferences=preferences,
        special_notes=special_notes,
        complaint_count=complaint_count,
        loyalty_program_status=loyalty_program_status,
        last_booking_date=last_booking_date,
    )
    if not changes:
        raise Refusal("Give at least one field to update")
    db.update(_customer(db, customer_id), **changes, updated_at=UPDATED_AT)
    return {"success": True, "updated_fields": list(changes)}


def _customer(db: Store, customer_id: str) -> Customer:
    if not customer_id.strip():
        raise Refusal("Invalid customer_id: it is blank")
    return db.require(Customer, customer_id=customer_id)
