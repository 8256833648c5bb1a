"""What a policy owes, and arrangements to pay it."""

from thinkingbox_data.domains.insurance.tables import BillingAccount
from thinkingbox_data.sandbox import Store, answer, tool
from thinkingbox_data.tasks import Json

NO_INSTALLMENTS = {"installment_count": None, "installment_amount": None}


def _arrange(db: Store, policy_id: str, kind: str, **terms: object) -> Json:
    account = db.require(BillingAccount, policy_id=policy_id)
    made = account.arrangements_12_months + 1
    db.update(account, arrangement_type=kind, arrangements_12_months=made, **terms)
    return {"billing_account_id": account.id, "arrangements_12_months": made}


@tool(writes=False, extra="ignore")
def billing_get_account_details(db: Store, policy_id: str) -> Json:
    """Look up a policy's billing account: its status, what is owed and when, and whether a payment has come in."""
    account = db.require(BillingAccount, policy_id=policy_id)
    columns = "policy_id status monthly_payment past_due_amount current_due_date payment_received arrangement_type"
    return answer(account, columns, billing_account_id=account.id)


@tool(writes=False, extra="ignore")
def billing_get_arrangement_history(db: Store, policy_id: str) -> Json:
    """Count the extensions and installment plans that a policy has had in the last 12 months."""
    return answer(db.require(BillingAccount, policy_id=policy_id), "arrangements_12_months")


@tool(writes=True, irreversible=True, extra="ignore")
def billing_grant_extension(db: Store, policy_id: str, new_due_date: str) -> Json:
    """Move a policy's payment to a new date (YYYY-MM-DD). It counts as an arrangement, and ends any installments."""
    dates = {"current_due_date": new_due_date, "new_due_date": new_due_date}
    return _arrange(db, policy_id, "Extension", **dates, **NO_INSTALLMENTS)


@tool(writes=True, irreversible=True, extra="ignore")
def billing_create_installment_plan(db: Store, policy_id: str, installment_count: int, installment_amount: int) -> Json:
    """Spread what a policy owes over equal payments, in whole dollars. It counts as an arrangement."""
    terms = {"installment_count": installment_count, "installment_amount": installment_amount}
    return _arrange(db, policy_id, "Installment Plan", **terms)


@tool(writes=True, irreversible=True, extra="ignore")
def billing_reset_account_status(db: Store, policy_id: str) -> Json:
    """Make a policy's account Current: nothing is past due any more, and any arrangement ends."""
    account = db.require(BillingAccount, policy_id=policy_id)
    db.update(
        account, status="Current", past_due_amount=0, arrangement_type="None", new_due_date=None, **NO_INSTALLMENTS
    )
    return {"billing_account_id": account.id, "status": "Current"}
