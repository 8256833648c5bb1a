"""Devices: stock, who holds what, and orders for more."""

from collections import Counter
from typing import Literal

from thinkingbox_data.domains.consulting.common import Actions, new_id
from thinkingbox_data.domains.consulting.tables import Device, DeviceAssignment, DeviceType, Office
from thinkingbox_data.sandbox import Refusal, Store, tool
from thinkingbox_data.tasks import Json

# The benchmark keeps no table of orders, and gives every order this number.
ORDER_ID = "HWO-0056435"


@tool(writes=False)
def hardware_procurement_create_order(db: Store, device_model: str, quantity: int, deliver_to: Office) -> Json:
    """Order devices from the supplier for an office, and get the order's id."""
    return {"order_id": ORDER_ID}


@tool(writes=True, irreversible=True)
def asset_management_api(
    db: Store,
    action: Literal[
        "get_employee_devices",
        "get_device_details",
        "check_inventory",
        "reserve_device",
        "assign_device",
        "retire_device",
    ],
    email: str | None = None,
    asset_id: str | None = None,
    device_type: DeviceType | None = None,
    location: Office | None = None,
) -> Json:
    """The device register. Actions, with the arguments that each needs:

    - get_employee_devices(email): the devices that a person has not returned.
    - get_device_details(asset_id): type, model, age, status and office.
    - check_inventory(device_type, location): how many of each model are available.
    - reserve_device(device_type, location): set an available one aside, and get its asset id.
    - assign_device(email, asset_id): hand a device to a person.
    - retire_device(asset_id): take a device out of service.
    """
    return DEVICE_ACTIONS.run(action, db, email=email, asset_id=asset_id, device_type=device_type, location=location)


def get_employee_devices(db: Store, email: str) -> Json:
    return {"devices": db.where(DeviceAssignment, employee_email=email, returned_at=None)}


def get_device_details(db: Store, asset_id: str) -> Json:
    return {"device_data": db.require(Device, asset_id)}


def check_inventory(db: Store, device_type: DeviceType, location: Office) -> Json:
    return {"available_count_by_model": Counter(device.model for device in _in_stock(db, device_type, location))}


def reserve_device(db: Store, device_type: DeviceType, location: Office) -> Json:
    device = min(_in_stock(db, device_type, location), key=lambda device: device.id, default=None)
    if device is None:
        raise Refusal(f"No {device_type} is available in {location}")
    return {"reserved_asset_id": db.update(device, inventory_status="reserved").id}


def assign_device(db: Store, email: str, asset_id: str) -> Json:
    db.update(db.require(Device, asset_id), inventory_status="assigned")
    db.insert(DeviceAssignment, id=new_id(db, DeviceAssignment, "ASMT"), asset_id=asset_id, employee_email=email)
    return {"success": True}


def retire_device(db: Store, asset_id: str) -> Json:
    db.update(db.require(Device, asset_id), inventory_status="retired")
    return {"success": True}


def _in_stock(db: Store, device_type: DeviceType, location: Office) -> list[Device]:
    return db.where(Device, device_type=device_type, location=location, inventory_status="available")


DEVICE_ACTIONS = Actions(
    get_employee_devices, get_device_details, check_inventory, reserve_device, assign_device, retire_device
)
