"""What the official release is, exactly. Nothing heavy is imported here."""

from typing import NamedTuple

OFFICIAL_NAME = "thinkingbox-bench"
RELEASE_TAG = "thinkingbox-bench-v1.0"
HUB_REPO = "microsoft/ThinkingBox-Bench"

# Suite.digest of the dataset that the two commits below build.
OFFICIAL_DIGEST = "72446fb38b933639a62c78c95a6e0ce4f0f1a4c7d730455d2455a19b742f782b"


class Pin(NamedTuple):
    repository: str
    commit: str
    digest: str  # of the files that we read. GitHub does not promise that an archive's own bytes stay the same.


DATA = Pin("microsoft/thinkingbox-data", "fcaba4c1a9debec42fda7f15bf29fe6d6b46c431", "")
FRAMEWORK = Pin("microsoft/thinkingbox", "dafead8aaf97cc879d5d881fdc75bda6f543198f", "")
