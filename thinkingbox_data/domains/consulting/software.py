"""The software catalog, its licenses, and sign-on through Okta."""

from typing import Literal

from thinkingbox_data.domains.consulting.common import UNLIMITED, Actions, new_id
from thinkingbox_data.domains.consulting.tables import AccessType, AppAccess, License, LicensePool, PoolType, Software
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, tool
from thinkingbox_data.tasks import Json


@tool(writes=False)
def software_catalog_search(db: Store, software_name: str) -> Json:
    """Find catalog entries whose name contains this text, in any letter case."""
    results = [software for software in db.all(Software) if software_name.lower() in software.name.lower()]
    if not results:
        raise Refusal(f"No software in the catalog matches {quoted(software_name)}")
    return {"results": results}


@tool(writes=False)
def software_catalog_get_details(db: Store, catalog_id: str) -> Software:
    """Look up a catalog entry's name, yearly cost in dollars and license pool."""
    return db.require(Software, catalog_id)


@tool(writes=True, irreversible=True)
def okta_provision_access(db: Store, email: str, app_name: str, access_type: AccessType | None = None) -> Json:
    """Let an employee sign in to an application. Without an access_type they get full_access."""
    access_id = new_id(db, AppAccess, "AAL")
    db.insert(
        AppAccess, id=access_id, employee_email=email, app_name=app_name, access_type=access_type or "full_access"
    )
    return {"success": True}


@tool(writes=True, irreversible=True)
def license_management_api(
    db: Store,
    action: Literal["check_availability", "allocate", "get_cost"],
    catalog_id: str | None = None,
    pool_type: PoolType | None = None,
    email: str | None = None,
    engagement_code: str | None = None,
) -> Json:
    """Software licenses. Actions, with the arguments that each needs:

    - check_availability(catalog_id, pool_type): how many are free; 99999 means no limit.
    - allocate(catalog_id, email, pool_type, optionally engagement_code): give one out, even if none is free.
    - get_cost(catalog_id): the yearly cost in dollars.
    """
    return LICENSE_ACTIONS.run(
        action, db, catalog_id=catalog_id, pool_type=pool_type, email=email, engagement_code=engagement_code
    )


def check_availability(db: Store, catalog_id: str, pool_type: PoolType) -> Json:
    pool = db.require(LicensePool, catalog_id, pool_type)
    if pool.total_licenses is None:
        return {"available_count": UNLIMITED}
    in_use = db.where(License, catalog_id=catalog_id, pool_type=pool_type, deallocated_at=None)
    return {"available_count": pool.total_licenses - len(in_use)}


def allocate(db: Store, catalog_id: str, email: str, pool_type: PoolType, engagement_code: str | None = None) -> Json:
    db.insert(
        License,
        id=new_id(db, License, "LIC"),
        catalog_id=catalog_id,
        employee_email=email,
        engagement_code=engagement_code,
        pool_type=pool_type,
    )
    return {"success": True}


def get_cost(db: Store, catalog_id: str) -> Json:
    return {"annual_cost": db.require(Software, catalog_id).annual_cost}


LICENSE_ACTIONS = Actions(check_availability, allocate, get_cost)
