"""The staff directory, and email to the people in it."""

from thinkingbox_data.domains.neobank.tables import EmailPriority, Employee, Notification, NotificationType
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json

_SUMMARY = "email full_name level department role"


@tool(writes=False, extra="ignore")
def workday_api_get_employee(db: Store, email: str) -> Json:
    """Get an employee's record by their exact work email."""
    record = answer(db.require(Employee, email=email), " ".join(Employee.model_fields))
    return {"employee_id": record.pop("id"), **record}


@tool(writes=False, extra="ignore")
def workday_api_get_manager_chain(db: Store, email: str) -> Json:
    """List an employee's managers, from their own up to the top."""
    person = db.require(Employee, email=email)
    chain: list[Employee] = []
    # Reporting lines that form a loop are followed once round.
    while person.manager_id and (manager := db.get(Employee, person.manager_id)) and manager not in chain:
        chain.append(person := manager)
    return {"manager_chain": [answer(manager, _SUMMARY, employee_id=manager.id) for manager in chain]}


@tool(writes=False, extra="ignore")
def workday_api_get_org_structure(db: Store, manager_email: str) -> Json:
    """List the people who report directly to a manager."""
    reports = db.where(Employee, manager_id=db.require(Employee, email=manager_email).id)
    columns = f"{_SUMMARY} office_location employment_status"
    return {"direct_reports": [answer(report, columns, employee_id=report.id) for report in reports]}


@tool(writes=True, irreversible=True)
def email_notification_api_send_notification(
    db: Store,
    recipient_email: str,
    notification_type: NotificationType,
    subject: str,
    body: str,
    ticket_id: str | None = None,
    priority: EmailPriority | None = None,
    cc_emails: str | None = None,
) -> Json:
    """Email an employee who is active or on leave. `cc_emails` is comma-separated; priority is normal unless given."""
    recipient = db.require(Employee, email=recipient_email)
    if recipient.employment_status not in ("active", "on_leave"):
        raise Refusal(f"Nothing was sent: {recipient_email} is inactive ({recipient.employment_status})")
    notification = db.insert(
        Notification,
        id=f"NTF-{db.count(Notification) + 1:08d}",
        recipient_id=recipient.id,
        recipient_email=recipient_email,
        notification_type=notification_type,
        subject=subject,
        body=body,
        ticket_id=ticket_id,
        priority=priority or "normal",
        cc_emails=[address.strip() for address in cc_emails.split(",")] if cc_emails else None,
        sent_by="system",
    )
    return {"notification_id": notification.id, "delivery_status": notification.delivery_status}
