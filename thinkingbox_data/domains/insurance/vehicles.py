"""The vehicles on a policy, and VIN decoding."""

from thinkingbox_data.domains.insurance.ids import hashed_id
from thinkingbox_data.domains.insurance.tables import Policy, Vehicle, VehicleStatus
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json

VIN_LENGTH = 17
# By a VIN's tenth character.
MODEL_YEARS = {code: year for year, code in enumerate("ABCDEFGHJKLMNPR", start=2010)}
# By its first three.
MAKES = {
    "1HG": {"make": "Honda", "model": "Accord"},
    "2HG": {"make": "Honda Canada"},
    "1FA": {"make": "Ford", "model": "Focus"},
    "1FT": {"make": "Ford Truck", "model": "F-150"},
    "5YJ": {"make": "Tesla", "model": "Model S"},
}


@tool(writes=False, extra="ignore")
def lookup_validate_vin(db: Store, vin: str) -> Json:
    """Check the form of a VIN, and give the year, make and model where they can be read from it."""
    code = vin.strip().upper()
    if len(code) != VIN_LENGTH:
        raise Refusal(f"VIN {quoted(vin)} is not {VIN_LENGTH} characters long")
    if not code.isalnum():
        raise Refusal(f"VIN {quoted(vin)} has characters other than letters and digits")
    return answer(valid=True, year=MODEL_YEARS.get(code[9])) | MAKES.get(code[:3], {})


@tool(writes=False, extra="ignore")
def policy_get_policy_vehicles(db: Store, policy_id: str, active_only: bool | None = None) -> Json:
    """List the vehicles on a policy. With active_only, removed ones are left out."""
    db.require(Policy, policy_id)
    vehicles = [
        answer(vehicle, "id vin year make model status effective_date")
        for vehicle in db.where(Vehicle, policy_id=policy_id)
        if not active_only or vehicle.status != "Removed"
    ]
    return {"vehicles": vehicles, "vehicle_count": len(vehicles)}


@tool(writes=False, extra="ignore")
def policy_get_vehicle_details(db: Store, vehicle_id: str) -> Json:
    """Look up a vehicle: its policy, the cover that it has, and whether underwriting has yet to review it."""
    return {"vehicle_id": vehicle_id} | db.require(Vehicle, vehicle_id).model_dump(exclude={"id", "removal_date"})


@tool(writes=True, extra="ignore")
def policy_add_vehicle(
    db: Store,
    policy_id: str,
    vin: str,
    year: int,
    make: str,
    model: str,
    effective_date: str,
    uw_pending: bool | None = None,
) -> Json:
    """Put a vehicle on a policy from a date (YYYY-MM-DD), with collision and comprehensive cover.

    Set uw_pending if underwriting must review it.
    """
    db.require(Policy, policy_id)
    if db.get(Vehicle, policy_id=policy_id, vin=vin):
        raise Refusal(f"VIN {quoted(vin)} is already on this policy")
    vehicle_id = hashed_id("VEH-2-", policy_id, vin)
    if db.get(Vehicle, vehicle_id) is None:
        car = {"vin": vin, "year": year, "make": make, "model": model}
        dates = {"effective_date": effective_date, "date_added_to_policy": effective_date}
        db.insert(Vehicle, id=vehicle_id, policy_id=policy_id, uw_pending=bool(uw_pending), **car, **dates)
    return {"vehicle_id": vehicle_id}


@tool(writes=True, extra="ignore")
def policy_update_vehicle_status(db: Store, vehicle_id: str, new_status: VehicleStatus, effective_date: str) -> Json:
    """Take a vehicle off its policy from a date (YYYY-MM-DD), or make it active again."""
    vehicle = db.require(Vehicle, vehicle_id)
    removal_date = effective_date if new_status == "Removed" else vehicle.removal_date
    db.update(vehicle, status=new_status, removal_date=removal_date)
    return {"vehicle_id": vehicle_id, "status": new_status}
