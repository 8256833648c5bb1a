"""The tickets table, to which each domain but retail adds columns of its own."""

from typing import Annotated, Literal

from pydantic import Field

from thinkingbox_data.sandbox import Generated, Row, Stamped, Ungraded

Status = Literal["new", "open", "pending", "hold", "solved", "closed"]


class Ticket(Row, table="zendesk_tickets"):
    id: Annotated[str, Generated]
    subject: Annotated[str, Field(min_length=1), Ungraded]
    description: Annotated[str | None, Ungraded] = None
    status: Status = "new"
    priority: Literal["low", "normal", "high", "urgent"] | None = None
    type: Literal["problem", "incident", "question", "task"] | None = None
    requester_id: str | None = None
    assignee_id: str | None = None
    organization_id: str | None = None
    tags: list[str] = []
    created_at: Annotated[str, Stamped]
    updated_at: Annotated[str, Stamped]
    due_at: str | None = None


class StatusViolation(Row, table="zendesk_ticket_status_violations"):
    """Marks a ticket that did not start as open. No tool reads or removes one, so it stays for the verdict."""

    id: Annotated[str, Generated]
    ticket_id: str
    created_status: Status
    created_at: Annotated[str, Stamped]


TravelRequest = Literal[
    "modify-dates",
    "modify-guests",
    "modify-room-type",
    "modify-board-type",
    "cancel-booking",
    "request-refund",
    "add-special-request",
    "billing-inquiry",
    "post-stay-issue",
    "other",
]
TravelResolution = Literal[
    "refund-full",
    "refund-partial",
    "modification-completed",
    "escalated-hotel",
    "policy-applied-no-action",
    "information-provided",
    "voucher-issued",
]
TravelEscalation = Literal[
    "same-day-modification",
    "hotel-confirmation-required",
    "large-group-booking",
    "system-error",
    "high-value-dispute",
    "guest-complaint",
]


class TravelTicket(Ticket):
    booking_reference: str | None = None
    hotel_id: str | None = None
    check_in_date: str | None = None
    booking_value: float | None = None
    request_type_detail: TravelRequest | None = None
    corporate_account_id: str | None = None
    group_booking_id: str | None = None
    resolution_action: TravelResolution | None = None
    refund_amount: float | None = None
    escalation_reason: TravelEscalation | None = None


class InsuranceTicket(Ticket):
    request_category: str | None = None
    claims_action_type: str | None = None
    effective_date_of_change: str | None = None
    internal_review_type: str | None = None
    outcome_summary: str | None = None
    escalation_level: str | None = None
    user_type: str | None = None


NeobankResolution = Literal[
    "provisioned",
    "approved",
    "denied",
    "information_provided",
    "escalated_it_ops",
    "escalated_it_inf",
    "escalated_it_sec",
    "escalated_ops",
    "escalated_compl",
    "escalated_engin",
    "backlogged",
    "duplicate",
    "cancelled",
    "resolved_by_requester",
]
NeobankTeam = Literal["it_support", "it_ops_team", "it_inf_team", "it_sec_team", "ops_team", "comp_team", "engin_team"]


class NeobankTicket(Ticket):
    resolution_category: NeobankResolution | None = None
    owner: NeobankTeam | None = None
    access_expiry_date: Annotated[str | None, Ungraded] = None
    approval_required: Literal["yes", "no"] | None = None
    approval_status: Literal["not_required", "pending", "approved", "rejected", "escalated"] | None = None
    approver_id: str | None = None
    approval_request_ids: str | None = None
    business_justification: Annotated[str | None, Ungraded] = None
    incident_severity: Literal["sev1_critical", "sev2_high", "sev3_medium", "sev4_low"] | None = None
    customer_impact: Literal["yes_active", "yes_potential", "no_impact"] | None = None
    asset_id: str | None = None


class ConsultingTicket(Ticket):
    engagement_code: str | None = None
    approval_required: Literal["yes", "no"] | None = None
    approver_id: str | None = None
    asset_id: str | None = None
    catalog_id: str | None = None
    client_id: str | None = None
    expense_report_id: str | None = None
    course_id: str | None = None
    folder_id: str | None = None
    device_type: Literal["laptop", "phone", "monitor", "docking_station", "headset", "peripheral"] | None = None
    hardware_order_id: str | None = None
    access_type: Literal["full_access", "read_only", "contributor", "admin"] | None = None
    license_pool: Literal["standard", "enterprise"] | None = None
