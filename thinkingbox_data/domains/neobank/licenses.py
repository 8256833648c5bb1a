"""Pools of software licences."""

from thinkingbox_data.domains.neobank.tables import Employee, LicenseAllocation, LicensePool
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json


@tool(writes=False, extra="ignore")
def license_management_api_check_license_type(db: Store, software_name: str) -> Json:
    """Get the kind of licence that a piece of software has, and what one seat costs a year."""
    pool = _pool(db, software_name)
    return answer(pool, "license_type annual_cost_per_license", license_id=pool.id)


@tool(writes=False, extra="ignore")
def license_management_api_check_availability(db: Store, software_name: str) -> Json:
    """Count the free seats for a piece of software. An unlimited licence has no counts."""
    pool = _pool(db, software_name)
    if pool.license_type == "unlimited":
        return answer(pool, "license_type")
    return answer(pool, "license_type", available_licenses=_free(db, pool), total_licenses=pool.total_licenses or 0)


@tool(writes=True, irreversible=True, extra="ignore")
def license_management_api_allocate_license(db: Store, software_name: str, email: str) -> Json:
    """Give an employee one of the free seats for a piece of software."""
    employee, pool = db.require(Employee, email=email), _pool(db, software_name)
    seat = {"license_id": pool.id, "employee_id": employee.id}
    if db.get(LicenseAllocation, **seat, is_active=True):
        raise Refusal(f"{email} already has a license for {software_name}")
    if pool.license_type != "unlimited" and not _free(db, pool):
        raise Refusal(f"No licenses are available for {software_name}")
    allocation_id = f"LAL-{db.count(LicenseAllocation) + 1:08d}"
    db.insert(LicenseAllocation, id=allocation_id, **seat, allocated_by="system")
    return {"allocation_id": allocation_id}


def _pool(db: Store, software_name: str) -> LicensePool:
    for pool in db.all(LicensePool):
        if pool.software_name.lower() == software_name.lower():
            return pool
    raise Refusal(f"Software {quoted(software_name)} not found")


def _free(db: Store, pool: LicensePool) -> int:
    return max(0, (pool.total_licenses or 0) - len(db.where(LicenseAllocation, license_id=pool.id, is_active=True)))
