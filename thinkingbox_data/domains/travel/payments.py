"""Charges, refunds, disputes and invoices."""

from decimal import Decimal

from thinkingbox_data.domains.travel.pricing import to_cents
from thinkingbox_data.domains.travel.tables import Booking, Transaction
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json

# The benchmark's tools answer with these, whatever the scenario's company and date.
INVOICE_SITE = "https://staybridge.com"
INVOICED_AT = "20251125100000"
PAID_AT = "2025-11-25T10:00:00+00:00"
DISPUTED_AT = "2025-11-30T10:00:00+00:00"


@tool(writes=False, extra="ignore")
def payment_api_get_transaction_history(
    db: Store, customer_id: str | None = None, booking_reference: str | None = None
) -> Json:
    """List the charges, refunds and disputes of a customer or a booking, newest first. Given both, both must match."""
    wanted = answer(customer_id=customer_id or None, booking_reference=booking_reference or None)
    if not wanted:
        raise Refusal("Give a customer_id or a booking_reference")
    return {"transactions": sorted(db.where(Transaction, **wanted), key=lambda row: row.created_at, reverse=True)}


@tool(writes=False, extra="ignore")
def payment_api_check_payment_status(db: Store, booking_reference: str) -> Json:
    """Get the status of a booking's newest transaction, be it a charge, a refund or a dispute."""
    db.require(Transaction, booking_reference=booking_reference)
    newest = max(db.where(Transaction, booking_reference=booking_reference), key=lambda row: row.created_at)
    return answer(newest, "payment_status transaction_id payment_method")


@tool(writes=True, irreversible=True, extra="ignore")
def payment_api_process_charge(db: Store, booking_reference: str, charge_amount: Decimal, reason: str) -> Json:
    """Charge a booking's customer an amount in US dollars."""
    booking = db.require(Booking, booking_reference=booking_reference)
    if charge_amount <= 0:
        raise Refusal(f"Invalid charge amount {charge_amount}: it has to be above zero")
    charge = _record(db, booking, charge_amount, reason, transaction_type="charge", payment_status="successful")
    return answer(charge, "transaction_id payment_status")


@tool(writes=True, irreversible=True, extra="ignore")
def payment_api_process_refund(db: Store, booking_reference: str, refund_amount: Decimal, reason: str) -> Json:
    """Refund a booking's customer an amount in US dollars. It is not checked against what they paid."""
    refund = _record(
        db,
        db.require(Booking, booking_reference=booking_reference),
        refund_amount,
        reason,
        transaction_type="refund",
        payment_status="successful",
        processing_time_estimate="3-5 business days",
    )
    return answer(refund, "transaction_id processing_time_estimate", refund_status=refund.payment_status)


@tool(writes=True, irreversible=True)
def payment_api_process_charge_dispute(
    db: Store, transaction_id: str, dispute_reason: str, dispute_amount: Decimal
) -> Json:
    """Open a dispute over all or part of a transaction, in US dollars. No money moves while it is reviewed."""
    disputed = db.require(Transaction, transaction_id=transaction_id)
    case_id = f"DSP-{len(db.where(Transaction, transaction_type='dispute')) + 1:08d}"
    ids_and_times = {"id": case_id, "transaction_id": case_id, "created_at": DISPUTED_AT, "updated_at": DISPUTED_AT}
    _record(
        db,
        disputed,
        dispute_amount,
        dispute_reason,
        transaction_type="dispute",
        payment_status="pending",
        **ids_and_times,
    )
    return {"dispute_case_id": case_id, "dispute_status": "under_review"}


@tool(writes=False, extra="ignore")
def payment_api_generate_invoice(db: Store, booking_reference: str, invoice_type: str) -> Json:
    """Get the link to a booking's invoice. `invoice_type` is a free label, such as receipt."""
    db.require(Booking, booking_reference=booking_reference)
    name = f"{booking_reference}-{INVOICED_AT}"
    return {"invoice_url": f"{INVOICE_SITE}/invoices/{name}.pdf", "invoice_id": f"INV-{name}"}


@tool(writes=False, extra="ignore")
def payment_api_update_payment_method(db: Store, customer_id: str, new_payment_method: str) -> Json:
    """Accept a new card or payment token from a customer who has a booking. No record of it is kept here."""
    if not db.get(Booking, customer_id=customer_id):
        raise Refusal(f"Customer {quoted(customer_id)} not found on any booking")
    last_four = new_payment_method[-4:] if len(new_payment_method) >= 4 else "****"
    return {"success": True, "payment_method_last4": last_four}


def _record(db: Store, about: Booking | Transaction, amount: Decimal, reason: str, **columns: str) -> Transaction:
    number = f"TXN-{db.count(Transaction) + 1:08d}"
    usual = {"id": number, "transaction_id": number, "created_at": PAID_AT, "updated_at": PAID_AT}
    payer = answer(about, "booking_reference customer_id")
    return db.insert(Transaction, **(usual | columns), **payer, amount=to_cents(amount), reason=reason)
