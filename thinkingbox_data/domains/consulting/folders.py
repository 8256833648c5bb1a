"""Shared folders, in Box."""

from typing import Literal

from thinkingbox_data.domains.consulting.common import Actions, new_id
from thinkingbox_data.domains.consulting.tables import Folder, FolderAccess, PermissionLevel
from thinkingbox_data.sandbox import Store, tool
from thinkingbox_data.tasks import Json


@tool(writes=True, irreversible=True)
def box_api(
    db: Store,
    action: Literal["get_folder_details", "grant_folder_access"],
    folder_id: str | None = None,
    email: str | None = None,
    permission_level: PermissionLevel | None = None,
) -> Json:
    """Shared folders. Actions, with the arguments that each needs:

    - get_folder_details(folder_id): owner, confidentiality level, and any client and engagement.
    - grant_folder_access(email, folder_id, permission_level): let a person in.
    """
    return FOLDER_ACTIONS.run(action, db, folder_id=folder_id, email=email, permission_level=permission_level)


def get_folder_details(db: Store, folder_id: str) -> Json:
    return {"folder_data": db.require(Folder, folder_id)}


def grant_folder_access(db: Store, email: str, folder_id: str, permission_level: PermissionLevel) -> Json:
    db.require(Folder, folder_id)
    access_id = new_id(db, FolderAccess, "FAL")
    db.insert(FolderAccess, id=access_id, folder_id=folder_id, employee_email=email, permission_level=permission_level)
    return {"success": True}


FOLDER_ACTIONS = Actions(get_folder_details, grant_folder_access)
