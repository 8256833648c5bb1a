"""A worker's folder on its own machine."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = "tbx-worker-"
_LOCK = ".lock"


@contextmanager
def worker_folder() -> Iterator[Path]:
    """First clears the folders of killed workers, which are those whose lock is free."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is locked, or another worker is clearing it
            if folder.lstat().st_uid == os.getuid():
                with FileLock(folder / _LOCK, timeout=0):
                    shutil.rmtree(folder)
    hidden = Path(tempfile.mkdtemp(prefix=f".{PREFIX}"))  # until it is locked
    with FileLock(hidden / _LOCK, thread_local=False):
        folder = hidden.rename(hidden.with_name(hidden.name.removeprefix(".")))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
