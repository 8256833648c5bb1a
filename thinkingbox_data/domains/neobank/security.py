"""Actions on an employee's sign-in, and the incident log."""

from datetime import UTC, datetime, timedelta

from thinkingbox_data.domains.neobank.tables import Employee, Incident, SecurityAction, SecurityOperation
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json

# The security system's own clock, whatever the scenario's date.
SECURITY_CLOCK = datetime(2025, 12, 18, 10, tzinfo=UTC)
MAX_BYPASS_HOURS = 4


@tool(writes=True, irreversible=True)
def okta_security_api_execute_action(
    db: Store,
    email: str,
    operation: SecurityOperation,
    mfa_device_id: str | None = None,
    bypass_duration_hours: int | None = None,
    ticket_id: str | None = None,
    bypass_expires_at: str | None = None,
) -> Json:
    """Carry out one operation on an employee's sign-in, and log it.

    add_mfa_device and remove_mfa_device need `mfa_device_id`. set_temporary_bypass needs `bypass_duration_hours`,
    four at most, and works out its own expiry: leave `bypass_expires_at` out.
    """
    employee = db.require(Employee, email=email)
    details: Json = {}
    if operation == "set_temporary_bypass":
        details = _bypass(bypass_duration_hours)
    elif bypass_expires_at:
        _check_time(bypass_expires_at)  # checked, but never stored
    if operation in ("add_mfa_device", "remove_mfa_device"):
        if not mfa_device_id:
            raise Refusal(f"{operation} needs an mfa_device_id")
        details = {"mfa_device_id": mfa_device_id}
    action = db.insert(
        SecurityAction,
        id=f"OSA-{db.count(SecurityAction) + 1:08d}",
        employee_id=employee.id,
        operation=operation,
        performed_by="system",
        performed_at=SECURITY_CLOCK,
        reason=f"Security operation: {operation}",
        ticket_id=ticket_id,
        **details,
    )
    return {"success": True, "audit_id": action.id}


@tool(writes=False)
def security_api_verify_incident(db: Store) -> Json:
    """List the security incidents that are under way or only just resolved, newest first."""
    incidents = [
        answer(
            incident,
            "severity description is_active",
            incident_id=incident.id,
            started_at=incident.reported_at.isoformat(),
            closed_at=incident.resolved_at and incident.resolved_at.isoformat(),
        )
        for incident in db.all(Incident)
        if incident.is_active or _just_resolved(incident)
    ]
    return {"incidents": sorted(incidents, key=lambda incident: incident["started_at"], reverse=True)}


def _bypass(hours: int | None) -> Json:
    if not hours:
        raise Refusal("set_temporary_bypass needs bypass_duration_hours")
    if hours > MAX_BYPASS_HOURS:
        raise Refusal(f"bypass_duration_hours is {hours}, but a bypass lasts {MAX_BYPASS_HOURS} hours at most")
    return {"bypass_duration_hours": hours, "bypass_expires_at": SECURITY_CLOCK + timedelta(hours=hours)}


def _check_time(text: str) -> None:
    try:
        datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise Refusal(f"Invalid bypass_expires_at {quoted(text)}: write it in ISO 8601 format") from None


def _just_resolved(incident: Incident) -> bool:
    if incident.resolved_at and not incident.resolved_at.tzinfo:
        raise Refusal(f"Cannot list the incidents: resolved_at of {incident.id} has no time zone")
    return incident.resolved_at is not None and incident.resolved_at >= SECURITY_CLOCK - timedelta(hours=24)
