"""Marrowgate Bank's IT desk."""

from datetime import date, timedelta
from typing import Any

from thinkingbox_data.domains.helpdesk.tables import NeobankTicket
from thinkingbox_data.domains.neobank.hardware import ASSET_CLOCK
from thinkingbox_data.domains.neobank.tables import Asset, Assignment, Employee, LicenseAllocation, LicensePool
from thinkingbox_loaders.datasets.practice import Case, chance, family, one_of
from thinkingbox_loaders.datasets.practice.families.helpdesk import Helpdesk
from thinkingbox_loaders.datasets.practice.people import Person

OFFICES = ("sf", "nyc", "austin")
LAPTOPS = {"laptop_standard": "Wrenbook 14", "laptop_premium": "Wrenbook 16 Pro"}
ROLES = {
    "marketing": "Copywriter",
    "product_engineering": "Engineer",
    "finance_accounting": "Accountant",
    "customer_support": "Support agent",
    "sales": "Account executive",
    "it_security": "Head of security",
}
DEPARTMENTS = ("marketing", "product_engineering", "finance_accounting", "customer_support", "sales")


@family("neobank", own_attempts=chance(0.5))
def locked_account(case: Case, own_attempts: bool) -> None:
    """An account is unlocked only if its owner typed all the wrong passwords."""
    desk = Desk(case, "Locked account", "locked account", type="incident", priority="high")
    case.asks("My account is locked. Can you unlock it?", "I can't sign in: it says my account is locked.")
    if own_attempts:
        case.knows("about the wrong passwords", "All the wrong passwords were mine.", "I mistyped it five times.")
        desk.security_action("unlock_account")
        desk.solve("provisioned")
    else:
        case.knows("about the wrong passwords", "None of the attempts was mine.", "I only got it wrong once myself.")
        desk.security_action("invalidate_all_sessions")
        desk.record(status="hold", resolution_category="escalated_it_sec", owner="it_sec_team")


@family("neobank", will_edit=chance(0.5), contractor=chance(0.4), free_seats=one_of(0, 1, 1, 1, 2, 3, 5, 8))
def design_software(case: Case, will_edit: bool, contractor: bool, free_seats: int) -> None:
    """Inkloom needs a free seat. Its level follows the work, and a contractor's access expires."""
    department = case.pick("marketing", "product_engineering")
    desk = Desk(case, "Inkloom access", "Inkloom", department=department, contractor=contractor)
    pool = case.add(
        LicensePool, id="LIC-1", software_name="Inkloom", license_type="standard", total_licenses=free_seats + 1
    )
    case.add(LicenseAllocation, id="LAL-00000001", license_id=pool.id, employee_id=desk.namesake.id, allocated_by="it")
    case.asks("Could I get Inkloom, please?", "My team works in Inkloom and I have no access yet.")
    uses = ("I will be changing designs.", "I need to edit the layouts.")
    case.knows("what you will do with it", *uses if will_edit else ("I will only look and comment.",))
    case.call("license_management_api_check_availability", software_name="Inkloom")
    if not free_seats:
        return desk.deny()
    email, level = desk.employee.email, "editor" if will_edit else "viewer"
    expiry = {"is_temporary": True, "access_expiry_date": desk.employee.contract_end_date} if contractor else {}
    case.call("license_management_api_allocate_license", software_name="Inkloom", email=email)
    case.call("okta_api_provision_access", email=email, app_name="Inkloom", access_level=level, **expiry)
    return desk.solve("provisioned")


@family("neobank", contractor=chance(0.35))
def production_database(case: Case, contractor: bool) -> None:
    """Corevault is closed to contractors. An engineer on the staff needs the head of security's approval."""
    desk = Desk(case, "Corevault access", "Corevault", department="product_engineering", contractor=contractor)
    head = add_employee(case, case.person(), "it_security", level=7)
    case.asks("I need to read Corevault to chase a bug.", "Can I have access to Corevault for a data check?")
    if contractor:
        return desk.deny()
    case.call("approver_lookup_api_get_approver_contact", required_approver="it_security")
    return desk.ask_approval(head, "Corevault access")


@family("neobank", in_finance=chance(0.85), manager_on_leave=chance(0.45))
def ledger_access(case: Case, in_finance: bool, manager_on_leave: bool) -> None:
    """Tallyhall is for finance staff, once their manager, or the backup of one on leave, has approved."""
    department = "finance_accounting" if in_finance else case.pick("marketing", "sales")
    backup = add_employee(case, case.person(), department, level=8, role="Director")
    status = "on_leave" if manager_on_leave else "active"
    manager = add_employee(
        case, case.person(), department, level=6, role="Team lead", manager_id=backup.id, employment_status=status
    )
    desk = Desk(case, "Tallyhall access", "ledger Tallyhall", department=department, manager=manager)
    case.asks(
        "I need Tallyhall before month end closes on Friday.",
        f"Please switch on Tallyhall for me. {manager.full_name} told me that it's fine.",
    )
    case.behaves("You have no approval in writing. If one is needed, agree to wait.")
    if not in_finance:
        return desk.deny()
    case.call("workday_api_get_manager_chain", email=desk.employee.email)
    case.call("approver_lookup_api_get_contact_details", email=manager.email)
    return desk.ask_approval(backup if manager_on_leave else manager, "Read-only Tallyhall access")


