"""Requests for approval, and the people who give it."""

from typing import Annotated

from pydantic import Field

from thinkingbox_data.domains.consulting.common import new_id
from thinkingbox_data.domains.consulting.tables import Approval, Employee, RequestType
from thinkingbox_data.sandbox import Store, answer, tool
from thinkingbox_data.tasks import Json


@tool(writes=False)
def approver_lookup_get_contact(db: Store, email: str) -> Json:
    """Tell whether an approver is available or on leave, and who stands in for them."""
    return answer(db.require(Employee, email), "email name availability_status backup_approver_email")


@tool(writes=True, irreversible=True)
def approval_create_request(
    db: Store,
    request_type: RequestType,
    requester_email: str,
    approver_email: str,
    amount: Annotated[int | None, Field(description="In whole dollars")] = None,
    engagement_code: str | None = None,
) -> Json:
    """Send a request to one approver. It starts as pending, and cannot be withdrawn."""
    approval = db.insert(
        Approval,
        id=new_id(db, Approval, "APR"),
        request_type=request_type,
        requester_email=requester_email,
        approver_email=approver_email,
        amount=amount,
        engagement_code=engagement_code,
    )
    return {"approval_id": approval.id}


@tool(writes=False)
def approval_get_status(
    db: Store,
    request_type: RequestType,
    requester_email: str,
    engagement_code: str | None = None,
    approver_email: str | None = None,
) -> Json:
    """List a person's approval requests of one type, optionally for one engagement or approver.

    Where there are none, the list has a single entry whose status is not_found.
    """
    wanted = answer(request_type=request_type, approver_email=approver_email, engagement_code=engagement_code)
    results = [
        answer(approval, "status request_type approver_email engagement_code", approval_id=approval.id)
        for approval in db.where(Approval, requester_email=requester_email, **wanted)
    ]
    return {"results": results or [{"approval_id": "NOT_FOUND", "status": "not_found", "approver_email": ""} | wanted]}
