"""The drivers on a policy."""

from thinkingbox_data.domains.insurance.ids import hashed_id
from thinkingbox_data.domains.insurance.tables import Driver, DriverStatus, Policy
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json


@tool(writes=False, extra="ignore")
def policy_get_policy_drivers(db: Store, policy_id: str, active_only: bool | None = None) -> Json:
    """List the drivers on a policy. With active_only, removed ones are left out, but not excluded ones."""
    db.require(Policy, policy_id)
    drivers = [
        answer(driver, "id name date_of_birth status effective_date is_named_insured is_co_insured")
        for driver in db.where(Driver, policy_id=policy_id)
        if not active_only or driver.status != "Removed"
    ]
    return {"drivers": drivers, "driver_count": len(drivers)}


@tool(writes=True, extra="ignore")
def policy_add_driver(
    db: Store,
    policy_id: str,
    name: str,
    date_of_birth: str,
    relationship: str,
    status: DriverStatus,
    effective_date: str,
    license_number: str | None = None,
    license_state: str | None = None,
    uw_pending: bool | None = False,
    exclusion_form_required: bool | None = False,
) -> Json:
    """List a person on a policy, as Rated (covered) or Excluded (not covered). Dates are YYYY-MM-DD.

    Set uw_pending if underwriting must review them.
    """
    db.require(Policy, policy_id)
    person = {"policy_id": policy_id, "name": name, "date_of_birth": date_of_birth}
    if db.get(Driver, **person):
        raise Refusal(f"Driver {quoted(name)}, born {quoted(date_of_birth)}, is already on this policy")
    driver_id = hashed_id("DRV-2-", policy_id, name, date_of_birth)
    driver = db.get(Driver, driver_id) or db.insert(
        Driver,
        id=driver_id,
        **person,
        license_number=license_number,
        license_state=license_state,
        relationship=relationship,
        status=status,
        effective_date=effective_date,
        uw_pending=bool(uw_pending),
        exclusion_form_required=bool(exclusion_form_required),
    )
    return answer(driver, "status", driver_id=driver_id)


@tool(writes=True, extra="ignore")
def policy_update_driver_status(db: Store, driver_id: str, new_status: DriverStatus, effective_date: str) -> Json:
    """Rate, exclude or remove a listed driver from a date (YYYY-MM-DD)."""
    driver = db.require(Driver, driver_id)
    removal_date = effective_date if new_status == "Removed" else driver.removal_date
    db.update(driver, status=new_status, effective_date=effective_date, removal_date=removal_date)
    return {"driver_id": driver_id, "status": new_status}
