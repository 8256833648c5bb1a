"""Money in and out."""

from pydantic import FiniteFloat

from thinkingbox_data.domains.retail.conventions import STAMP, serial, shown
from thinkingbox_data.domains.retail.tables import ChargeReason, Payment, Refund, RefundReason
from thinkingbox_data.sandbox import Store, tool
from thinkingbox_data.tasks import Json


@tool(writes=False)
def get_payment_status(db: Store, order_id: str) -> Json:
    """Look up the first payment for an order: its amount, method and status."""
    payment = db.require(Payment, order_id=order_id)
    columns = "order_id customer_id amount status payment_method transaction_date"
    return shown(payment, columns, transaction_id=payment.id)


@tool(writes=True, irreversible=True)
def charge_customer(
    db: Store, order_id: str, customer_id: str, amount: FiniteFloat, charge_reason: ChargeReason
) -> Json:
    """Charge an extra amount, in dollars, to the customer's saved card."""
    payment = db.insert(
        Payment,
        id=serial("TXN", db.count(Payment)),
        order_id=order_id,
        customer_id=customer_id,
        amount=amount,
        status="authorized",
        payment_method="Card on file",
        transaction_date=STAMP,
        charge_reason=charge_reason,
    )
    return shown(payment, "order_id amount status transaction_date", transaction_id=payment.id)


@tool(writes=True, irreversible=True)
def create_refund(db: Store, order_id: str, customer_id: str, amount: FiniteFloat, refund_reason: RefundReason) -> Json:
    """Pay an amount, in dollars, back against the order's first payment."""
    refund = db.insert(
        Refund,
        id=serial("RFD", db.count(Refund)),
        transaction_id=db.require(Payment, order_id=order_id).id,
        order_id=order_id,
        amount=amount,
        refund_reason=refund_reason,
        refund_date=STAMP,
    )
    return shown(refund, "transaction_id amount status refund_date", refund_id=refund.id)
