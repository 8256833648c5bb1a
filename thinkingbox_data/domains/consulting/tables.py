"""The consulting firm's tables. Money is in whole dollars."""

from datetime import datetime
from typing import Annotated, Literal

from thinkingbox_data.sandbox import Generated, Row, Stamped

AccessType = Literal["full_access", "read_only", "contributor", "admin"]
ClearanceLevel = Literal["standard", "high_security"]
DeviceType = Literal["laptop", "phone", "monitor", "docking_station", "headset", "peripheral"]
EngagementStatus = Literal["pipeline", "active", "completed", "cancelled"]
Office = Literal["New York", "San Francisco", "Chicago", "Austin"]
OnboardingPhase = Literal[
    "day_0_1_immediate", "day_1_3_initial", "day_3_7_provisioning", "day_7_30_engagement_ramp", "completed"
]
OverrideReason = Literal["justified_exception", "system_error", "receipt_exception"]
PermissionLevel = Literal["viewer", "editor", "co_owner"]
PoolType = Literal["standard", "enterprise"]
RequestType = Literal[
    "software_access",
    "hardware_replacement",
    "client_access",
    "training_engagement_coordination",
    "training_cost",
    "expense_override",
    "travel",
    "document_access",
]
TrainingCategory = Literal["must_have", "nice_to_have", "conference"]


class Employee(Row, table="workday_employees", key="email"):
    email: str
    name: str
    level: Literal[
        "Analyst", "Consultant", "Senior Consultant", "Manager", "Senior Manager", "Partner", "Administrative"
    ]
    office_location: Office
    start_date: datetime
    manager_email: str | None = None
    partner_email: str | None = None
    onboarding_phase: OnboardingPhase | None = None
    availability_status: Literal["available", "on_leave"] = "available"
    backup_approver_email: str | None = None


class Client(Row, table="salesforce_crm_clients"):
    id: str
    name: str
    requires_nda: bool = True
    clearance_level: ClearanceLevel = "standard"
    required_training_courses: list[str] = []


class CrmEngagement(Row, table="salesforce_crm_sf_engagements", key="engagement_code"):
    engagement_code: str
    client_id: str
    engagement_manager_email: str
    status: EngagementStatus
    start_date: datetime
    end_date: datetime | None = None


class StaffedEngagement(Row, table="mavenlink_mv_engagements", key="engagement_code"):
    engagement_code: str
    status: EngagementStatus
    start_date: datetime
    end_date: datetime | None = None
    senior_manager_email: str


class Assignment(Row, table="mavenlink_employee_assignments"):
    id: str
    employee_email: str
    engagement_code: str
    assignment_status: Literal["active", "booked"]
    start_date: datetime
    end_date: datetime | None = None
    senior_manager_email: str


class Approval(Row, table="approval_approval_requests"):
    id: Annotated[str, Generated]
    request_type: RequestType
    requester_email: str
    approver_email: str
    amount: int | None = None
    engagement_code: str | None = None
    status: Literal["pending", "approved", "rejected", "not_found"] = "pending"


class Software(Row, table="software_catalog_software_catalog"):
    id: str
    name: str
    annual_cost: int
    pool_type: PoolType


class LicensePool(Row, table="license_management_license_pool_record", key=("catalog_id", "pool_type")):
    catalog_id: str
    pool_type: PoolType
    total_licenses: int | None = None


class License(Row, table="license_management_license_allocation"):
    id: Annotated[str, Generated]
    catalog_id: str
    employee_email: str
    engagement_code: str | None = None
    pool_type: PoolType
    deallocated_at: datetime | None = None


class AppAccess(Row, table="okta_application_access_logs"):
    id: Annotated[str, Generated]
    employee_email: str
    app_name: str
    access_type: AccessType | None = None


class Device(Row, table="asset_management_devices"):
    id: str
    device_type: DeviceType
    model: str
    age_months: int
    inventory_status: Literal["available", "reserved", "assigned", "retired", "in_repair"]
    location: Office


class DeviceAssignment(Row, table="asset_management_device_assignments"):
    id: Annotated[str, Generated]
    asset_id: str
    employee_email: str
    returned_at: datetime | None = None


class ExpenseReport(Row, table="concur_expense_reports"):
    id: str
    employee_email: str
    amount: int
    category: Literal["meals", "hotel", "transport", "parking", "client_entertainment", "other"]
    trip_location_city: str | None = None
    trip_location_state: str | None = None
    expense_date: datetime
    receipt_status: Literal["attached", "missing", "itemized"]
    rejection_reason: str | None = None
    override_approved: bool = False
    override_approved_by: str | None = None
    override_reason: OverrideReason | None = None


class TravelBooking(Row, table="concur_travel_requests"):
    id: str
    employee_email: str
    destination: str
    departure_date: datetime
    return_date: datetime
    flight_class: Literal["economy", "business", "first"] = "economy"
    hotel_rate_per_night: int | None = None


class Course(Row, table="degreed_training_courses"):
    id: str
    title: str
    cost: int
    training_category: TrainingCategory
    max_seats: int | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    prerequisites: list[str] = []


class Enrollment(Row, table="degreed_training_enrollments"):
    id: Annotated[str, Generated]
    employee_email: str
    course_id: str
    completion_date: datetime | None = None


class Certification(Row, table="degreed_certifications"):
    id: str
    employee_email: str
    certification_name: str
    issued_date: datetime
    expiry_date: datetime | None = None


class VpnAccess(Row, table="client_access_vpn_access"):
    id: Annotated[str, Generated]
    employee_email: str
    client_id: str | None = None
    revoked_at: Annotated[datetime | None, Stamped] = None


class ClientSystemAccess(Row, table="client_access_client_system_access"):
    id: Annotated[str, Generated]
    employee_email: str
    client_id: str
    system_name: str
    access_type: AccessType
    revoked_at: datetime | None = None


class Clearance(Row, table="client_access_clearance_record", key="employee_email"):
    employee_email: str
    clearance_level: ClearanceLevel
    status: Literal["not_initiated", "in_progress", "cleared", "failed", "expired"]


class Nda(Row, table="client_access_nda_record", key=("employee_email", "client_id")):
    employee_email: str
    client_id: str
    status: Literal["not_signed", "sent_for_signature", "signed", "expired"]


class Folder(Row, table="box_folders"):
    id: str
    folder_name: str
    confidentiality_level: Literal["public", "internal", "confidential", "client_confidential"]
    owner_email: str
    client_id: str | None = None
    engagement_code: str | None = None


class FolderAccess(Row, table="box_folder_access_logs"):
    id: Annotated[str, Generated]
    folder_id: str
    employee_email: str
    permission_level: PermissionLevel
