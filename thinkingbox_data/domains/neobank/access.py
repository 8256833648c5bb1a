"""Who may use which application, and who is in which group. Names are free text, and letter case counts."""

from thinkingbox_data.domains.neobank.tables import AccessLevel, AppAccess, Employee, GroupMembership
from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal, Store, answer, tool
from thinkingbox_data.tasks import Json


@tool(writes=False, extra="ignore")
def okta_api_check_access(db: Store, email: str, app_name: str) -> Json:
    """Tell whether an employee can use an application now, and at what level. Spell its name exactly."""
    access = _active_access(db, db.require(Employee, email=email), app_name)
    return answer(access, "access_level granted_at", has_access=True) if access else {"has_access": False}


@tool(writes=True, extra="ignore")
def okta_api_provision_access(
    db: Store,
    email: str,
    app_name: str,
    access_level: AccessLevel,
    is_temporary: bool = False,
    access_expiry_date: str | None = None,
) -> Json:
    """Give an employee access to an application. To change the level of access that they have, revoke it first."""
    employee = db.require(Employee, email=email)
    if _active_access(db, employee, app_name):
        raise Refusal(f"{email} already has access to {quoted(app_name)}")
    access = db.insert(
        AppAccess,
        id=f"OAA-{db.count(AppAccess) + 1:08d}",
        employee_id=employee.id,
        app_name=app_name,
        access_level=access_level,
        granted_by="system",
        is_temporary=is_temporary,
        expires_at=access_expiry_date,
    )
    return {"app_access_id": access.id}


@tool(writes=True, extra="ignore")
def okta_api_revoke_access(db: Store, email: str, app_name: str) -> Json:
    """End an employee's access to an application."""
    access = _active_access(db, db.require(Employee, email=email), app_name)
    if not access:
        raise Refusal(f"{email} has no active access to {quoted(app_name)}")
    db.update(access, is_active=False)
    return {"revoked": True}


@tool(writes=False, extra="ignore")
def okta_api_get_user_groups(db: Store, email: str) -> Json:
    """List the groups that an employee is in."""
    memberships = db.where(GroupMembership, employee_id=db.require(Employee, email=email).id, is_active=True)
    return {"groups": [answer(membership, "group_name added_at") for membership in memberships]}


@tool(writes=True, irreversible=True, extra="ignore")
def okta_api_add_to_group(db: Store, email: str, group_name: str) -> Json:
    """Put an employee in a group. Spell its name exactly."""
    member = {"employee_id": db.require(Employee, email=email).id, "group_name": group_name}
    if db.get(GroupMembership, **member, is_active=True):
        raise Refusal(f"{email} is already a member of {quoted(group_name)}")
    membership = db.insert(GroupMembership, id=f"OGM-{db.count(GroupMembership) + 1:08d}", **member, added_by="system")
    return {"membership_id": membership.id}


def _active_access(db: Store, employee: Employee, app_name: str) -> AppAccess | None:
    """An expiry date is stored but never looked at."""
    return db.get(AppAccess, employee_id=employee.id, app_name=app_name, is_active=True)
