"""Finding an approver, and asking for their sign-off."""

from thinkingbox_data.domains.neobank.tables import ApprovalRequest, Employee, RequestType, Urgency
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json

APPROVING_DEPARTMENTS = ("it_security", "finance_accounting", "compliance_risk")
AVAILABILITY = {"active": "available", "departing": "available", "on_leave": "on_leave", "terminated": "unavailable"}


@tool(writes=False)
def approver_lookup_api_get_approver_contact(db: Store, required_approver: str) -> Json:
    """Get the most senior person in it_security, finance_accounting or compliance_risk, whether at work or not."""
    department = required_approver.lower()
    if department not in APPROVING_DEPARTMENTS:
        choices = ", ".join(APPROVING_DEPARTMENTS)
        raise Refusal(f"Invalid required_approver {quoted(required_approver)}. Choose from: {choices}")
    db.require(Employee, department=department)
    head = max(db.where(Employee, department=department), key=lambda employee: employee.level)
    return {"employee_id": head.id, "contact_email": head.email, "contact_name": head.full_name}


@tool(writes=False)
def approver_lookup_api_get_contact_details(db: Store, email: str) -> Json:
    """Tell whether an approver is available. For one on leave, it names their own manager as the backup."""
    approver = db.require(Employee, email=email)
    backup = db.get(Employee, id=approver.manager_id) if approver.employment_status == "on_leave" else None
    return answer(
        name=approver.full_name,
        availability_status=AVAILABILITY[approver.employment_status],
        backup_approver_email=backup and backup.email,
    )


@tool(writes=True, irreversible=True)
def approval_api_create_request(
    db: Store,
    request_type: RequestType,
    requester_email: str,
    approver_email: str,
    details: str,
    urgency: Urgency | None = None,
    ticket_id: str | None = None,
) -> Json:
    """Send an approver a request, which stays pending until they decide. Urgency is standard unless given."""
    request = db.insert(
        ApprovalRequest,
        id=f"APR-{db.count(ApprovalRequest) + 1:08d}",
        request_type=request_type,
        requester_id=db.require(Employee, email=requester_email).id,
        approver_id=db.require(Employee, email=approver_email).id,
        status="pending",
        urgency=urgency or "standard",
        details=details,
        ticket_id=ticket_id,
    )
    return {"approval_request_id": request.id, "status": request.status}


@tool(writes=False)
def approval_api_check_status(db: Store, approval_request_id: str) -> Json:
    """Get the decision on an approval request, with any remarks from the approver."""
    request = db.require(ApprovalRequest, approval_request_id)
    decided_at = request.decided_at and f"{request.decided_at:%Y-%m-%dT%H:%M:%S}Z"  # whatever its real offset
    return answer(request, "status approver_feedback", decided_at=decided_at)
