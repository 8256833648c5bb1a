"""Finding a customer, and checking that the caller is that customer."""

from thinkingbox_data.domains.insurance.tables import Customer
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json


@tool(writes=False, extra="ignore")
def crm_get_customer_by_email(db: Store, email: str) -> Json:
    """Find a customer's id and name from their email address, in any letter case."""
    for customer in db.all(Customer):
        if customer.email.lower() == email.lower():
            return answer(customer, "first_name last_name", customer_id=customer.id)
    raise Refusal(f"Customer with email {quoted(email)} not found")


@tool(writes=False, extra="ignore")
def crm_get_customer_profile(db: Store, customer_id: str) -> Json:
    """Look up a customer: contact details, tier, fraud flag and security question. Secrets are not shown."""
    customer = db.require(Customer, customer_id)
    columns = "email first_name last_name date_of_birth phone tier fraud_flag security_question"
    return answer(customer, columns, customer_id=customer_id, has_ssn_on_file=customer.ssn_last_4 is not None)


@tool(writes=False, extra="ignore")
def crm_verify_identity(
    db: Store, customer_id: str, ssn_last_4: str | None = None, security_answer: str | None = None
) -> Json:
    """Check a caller's last four SSN digits, or else their answer to the security question."""
    if ssn_last_4:
        return {"verified": db.require(Customer, customer_id).ssn_last_4 == ssn_last_4, "verification_method": "ssn"}
    if not security_answer:
        raise Refusal("Give an ssn_last_4 or a security_answer")
    on_file = db.require(Customer, customer_id).security_answer or ""
    return {"verified": on_file.lower() == security_answer.lower(), "verification_method": "security_question"}
