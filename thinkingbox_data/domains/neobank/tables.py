"""The IT desk's tables. Tools leave most of a new row's times empty."""

from datetime import date, datetime
from typing import Annotated, Literal

from thinkingbox_data.sandbox import Generated, Row, Stamped, Ungraded

PREFIX = "sandbox_neobank_support_main_models_"

AccessLevel = Literal[
    "none",
    "read_only",
    "read_write",
    "write",
    "admin",
    "member",
    "user",
    "viewer",
    "editor",
    "analyst",
    "standard",
    "elevated",
    "standard_employee",
    "write non-PII only",
    "engineer_prod",
]
Department = Literal[
    "executive_leadership",
    "product_engineering",
    "customer_support",
    "sales",
    "marketing",
    "finance_accounting",
    "hr",
    "legal",
    "compliance_risk",
    "it_security",
    "it_operations",
]
DeviceType = Literal["laptop_standard", "laptop_premium", "monitor", "docking_station", "headset", "keyboard", "mouse"]
EmailPriority = Literal["low", "normal", "high", "urgent"]
NotificationType = Literal[
    "access_provisioned",
    "access_revoked",
    "incident_access_granted",
    "post_facto_manager_alert",
    "breaking_glass_alert",
    "hardware_assigned",
    "hardware_ordered",
    "ticket_update",
    "escalation_notice",
]
RequestType = Literal["access_request", "hardware_purchase", "data_export", "license_purchase", "exception_request"]
SecurityOperation = Literal[
    "send_verification_manager",
    "send_verification_assistant",
    "send_verification_sms",
    "send_verification_video_call",
    "unlock_account",
    "force_password_reset",
    "invalidate_all_sessions",
    "set_temporary_bypass",
    "add_mfa_device",
    "send_mfa_enrollment_link",
    "remove_mfa_device",
]
Urgency = Literal["standard", "urgent", "critical"]
Warehouse = Literal["sf", "nyc", "austin", "remote_ship"]


class Employee(Row, table=PREFIX + "employees"):
    id: str
    email: str
    full_name: str
    level: int
    department: Department
    role: str
    office_location: Literal["sf", "nyc", "austin", "remote"]
    start_date: str
    manager_id: str | None = None
    employment_status: Literal["active", "on_leave", "departing", "terminated"] = "active"
    is_contractor: bool = False
    remote_delivery_address: str | None = None
    contract_end_date: str | None = None


class AppAccess(Row, table=PREFIX + "okta_app_access"):
    id: Annotated[str, Generated]
    employee_id: str
    app_name: str
    access_level: AccessLevel
    granted_at: str | None = None
    granted_by: str
    is_active: bool = True
    revoked_at: str | None = None
    is_temporary: bool = False
    expires_at: str | None = None


class GroupMembership(Row, table=PREFIX + "okta_group_membership"):
    id: Annotated[str, Generated]
    employee_id: str
    group_name: str
    added_at: str | None = None
    added_by: str
    is_active: bool = True


class SecurityAction(Row, table=PREFIX + "okta_security_audit"):
    id: Annotated[str, Generated]
    employee_id: str
    operation: SecurityOperation
    performed_by: str
    performed_at: Annotated[datetime, Stamped]
    reason: str
    ticket_id: str | None = None
    verification_method: str | None = None
    success: bool = True
    bypass_duration_hours: int | None = None
    bypass_expires_at: Annotated[datetime | None, Stamped] = None
    mfa_device_id: str | None = None


class Incident(Row, table=PREFIX + "security_incidents"):
    id: str
    employee_id: str
    severity: Literal["SEV1", "SEV2", "SEV3", "SEV4"]
    incident_type: str
    description: str
    status: str
    is_active: bool
    reported_at: datetime
    reported_by: str
    resolved_at: datetime | None = None
    resolution_notes: str | None = None


class LicensePool(Row, table=PREFIX + "software_licenses"):
    id: str
    software_name: str
    license_type: Literal["standard", "enterprise", "individual", "unlimited"]
    total_licenses: int | None = None
    annual_cost_per_license: int | None = None


class LicenseAllocation(Row, table=PREFIX + "license_allocations"):
    id: Annotated[str, Generated]
    license_id: str
    employee_id: str
    allocated_at: str | None = None
    allocated_by: str
    is_active: bool = True
    deallocated_at: str | None = None


class Asset(Row, table=PREFIX + "hardware_assets"):
    id: str
    device_type: DeviceType
    device_model: str
    purchase_date: str
    warehouse_location: Warehouse
    condition: Literal["new", "good", "fair", "poor", "retired"] = "new"
    is_assigned: bool = False


class Assignment(Row, table=PREFIX + "asset_assignments"):
    id: Annotated[str, Generated]
    asset_id: str
    employee_id: str
    assigned_at: str | None = None
    assigned_by: str
    is_active: bool = True
    returned_at: Annotated[str | None, Stamped] = None


class ProcurementOrder(Row, table=PREFIX + "procurement_orders"):
    id: Annotated[str, Generated]
    device_type: DeviceType
    device_model: str
    quantity: int
    ship_to_location: str
    requester_id: str
    ticket_id: str | None = None
    status: Literal["pending", "ordered", "shipped", "delivered", "cancelled"] = "pending"
    created_at: datetime | None = None
    expected_delivery_date: date
    delivered_at: datetime | None = None


class ApprovalRequest(Row, table=PREFIX + "approval_requests"):
    id: Annotated[str, Generated]
    request_type: RequestType
    requester_id: str
    approver_id: str
    status: Literal["pending", "approved", "rejected", "cancelled"]
    urgency: Urgency = "standard"
    details: Annotated[str, Ungraded]
    ticket_id: str | None = None
    created_at: datetime | None = None
    decided_at: datetime | None = None
    approver_feedback: str | None = None


class Notification(Row, table=PREFIX + "email_notifications"):
    id: Annotated[str, Generated]
    recipient_id: str
    recipient_email: str
    notification_type: NotificationType
    subject: Annotated[str, Ungraded]
    body: Annotated[str, Ungraded]
    ticket_id: str | None = None
    priority: EmailPriority = "normal"
    cc_emails: list[str] | None = None
    sent_at: datetime | None = None
    delivery_status: Literal["queued", "sent", "delivered", "failed", "bounced"] = "queued"
    delivered_at: datetime | None = None
    sent_by: str


class CustomerAccount(Row, table=PREFIX + "customer_accounts"):
    """Part of the benchmark's state, though no tool reads or writes it."""

    id: str
    account_number: str
    account_type: str
    status: str
    balance: float
    currency: str = "USD"
    opened_date: str