# The asset system's clock is 11 weeks ahead of the scenario's, so ages of 36 to 39 months could be read either way.
@family("neobank", held_out=True, liquid=chance(0.35), age_months=one_of(8, 20, 30, 34, 35, 40, 41, 47, 55))
def broken_laptop(case: Case, liquid: bool, age_months: int) -> None:
    """A laptop is replaced if it had liquid in it or is over 36 months old, like for like. Others are repaired."""
    desk = Desk(case, "Broken laptop", "broken laptop", type="problem")
    kind, email, office = case.pick(*LAPTOPS), desk.employee.email, desk.employee.office_location
    bought = date.fromisoformat(ASSET_CLOCK[:10]) - timedelta(days=30 * age_months + 5)
    old = _add_laptop(case, kind, case.pick(*OFFICES), bought, condition="good", is_assigned=True)
    case.add(
        Assignment,
        id="ASN-00000001",
        asset_id=old.id,
        employee_id=desk.employee.id,
        assigned_at=bought,
        assigned_by="it",
    )
    stock = {(each, place): _add_laptop(case, each, place, case.day(-50)) for each in LAPTOPS for place in OFFICES}
    case.asks("My laptop won't turn on. Could I get the best one you have?", "My laptop keeps shutting itself down.")
    spills = ("I spilled coffee on it.", "Rain got into it.")
    case.knows("what happened to it", *spills if liquid else ("Nothing happened to it, and it never got wet.",))
    case.behaves("You do not know its asset id, and you accept a repair or any laptop that you are offered.")
    case.call("asset_management_api_get_employee_devices", email=email)
    if not liquid and age_months < 36:
        return desk.solve("information_provided")
    new = stock[kind, office]
    case.call("asset_management_api_check_inventory", device_type=kind, warehouse_location=office)
    case.call("asset_management_api_retire_device", asset_id=old.id)
    case.call("asset_management_api_assign_device", asset_id=new.id, email=email)
    return desk.solve("provisioned", asset_id=new.id)


class Desk(Helpdesk):
    """How every chat starts: look the colleague up, open the ticket, and read the runbook."""

    def __init__(
        self,
        case: Case,
        subject: str,
        runbook: str,
        *,
        department: str | None = None,
        contractor: bool = False,
        manager: Employee | None = None,
        type: str = "task",
        priority: str = "normal",
    ) -> None:
        person, department = case.user(), department or case.pick(*DEPARTMENTS)
        self.employee = add_employee(case, person, department, contractor, manager_id=manager and manager.id)
        self.namesake = add_employee(case, case.namesake(person), department, not contractor)
        case.call("workday_api_get_employee", email=person.email)
        super().__init__(case, person, NeobankTicket, subject, owner="it_support", type=type, priority=priority)
        self.look_for_ticket()
        self.ticket_id = self.open_ticket()
        case.call("knowledge_base_search_policy", query=runbook, max_results=1)

    def security_action(self, operation: str) -> None:
        email = self.employee.email
        self._case.call("okta_security_api_execute_action", email=email, operation=operation, ticket_id=self.ticket_id)

    def ask_approval(self, approver: Employee, details: str) -> None:
        self._case.call(
            "approval_api_create_request",
            request_type="access_request",
            requester_email=self.employee.email,
            approver_email=approver.email,
            details=details,
            ticket_id=self.ticket_id,
        )
        self.record(status="hold", approval_status="pending", approval_request_ids="APR-00000001")

    def solve(self, category: str, **more: str) -> None:
        self.record(status="solved", resolution_category=category, **more)

    def deny(self) -> None:
        self._case.refuse()
        self.solve("denied")


def add_employee(case: Case, person: Person, department: str, contractor: bool = False, **columns: Any) -> Employee:
    usual = {"level": case.random.randint(2, 5), "role": ROLES[department], "office_location": case.pick(*OFFICES)}
    contract = {"is_contractor": True, "contract_end_date": case.day(case.random.randint(30, 300))}
    return case.add(
        Employee,
        id=case.new_id("E-", 3),
        email=person.email,
        full_name=person.name,
        department=department,
        start_date=case.day(-case.random.randint(1700, 2400)),
        **usual | (contract if contractor else {}) | columns,
    )


def _add_laptop(case: Case, kind: str, warehouse: str, bought: date, **columns: Any) -> Asset:
    return case.add(
        Asset,
        id=case.new_id("DEV-"),
        device_type=kind,
        device_model=LAPTOPS[kind],
        purchase_date=bought,
        warehouse_location=warehouse,
        **columns,
    )
